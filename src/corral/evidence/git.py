"""What git knows: which files it could bring back, and which commits only one ref keeps."""

import hashlib
import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from corral.evidence.world import World
from corral.git import objects, readonly
from corral.git.readonly import NoEvidence as NoEvidence

State = Literal["clean", "edited", "untracked", "ignored"]

# git compares every file with every pathspec, and each query costs a process. Past these limits,
# one query for the whole tree is cheaper.
_MAX_PATHSPECS = 32
_MAX_LOOKS = 8
# For one judgement.
MAX_RUNS = 120
_MAX_HASHED = 50_000_000
# Hashing this much takes about as long as looking at one more file.
_BYTES_A_NAME = 10_000
# The settings that say whether a file differs from its blob.
_COMPARING = ("core.autocrlf", "core.eol", "core.filemode", "core.ignorecase", "core.symlinks")


class Change(NamedTuple):
    """How a tracked file differs, in the letters of `git status`. A dot means that it does not."""

    staged: str
    unstaged: str
    conflict: bool = False


class Listing(NamedTuple):
    """Some of a repository's files, by absolute path. A file that is in none of these is ignored."""

    tracked: set[str]
    changes: dict[str, Change]
    untracked: set[str]
    # For a changed file, its blob in HEAD.
    blobs: dict[str, str]

    def state(self, path: str) -> State:
        if path in self.untracked:
            return "untracked"
        if path in self.changes:
            return "edited"
        return "clean" if path in self.tracked else "ignored"


class Repository:
    """A working tree and its git folder. Every method may raise NoEvidence."""

    def __init__(self, root: str, git_dir: str, world: World) -> None:
        self.root = root
        self.git_dir = git_dir
        self.world = world
        self._looks = 0
        self._stuck = False

    @property
    def common_dir(self) -> str:
        """Where refs and objects live. A linked worktree shares them with the main one."""
        named = first_line(f"{self.git_dir}/commondir", self.world)
        return self.world.resolve(os.path.join(self.git_dir, named), follow=True) if named else self.git_dir

    def ask(self, *args: str, cwd: str = "", ok: tuple[int, ...] = (0,), settings: Sequence[str] = ()) -> str:
        """The output of a git command that does not read the content of the working tree's files."""
        return self._run(args, cwd, ok, settings, None)

    def compare(self, *args: str, cwd: str = "", ok: tuple[int, ...] = (0,)) -> str:
        """The output of a command that reads files, such as `status`. It sees no filters or ignore rules."""
        config = dict(self.config())
        formats = config.get("extensions.objectformat"), config.get("extensions.refstorage")
        env = readonly.unconfigured(self.world.host(f"{self.common_dir}/objects"), *formats)
        return self._run(args, cwd, ok, [f"{key}={config[key]}" for key in _COMPARING if key in config], env)

    def _run(
        self,
        args: Sequence[str],
        cwd: str,
        ok: tuple[int, ...],
        settings: Sequence[str],
        env: dict[str, str] | None,
    ) -> str:
        folder, git_dir, root = map(self.world.host, (cwd or self.root, self.git_dir, self.root))
        words = ["-C", folder, "--git-dir", git_dir, "--work-tree", root, *args]

        def look() -> str:
            if self._stuck:
                raise NoEvidence("took too long")
            if next(self.world.once("git's runs", itertools.count)) >= MAX_RUNS:
                raise NoEvidence("has been asked too much for one command")
            try:
                return readonly.run(self.world.scope, words, settings=settings, ok=ok, env=env)
            except readonly.TimedOut:
                self._stuck = True
                raise

        return self.world.once(("git", *words, *settings), look)

    def config(self) -> list[tuple[str, str]]:
        return parse_config(self.ask("config", "-z", "--list"))

    def commit(self, revision: str) -> str | None:
        """The commit that a name stands for."""
        return self.object(f"{revision}^{{commit}}")

    def object(self, revision: str) -> str | None:
        if revision.startswith("-"):
            return None
        return self.ask("rev-parse", "-q", "--verify", revision, ok=(0, 1, 128)).strip() or None

    def branch(self) -> str | None:
        """The ref that HEAD names. None when it is detached."""
        return self.ask("symbolic-ref", "-q", "HEAD", ok=(0, 1)).strip() or None

    def orphans(self, tip: str, kept: Iterable[str], dropped: Iterable[str]) -> list[tuple[str, str]]:
        """The id and subject of each commit under `tip` that neither `kept` nor a ref still holds."""
        backups = list(kept)
        for space in ("refs/heads", "refs/tags", "refs/remotes"):
            backups += [*(f"--exclude={ref}" for ref in dropped), f"--glob={space}"]
        lines = self.ask("rev-list", "--oneline", "--no-show-signature", tip, "--not", *backups, "--")
        return [(line.partition(" ")[0], line.partition(" ")[2]) for line in lines.split("\n") if line]

    def paths(self, *args: str, cwd: str = "") -> list[str]:
        """The absolute paths that a command prints with -z, relative to the root."""
        return [f"{self.root}/{name}" for name in self.ask(*args, cwd=cwd).split("\0") if name]

    def listing(self, paths: Sequence[str]) -> Listing:
        """At least the files at and under `paths`."""
        if len(paths) > _MAX_PATHSPECS:
            paths = [os.path.commonpath(paths)]
        self._looks += 1
        if self._looks > _MAX_LOOKS or self.root in paths:
            return self.matching((), untracked=True)
        return self.matching([f":(literal){path[len(self.root) + 1 :]}" for path in paths], untracked=True)

    def matching(self, pathspecs: Sequence[str], *, cwd: str = "", untracked: bool = False) -> Listing:
        """The files that git's own pathspecs select, as seen from `cwd`. Without any, all of them."""
        key = ("listing", self.root, self.git_dir, cwd, untracked, *pathspecs)
        return self.world.once(key, lambda: self._list(pathspecs, cwd if pathspecs else "", untracked))

    def _list(self, pathspecs: Sequence[str], cwd: str, untracked: bool) -> Listing:
        listing = Listing(set(), {}, set(), {})
        status = ("status", "--porcelain=v2", "-z", "-uno", "--no-renames", "--ignore-submodules=all")
        for line in self.compare(*status, "--", *pathspecs, cwd=cwd).split("\0"):
            self._add_status(listing, line)
        others = ("--others", "--exclude-standard") if untracked else ()
        files = self.ask(
            "ls-files", "-z", "-v", "--full-name", "--cached", *others, "--", *pathspecs, cwd=cwd
        )
        for line in files.split("\0")[:-1]:
            path = f"{self.root}/{line[2:]}"
            (listing.untracked if line[0] == "?" else listing.tracked).add(path)
            if line[0] in "hsS" and self.world.exists(path):
                self._add_unwatched(listing, path)
        return listing

    def _add_status(self, listing: Listing, line: str) -> None:
        if line.startswith("1 "):
            _, letters, _, _, mode, mode_now, in_head, in_index, name = line.split(" ", 8)
            if letters == ".M" and mode == mode_now and self._is_in_lfs(f"{self.root}/{name}", in_index):
                return
            listing.changes[f"{self.root}/{name}"] = Change(letters[0], letters[1])
            listing.blobs[f"{self.root}/{name}"] = in_head
        elif line.startswith("u "):
            *_, ours, _, name = line.split(" ", 10)
            listing.changes[f"{self.root}/{name}"] = Change("U", "U", conflict=True)
            listing.blobs[f"{self.root}/{name}"] = ours

    def _is_in_lfs(self, path: str, blob: str) -> bool:
        """Without its filters, git takes a touched git-lfs file for edited: the blob is only a pointer."""
        store = f"{self.common_dir}/lfs/objects"
        content = self.world.read(path, _MAX_HASHED) if self.world.exists(store) else None
        if content is None or not self.world.spend(len(content) // _BYTES_A_NAME):
            return False
        oid = hashlib.sha256(content).hexdigest()
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
        is_stored = self.world.exists(f"{store}/{oid[:2]}/{oid[2:4]}/{oid}")
        return is_stored and blob == objects.blob_id(
            pointer.encode(), "sha1" if len(blob) == 40 else "sha256"
        )

    def _add_unwatched(self, listing: Listing, path: str) -> None:
        """`git status` says nothing of edits to a file marked assume-unchanged or skip-worktree."""

        def staged_blobs() -> dict[str, str]:
            lines = self.ask("ls-files", "-z", "-s").split("\0")[:-1]
            return {f"{self.root}/{line.split(chr(9), 1)[1]}": line.split(" ", 2)[1] for line in lines}

        blob = self.world.once(("blobs", self.git_dir), staged_blobs).get(path, "")
        if blob != blob_id(path, self.world, "sha1" if len(blob) == 40 else "sha256"):
            listing.changes[path] = listing.changes.get(path, Change(".", "."))._replace(unstaged="M")


def parse_config(output: str) -> list[tuple[str, str]]:
    """Keys and values from `git config -z --list`. A key without a value is true."""
    entries = (entry.partition("\n") for entry in output.split("\0") if entry)
    return [(key, value if newline else "true") for key, newline, value in entries]


def repository(folder: str, world: World) -> Repository | None:
    """The repository that `folder` lies in. The folder need not exist."""
    passed = []
    known: dict[str, Repository | None] = world.once("repositories", dict)
    found = None
    while folder and folder not in known:
        passed.append(folder)
        if git_dir := git_dir_at(f"{folder}/.git", world):
            found = Repository(folder, git_dir, world)
            break
        folder = folder.rpartition("/")[0]
    found = found or known.get(folder)
    known.update(dict.fromkeys(passed, found))
    return found


def git_dir_at(path: str, world: World) -> str | None:
    """`path` if it is a git folder, or the one that it names, as in a worktree or a submodule."""
    if not world.exists(path):
        return None
    path = world.resolve(path, follow=True)
    if (line := first_line(path, world)).startswith("gitdir: "):
        path = world.resolve(os.path.join(os.path.dirname(path), line[len("gitdir: ") :]), follow=True)
    return path if world.exists(f"{path}/HEAD") else None


def first_line(path: str, world: World) -> str:
    return os.fsdecode((world.read(path, 4096) or b"").partition(b"\n")[0].rstrip(b"\r"))


def blob_id(path: str, world: World, algorithm: str = "sha1") -> str | None:
    """The id that git would give a file's content."""
    content = world.read(path, _MAX_HASHED)
    return None if content is None else objects.blob_id(content, algorithm)

"""A repository's refs, stashes and index, read and written by git so that it starts nothing else."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from corral.base.locations import inside
from corral.base.text import short_path
from corral.git import readonly
from corral.git.readonly import NoEvidence
from corral.linux import libc
from corral.model.scope import Scope
from corral.timeline import state

# By path, each entry as "MODE ID STAGE", followed by its flags.
Index = dict[str, list[str]]
INTENT, SKIPPED, ASSUMED = "intent-to-add", "skip-worktree", "assume-unchanged"
_FLAGS_BY_TAG = {"S": f" {SKIPPED}", "s": f" {SKIPPED} {ASSUMED}", "h": f" {ASSUMED}"}
# With these on, git would change flags by itself.
_SETTINGS = ("core.sparseCheckout=false", "core.ignoreStat=false")


class Refs(NamedTuple):
    # An object's id by name, or "ref: NAME" for a symbolic ref.
    refs: dict[str, str]
    # Newest first, each as [id, message].
    stashes: list[list[str]]


class Repository(NamedTuple):
    """One git folder. That of a linked worktree holds only its HEAD and its index."""

    scope: Scope
    git_dir: str

    def git(self, *args: str, stdin: str = os.devnull, ok: tuple[int, ...] = (0,), index: str = "") -> str:
        # The working tree is named as a folder that holds no tracked file: to write the index, git
        # would otherwise pipe files through the repository's filters.
        place = ["-C", self.git_dir, "--git-dir", self.git_dir, "--work-tree", f"{self.git_dir}/refs"]
        env = {"GIT_INDEX_FILE": index} if index else None
        return readonly.run(self.scope, [*place, *args], settings=_SETTINGS, stdin=stdin, ok=ok, env=env)

    def feed(self, lines: Iterable[str], *args: str) -> str:
        with open(libc.memfd_create("input"), "wb") as file:
            file.write(os.fsencode("".join(lines)))
            file.flush()
            return self.git(*args, stdin=f"/proc/self/fd/{file.fileno()}")

    def _line_of(self, name: str) -> str:
        with suppress(OSError), state.opened(f"{self.git_dir}/{name}") as fd:
            return os.fsdecode(os.read(fd, 4096)).strip()
        return ""

    @property
    def exists(self) -> bool:
        return os.path.lexists(f"{self.git_dir}/HEAD")

    @property
    def common_dir(self) -> str:
        """Where the refs and objects are, which worktrees share."""
        return os.path.normpath(os.path.join(self.git_dir, self._line_of("commondir")))

    @property
    def working_tree(self) -> str:
        """Of a bare repository, the git folder."""
        if link := self._line_of("gitdir"):
            return os.path.dirname(os.path.normpath(os.path.join(self.git_dir, link)))
        if self.git_dir.endswith("/.git"):
            return os.path.dirname(self.git_dir)
        named = self.git("config", "--local", "core.worktree", ok=(0, 1)).removesuffix("\n")
        return os.path.normpath(os.path.join(self.git_dir, named))

    def worktrees(self) -> list["Repository"]:
        """The linked ones."""
        with suppress(OSError):
            names = sorted(os.listdir(f"{self.git_dir}/worktrees"))
            found = (self._replace(git_dir=f"{self.git_dir}/worktrees/{name}") for name in names)
            return [each for each in found if each.exists]
        return []

    def config_digest(self) -> str:
        file = state.at(f"{self.git_dir}/config")
        return state.digest(file) if file else ""

    def head(self) -> str:
        head = self._line_of("HEAD")
        if head != "ref: refs/heads/.invalid":  # which sends a reader to the reftable
            return head
        branch = self.git("symbolic-ref", "-q", "HEAD", ok=(0, 1)).strip()
        return f"ref: {branch}" if branch else self.git("rev-parse", "HEAD").strip()

    def refs(self) -> Refs:
        refs = {"HEAD": self.head()}
        if self.common_dir == self.git_dir:
            for line in self.git("for-each-ref", "--format=%(objectname) %(refname) %(symref)").splitlines():
                oid, name, symbolic = line.split(" ")
                refs[name] = f"ref: {symbolic}" if symbolic else oid
        return Refs(refs, self.stashes() if refs.pop("refs/stash", None) else [])

    def stashes(self) -> list[list[str]]:
        log = self.git("log", "-g", "--no-show-signature", "--format=%H %gs", "refs/stash", "--")
        return [line.split(" ", 1) for line in log.split("\n")[:-1]]

    def staged(self, index: str = "") -> set[str]:
        """The lines of its index, or of a copy of that."""
        lines = set()
        for tagged in self.git("ls-files", "-z", "--stage", "-v", index=index).split("\0")[:-1]:
            flags = _FLAGS_BY_TAG.get(tagged[0])
            lines.add(tagged[2:].replace("\t", f"{flags}\t", 1) if flags else tagged[2:])
        intended = self._intended(lines, index)
        return lines - intended | {line.replace("\t", f" {INTENT}\t", 1) for line in intended}

    def _intended(self, lines: set[str], index: str) -> set[str]:
        """Those of `git add -N`. They are listed like empty files, and only a diff tells them apart."""
        with suppress(FileNotFoundError), state.opened(index or f"{self.git_dir}/index") as fd:
            if os.read(fd, 8) == b"DIRC\0\0\0\2":  # this version has no room for the flag
                return set()
        for algorithm in ("sha1", "sha256"):
            blob, tree = (hashlib.new(algorithm, kind + b" 0\0").hexdigest() for kind in (b"blob", b"tree"))
            if empty := [line for line in lines if line.startswith(f"{blob} 0", len("100644 "))]:
                options = ("--cached", "--ita-invisible-in-index", "--name-only", "-z")
                added = set(self.git("diff-index", *options, tree, index=index).split("\0"))
                return {line for line in empty if line.partition("\t")[2] not in added}
        return set()

    def holds(self, descendant: str, ancestor: str) -> bool:
        return not self.git("rev-list", "-1", ancestor, f"^{descendant.removeprefix('ref: ')}", "--")

    def look_up(self, names: list[str]) -> list[str]:
        """The id of each object, or a line that ends in "missing"."""
        asked = (f"{name}\n" for name in names)
        return self.feed(asked, "cat-file", "--batch-check=%(objectname)").split("\n")[:-1] if names else []

    def has_history(self, tips: Iterable[str]) -> bool:
        """Whether these objects are there, with all that they refer to."""
        names = [f"{tip}\n" for tip in tips if not is_symbolic(tip)]
        options = ("--objects", "--quiet", "--missing=allow-promisor", "--stdin", "--not", "--glob=refs/*")
        try:
            return not (names and self.feed(names, "rev-list", *options))
        except NoEvidence:
            return False

    def lacking(self, index: Index) -> list[str]:
        """The paths whose content is missing. A partial clone never had that of skipped ones."""
        named = [
            (path, oid)
            for path, entries in index.items()
            for oid in objects_of(entry for entry in entries if SKIPPED not in entry)
        ]
        found = self.look_up([oid for _, oid in named])
        return sorted({path for (path, oid), answer in zip(named, found, strict=True) if answer != oid})


def is_symbolic(value: str | None) -> bool:
    return value is not None and value.startswith("ref: ")


def fingerprint(refs: Refs, staged: Iterable[str]) -> str:
    """Tells whether somebody has worked in a repository. A fetch is no work."""
    own = sorted(ref for ref in refs.refs.items() if not ref[0].startswith("refs/remotes/"))
    return hashlib.sha256(ascii([own, refs.stashes, sorted(staged)]).encode()).hexdigest()


def by_path(staged: Iterable[str]) -> Index:
    index: Index = {}
    for line in sorted(staged):
        entry, _, path = line.partition("\t")
        index.setdefault(path, []).append(entry)
    return index


def as_lines(index: Index) -> set[str]:
    return {f"{entry}\t{path}" for path, entries in index.items() for entry in entries}


def index_changes(before: set[str], after: set[str]) -> dict[str, list[list[str]]]:
    """For each path that differs, its entries before and after."""
    paths = by_path(before ^ after).keys()
    old, new = (
        by_path(line for line in lines if line.partition("\t")[2] in paths) if paths else {}
        for lines in (before, after)
    )
    return {path: [old.get(path, []), new.get(path, [])] for path in paths}


def objects_of(entries: Iterable[str]) -> list[str]:
    """A submodule's commit is another repository's, and an intent to add has no content."""
    return [entry.split(" ")[1] for entry in entries if not (entry.startswith("160000") or INTENT in entry)]


def ref_in_words(name: str) -> str:
    for prefix, kind in (("refs/heads/", "branch"), ("refs/tags/", "tag")):
        if name.startswith(prefix):
            return f"{kind} {name[len(prefix) :]}"
    return name


def where(git_dir: str, workspace: str) -> str:
    """A repository in words. Empty for the workspace's own."""
    for marker, kind in (("/worktrees/", "worktree"), ("/modules/", "submodule")):
        if marker in git_dir.partition("/.git")[2]:
            return f"{kind} {git_dir.rpartition(marker)[2]}"
    checkout = git_dir.removesuffix("/.git")
    return "" if inside(workspace, checkout) else f"repository {short_path(checkout, workspace)}"

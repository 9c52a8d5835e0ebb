"""What a command does to branches, tags, stashes and staged files, noted with its entry in the trash.

A "git" line of the journal holds, for one repository:

    refs     name: [before, after]; an object id, or null. HEAD may also be "ref: NAME"
    dropped  stashes that went, newest first, each as [id, message]
    stored   stashes that an undo brought back
    index    path: [before, after], each a list of "MODE ID STAGE"
    pack     a file of the entry with the objects that no ref holds any more

That line is written when the command ends. In case corral is killed first, the state before git ran
is put in the entry at once.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from threading import RLock
from typing import NamedTuple

from corral.base import diagnostics
from corral.base.errors import CorralError
from corral.evidence import World, git
from corral.git import commandline, readonly
from corral.model.scope import Scope
from corral.store.trash import Backup, CannotKeep, content, lines
from corral.store.trash.journal import Record

_MOVES_REFS = frozenset({"branch", "tag", "update-ref", "reflog", "notes", "filter-branch", "filter-repo"})
_MOVES_FILES = frozenset(
    {"reset", "checkout", "switch", "restore", "stash", "rebase", "merge", "pull", "rm", "mv", "read-tree"}
    | {"cherry-pick", "revert", "am"}
)
_DROPS_OBJECTS = frozenset({"gc", "prune", "repack", "maintenance"})
# With these words a command that usually only adds can rewrite or remove a ref.
_REWRITES_WITH = {"commit": ("--am",), "fetch": ("+", "-f", "--force", "--prune-tags"), "worktree": ("-B",)}
_LOSES_NOTHING = frozenset(
    """add apply archive bisect blame bundle cat-file check-attr check-ignore check-ref-format clean clone
    commit-tree config count-objects credential describe diff diff-files diff-index diff-tree for-each-ref
    format-patch fsck grep hash-object help index-pack init lfs log ls-files ls-remote ls-tree merge-base
    name-rev pack-objects push receive-pack remote remote-http remote-https rev-list rev-parse shortlog show
    show-ref status submodule submodule--helper symbolic-ref unpack-objects update-index upload-pack var
    version write-tree""".split()
)
_ONLY_LOOKS = frozenset({"list", "show", "--list", "--show-current", "--contains", "--points-at"})


class State(NamedTuple):
    refs: dict[str, str]
    stashes: list[list[str]]
    # None where the command is not one that rewrites the working tree.
    staged: dict[str, list[str]] | None


class Checkout(NamedTuple):
    """A repository, and git run on it so that it starts nothing that the repository names."""

    scope: Scope
    root: str
    git_dir: str

    def git(self, *args: str, stdin: str = os.devnull, ok: tuple[int, ...] = (0,)) -> str:
        # The working tree is named as the git folder's own `refs`, which holds no tracked file: to
        # write the index, git would otherwise pipe files through the repository's filters.
        place = ["-C", self.git_dir, "--git-dir", self.git_dir, "--work-tree", f"{self.git_dir}/refs"]
        return readonly.run(self.scope, [*place, *args], stdin=stdin, ok=ok)

    def state(self, *, with_index: bool) -> State:
        refs = {}
        listing = self.git("for-each-ref", "--format=%(HEAD)%(objectname) %(refname) %(symref)")
        for line in listing.split("\n")[:-1]:
            oid, name, symbolic = line[1:].split(" ")
            if not symbolic and not name.startswith("refs/remotes/"):
                refs[name] = oid
            if line[0] == "*":
                refs["HEAD"] = f"ref: {name}"
        if "HEAD" not in refs and (oid := self.git("rev-parse", "-q", "--verify", "HEAD", ok=(0, 1)).strip()):
            refs["HEAD"] = oid
        stashes = self.stashes() if refs.pop("refs/stash", None) else []
        return State(refs, stashes, self._index() if with_index else None)

    def stashes(self) -> list[list[str]]:
        log = self.git("log", "-g", "--no-show-signature", "--format=%H %gs", "refs/stash", "--")
        return [line.split(" ", 1) for line in log.split("\n")[:-1]]

    def _index(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for line in self.git("ls-files", "-z", "--stage").split("\0")[:-1]:
            staged, _, path = line.partition("\t")
            index.setdefault(path, []).append(staged)
        return index

    def common_dir(self) -> str:
        """Where the refs are, which worktrees share."""
        named = self.git("rev-parse", "--git-common-dir").rstrip("\n")
        return os.path.normpath(os.path.join(self.git_dir, named))

    def holds(self, descendant: str, ancestor: str) -> bool:
        return not self.git("rev-list", "-1", ancestor, f"^{descendant}", "--")


class Start:
    """A repository's state before a change, held in the backup's entry until `settle` has compared it."""

    def __init__(self, backup: Backup, checkout: Checkout, state: State) -> None:
        self.state = state
        # Why the state could not be put in the entry, if so.
        self.unkept: str | None = None
        self._backup, self._checkout, self._path = backup, checkout, ""
        try:
            writer = backup.writer()
            name, fd = writer.new_file()
            self._path = writer.path(name)
            with open(fd, "wb") as file:
                file.write(lines.encode(state._asdict()))
            backup.note(
                {"type": "git-start", "root": checkout.root, "git_dir": checkout.git_dir, "file": name}
            )
        except (OSError, CorralError) as error:
            self.unkept = CannotKeep.after(error).why

    def settle(self, *, undo: bool = False) -> None:
        """Raises OSError where there is no room for the line, and the held state then serves for an undo."""
        with suppress(readonly.NoEvidence):  # the repository has gone
            after = self._checkout.state(with_index=self.state.staged is not None)
            _note_changes(self._backup, self._checkout, self.state, after, undo=undo)
        with suppress(FileNotFoundError):
            os.unlink(self._path)


class Snapshot:
    """One for each command. Call `before` at each start of git, and `finish` before the backup closes."""

    def __init__(self, backup: Backup, scope: Scope) -> None:
        self._backup = backup
        self._scope = scope
        self._lock = RLock()
        self._starts: dict[Checkout, Start] = {}

    def before(self, argv: Sequence[str], cwd: str, env: Mapping[str, str] | None = None) -> str | None:
        """Paths are as the command sees them. Returns why git's changes could not be undone, if so.

        It costs nothing for a git command that can lose nothing.
        """
        line = commandline.parse(argv)
        name, args = line.subcommand or "help", line.args
        folder = os.path.join(cwd, line.folder, line.value("--git-dir") or (env or {}).get("GIT_DIR", ""))
        with self._lock:
            if name in _DROPS_OBJECTS:
                self.finish()
            elif _may_lose(name, args):
                # Any other name is an alias, which could be anything.
                start = self._take(folder, with_index=name not in _MOVES_REFS and name not in _REWRITES_WITH)
                return start.unkept if start else None
            return None

    def finish(self) -> None:
        with self._lock:
            starts, self._starts = self._starts, {}
            for checkout, start in starts.items():
                try:
                    start.settle()
                except (OSError, CorralError) as error:
                    diagnostics.note("cannot note git's changes", root=checkout.root, error=str(error))

    def _take(self, folder: str, *, with_index: bool) -> Start | None:
        world = World(self._scope, {}, live=True)
        found = git.repository(world.resolve(folder, follow=True), world)
        if found is None or not self._scope.writable_root(found.root):
            return None
        checkout = Checkout(self._scope, found.root, found.git_dir)
        earlier = self._starts.get(checkout)
        if earlier is not None:
            if earlier.state.staged is not None or not with_index:
                return earlier
            self.finish()
        try:
            self._starts[checkout] = Start(self._backup, checkout, checkout.state(with_index=with_index))
        except readonly.NoEvidence as error:
            diagnostics.note("cannot note git's refs", root=checkout.root, error=str(error))
        return self._starts.get(checkout)


def _may_lose(name: str, args: Sequence[str]) -> bool:
    if name in _REWRITES_WITH:
        return any(word.startswith(_REWRITES_WITH[name]) for word in args)
    if name in _MOVES_FILES:
        return not (name == "stash" and args and args[0] in _ONLY_LOOKS)
    if name in _MOVES_REFS:
        return bool(args) and args[0] not in _ONLY_LOOKS
    return name not in _LOSES_NOTHING


def _note_changes(backup: Backup, checkout: Checkout, before: State, after: State, *, undo: bool) -> None:
    """Add a line to the journal if something was lost. For an undo, what it added counts too."""
    refs: dict[str, list[str | None]] = {}
    losses, lost_tips = [], []
    for name in sorted(before.refs.keys() | after.refs.keys()):
        old, new = before.refs.get(name), after.refs.get(name)
        if old == new or (old is None and not undo):
            continue
        if old and name != "HEAD" and (new is None or not checkout.holds(new, old)):
            losses.append(ref_in_words(name))
            lost_tips.append(old)
        elif undo:
            losses.append(ref_in_words(name))
        elif before.staged is None:
            continue  # only a commit was added, and no file's undo depends on it
        refs[name] = [old, new]
    dropped = [stash for stash in before.stashes if stash not in after.stashes]
    stored = [stash for stash in after.stashes if stash not in before.stashes] if undo else []
    losses += [f"stash ({message})" for _, message in dropped + stored]
    index = index_changes(before.staged or {}, after.staged or {})
    if not losses and not (backup.used and (refs or index)):
        return
    record: Record = {"type": "git", "root": checkout.root, "git_dir": checkout.git_dir, "losses": losses}
    record |= {"refs": refs, "dropped": dropped, "stored": stored, "index": index}
    wanted = lost_tips + [oid for oid, _ in dropped] + staged_objects(index)
    backup.note(record | _pack(backup, checkout, wanted, before, after))


def index_changes(before: dict[str, list[str]], after: dict[str, list[str]]) -> dict[str, list[list[str]]]:
    changed = (path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    return {path: [before.get(path, []), after.get(path, [])] for path in changed}


def staged_objects(index: dict[str, list[list[str]]]) -> list[str]:
    """Those that the index held before. A submodule's commit is another repository's."""
    return [line.split(" ")[1] for old, _ in index.values() for line in old if not line.startswith("160000")]


def _pack(backup: Backup, checkout: Checkout, wanted: list[str], before: State, after: State) -> Record:
    """Copy the objects that `git gc` could now remove. If that fails, they last as long as git keeps them."""
    if not wanted:
        return {}
    held = {oid for name, oid in after.refs.items() if name != "HEAD"}
    head = before.refs.get(before.refs.get("HEAD", "").removeprefix("ref: "))
    if head and head not in wanted:
        held.add(f"{head}^{{tree}}")
    writer = backup.writer()
    try:
        name, fd = writer.new_file()
    except OSError:
        return {}
    try:
        content.write_at(
            fd, "".join(f"{oid}\n" for oid in [*wanted, *(f"^{oid}" for oid in held)]).encode(), 0
        )
        pack = os.fsencode(checkout.git("pack-objects", "-q", "--revs", "--stdout", stdin=writer.path(name)))
        os.ftruncate(fd, 0)
        content.write_at(fd, pack, 0)
    except (readonly.NoEvidence, OSError):
        os.unlink(writer.path(name))
        return {}
    finally:
        os.close(fd)
    writer.size += len(pack)
    return {"pack": name}


def ref_in_words(name: str) -> str:
    for prefix, kind in (("refs/heads/", "branch"), ("refs/tags/", "tag")):
        if name.startswith(prefix):
            return f"{kind} {name[len(prefix) :]}"
    return name

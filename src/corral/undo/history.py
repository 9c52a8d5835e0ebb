"""Chooses an entry of the trash and undoes it, on the record."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fcntl import LOCK_EX, LOCK_NB, flock
from typing import NamedTuple

from corral.base import locations, text
from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store.audit.append import Log
from corral.store.trash import Backup, journal, layout
from corral.store.trash.journal import Story
from corral.store.trash.layout import Entry
from corral.undo import disk, restore_git
from corral.undo.restore import Restorer, Step, Wish

_SHORTEST_PREFIX = 4
_LOGGED_PATHS = 20
_SEE_TRASH = "`corral trash` lists what can be undone."


class Listed(NamedTuple):
    """What `corral trash` shows of an entry."""

    entry: Entry
    command: str
    workspace: str
    files: int
    names: list[str]
    git: list[str]
    undoes: str | None

    @property
    def state(self) -> str:
        if self.entry.has("undone"):
            return "undone"
        if self.entry.has("summary"):
            return "kept"
        return "running" if self.entry.in_use() else "interrupted"


def listing(workspace: str | None) -> Iterator[Listed]:
    """The entries that hold a loss, newest first."""
    for entry in layout.entries(workspace):
        header, summary = next(journal.records(entry), {}), journal.summary(entry)
        summary = summary or _summary_so_far(journal.read(entry))
        # One without a journal is on its way out.
        if summary["lost"] and entry.has("journal"):
            command, place = header.get("command", "(damaged)"), header.get("workspace", workspace or "/")
            losses = summary["files"], summary["names"], summary["git"]
            yield Listed(entry, command, place, *losses, header.get("undoes"))


def _summary_so_far(story: Story) -> journal.Record:
    git = [loss for record in story.git for loss in record["losses"]]
    if story.git_unsettled and not story.entry.in_use():
        git.append("whatever git had changed")
    names = list(story.kept | story.modes)
    lost = bool(names or story.added or git or story.is_damaged)
    return {"lost": lost, "files": len(names), "names": names[:3], "git": git}


def named(word: str) -> Entry | None:
    """The entry with that id, in any workspace. The start of an id will do."""
    fitting = []
    for entry in layout.entries():
        if entry.id == word:
            return entry
        fitting += [entry] if len(word) >= _SHORTEST_PREFIX and entry.id.startswith(word) else []
    if len(fitting) > 1:
        raise CorralError(f"{word} starts {len(fitting)} ids", _SEE_TRASH)
    return fitting[0] if fitting else None


def latest(workspace: str, wish: Wish) -> Entry:
    """The last command that lost something, or some of the wished paths. Each undo steps further back."""
    for listed in listing(workspace):
        if listed.undoes or listed.entry.has("undone"):
            continue
        story = journal.read(listed.entry)
        if (not wish.paths or _holds_any(story, wish)) and not _never_happened(story):
            return listed.entry
    if wish.paths:
        names = ", ".join(text.short_path(path, workspace) for path in wish.paths)
        raise CorralError(f"nothing to undo: the trash has no such id or path: {names}", _SEE_TRASH)
    raise CorralError(f"nothing to undo in {text.short_path(workspace)}", _SEE_TRASH)


def _never_happened(story: Story) -> bool:
    """A file is kept before an agent's tool runs, and the tool may then be refused, or fail."""
    if not any("path" in left for left in story.left):
        return False
    for path, kept in story.kept.items():
        status = disk.status_of(path)
        if status is None or (status.st_ino, status.st_ctime_ns) != (kept["inode"], kept["ctime"]):
            return False
    return True


def _holds_any(story: Story, wish: Wish) -> bool:
    origins = (move["origin"] for move in story.moves)
    return any(map(wish.covers, [*story.kept, *story.modes, *story.added, *origins]))


class Undo:
    """Go through `steps`; afterwards `redo` is the id that reverses them."""

    def __init__(self, entry: Entry, wish: Wish, policy: Policy) -> None:
        self.story = journal.read(entry)
        if "workspace" not in self.story.header:
            raise CorralError(
                f"the trash's entry {entry.id} is damaged",
                f"What is left of it lies in {entry.folder}. `corral trash prune {entry.id}` removes it.",
            )
        self.workspace: str = self.story.header["workspace"]
        for path in wish.paths:
            if not _holds_any(self.story, Wish((path,))):
                name = text.short_path(path, self.workspace)
                raise CorralError(
                    f"{entry.id} did not lose {name}", f"`corral trash {entry.id}` shows what it did."
                )
        self.redo: str | None = None
        self._is_running = entry.in_use()
        self._wish, self._policy, self._id = wish, policy, os.urandom(4).hex()

    def steps(self) -> Iterator[Step]:
        entry, limits = self.story.entry, self._policy.trash
        limits = limits._replace(max_file_size=limits.max_size)
        backup = Backup(self._id, f"corral undo {entry.id}", self.workspace, limits, undoes=entry.id)
        if self._wish.rehearse:
            yield from self._restore(backup)
            return
        log = Log(self._policy)
        done: Counter[str] = Counter()
        with _alone():
            log.append("undo", self._record())
            resumed = entry.has("undoing")
            try:
                with _held(entry):
                    _mark(entry, "undoing", True)
                    for step in self._restore(backup, resumed=resumed):
                        done[step.what] += 1
                        yield step
                    if not (self._wish.paths or done["failed"] or self._is_running):
                        self._mark_undone()
                    _mark(entry, "undoing", False)
            finally:
                self.redo = backup.close()
            exit_code = int(bool(done["failed"] or done["newer"]))
            log.append("outcome", {"id": self._id, "exit_code": exit_code, "steps": dict(done)})

    def _restore(self, backup: Backup, *, resumed: bool = False) -> Iterator[Step]:
        if self.story.is_damaged:
            why = "it is damaged, so some of what the command lost may stay lost"
            yield Step("failed", f"{self.story.entry.folder}/journal", why=why)
        yield from Restorer(self.story, self._wish, backup, resumed=resumed).steps()
        # The entry may be another workspace's, whose programs are no more to be trusted than this one's.
        scope = self._policy.scope._replace(allowed=(*self._policy.scope.allowed, self.workspace))
        for record in reversed(self.story.git + ([] if self._is_running else self.story.git_unsettled)):
            if self._wish.covers(record["root"]):
                yield from restore_git.steps(self.story, record, self._wish, scope, backup)

    def _record(self) -> dict[str, object]:
        return {
            "id": self._id,
            "command": f"corral undo {self.story.entry.id}",
            "undoes": self.story.entry.id,
            "undone_command": self.story.header["command"],
            "workspace": self.workspace,
            "paths": list(self._wish.paths[:_LOGGED_PATHS]),
            "force": self._wish.force,
        }

    def _mark_undone(self) -> None:
        """Undoing an undo makes its command undoable again, and so on down the chain."""
        entry: Entry | None = self.story.entry
        undone = True
        while entry:
            _mark(entry, "undone", undone)
            earlier = next(journal.records(entry), {}).get("undoes")
            entry, undone = named(earlier) if earlier else None, not undone


def _mark(entry: Entry, name: str, present: bool) -> None:
    # On a full disk the undo matters more than its marks.
    with suppress(OSError):
        if present:
            os.close(os.open(f"{entry.folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o600))
        else:
            os.unlink(f"{entry.folder}/{name}")


@contextmanager
def _alone() -> Iterator[None]:
    with open(f"{locations.state_folder('trash')}/undo.lock", "ab") as lock:
        flock(lock, LOCK_EX)
        yield


@contextmanager
def _held(entry: Entry) -> Iterator[None]:
    """Keep the entry from being pruned. If its command still runs, that holds the lock already."""
    with open(f"{entry.folder}/journal", "rb") as file:
        with suppress(BlockingIOError):
            flock(file, LOCK_EX | LOCK_NB)
        yield

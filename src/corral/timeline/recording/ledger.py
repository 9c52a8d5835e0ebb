"""A running step's change set, and the journal that mirrors it."""

import errno
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from corral.base import diagnostics
from corral.base.errors import CorralError
from corral.model.policy import Trash
from corral.timeline.changeset import Author, ChangeSet, Edit, How, Kind, Node
from corral.timeline.trash.lines import Record
from corral.timeline.trash.writer import CannotKeep, Writer

# How long the line of a creation may wait.
_UNWRITTEN_NS = 2 * 10**9
_NO_ROOM = (
    "the trash's disk is full, so a rewind may leave what this command created or renamed."
    " `corral trash prune` frees space."
)


class Ledger:
    """It opens an entry only once there is something to write.

    A creation loses nothing, so its line waits for the next other one. Temporary files then never get one.
    """

    def __init__(self, header: Callable[[], Record], limits: Trash) -> None:
        self._header, self._limits = header, limits
        self._author = Author()
        self.changes = ChangeSet()
        self.writer: Writer | None = None
        # The creations without a line, each with its time.
        self.unwritten: dict[Node, int] = {}
        # Other lines that wait for the journal to be opened.
        self.notes: list[Record] = []
        self.warning = ""

    def open(self) -> Writer:
        """The writer, with every earlier change in its journal."""
        if self.writer is None:
            self.writer = Writer(self._header(), self._limits)
            self._author.folder = self.writer.entry.folder
        for node, moment in list(self.unwritten.items()):
            edit = node.edits[-1]
            line = {"type": "before", "path": node.path, "how": edit.how, "tier": edit.tier, "state": None}
            self.writer.append(line, moment)
            del self.unwritten[node]
        while self.notes:
            self.writer.append(self.notes.pop(0))
        return self.writer

    def append(self, line: Record, moment: int = 0) -> Node:
        self.open().append(line, moment)
        return self.apply(line)

    def apply(self, line: Record) -> Node:
        return self.changes.apply(line, self._author)

    def create(self, node: Node, how: How, tier: Kind) -> None:
        node.edits += (Edit(self._author, None, how, tier, 0),)
        self.unwritten[node] = time.monotonic_ns()

    def reopen(self, node: Node) -> None:
        if not node.edits[-1].is_open:
            self.append({"type": "again", "path": node.path})

    def is_unseen(self, node: Node) -> bool:
        """Whether the journal knows nothing of it."""
        return node in self.unwritten and len(node.edits) == 1

    def forget(self, node: Node) -> None:
        self.unwritten.pop(node, None)
        self.changes.forget(node)

    def write_overdue(self, now: int) -> None:
        if now - next(iter(self.unwritten.values()), now) > _UNWRITTEN_NS:
            self.open()

    def clear(self) -> None:
        """Start a new change set in the same journal."""
        # The collector seldom looks for cycles while a large plan is in memory.
        for node in list(self.changes.nodes()):
            node.children = None
        self.changes, self.unwritten = ChangeSet(), {}

    @contextmanager
    def optional(self) -> Iterator[None]:
        """For a line whose absence loses nothing that was there before."""
        try:
            yield
        except (OSError, CorralError, CannotKeep) as error:
            diagnostics.note("cannot write to the timeline", error=str(error))
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                self.warning = _NO_ROOM

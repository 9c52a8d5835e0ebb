"""The paths that a running step has touched.

No syscall says when the writing is over, so a path is pending until `settle` finds it closed and notes
its state. Whatever differs from that state later is somebody else's work.
"""

import os
import stat
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import islice
from typing import Any

from corral.store.provenance import Origin
from corral.timeline import state
from corral.timeline.changeset import Edit, Node
from corral.timeline.recording import ownership
from corral.timeline.recording.authors import Authors
from corral.timeline.recording.copies import Copies
from corral.timeline.recording.ledger import Ledger
from corral.timeline.recording.source import Source
from corral.timeline.state import UNREAD, State
from corral.timeline.trash import content

# The command's next syscall waits for this many.
SETTLED_AT_ONCE = 100
# Changes closer together than this need not each wake the thread that settles them.
_BURST_NS = 10**7
# The text that a step leaves is kept for diffs and merges: this many files at once, the rest at its end.
_EARLY_TEXTS = 200
# A deletion has run by the time that this many more have been announced, even among threads.
_DELETIONS_UNDER_WAY = 16

# Picks, of some paths, the files that the step's processes hold open for writing.
StillWritten = Callable[[Collection[str]], set[str]]


class Touch:
    """What a running step knows of a path beyond its change set."""

    __slots__ = ("is_made", "origin", "syscall", "time")

    def __init__(self, origin: Origin | None, *, is_made: bool = False) -> None:
        self.origin = origin
        self.is_made = is_made
        self.syscall: Any = None
        self.time = 0


class Touches:
    def __init__(self, ledger: Ledger, copies: Copies, on_change: Callable[[], None]) -> None:
        self._ledger, self._copies, self._on_change = ledger, copies, on_change
        self.authors = Authors(ledger)
        self.last_change = 0
        self.last_syscall: Any = None
        self.clear()

    def clear(self) -> None:
        self.of: dict[Node, Touch] = {}
        # The oldest come first.
        self.pending: dict[Node, None] = {}
        # Those that the judge has yet to hear of.
        self.unpublished: dict[Node, None] = {}
        # Those whose content could not be kept.
        self.unkept: set[Node] = set()
        # The last new files to be deleted, each with the time of that.
        self._leaving: deque[tuple[Node, int]] = deque()

    def add(self, node: Node, touch: Touch, source: Source) -> None:
        touch.syscall, touch.time = source.syscall, self.note_change(source.syscall)
        self.of[node] = touch
        self.pending.pop(node, None)
        self.pending[node] = None
        if source.authors:
            self.unpublished[node] = None
        else:
            self.unpublished.pop(node, None)

    def note_change(self, syscall: Any) -> int:
        last, self.last_change, self.last_syscall = self.last_change, time.monotonic_ns(), syscall
        if self.last_change - last > _BURST_NS:
            self._on_change()
        return self.last_change

    def forget(self, node: Node, path: str) -> None:
        """Drop a file that came and went."""
        self.authors.forget(path)
        self.of.pop(node, None)
        self.pending.pop(node, None)
        self.unpublished.pop(node, None)
        self._ledger.forget(node)

    def expect_gone(self, node: Node) -> None:
        """A new file is about to be deleted. Temporary files can come faster than `settle` drops them."""
        self._leaving.append((node, self.of[node].time))
        if len(self._leaving) > _DELETIONS_UNDER_WAY:
            earlier, moment = self._leaving.popleft()
            if earlier in self.pending and self.of[earlier].time == moment:
                with self._ledger.optional():
                    if state.at(earlier.path) is None:
                        del self.pending[earlier]
                        self._note_left(earlier, None, with_text=False)

    def is_made(self, node: Node | None) -> bool:
        """Whether the step created the file, and nobody else has changed it since."""
        if node is None or not (touch := self.of.get(node)) or not touch.is_made:
            return False
        return node.edits[-1].is_open or is_as_left(node.edits[-1], state.at(node.path))

    def settle(self, has_returned: Callable[[Any, float], bool], now: int) -> None:
        """Note each pending file that is closed, if the syscall (of that age) that touched it is over."""
        for node in list(islice(self.pending, SETTLED_AT_ONCE)):
            touch = self.of[node]
            if not has_returned(touch.syscall, (now - touch.time) / 1e9):
                break
            if may_be_written(node.path):
                self.pending[node] = self.pending.pop(node)  # behind the others
            else:
                self.settle_one(node, with_text=self._copies.texts < _EARLY_TEXTS)

    def settle_one(self, node: Node, *, with_text: bool) -> None:
        del self.pending[node]
        try:
            found = None if node.is_displaced else state.at(node.path)
        except OSError:  # its folder has been closed, so the edit stays open
            return
        self._note_left(node, found, with_text=with_text)

    def _note_left(self, node: Node, found: State | None, *, with_text: bool) -> None:
        edit = node.edits[-1]
        came_and_went = found is None and edit.packed_before is None and len(node.edits) == 1
        if edit.is_open and not (came_and_went and self._ledger.is_unseen(node)):
            self.note_after(node, found, with_text=with_text)
        if came_and_went and self.of[node].is_made and not (edit.how == "whole" and node.children):
            self.forget(node, node.path)

    def settle_all(self) -> None:
        for node in list(self.pending):
            with self._ledger.optional():
                self.settle_one(node, with_text=True)
        for node in self.of:
            left = node.edits[-1].after if node.edits and node.edits[-1].tier != "output" else None
            if left and left.is_file and left.size != UNREAD and not (left.digest or left.file):
                with self._ledger.optional():
                    if (found := state_if_reachable(node.path)) and found.stamp == left.stamp:
                        self.note_after(node, found, with_text=True)

    def note_after(self, node: Node, found: State | None, *, with_text: bool = False) -> None:
        edit = node.edits[-1]
        if found and found.is_file:
            found = self._copies.after(found, edit.before, with_text=with_text and edit.tier != "output")
        self._ledger.append({"type": "after", "path": node.path, "state": found})

    def take_unpublished(self, still_written: StillWritten) -> list[ownership.Row | None]:
        nodes = {node.path: node for node in self.unpublished if not node.is_displaced}
        written = still_written([path for path, node in nodes.items() if node in self.pending])
        # Those that are pending may change again.
        self.unpublished = {node: None for node in self.unpublished if node in self.pending}
        return [
            ownership.row(
                path, self.of[node].origin, node.edits[-1] if node.edits else None, is_written=path in written
            )
            for path, node in nodes.items()
        ]


def is_as_left(edit: Edit, found: State | None) -> bool:
    left = edit.after
    if left and found and left.stamp == found.stamp:
        return True
    return state.same_content(left, found)


def state_if_reachable(path: str) -> State | None:
    with suppress(OSError):
        return state.at(path)
    return None


def may_be_written(path: str) -> bool:
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(path).st_mode):
            with state.opened(path) as fd:
                return content.may_have_writers(fd)
    return False

"""Renames are announced before they run, and many fail: `mv` first tries without replacing."""

import os
import stat
from contextlib import suppress
from typing import NamedTuple

from corral.store.provenance import Origin
from corral.timeline import state
from corral.timeline.changeset import Node
from corral.timeline.recording.ledger import Ledger
from corral.timeline.recording.ownership import Ownership
from corral.timeline.recording.source import Source
from corral.timeline.recording.touches import Touch, Touches, is_as_left
from corral.timeline.trash.lines import Record

_REMEMBERED = 8
# One that has not happened by then has failed.
_PATIENCE_NS = 5 * 10**9


class Rename(NamedTuple):
    # Its "moving" line.
    line: Record
    time: int
    origin: Origin | None
    from_output: bool


class Renames:
    def __init__(self, ledger: Ledger, touches: Touches, ownership: Ownership) -> None:
        self._ledger, self._touches, self._ownership = ledger, touches, ownership
        self.waiting: list[Rename] = []
        # For each name that a file was renamed away from, that file. Editors save that way.
        self._vacated: dict[Node, Node] = {}

    def announce(
        self, old: str, new: str, source: Source, *, exchange: bool, loses: bool, is_output: bool
    ) -> None:
        found, node = state.of_status(os.lstat(old)), self._ledger.changes.find(old)
        touch = self._touches.of.get(node) if node else None
        origin = touch.origin if touch else self._ownership.index.origin(old)
        if found.is_file and found.size <= state.LARGEST_TEXT and source.authors and not is_output:
            origin = (origin or Origin(None)).edited_from(state.digest(found._replace(file=old)))
        line = {"type": "moving", "path": old, "to": new, "inode": found.inode, "folder": found.is_folder}
        line |= {"exchange": exchange, "loses": loses or exchange, "into_output": bool(source.output)}
        rename = Rename(line, self._touches.note_change(source.syscall), origin, is_output)
        self._touches.authors.note_rename(old, new, source)
        others = [other for other in self.waiting if (other.line["path"], other.line["to"]) != (old, new)]
        self.waiting = [*others[1 - _REMEMBERED :], rename]
        self._ledger.open().append(line)

    def is_draft(self, path: str) -> bool:
        """Whether the step created the file, so that renaming it only puts content somewhere else.

        That includes git's temporary files, which do not count as made.
        """
        node = self._ledger.changes.find(path)
        if node is None or stat.S_ISDIR(os.lstat(path).st_mode):
            return False
        is_fresh = node in self._touches.pending and node not in self._vacated and len(node.edits) == 1
        return (is_fresh and node.edits[0].packed_before is None) or self._touches.is_made(node)

    def confirm(self) -> None:
        """Follow those that have happened."""
        renames, self.waiting = self.waiting, []
        for rename in renames:
            if _has_inode(rename.line["path"], rename.line["inode"]):
                self.waiting.append(rename)
            elif _has_inode(rename.line["to"], rename.line["inode"]):
                self._follow(rename)

    def expire(self, now: int) -> None:
        self.waiting = [rename for rename in self.waiting if now - rename.time < _PATIENCE_NS]

    def _follow(self, move: Rename) -> None:
        changes, touches = self._ledger.changes, self._touches
        old, new = move.line["path"], move.line["to"]
        line, replaces = move.line | {"type": "moved"}, changes.find(new) in touches.of
        with self._ledger.optional():
            self._ledger.open().append(line, move.time)
        line.setdefault("t", move.time)
        node = self._ledger.apply(line)
        touch = touches.of.setdefault(node, Touch(move.origin))
        if not move.from_output:
            self._ownership.renamed(old, new, is_made=touch.is_made)
        elif not line["into_output"] and touch.origin is None and not replaces:
            self._ownership.promoted(new)
        if move.line["exchange"] or touch.is_made:
            touches.unpublished |= dict.fromkeys(each for each in changes.nodes(node) if each in touches.of)
        elif not line["folder"]:
            self._vacated[slot := changes.at(old)] = node
            touches.of[slot] = Touch(move.origin)

    def rejoin_saves(self) -> None:
        """Where a file was renamed away and deleted, and a new one took its name, that was one edit."""
        vacated, self._vacated = self._vacated, {}
        for slot, file in vacated.items():
            if self._is_save(slot, file):
                self._rejoin(slot, file)

    def _is_save(self, slot: Node, file: Node) -> bool:
        if not (len(slot.edits) == 1 and file.edits) or slot.is_displaced or slot.home or file.is_displaced:
            return False
        is_ours = slot in self._touches.pending or is_as_left(slot.edits[0], state.at(slot.path))
        return is_ours and bool(file.edits[-1].packed_before) and not os.path.lexists(file.path)

    def _rejoin(self, slot: Node, file: Node) -> None:
        path, touch = slot.path, self._touches.of[slot]
        for node in (file, slot):
            self._touches.pending.pop(node, None)
            self._touches.note_after(node, None)
        self._ledger.append({"type": "revived", "path": path, "mark": file.mark})
        self._ledger.append({"type": "before", "path": path, "how": "create", "tier": "own", "state": None})
        self._touches.add(file, touch, Source())


def _has_inode(path: str, inode: int) -> bool:
    with suppress(OSError):
        return os.lstat(path).st_ino == inode
    return False

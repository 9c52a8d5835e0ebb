"""Renames are announced before they run, and many fail: `mv` first tries without replacing."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from corral.store.provenance import Origin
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


class Announced:
    def __init__(self) -> None:
        self.waiting: list[Rename] = []

    def add(self, rename: Rename) -> None:
        ends = rename.line["path"], rename.line["to"]
        others = [other for other in self.waiting if (other.line["path"], other.line["to"]) != ends]
        self.waiting = [*others[1 - _REMEMBERED :], rename]

    def happened(self) -> Iterator[Rename]:
        renames, self.waiting = self.waiting, []
        for rename in renames:
            if _has_inode(rename.line["path"], rename.line["inode"]):
                self.waiting.append(rename)
            elif _has_inode(rename.line["to"], rename.line["inode"]):
                yield rename

    def expire(self, now: int) -> None:
        self.waiting = [rename for rename in self.waiting if now - rename.time < _PATIENCE_NS]


def _has_inode(path: str, inode: int) -> bool:
    with suppress(OSError):
        return os.lstat(path).st_ino == inode
    return False

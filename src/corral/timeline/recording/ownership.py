"""Carries what a running step has made, edited and moved into the index that the judge reads."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from corral.store import provenance
from corral.store.provenance import Origin
from corral.timeline import disk
from corral.timeline.changeset import Edit, Node
from corral.timeline.recording.source import Source
from corral.timeline.state import UNREAD

Row = tuple[str, str, Origin]


class Ownership:
    def __init__(self) -> None:
        self.index = provenance.Index()
        self._renames: list[tuple[str, str, str]] = []
        self._promoted: list[str] = []

    def origin(self, node: Node, source: Source) -> Origin | None:
        """Build output and git's files are nobody's. The index may not know yet of the step's renames."""
        if source.output or source.in_git_folder:
            return None
        path, earlier = node.path, node.origin if self._renames else ""
        return self.index.origin(path) or (self.index.origin(earlier, now_at=path) if earlier else None)

    def renamed(self, old: str, new: str, *, is_made: bool) -> None:
        self._renames.append((old, new, "" if is_made else provenance.stamp(new)))

    def promoted(self, path: str) -> None:
        """Build output that was moved out of its place is a tool's work, and not a person's."""
        self._promoted.append(path)

    def publish(self, found: Iterable[Row | None]) -> bool:
        """False if there was nothing to add."""
        rows = list(filter(None, found))
        for top in self._promoted:
            paths = [top]
            with suppress(OSError):
                paths += [] if os.path.islink(top) else (entry.path for entry in disk.below(top))
            rows += [(path, provenance.stamp(path), Origin(time.time())) for path in paths]
        renames, self._renames, self._promoted = self._renames, [], []
        if rows or renames:
            provenance.record(rows, renames)
        return bool(rows or renames)


def row(path: str, origin: Origin | None, edit: Edit | None, *, is_written: bool) -> Row | None:
    """What the file must still be for `origin` to hold. `is_written`: the step's processes hold it open."""
    if not (origin and (origin.made or origin.bases) and (stamp := provenance.stamp(path))):
        return None
    if edit is None or edit.is_open or is_written:
        return path, provenance.while_open(stamp) if is_written and origin.made else stamp, origin
    if not (left := edit.after) or left.size == UNREAD:
        return None
    return path, f"{left.inode} {left.size} {left.mtime}={left.digest}" if left.is_file else stamp, origin

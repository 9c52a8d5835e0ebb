"""Which processes touched which path, to tell a command's work from background work.

Whether a process outlives its command is only known at the end, so the two share one journal.
"""

from collections.abc import Callable
from typing import Any

from corral.base import locations
from corral.timeline.recording.ledger import Ledger
from corral.timeline.recording.source import Source
from corral.timeline.trash import lines
from corral.timeline.trash.layout import Entry

# The file of an entry that lists those paths.
BACKGROUND = "background"


class Authors:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._of: dict[str, set[Any]] = {}
        self._renamed: list[tuple[str, str]] = []
        self._background: set[str] = set()
        self._entry: Entry | None = None

    def note(self, path: str, source: Source) -> None:
        if source.syscall:
            self._of.setdefault(path, set()).add(source.syscall[-1])

    def note_rename(self, old: str, new: str, source: Source) -> None:
        if source.syscall:
            self.note(old, source)
            self.note(new, source)
            self._renamed.append((old, new))

    def forget(self, path: str) -> None:
        self._of.pop(path, None)

    def set_background(self, is_background: Callable[[Any], bool]) -> bool:
        """Note the paths that only such processes have touched. Returns whether there are any."""
        processes = set(filter(is_background, set().union(*self._of.values())))
        paths = self._only_of(processes) if processes else set()
        with self._ledger.optional():
            if paths != self._background:
                self._entry = entry = self._entry or self._ledger.open().entry
                if paths:
                    line = lines.encode({"paths": sorted(paths)})
                    locations.write_whole(f"{entry.folder}/{BACKGROUND}", line)
                else:
                    entry.mark(BACKGROUND, False)
                self._background = paths
        return bool(self._background)

    def _only_of(self, processes: set[Any]) -> set[str]:
        theirs = {path for path, authors in self._of.items() if authors <= processes}
        others = self._of.keys() - theirs
        # A rename ties its two names together, and a folder's rename all that lies in it.
        ends = {end for rename in self._renamed for end in rename}
        for path in self._of if ends else ():
            if renamed := ends.intersection(locations.upward(path.rpartition("/")[0])):
                others |= {path, *renamed}
        for rename in (*self._renamed, *reversed(self._renamed)):
            if not others.isdisjoint(rename):
                others.update(rename)
        return theirs - others

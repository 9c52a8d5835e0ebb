"""A step that knows which process touched which path, to tell its command's work from background work.

Whether a process outlives its command is only known at the end, so the two share one journal.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from corral.base import locations
from corral.timeline.changeset import How
from corral.timeline.recording.recorder import Recorder
from corral.timeline.recording.source import Source
from corral.timeline.trash import lines
from corral.timeline.trash.layout import Entry

# The file of an entry that lists those paths.
BACKGROUND = "background"


class AuthorsRecorder(Recorder):
    """A source's `syscall` ends with the process that made it."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._paths: defaultdict[Any, set[str]] = defaultdict(set)
        self._renamed: list[tuple[str, str]] = []
        self._background: set[str] = set()
        self._entry: Entry | None = None

    def creating(self, path: str, source: Source, **how: Any) -> None:
        self._note(source, path)
        super().creating(path, source, **how)

    def keep(self, path: str, how: How, source: Source) -> None:
        self._note(source, path)
        super().keep(path, how, source)

    def moving(self, old: str, new: str, source: Source, **how: Any) -> None:
        self._note(source, old, new)
        self._renamed.append((old, new))
        super().moving(old, new, source, **how)

    def _note(self, source: Source, *paths: str) -> None:
        with self._lock:
            self._paths[source.syscall and source.syscall[-1]].update(paths)

    def set_background(self, is_background: Callable[[Any], bool]) -> bool:
        """Note the paths that only such processes have touched. Returns whether there are any."""
        with self._lock, self._ledger.optional():
            processes = set(filter(is_background, filter(None, self._paths)))
            paths = self._only_of(processes) if processes else set()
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
        theirs: set[str] = set()
        others: set[str] = set()
        for process, paths in self._paths.items():
            (theirs if process in processes else others).update(paths)
        # A rename ties its two names together, and a folder's rename all that lies in it.
        ends = {end for rename in self._renamed for end in rename}
        for path in theirs | others if ends else ():
            if renamed := ends.intersection(_folders_of(path)):
                others |= {path, *renamed}
        for rename in (*self._renamed, *reversed(self._renamed)):
            if not others.isdisjoint(rename):
                others.update(rename)
        return theirs - others


def _folders_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path

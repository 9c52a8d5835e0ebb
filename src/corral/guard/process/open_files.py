"""Files that the run's processes go on writing after their record is made, such as a server's log.

Those writes are no syscalls that the guard sees, and would later look like a person's edits.
"""

import os
import stat
from collections.abc import Callable, Collection, Iterable

from corral.store import provenance


class OpenFiles:
    def __init__(self, pids: Callable[[], Iterable[int]]) -> None:
        self._pids = pids
        # Each file that is recorded as open, and a descriptor for it in /proc.
        self._held: dict[str, str] = {}

    def among(self, paths: Collection[str]) -> set[str]:
        """Those that are open for writing. They are watched from now on."""
        found = self._search(paths)
        self._held |= found
        return set(found)

    def record_closed(self, *, all_over: bool = False) -> None:
        closed = {path for path, fd in self._held.items() if all_over or _written_through(fd) != path}
        if not closed:
            return
        self._held = {path: fd for path, fd in self._held.items() if path not in closed}
        provenance.note_closed(closed if all_over else closed - self.among(closed))

    def _search(self, paths: Collection[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for pid in self._pids():
            try:
                descriptors = [f"/proc/{pid}/fd/{name}" for name in os.listdir(f"/proc/{pid}/fd")]
            except OSError:
                continue
            found |= {path: fd for fd in descriptors if (path := _written_through(fd)) in paths}
        return found


def _written_through(fd: str) -> str:
    try:
        # The link's own mode tells how the file was opened.
        return os.readlink(fd) if os.lstat(fd).st_mode & stat.S_IWUSR else ""
    except OSError:
        return ""

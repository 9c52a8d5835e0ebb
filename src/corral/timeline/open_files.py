"""Which processes hold which files, as far as /proc shows this user."""

import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from corral.base.locations import inside
from corral.linux import proc


class Descriptor(NamedTuple):
    pid: int
    number: int
    # With " (deleted)" at its end, if so.
    path: str
    is_for_writing: bool


def descriptors(pids: Iterable[int]) -> Iterator[Descriptor]:
    for pid in pids:
        with suppress(OSError):
            for name in os.listdir(f"/proc/{pid}/fd"):
                if found := descriptor(pid, int(name)):
                    yield found


def descriptor(pid: int, number: int) -> Descriptor | None:
    with suppress(OSError):
        link = f"/proc/{pid}/fd/{number}"
        if (path := os.readlink(link)).startswith("/"):
            # The link's own mode tells how the file was opened.
            return Descriptor(pid, number, path, bool(os.lstat(link).st_mode & stat.S_IWUSR))
    return None


class Writers:
    """Which files some processes hold open for writing, as a server does its log."""

    def __init__(self, pids: Callable[[], Iterable[int]]) -> None:
        self._pids = pids
        self._known: dict[str, Descriptor] = {}

    def among(self, paths: Collection[str]) -> set[str]:
        known = (self._known.get(path) for path in paths)
        if not all(each and descriptor(each.pid, each.number) == each for each in known):
            self._known = {each.path: each for each in descriptors(self._pids()) if each.is_for_writing}
        return self._known.keys() & paths


def is_in_use(folder: str) -> bool:
    """Whether a process works in the folder, or holds something in it."""
    pids = proc.pids()
    for pid in pids:
        with suppress(OSError):
            if inside(os.readlink(f"/proc/{pid}/cwd"), folder):
                return True
    return any(inside(found.path, folder) for found in descriptors(pids))

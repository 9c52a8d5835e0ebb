"""A file's other hard links, which a change to it reaches too. Only a search can find them."""

import os
from contextlib import suppress

from corral.guard.files.zones import Zones


class HardLinks:
    """One search serves a whole command, however many linked files it changes."""

    def __init__(self, zones: Zones) -> None:
        self._zones = zones
        self._names: dict[int, list[str]] | None = None
        # The links that the command made, which may lie where the search cannot look.
        self._added: dict[int, set[str]] = {}

    def others(self, path: str, status: os.stat_result) -> list[str]:
        known = self._search().get(status.st_ino, [])
        if sum(_may_be_at(name, status) for name in known) < min(len(known), status.st_nlink):
            self._names = None  # one has been renamed since
            known = self._search().get(status.st_ino, [])
        names = {*known, *self._added.get(status.st_ino, ())} - {path}
        return [name for name in sorted(names) if _may_be_at(name, status)]

    def add(self, inode: int, *names: str) -> None:
        self._added.setdefault(inode, set()).update(names)

    def _search(self) -> dict[int, list[str]]:
        """Skips build output, which is large, and whose files are often linked to a store elsewhere."""
        if self._names is None:
            self._names, folders = {}, [root for root in self._zones.scope.allowed if os.path.isdir(root)]
            while folders:
                with suppress(OSError):
                    for entry in list(os.scandir(folders.pop())):
                        if not entry.is_dir(follow_symlinks=False):
                            _note(entry, self._names)
                        elif entry.name != ".git" and not self._zones.lies_in_output(entry.path + "/x"):
                            folders.append(entry.path)
        return self._names


def _note(entry: os.DirEntry[str], names: dict[int, list[str]]) -> None:
    with suppress(FileNotFoundError):
        if entry.stat(follow_symlinks=False).st_nlink > 1:
            names.setdefault(entry.inode(), []).append(entry.path)


def _may_be_at(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(status, os.lstat(path))
    except OSError as error:
        return isinstance(error, PermissionError)

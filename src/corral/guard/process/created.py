"""The files that one command made, in bounded memory."""

import time

from corral.base.locations import inside

# A file that is forgotten is judged like one that an earlier command made.
_REMEMBERED = 50_000


class CreatedFiles:
    def __init__(self) -> None:
        # By folder, so that renaming one is cheap. Each name has the time of the command's last write.
        self._folders: dict[str, dict[str, float]] = {}
        self._size = 0

    def __contains__(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return name in self._folders.get(folder, ())

    def add(self, path: str) -> None:
        while self._size >= _REMEMBERED:
            self._size -= len(self._folders.pop(next(iter(self._folders))))
        folder, _, name = path.rpartition("/")
        names = self._folders.setdefault(folder, {})
        self._size += name not in names
        names[name] = time.time()

    def pop(self, path: str) -> float | None:
        """Forget a file. Returns when the command last opened it, if it made it."""
        folder, _, name = path.rpartition("/")
        names = self._folders.get(folder)
        if not names or name not in names:
            return None
        self._size -= 1
        if len(names) == 1:
            del self._folders[folder]
        return names.pop(name)

    def move_content(self, old: str, new: str) -> None:
        for folder in [folder for folder in self._folders if inside(folder, new)]:
            self._size -= len(self._folders.pop(folder))
        for folder in [folder for folder in self._folders if inside(folder, old)]:
            self._folders[new + folder[len(old) :]] = self._folders.pop(folder)

"""State files that several processes share, and that must outlive a crash."""

import fcntl
import os
import time

from corral.base import locations
from corral.base.errors import CorralError

_PATIENCE_SECONDS = 60


def _try_lock(fd: int, kind: int) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Lock:
    """Opens `path` and holds its lock: `with Lock(path) as fd`.

    It excludes other threads too, and goes with its holder, so it is never stale.
    """

    def __init__(self, path: str, *, shared: bool = False) -> None:
        self._path = path
        self._shared = shared

    def __enter__(self) -> int:
        self._fd = os.open(self._path, os.O_RDONLY if self._shared else os.O_RDWR | os.O_CREAT, 0o600)
        try:
            self._wait()
        except BaseException:
            os.close(self._fd)
            raise
        return self._fd

    def __exit__(self, *_: object) -> None:
        # Closing is not enough: a child that another thread forked meanwhile shares the lock.
        fcntl.flock(self._fd, fcntl.LOCK_UN)
        os.close(self._fd)

    def _wait(self) -> None:
        # A blocking flock would hang every command behind one corral that was suspended.
        deadline = time.monotonic() + _PATIENCE_SECONDS
        pause = 0.0005
        while not _try_lock(self._fd, fcntl.LOCK_SH if self._shared else fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise CorralError(
                    f"another process has held {self._path} for {_PATIENCE_SECONDS} seconds",
                    "Resume or end the corral that is suspended; `fuser` on that file names it.",
                )
            time.sleep(pause)
            pause = min(pause * 2, 0.02)


def write_durably(path: str, data: bytes) -> None:
    """Replace a file, whole, so that it survives a power cut."""
    temporary = f"{os.path.dirname(path)}/.{os.urandom(6).hex()}.tmp"
    fd = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(fd, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(fd)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise
    sync_folder(os.path.dirname(path))


def sync_folder(folder: str) -> None:
    """Make the names in a folder survive a power cut."""
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def unusable(error: OSError) -> CorralError:
    return CorralError(
        f"cannot use {error.filename or locations.state_dir()}: {error.strerror}",
        "Check the disk and the folder's permissions.",
    )

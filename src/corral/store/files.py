"""State files that several processes share, and that must survive a crash."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from corral.base import locations
from corral.base.errors import CorralError

_LOCK_TIMEOUT_SECONDS = 60


@contextmanager
def locked(path: str, *, shared: bool = False) -> Iterator[int]:
    """Open `path` and hold its lock. It excludes other threads too, and ends with its process."""
    fd = os.open(path, os.O_RDONLY if shared else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        # A blocking flock would hang every command behind one corral that was suspended.
        deadline, pause = time.monotonic() + _LOCK_TIMEOUT_SECONDS, 0.0005
        while not _try_lock(fd, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise CorralError(
                    f"another process has held {path} for {_LOCK_TIMEOUT_SECONDS} seconds",
                    "Resume or end the corral that is suspended; `fuser` on that file names it.",
                )
            time.sleep(pause := min(pause * 2, 0.02))
        yield fd
    finally:
        # Closing is not enough: a child that another thread forked meanwhile shares the lock.
        fcntl.flock(fd, fcntl.LOCK_UN)
        os.close(fd)


def _try_lock(fd: int, kind: int) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def read(path: str, what: str, hint: str = "", limit: int = 1_000_000) -> bytes:
    """The start of a file that a person named. `what` describes it in the error."""
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except OSError as error:
        raise CorralError(f"cannot read {what}: {error.strerror}", hint) from None


def listed(folder: str, suffix: str = "") -> list[str]:
    """The paths in a folder, or none if it cannot be read. `glob` would cost every command a millisecond."""
    try:
        return sorted(f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(suffix))
    except OSError:
        return []


def write_durably(path: str, data: bytes) -> None:
    """Replace a file so that it survives a power cut."""
    locations.write_whole(path, data, sync=True)
    sync_folder(os.path.dirname(path))


def sync_folder(folder: str) -> None:
    """Make the names in a folder survive a power cut."""
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


@contextmanager
def checked() -> Iterator[None]:
    """Report a failure to use the state folder as corral's own error. Also works as a decorator."""
    try:
        yield
    except OSError as error:
        raise CorralError(
            f"cannot use {error.filename or locations.state_dir()}: {error.strerror}",
            "Check the disk and the folder's permissions.",
        ) from None

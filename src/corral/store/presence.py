"""Locks that end with their process: who listens to the queue, and who asks on a terminal."""

import fcntl
import os
import struct

from corral.base import locations
from corral.store import files

# `struct flock`: type, whence, start, length, pid.
_FLOCK = struct.Struct("hhqqi4x")


class ByteLock:
    """One byte of a state file. Its lock belongs to this object, so threads exclude each other too."""

    def __init__(self, name: str, offset: int = 0) -> None:
        self._offset = offset
        with files.checked():
            self._fd = os.open(f"{locations.state_folder()}/{name}", os.O_RDWR | os.O_CREAT, 0o600)

    def __enter__(self) -> "ByteLock":
        return self

    def __exit__(self, *_: object) -> None:
        self._call(fcntl.F_OFD_SETLK, fcntl.F_UNLCK)  # a child forked meanwhile would keep it
        os.close(self._fd)

    def take(self, *, shared: bool = False) -> bool:
        try:
            self._call(fcntl.F_OFD_SETLK, fcntl.F_RDLCK if shared else fcntl.F_WRLCK)
        except BlockingIOError:
            return False
        return True

    def held_by_another(self) -> bool:
        """Tests the lock without taking it, so that two testers never see each other as a holder."""
        return self._call(fcntl.F_OFD_GETLK, fcntl.F_WRLCK) != fcntl.F_UNLCK

    def _call(self, command: int, kind: int) -> int:
        reply = fcntl.fcntl(self._fd, command, _FLOCK.pack(kind, os.SEEK_SET, self._offset, 1, 0))
        return int(_FLOCK.unpack(reply)[0])

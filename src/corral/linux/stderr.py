"""Reaches another process's stderr, where an agent reads what corral has to say."""

import os
from contextlib import suppress

from corral.linux import libc


def open_for(pid: int, fd: int = 2) -> int | None:
    """A new descriptor for another process's stderr, or for its stdout with `fd` 1."""
    with suppress(OSError):
        return libc.copy_descriptor(pid, fd)
    # Containers may forbid that call. /proc is the second choice, since it cannot open a socket.
    with suppress(OSError):
        # Only if it is open for writing: opening it anew must not give a process corral's own rights.
        if os.lstat(f"/proc/{pid}/fd/{fd}").st_mode & 0o200:
            return os.open(f"/proc/{pid}/fd/{fd}", os.O_WRONLY | os.O_APPEND | os.O_NOCTTY | os.O_NONBLOCK)
    return None

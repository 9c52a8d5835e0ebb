"""Reaches another process's stderr, where an agent reads what corral has to say."""

import os
from contextlib import suppress

from corral.linux import libc


def open_for(pid: int) -> int | None:
    """A new descriptor for another process's stderr."""
    with suppress(OSError):
        return libc.copy_descriptor(pid, 2)
    # Containers may forbid that call. /proc is the second choice, since it cannot open a socket.
    with suppress(OSError):
        # Only if it is open for writing: opening it anew must not give a process corral's own rights.
        if os.lstat(f"/proc/{pid}/fd/2").st_mode & 0o200:
            return os.open(f"/proc/{pid}/fd/2", os.O_WRONLY | os.O_APPEND | os.O_NOCTTY | os.O_NONBLOCK)
    return None

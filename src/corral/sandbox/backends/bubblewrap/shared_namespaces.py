"""The namespaces that a workspace's commands share, so that one can reach what another started.

Their first process does nothing but read a FIFO. Every run holds that FIFO open for writing, as
its lease. When the last lease goes, however its holder died, the first process reads the end and
exits, and the kernel kills whatever is left in its PID namespace.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from corral.base import locations
from corral.store import runs


class Lease(NamedTuple):
    fd: int
    # The first process of the shared namespaces. If it is 0 there are none yet: the caller starts
    # that process with `reader` as its stdin, and then calls `announce`.
    backup: int
    reader: int = -1
    path: str = ""

    def announce(self, backup: int) -> None:
        locations.write_whole(f"{self.path}.pid", str(backup).encode())


@contextmanager
def lease(workspace: str, name: str) -> Iterator[Lease]:
    """Join the namespaces called `name`, or found them. Other runs wait meanwhile."""
    path = f"{runs.folder()}/{locations.workspace_key(workspace)}-{name}"
    turn = os.open(f"{path}.lock", os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        yield _join(path) or _found(path)
    finally:
        fcntl.flock(turn, fcntl.LOCK_UN)
        os.close(turn)


def _join(path: str) -> Lease | None:
    try:
        fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:  # No FIFO, or nobody reads it.
        return None
    try:
        # Leases are locked. With no other, the backup may have read the end already.
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        fcntl.flock(fd, fcntl.LOCK_SH)
        try:
            with open(f"{path}.pid", "rb") as file:
                return Lease(fd, int(file.read()))
        except (OSError, ValueError):
            pass
    os.close(fd)
    return None


def _found(path: str) -> Lease:
    for stale in (path, f"{path}.pid"):
        if os.path.lexists(stale):
            os.unlink(stale)
    os.mkfifo(path, 0o600)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    fd = os.open(path, os.O_WRONLY)
    os.set_blocking(reader, True)
    fcntl.flock(fd, fcntl.LOCK_SH)
    return Lease(fd, 0, reader, path)

"""The namespaces that a workspace's commands share, so that one can reach what another started.

Their first process does nothing but read a FIFO. Every run holds that FIFO open for writing, as
its lease. When the last lease goes, however its holder died, the first process reads the end of
file and exits, and the kernel kills whatever is left in its PID namespace.
"""

import fcntl
import os
from contextlib import suppress

from corral.base import locations
from corral.sandbox.backends.base import Sandbox
from corral.store import runs


class Lease:
    """Lasts until the sandbox is closed.

    If `init_pid` is 0 the namespaces do not exist yet. The caller then starts their first process with
    `reader` as its stdin, and other runs wait until it calls `announce`.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        policy = sandbox.job.policy
        self._path = f"{runs.folder()}/{locations.workspace_key(policy.workspace)}-{policy.network.mode}"
        self._lock = sandbox.hold(os.open(f"{self._path}.lock", os.O_WRONLY | os.O_CREAT, 0o600))
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.init_pid, self.reader = 0, -1
        sandbox.hold(self._join() or self._create())

    def announce(self, init_pid: int) -> None:
        locations.write_whole(f"{self._path}.pid", str(init_pid).encode())
        fcntl.flock(self._lock, fcntl.LOCK_UN)

    def _join(self) -> int | None:
        try:
            fd = os.open(self._path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:  # No FIFO, or nobody reads it.
            return None
        try:
            # Each lease holds a shared lock. If there is none, the first process may be exiting.
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            fcntl.flock(fd, fcntl.LOCK_SH)
            with suppress(OSError, ValueError), open(f"{self._path}.pid", "rb") as file:
                self.init_pid = int(file.read())
                fcntl.flock(self._lock, fcntl.LOCK_UN)
                return fd
        os.close(fd)
        return None

    def _create(self) -> int:
        for stale in (self._path, f"{self._path}.pid"):
            with suppress(FileNotFoundError):
                os.unlink(stale)
        os.mkfifo(self._path, 0o600)
        self.reader = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
        fd = os.open(self._path, os.O_WRONLY)
        os.set_blocking(self.reader, True)
        fcntl.flock(fd, fcntl.LOCK_SH)
        return fd

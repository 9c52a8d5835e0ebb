"""Signals all the processes of a run. `root` is a descriptor of the /proc that shows them."""

import os
import signal
import time
from contextlib import suppress

from corral.linux import libc
from corral.store.runs import KILL_SECONDS, ProcessSet


def signal_all(processes: ProcessSet, root: int, number: int) -> bool:
    """Returns whether there were any."""
    members = processes.members(root)
    for pid in members:
        # Through its folder, because that /proc may number processes otherwise than kill() does.
        with suppress(FileNotFoundError, ProcessLookupError):
            fd = os.open(str(pid), os.O_RDONLY, dir_fd=root)
            try:
                libc.pidfd_send_signal(fd, number)
            finally:
                os.close(fd)
    return bool(members)


def kill_all(processes: ProcessSet, root: int) -> None:
    """Kill until none is left, since they may fork meanwhile."""
    deadline = time.monotonic() + KILL_SECONDS
    while signal_all(processes, root, signal.SIGKILL) and time.monotonic() < deadline:
        time.sleep(0.005)

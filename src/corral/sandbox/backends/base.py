"""What a back end gives the processes of a run."""

import os
from collections.abc import Mapping

from corral.sandbox.job import Backend, Job
from corral.sandbox.process.descriptors import Descriptors


class Sandbox:
    """A sandbox to be entered. Made in the caller's process, inherited by forks."""

    backend: Backend
    # Whether it has a PID namespace. If not, the run's processes are the leader's descendants.
    own_pids = False
    # With a PID namespace: the inode of the user namespace that holds this run's processes. See `enter`.
    user_namespace = 0
    # Whether the seccomp filter has to stand in for a network namespace.
    offline = False
    private: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()
    revealed: tuple[str, ...] = ()
    git_folders: tuple[str, ...] = ()
    nsenter: tuple[str, ...] = ()
    env: Mapping[str, str]
    # The /proc that shows the run's processes.
    proc: int
    # The first process of its namespaces, if it has any.
    init_pid = 0

    def __init__(self, job: Job) -> None:
        self.job = job
        self._held: list[int] = []

    def hold(self, fd: int) -> int:
        """Keep a descriptor until `close`."""
        self._held.append(fd)
        return fd

    def complete(self) -> None:
        """Wait for what is still being built. Called before anything below."""

    def open_pty(self) -> int:
        return os.open("/dev/ptmx", os.O_RDWR | os.O_NOCTTY)

    def enter(self, descriptors: Descriptors) -> None:
        """Called in the leader: whatever it forks afterwards is inside."""

    def restrict(self) -> None:
        """Called in the command's process, once it has dropped its privileges."""

    def close(self) -> None:
        while self._held:
            os.close(self._held.pop())

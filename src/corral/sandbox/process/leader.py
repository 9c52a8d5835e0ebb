"""The parent of the command, and the leader of its session.

It enters the sandbox, starts the command, and stays until the command's last process has gone. It
ends them all at the timeout, at a limit, and when the supervisor dies.
"""

import fcntl
import os
import signal
import sys
import termios
import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from corral.base.errors import CorralError
from corral.linux import libc
from corral.sandbox import execute
from corral.sandbox.backends.base import Sandbox
from corral.sandbox.job import Proxy, Watcher
from corral.sandbox.process import descriptors, limits, seccomp
from corral.sandbox.process.descriptors import Descriptors
from corral.sandbox.process.ipc import (
    Ended,
    MessageSocket,
    Notice,
    Signals,
    Started,
    Stopped,
    fork,
    shell_exit_code,
)
from corral.sandbox.process.killing import kill_all, signal_all
from corral.sandbox.terminal.lender import TerminalLender
from corral.store.runs import ProcessSet

# As valid_signals(), which is slow. The C library keeps 32 and 33 for itself.
_ALL_SIGNALS = {*range(1, 32), *range(signal.SIGRTMIN, signal.SIGRTMAX + 1)}
# How long processes get between SIGTERM and SIGKILL, and how often they are counted.
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.1
_LINGERING_POLL_SECONDS = 0.5


class Services(NamedTuple):
    """What lives in the supervisor beside a command."""

    watcher: Watcher | None
    proxy: Proxy | None
    lender: TerminalLender


class Launch(NamedTuple):
    sandbox: Sandbox
    descriptors: Descriptors
    services: Services
    # The command's end of its pty.
    terminal: int | None
    # The signals that the caller had blocked, and for each that corral handles, whether it ignored that.
    blocked: Collection[int]
    ignored: Mapping[signal.Signals, bool]


def lead(launch: Launch, supervisor: MessageSocket) -> None:
    sandbox = launch.sandbox
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    children = Signals([signal.SIGCHLD])
    os.setsid()
    if launch.terminal is not None:
        fcntl.ioctl(launch.terminal, termios.TIOCSCTTY, 0)
    libc.adopt_orphans()
    # From here on an import would read the sandbox's files, which a command may have written.
    sys.meta_path.clear()
    launch.descriptors.protect_output()
    sandbox.enter(launch.descriptors)
    pid, command = fork(lambda leader: _start_command(launch, leader))
    tree = ProcessSet(os.getpid(), sandbox.user_namespace)
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, _ALL_SIGNALS - {signal.SIGCHLD})
        own = {supervisor.fd, command.fd, sandbox.proc, *children.fds}
        descriptors.close_all_but(own | launch.descriptors.needed_afterwards())
        command.receive()  # CONFINED, or it raises the reason why not.
        supervisor.send(Started(pid, *tree))
        _Run(launch, pid, tree, supervisor, command, children).follow()
    except BaseException:
        kill_all(tree, sandbox.proc)
        raise


def _start_command(launch: Launch, leader: MessageSocket) -> None:
    sandbox, job, watcher = launch.sandbox, launch.sandbox.job, launch.services.watcher
    libc.die_with_parent()
    if libc.wait_for([leader.fd], timeout=0):
        return  # The leader sends nothing, so this is the end of file: it has died already.
    os.setpgid(0, 0)
    if launch.terminal is not None:
        # Its new group is in the background, where this call would stop it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        os.tcsetpgrp(launch.terminal, os.getpid())
    launch.descriptors.install()
    libc.drop_privileges()
    try:
        os.chdir(job.cwd)
    except OSError as error:
        raise CorralError(
            f"the sandbox cannot use {job.cwd} as its working folder: {error.strerror}",
            "Run the command from the workspace, or allow this folder with --allow.",
        ) from None
    sandbox.restrict()
    seccomp.install(guarded=watcher is not None, offline=sandbox.offline)
    leader.send(Notice.CONFINED)
    if watcher is not None:
        watcher.confine(sandbox.backend)
    for number, is_ignored in launch.ignored.items():
        signal.signal(number, signal.SIG_IGN if is_ignored else signal.SIG_DFL)
    limits.apply(job.policy.limits, own_user_namespace=sandbox.backend == "bubblewrap")
    signal.pthread_sigmask(signal.SIG_SETMASK, launch.blocked)
    execute.become(job.argv, ".", sandbox.env)


class _Run:
    def __init__(
        self,
        launch: Launch,
        pid: int,
        tree: ProcessSet,
        supervisor: MessageSocket,
        command: MessageSocket,
        children: Signals,
    ) -> None:
        self.launch, self.pid, self.tree = launch, pid, tree
        self.supervisor, self.command, self.children = supervisor, command, children
        self.job, self.proc = launch.sandbox.job, launch.sandbox.proc
        self.deadline = None if self.job.timeout is None else time.monotonic() + self.job.timeout
        self.exit_code: int | None = None
        self.has_children = True
        self.timed_out = False
        self.killed_because: str | None = None

    def follow(self) -> None:
        while self.exit_code is None:
            self._wait(_POLL_SECONDS if limits.need_watching(self.job.policy.limits) else None)
        self.command.receive()  # Raises if the process failed before its exec.
        if self.job.overlay:
            self._kill()
        self.launch.descriptors.relay()
        self.launch.descriptors.pass_on_position()
        background = self._anything_left()
        self.supervisor.send(Ended(self.exit_code, self.timed_out, self.killed_because, background))
        while background:
            self._wait(_LINGERING_POLL_SECONDS)
            background = self._anything_left()
        self.launch.descriptors.relay()

    def _wait(self, longest: float | None) -> None:
        if self.deadline is not None:
            longest = min(self.deadline - time.monotonic(), longest or 3600)
        watched = [self.supervisor.fd, self.children.fd, *self.launch.descriptors.relayed]
        if self.supervisor.fd in libc.wait_for(watched, timeout=longest):
            # The supervisor sends nothing, so it has died or closed its end.
            self._kill()
            os._exit(0)
        self.launch.descriptors.relay()
        self.children.take()
        self._reap()
        if self.deadline is not None and time.monotonic() >= self.deadline:
            self.deadline, self.timed_out = None, self.exit_code is None
            self._terminate()
        elif limits.need_watching(caps := self.job.policy.limits):
            reason = limits.exceeded(caps, self.proc, self.tree.members(self.proc))
            if reason:
                self.killed_because = reason
                self._kill()

    def _reap(self) -> None:
        try:
            while (found := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                pid, status = found
                if pid == self.pid and os.WIFSTOPPED(status):
                    self.supervisor.send(Stopped(os.WSTOPSIG(status)))
                elif pid == self.pid and self.exit_code is None:
                    self.exit_code = shell_exit_code(status)
        except ChildProcessError:
            self.has_children = False

    def _anything_left(self) -> bool:
        # In a PID namespace orphans go to its first process. Otherwise they come here.
        return bool(self.tree.members(self.proc)) if self.tree.user_namespace else self.has_children

    def _terminate(self) -> None:
        signal_all(self.tree, self.proc, signal.SIGTERM)
        signal_all(self.tree, self.proc, signal.SIGCONT)
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._anything_left() and time.monotonic() < deadline:
            time.sleep(0.01)
            self._reap()
        self._kill()

    def _kill(self) -> None:
        kill_all(self.tree, self.proc)
        self._reap()

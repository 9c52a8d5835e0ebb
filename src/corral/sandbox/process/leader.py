"""The parent of the command, and the leader of its session.

It enters the sandbox, starts the command, and stays until the command's last process has gone. It
ends them all at the timeout, at a limit, and when the supervisor dies.
"""

import _signal  # type: ignore[import-not-found]
import fcntl
import os
import sys
import time
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from corral.base.errors import CorralError
from corral.linux import libc
from corral.sandbox import nesting
from corral.sandbox.backends.base import Enclosure
from corral.sandbox.job import Watcher
from corral.sandbox.process import descriptors, limits, seccomp
from corral.sandbox.process.descriptors import Descriptors
from corral.sandbox.process.ipc import Channel, Signals, failure, fork
from corral.sandbox.terminal.lending import Screen
from corral.store.runs import Tree

if TYPE_CHECKING:
    from corral.sandbox.network import Proxy

_TIOCSCTTY = 0x540E
# How long processes get between SIGTERM and SIGKILL, and how often they are counted.
_GRACE_SECONDS = 2
_LOOK_SECONDS = 0.1
_LINGERING_LOOK_SECONDS = 0.5


class Company(NamedTuple):
    """What lives in the supervisor beside a command."""

    watcher: Watcher | None
    proxy: "Proxy | None"
    screen: Screen


class Launch(NamedTuple):
    enclosure: Enclosure
    descriptors: Descriptors
    company: Company
    # The command's end of its pty.
    terminal: int | None
    # The signals that the caller had blocked, and those that it ignored.
    blocked: Collection[int]
    ignored: Collection[int]


class Ending(NamedTuple):
    exit_code: int
    timed_out: bool
    # Why corral killed the command, if not for the timeout.
    killed_because: str | None
    background: bool


def lead(launch: Launch, supervisor: Channel) -> None:
    enclosure = launch.enclosure
    _signal.pthread_sigmask(_signal.SIG_SETMASK, _signal.valid_signals() - {_signal.SIGCHLD})
    children = Signals([_signal.SIGCHLD])
    os.setsid()
    if launch.terminal is not None:
        fcntl.ioctl(launch.terminal, _TIOCSCTTY, 0)
    libc.adopt_orphans()
    caps = limits.for_each_process(
        enclosure.job.policy.limits, own_user_namespace=enclosure.backend == "bubblewrap"
    )
    # From here on the files around are the sandbox's, so nothing more may be imported.
    sys.meta_path.clear()
    enclosure.enter(launch.descriptors)
    pid, command = fork(lambda leader: _start_command(launch, caps, leader))
    tree = Tree(os.getpid(), enclosure.user_namespace)
    try:
        descriptors.close_all_but(
            {
                supervisor.fd,
                command.fd,
                enclosure.proc,
                *children.fds,
                *launch.descriptors.needed_afterwards(),
            }
        )
        if (message := command.receive())[0] == "failed":
            raise failure(message)
        supervisor.send("started", pid, *tree)
        _Run(launch, pid, tree, supervisor, command, children).follow()
    except BaseException:
        tree.kill(enclosure.proc)
        raise


def _start_command(launch: Launch, caps: list[tuple[int, int]], leader: Channel) -> None:
    enclosure, job, watcher = launch.enclosure, launch.enclosure.job, launch.company.watcher
    libc.die_with_parent()
    if libc.wait_for([leader.fd], timeout=0):
        return  # The leader never speaks, so it died too soon for that.
    os.setpgid(0, 0)
    if launch.terminal is not None:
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
    enclosure.restrict()
    seccomp.install(guarded=watcher is not None, offline=enclosure.offline)
    leader.send("confined")
    if watcher is not None:
        watcher.confine(enclosure.backend)
    for number in _signal.valid_signals():
        if number in launch.ignored:
            _signal.signal(number, _signal.SIG_IGN)
        elif callable(_signal.getsignal(number)):
            _signal.signal(number, _signal.SIG_DFL)
    for kind, value in caps:
        sys.modules["resource"].setrlimit(kind, (value, value))
    _signal.pthread_sigmask(_signal.SIG_SETMASK, launch.blocked)
    nesting.become(job.argv, ".", enclosure.env)


class _Run:
    def __init__(
        self, launch: Launch, pid: int, tree: Tree, supervisor: Channel, command: Channel, children: Signals
    ) -> None:
        self.launch, self.pid, self.tree = launch, pid, tree
        self.supervisor, self.command, self.children = supervisor, command, children
        self.job, self.proc = launch.enclosure.job, launch.enclosure.proc
        self.deadline = None if self.job.timeout is None else time.monotonic() + self.job.timeout
        self.exit_code: int | None = None
        self.has_children = True
        self.timed_out = False
        self.killed_because: str | None = None

    def follow(self) -> None:
        while self.exit_code is None:
            self._wait(_LOOK_SECONDS if limits.need_watching(self.job.policy.limits) else None)
        if (message := self.command.receive())[0] == "failed":
            raise failure(message)
        if self.job.overlay:
            self._kill()
        self.launch.descriptors.pass_on_position()
        background = self._anything_left()
        self.supervisor.send(
            "ended", *Ending(self.exit_code, self.timed_out, self.killed_because, background)
        )
        while background:
            self._wait(_LINGERING_LOOK_SECONDS)
            background = self._anything_left()

    def _wait(self, longest: float | None) -> None:
        if self.deadline is not None:
            longest = min(self.deadline - time.monotonic(), longest or 3600)
        if self.supervisor.fd in libc.wait_for([self.supervisor.fd, self.children.fd], timeout=longest):
            # It never speaks, so it has died or is giving up.
            self._kill()
            os._exit(0)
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
                    self.supervisor.send("stopped", os.WSTOPSIG(status))
                elif pid == self.pid and self.exit_code is None:
                    code = os.waitstatus_to_exitcode(status)
                    self.exit_code = code if code >= 0 else 128 - code
        except ChildProcessError:
            self.has_children = False

    def _anything_left(self) -> bool:
        # In a PID namespace orphans go to its first process. Otherwise they come here.
        return bool(self.tree.members(self.proc)) if self.tree.user_namespace else self.has_children

    def _terminate(self) -> None:
        self.tree.signal(self.proc, _signal.SIGTERM)
        self.tree.signal(self.proc, _signal.SIGCONT)
        patience = time.monotonic() + _GRACE_SECONDS
        while self._anything_left() and time.monotonic() < patience:
            time.sleep(0.01)
            self._reap()
        self._kill()

    def _kill(self) -> None:
        self.tree.kill(self.proc)
        self._reap()

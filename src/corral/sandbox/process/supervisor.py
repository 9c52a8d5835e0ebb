"""The process that the guard lives in. It stays behind while the command's background work does."""

import _signal  # type: ignore[import-not-found]
import _thread
import os
from collections.abc import Callable

from corral.base.errors import CorralError, Refused
from corral.linux import libc
from corral.sandbox.job import Box
from corral.sandbox.process import descriptors, leader
from corral.sandbox.process.ipc import CLOSED, Channel, fork
from corral.sandbox.process.leader import Ending, Launch
from corral.store import halt, runs


def supervise(launch: Launch, pty: int | None, front: Channel) -> None:
    """Starts with the signals that the front forwards blocked, since it is in the same group."""
    _signal.set_wakeup_fd(-1)
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    libc.adopt_orphans()
    launch.company.screen.connect(front)
    proxy = launch.company.proxy
    # Listening before the command starts, but with no thread until the last fork is done.
    listener = _listen(launch.enclosure.backup, proxy.address) if proxy else None
    pid, channel = fork(lambda supervisor: leader.lead(launch, supervisor))
    for fd in {*descriptors.inherited(), *launch.enclosure.job.stdio, launch.terminal or 0} - {0, 1, 2}:
        os.close(fd)
    if proxy and listener is not None:
        proxy.serve_on(listener)
    _Supervisor(launch, pty, front, pid, channel).run()


def _listen(backup: int, address: tuple[str, int]) -> int:
    from corral.sandbox.network.namespace import listener_beside

    return listener_beside(backup, address)


class _Supervisor:
    def __init__(self, launch: Launch, pty: int | None, front: Channel, pid: int, channel: Channel) -> None:
        self.enclosure, self.watcher = launch.enclosure, launch.company.watcher
        self.workspace = launch.enclosure.job.policy.workspace
        self.pty, self.front, self.leader_pid, self.leader = pty, front, pid, channel
        self.screen = launch.company.screen
        # Without a PID namespace, the leader's orphans come here if it is killed.
        self.tree = None if self.enclosure.own_pids else runs.Tree(os.getpid())
        self.registration: runs.Registration | None = None

    def run(self) -> None:
        try:
            if self.watcher:
                self.watcher.prepare()
            ending = self._follow_command()
            refusal = self._while_serving_front(self.watcher.command_ended) if self.watcher else None
            blocked = self.watcher.blocked_path() if self.watcher else ""
            if ending.background:
                self._detach()
                self.front.send("ended", refusal, blocked, *ending)
                self._linger()
        except BaseException:
            self._end_everything()
            raise
        finally:
            if self.registration:
                self.registration.close()
                if self.watcher:
                    self.watcher.close()
        os.waitpid(self.leader_pid, 0)
        self.enclosure.close()
        self.front.send("ended", refusal, blocked, *ending)

    def _follow_command(self) -> Ending:
        while not self.screen.is_closed:
            ready = libc.wait_for([self.front.fd, self.leader.fd])
            if self.front.fd in ready:
                self._hear_front()
            if self.leader.fd not in ready:
                continue
            message = self.leader.receive()
            if message[0] == "ended":
                return Ending(*message[1:])
            if message == CLOSED:
                break
            if message[0] == "started":
                self._watch(message[1], runs.Tree(*message[2:]))
            self.front.send(*message)
        raise CorralError("one of corral's processes was killed, so the command was ended")

    def _hear_front(self) -> None:
        if self.front.receive() == CLOSED:
            self.screen.close()
        elif not self.screen.is_closed:
            self.screen.lend()

    def _watch(self, pid: int, tree: runs.Tree) -> None:
        enclosure = self.enclosure
        if tree.user_namespace:
            self.tree = tree
        self.registration = runs.Registration(self.workspace, tree)
        # `corral stop` leaves its mark and then ends the listed runs, so one of the two catches this.
        if halt.stopped(self.workspace, enclosure.job.cwd):
            raise Refused("a person stopped this workspace with `corral stop`; wait until they resume it")
        if self.watcher:
            box = Box(
                backend=enclosure.backend,
                pid=pid,
                screen=self.screen,
                private=enclosure.private,
                sockets=enclosure.sockets,
                revealed=enclosure.revealed,
                git_folders=enclosure.git_folders,
                relays_signals=not enclosure.own_pids and not enclosure.job.overlay,
                signal=self._signal_earlier_work,
            )
            self.watcher.watch(box)

    def _signal_earlier_work(self, pid: int, number: int) -> bool:
        """A negative `pid` is a process group, as for kill()."""
        delivered = False
        own = runs.Tree(os.getpid()).members(self.enclosure.proc)
        for earlier in {process.host_pid for process in runs.processes(self.workspace)}.difference(own):
            try:
                if pid in (earlier, -os.getpgid(earlier)):
                    os.kill(earlier, number)
                    delivered = True
            except OSError:
                pass
        return delivered

    def _while_serving_front(self, task: Callable[[], str | None]) -> str | None:
        """Run what may ask a last question, for which the front has to be heard."""
        done, finish = os.pipe()
        served = _thread.allocate_lock()

        def serve() -> None:
            while not self.screen.is_closed and done not in libc.wait_for([self.front.fd, done]):
                self._hear_front()
            served.release()

        served.acquire()
        _thread.start_new_thread(serve, ())
        try:
            return task()
        finally:
            os.close(finish)
            served.acquire()

    def _detach(self) -> None:
        """Let go of the caller's pipes, terminal and folder."""
        self._while_serving_front(self.screen.give_up_terminal)
        os.chdir("/")
        descriptors.release_stdio()
        for number in _signal.sigpending():
            _signal.sigwait([number])
        _signal.signal(_signal.SIGTERM, _signal.default_int_handler)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGTERM])

    def _linger(self) -> None:
        # The front shows the last output first. What comes later has no terminal to go to.
        watched = {self.leader.fd, self.front.fd}
        while self.leader.fd not in (ready := libc.wait_for(watched)):
            if self.front.fd in ready and self.front.receive() == CLOSED:
                watched = {self.leader.fd} if self.pty is None else {self.leader.fd, self.pty}
            elif self.pty in ready and self.pty is not None and not _discard(self.pty):
                watched = {self.leader.fd}
        self._end_everything()

    def _end_everything(self) -> None:
        self.leader.close()
        self.screen.close()
        if self.tree:
            self.tree.kill(self.enclosure.proc)


def _discard(pty: int) -> bool:
    """Returns whether more may come."""
    try:
        return bool(os.read(pty, 1 << 16))
    except OSError as error:
        return isinstance(error, BlockingIOError)

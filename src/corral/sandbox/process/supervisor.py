"""The process that the guard lives in. It stays behind while the command's background work does."""

import os
import signal
import threading
from collections.abc import Callable

from corral.base.errors import CorralError, Refused
from corral.linux import libc
from corral.sandbox.job import SandboxInfo
from corral.sandbox.process import descriptors, leader
from corral.sandbox.process.ipc import Ended, MessageSocket, Notice, Started, fork
from corral.sandbox.process.killing import kill_all
from corral.sandbox.process.leader import Launch
from corral.store import halt, runs


def supervise(launch: Launch, pty: int | None, front: MessageSocket) -> None:
    """Starts with the signals that the front forwards blocked, since it is in the same group."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    libc.adopt_orphans()
    launch.services.lender.connect(front)
    proxy = launch.services.proxy
    # Listening before the command starts, but with no thread until the last fork is done.
    listener = _listen(launch.sandbox.init_pid, proxy.address) if proxy else None
    pid, to_leader = fork(lambda supervisor: leader.lead(launch, supervisor))
    for fd in {*descriptors.inherited(), *launch.sandbox.job.stdio, launch.terminal or 0} - {0, 1, 2}:
        os.close(fd)
    if proxy and listener is not None:
        proxy.serve_on(listener)
    _Supervisor(launch, pty, front, pid, to_leader).run()


def _listen(init_pid: int, address: tuple[str, int]) -> int:
    from corral.sandbox.network.namespace import listener_beside

    return listener_beside(init_pid, address)


class _Supervisor:
    def __init__(
        self, launch: Launch, pty: int | None, front: MessageSocket, pid: int, to_leader: MessageSocket
    ) -> None:
        self.sandbox, self.watcher = launch.sandbox, launch.services.watcher
        self.workspace = launch.sandbox.job.policy.workspace
        self.pty, self.front, self.leader_pid, self.leader = pty, front, pid, to_leader
        self.lender, self.proxy = launch.services.lender, launch.services.proxy
        # Without a PID namespace, the leader's orphans come here if it is killed.
        self.tree = None if self.sandbox.own_pids else runs.ProcessSet(os.getpid())
        self.registration: runs.Registration | None = None

    def run(self) -> None:
        try:
            if self.watcher:
                self.watcher.prepare()
            ending = self._follow_command()
            if self.watcher:
                refusal = self._while_serving_front(self.watcher.command_ended)
                ending = ending._replace(refusal=refusal, blocked=self.watcher.blocked_path())
            if ending.background:
                self._detach()
                self.front.send(ending)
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
        self.sandbox.close()
        self.front.send(ending)

    def _follow_command(self) -> Ended:
        while not self.lender.is_closed:
            ready = libc.wait_for([self.front.fd, self.leader.fd])
            if self.front.fd in ready:
                self._receive_from_front()
            if self.leader.fd not in ready:
                continue
            message = self.leader.receive()
            if isinstance(message, Ended):
                return message
            if message is Notice.CLOSED:
                break
            if isinstance(message, Started):
                self._watch(message.pid, runs.ProcessSet(message.leader, message.user_namespace))
            self.front.send(message)
        raise CorralError("one of corral's processes was killed, so the command was ended")

    def _receive_from_front(self) -> None:
        if self.front.receive() is Notice.CLOSED:
            self.lender.close()
        elif not self.lender.is_closed:
            self.lender.lend()

    def _watch(self, pid: int, tree: runs.ProcessSet) -> None:
        sandbox = self.sandbox
        if tree.user_namespace:
            self.tree = tree
        self.registration = runs.Registration(self.workspace, tree)
        # `corral stop` records the stop, then ends the registered runs. Checking now leaves no gap.
        if halt.stopped(self.workspace, sandbox.job.cwd):
            raise Refused("a person stopped this workspace with `corral stop`; wait until they resume it")
        if self.watcher:
            info = SandboxInfo(
                backend=sandbox.backend,
                pid=pid,
                borrow_terminal=self.lender.borrow,
                private=sandbox.private,
                sockets=sandbox.sockets,
                revealed=sandbox.revealed,
                git_folders=sandbox.git_folders,
                relays_signals=not sandbox.own_pids and not sandbox.job.overlay,
                signal=self._signal_earlier_work,
                nsenter=sandbox.nsenter,
                proxy=self.proxy,
            )
            self.watcher.watch(info)

    def _signal_earlier_work(self, pid: int, number: int) -> bool:
        """A negative `pid` is a process group, as for kill()."""
        delivered = False
        own = runs.ProcessSet(os.getpid()).members(self.sandbox.proc)
        for earlier in {process.host_pid for process in runs.processes(self.workspace)}.difference(own):
            try:
                if pid in (earlier, -os.getpgid(earlier)):
                    os.kill(earlier, number)
                    delivered = True
            except OSError:
                pass
        return delivered

    def _while_serving_front(self, task: Callable[[], str | None]) -> str | None:
        """Run a task that may ask a question, while a thread takes the front's messages."""
        done, finish = os.pipe()

        def serve() -> None:
            while not self.lender.is_closed and done not in libc.wait_for([self.front.fd, done]):
                self._receive_from_front()

        thread = threading.Thread(target=serve)
        thread.start()
        try:
            return task()
        finally:
            os.close(finish)
            thread.join()
            os.close(done)

    def _detach(self) -> None:
        """Release the caller's pipes, terminal and folder."""
        self._while_serving_front(self.lender.give_up_terminal)
        os.chdir("/")
        descriptors.release_stdio()
        for number in signal.sigpending():
            signal.sigwait([number])
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def _linger(self) -> None:
        # The front shows the last output first. What comes later has no terminal to go to.
        watched = {self.leader.fd, self.front.fd}
        while self.leader.fd not in (ready := libc.wait_for(watched)):
            if self.front.fd in ready and self.front.receive() is Notice.CLOSED:
                watched = {self.leader.fd} if self.pty is None else {self.leader.fd, self.pty}
            elif self.pty in ready and self.pty is not None and not _discard(self.pty):
                watched = {self.leader.fd}
        self._end_everything()

    def _end_everything(self) -> None:
        self.leader.close()
        self.lender.close()
        if self.tree:
            kill_all(self.tree, self.sandbox.proc)


def _discard(pty: int) -> bool:
    """Returns whether more may come."""
    try:
        return bool(os.read(pty, 1 << 16))
    except OSError as error:
        return isinstance(error, BlockingIOError)

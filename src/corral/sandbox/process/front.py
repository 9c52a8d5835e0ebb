"""The process that the caller waits for. It owns the terminal and passes signals on."""

import os
import signal
from contextlib import suppress

from corral.base.errors import TIMED_OUT, CorralError
from corral.base.text import say
from corral.linux import libc
from corral.sandbox.backends.base import Sandbox
from corral.sandbox.job import Job, Outcome
from corral.sandbox.process.descriptors import Descriptors
from corral.sandbox.process.ipc import (
    Ended,
    MessageSocket,
    Notice,
    Signals,
    Started,
    Stopped,
    collect,
    collect_later,
    fork,
)
from corral.sandbox.process.leader import Launch, Services
from corral.sandbox.process.supervisor import supervise
from corral.sandbox.terminal.relay import Terminal

_FROM_KEYS = {signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP}
_FOR_ONE_PROCESS = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM}
_FORWARDED = _FROM_KEYS | _FOR_ONE_PROCESS | {signal.SIGHUP, signal.SIGTERM, signal.SIGWINCH}
# How long to wait for the last output of a process substitution, such as `> >(tee log)`.
_LINGER_SECONDS = 0.05


def run_in(sandbox: Sandbox, services: Services) -> Outcome:
    descriptors = Descriptors(sandbox.job)
    real = _real_terminal(sandbox.job)
    terminal = None if real is None else Terminal(real, sandbox.open_pty)
    try:
        if terminal:
            descriptors.stdio = terminal.substitute_pty(descriptors.stdio)
        ignored = {n: signal.getsignal(n) == signal.SIG_IGN for n in (*_FORWARDED, signal.SIGCHLD)}
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _FORWARDED)
        try:
            commands_end = terminal.commands_end if terminal else None
            launch = Launch(sandbox, descriptors, services, commands_end, blocked, ignored)
            pid, supervisor = fork(lambda front: _supervise(launch, terminal, front))
            signals = Signals(number for number in _FORWARDED if not ignored[number])
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        try:
            outcome = _Front(supervisor, signals, terminal).wait()
        except CorralError:
            supervisor.close()
            collect(pid)
            raise
        finally:
            signals.close()
            supervisor.close()
        collect_later(pid)
        return outcome
    finally:
        if terminal:
            terminal.close()


def _supervise(launch: Launch, terminal: Terminal | None, front: MessageSocket) -> None:
    if terminal:
        terminal.close_in_supervisor()
    supervise(launch, terminal.pty if terminal else None, front)


def _real_terminal(job: Job) -> int | None:
    attached = [fd for fd in job.stdio if os.isatty(fd)]
    if not attached and job.stdio != (0, 1, 2):
        return None
    try:
        return os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        return os.dup(attached[0]) if attached else None


class _Front:
    def __init__(self, supervisor: MessageSocket, signals: Signals, terminal: Terminal | None) -> None:
        self.supervisor, self.signals, self.terminal = supervisor, signals, terminal
        self.command = 0

    def wait(self) -> Outcome:
        while True:
            # Signals wait in their pipe until there is a command to take them.
            watched = [self.supervisor.fd, self.signals.fd] if self.command else [self.supervisor.fd]
            ready = self.terminal.relay_until(watched) if self.terminal else libc.wait_for(watched)
            if self.signals.fd in ready:
                for number in self.signals.take():
                    self._forward(number)
            if self.supervisor.fd in ready and (outcome := self._handle_message()):
                return outcome

    def _handle_message(self) -> Outcome | None:
        match self.supervisor.receive():
            case Started(pid, leader):
                self.command = pid
                if self.terminal:
                    self.terminal.attach(self.command, session=leader)
            case Stopped(number):
                self._stop_too(number)
            case Notice.PAUSE:
                if self.terminal:
                    self.terminal.pause()
                self.supervisor.send(Notice.PAUSED)
            case Notice.RESUME if self.terminal:
                self.terminal.resume()
            case Ended() as ending:
                return self._finish(ending)
            case Notice.CLOSED:
                raise CorralError("one of corral's processes was killed, so the command was ended")
        return None

    def _finish(self, ending: Ended) -> Outcome:
        if self.terminal:
            self.terminal.flush(_LINGER_SECONDS if ending.background else 0)
            self.terminal.restore()
        if ending.killed_because:
            say(f"ended the command: {ending.killed_because}")
        exit_code = TIMED_OUT if ending.timed_out else ending.exit_code
        return Outcome(exit_code, ending.timed_out, ending.refusal, ending.background, ending.blocked)

    def _forward(self, number: int) -> None:
        if self.terminal and number == signal.SIGWINCH:
            self.terminal.resize()
        elif self.terminal and number in _FROM_KEYS:
            self._send(-self.terminal.foreground_group(), number)
        else:
            self._send(self.command if number in _FOR_ONE_PROCESS else -self.command, number)

    def _send(self, target: int, number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(target, number)

    def _stop_too(self, number: int) -> None:
        """Stop with the command, so that the user's shell notices, and wake it afterwards."""
        if number == signal.SIGSTOP and not self.terminal:
            return  # Whoever sent SIGSTOP will send SIGCONT to the command, not to corral.
        # A raw terminal passed Ctrl-Z on as a key, so the rest of the caller's pipeline got no signal.
        whole_group = self.terminal is not None and self.terminal.is_raw
        if self.terminal:
            self.terminal.flush()
            self.terminal.restore()
        self.signals.take_default_action(signal.SIGTSTP, 0 if whole_group else os.getpid())
        if self.terminal:
            self.terminal.resize()
        self._send(-self.command, signal.SIGCONT)

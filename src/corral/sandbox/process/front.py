"""The process that the caller waits for. It owns the terminal and passes signals on."""

import _signal  # type: ignore[import-not-found]
import os
from typing import TYPE_CHECKING

from corral.base.errors import TIMED_OUT, CorralError
from corral.base.text import say
from corral.linux import libc
from corral.sandbox.backends.base import Enclosure
from corral.sandbox.job import Job, Outcome
from corral.sandbox.process.descriptors import Descriptors
from corral.sandbox.process.ipc import CLOSED, Channel, Signals, collect, failure, fork
from corral.sandbox.process.leader import Company, Ending, Launch
from corral.sandbox.process.supervisor import supervise

if TYPE_CHECKING:
    from corral.sandbox.terminal.relay import Terminal

_FROM_KEYS = {_signal.SIGINT, _signal.SIGQUIT, _signal.SIGTSTP}
_FOR_ONE_PROCESS = {_signal.SIGUSR1, _signal.SIGUSR2, _signal.SIGALRM}
_FORWARDED = _FROM_KEYS | _FOR_ONE_PROCESS | {_signal.SIGHUP, _signal.SIGTERM, _signal.SIGWINCH}
# For the last words of a process substitution, such as `> >(tee log)`.
_LINGER_SECONDS = 0.05


def run_in(enclosure: Enclosure, company: Company) -> Outcome:
    descriptors = Descriptors(enclosure.job)
    terminal = _terminal(enclosure)
    try:
        if terminal:
            descriptors.stdio = terminal.stand_in_for(descriptors.stdio)
        ignored = {n for n in (*_FORWARDED, _signal.SIGCHLD) if _signal.getsignal(n) == _signal.SIG_IGN}
        blocked = _signal.pthread_sigmask(_signal.SIG_BLOCK, _FORWARDED)
        try:
            commands_end = terminal.commands_end if terminal else None
            launch = Launch(enclosure, descriptors, company, commands_end, blocked, ignored)
            pid, supervisor = fork(lambda front: _supervise(launch, terminal, front))
            signals = Signals(_FORWARDED - ignored)
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)
        try:
            outcome = _Front(supervisor, signals, terminal).wait()
        except CorralError:
            supervisor.close()
            collect(pid)
            raise
        finally:
            signals.close()
            supervisor.close()
        if not outcome.background:
            collect(pid)
        return outcome
    finally:
        if terminal:
            terminal.close()


def _supervise(launch: Launch, terminal: "Terminal | None", front: Channel) -> None:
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


def _terminal(enclosure: Enclosure) -> "Terminal | None":
    real = _real_terminal(enclosure.job)
    if real is None:
        return None
    from corral.sandbox.terminal.relay import Terminal

    return Terminal(real, enclosure.open_pty)


class _Front:
    def __init__(self, supervisor: Channel, signals: Signals, terminal: "Terminal | None") -> None:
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
            if self.supervisor.fd in ready and (outcome := self._hear_supervisor()):
                return outcome

    def _hear_supervisor(self) -> Outcome | None:
        message = self.supervisor.receive()
        kind, terminal = message[0], self.terminal
        if kind == "started":
            self.command = message[1]
            if terminal:
                terminal.attach(self.command, session=message[2])
        elif kind == "stopped":
            self._stop_too(message[1])
        elif kind == "pause":
            if terminal:
                terminal.pause()
            self.supervisor.send("paused")
        elif kind == "resume" and terminal:
            terminal.resume()
        elif kind == "ended":
            return self._finish(message[1], message[2], Ending(*message[3:]))
        elif kind == "failed":
            raise failure(message)
        elif message == CLOSED:
            raise CorralError("one of corral's processes was killed, so the command was ended")
        return None

    def _finish(self, refusal: str | None, blocked: str, ending: Ending) -> Outcome:
        if self.terminal:
            self.terminal.flush(_LINGER_SECONDS if ending.background else 0)
            self.terminal.restore()
        if ending.killed_because:
            say(f"ended the command: {ending.killed_because}")
        exit_code = TIMED_OUT if ending.timed_out else ending.exit_code
        return Outcome(exit_code, ending.timed_out, refusal, ending.background, blocked)

    def _forward(self, number: int) -> None:
        if self.terminal and number == _signal.SIGWINCH:
            self.terminal.resize()
        elif self.terminal and number in _FROM_KEYS:
            self._send(-self.terminal.foreground_group(), number)
        else:
            self._send(self.command if number in _FOR_ONE_PROCESS else -self.command, number)

    def _send(self, target: int, number: int) -> None:
        try:
            os.kill(target, number)
        except ProcessLookupError:
            pass

    def _stop_too(self, number: int) -> None:
        """Stop with the command, so that the user's shell notices, and wake it afterwards."""
        if number == _signal.SIGSTOP and not self.terminal:
            return  # Whoever stopped it knows its pid, not corral's.
        # A raw terminal passed Ctrl-Z on as a key, and the rest of the pipeline has yet to hear.
        whole_group = self.terminal is not None and self.terminal.is_raw
        if self.terminal:
            self.terminal.flush()
            self.terminal.restore()
        self.signals.take_default_action(_signal.SIGTSTP, 0 if whole_group else os.getpid())
        if self.terminal:
            self.terminal.resize()
        self._send(-self.command, _signal.SIGCONT)

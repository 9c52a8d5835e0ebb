"""How the processes of one run start each other and talk."""

import enum
import marshal
import os
import signal
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from corral.base.errors import FAILED, CorralError, Refused
from corral.sandbox.job import Unavailable

_LONGEST = 1 << 17

_children: set[int] = set()


class Notice(enum.Enum):
    # From the command's process to the leader: it is inside the sandbox, and about to exec.
    CONFINED = enum.auto()
    # The supervisor asks the front for the terminal, gets it, and gives it back.
    PAUSE = enum.auto()
    PAUSED = enum.auto()
    RESUME = enum.auto()
    # Never sent: the other process has closed its end.
    CLOSED = enum.auto()


class Started(NamedTuple):
    pid: int
    leader: int
    user_namespace: int


class Stopped(NamedTuple):
    signal: int


class Ended(NamedTuple):
    exit_code: int
    timed_out: bool
    # Why corral killed the command, if not for the timeout.
    killed_because: str | None
    background: bool
    # The supervisor adds these two from the guard.
    refusal: str | None = None
    blocked: str = ""


Message = Notice | Started | Stopped | Ended
_TYPES: dict[str, Callable[..., Message | CorralError]] = {
    kind.__name__: kind for kind in (Notice, Started, Stopped, Ended, CorralError, Refused, Unavailable)
}


class MessageSocket:
    """One end of the connection between a process and its child."""

    def __init__(self, end: socket.socket) -> None:
        self._end = end
        self.fd = end.fileno()

    def send(self, message: Message | CorralError) -> None:
        if isinstance(message, CorralError):
            fields: tuple[int | str | None, ...] = (message.message, message.hint)
        else:
            fields = (message.value,) if isinstance(message, Notice) else tuple(message)
        with suppress(ConnectionError):  # The next `receive` reports it.
            self._end.send(marshal.dumps((type(message).__name__, fields)), socket.MSG_NOSIGNAL)

    def receive(self) -> Message:
        """An error that the other process sent is raised here."""
        try:
            data = self._end.recv(_LONGEST)
        except ConnectionResetError:
            # The other process closed with messages unread. What it had sent can still be read.
            data = self._end.recv(_LONGEST)
        if not data:
            return Notice.CLOSED
        name, fields = marshal.loads(data)
        message = _TYPES.get(name, CorralError)(*fields)
        if isinstance(message, CorralError):
            raise message
        return message

    def close(self) -> None:
        self._end.close()


def fork(main: Callable[[MessageSocket], object]) -> tuple[int, MessageSocket]:
    """Run `main` in a child that never returns to the caller's code, and sends its failure to the parent."""
    ours, theirs = map(MessageSocket, socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET))
    pid = os.fork()
    if pid:
        theirs.close()
        return pid, ours
    try:
        ours.close()
        main(theirs)
        os._exit(0)
    except BaseException as error:
        theirs.send(error if isinstance(error, CorralError) else sandbox_failure(error))
    finally:
        os._exit(FAILED)


def sandbox_failure(error: BaseException) -> CorralError:
    cause = error if isinstance(error, OSError) else repr(error)
    return CorralError(f"the sandbox failed: {cause}", "`corral doctor` checks this machine.")


def shell_exit_code(wait_status: int) -> int:
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code


def collect(pid: int) -> None:
    with suppress(ChildProcessError):  # The caller ignores SIGCHLD.
        os.waitpid(pid, 0)


def collect_later(pid: int) -> None:
    """For a child that is not worth waiting for. Each call collects earlier ones that have exited."""
    for earlier in list(_children):
        with suppress(ChildProcessError):
            if not os.waitpid(earlier, os.WNOHANG)[0]:
                continue
        _children.discard(earlier)
    _children.add(pid)


class Signals:
    """Turns signals into bytes on a pipe, so that one poll waits for everything."""

    def __init__(self, numbers: Iterable[int]) -> None:
        self.fd, self._writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.fds = (self.fd, self._writer)
        self._handlers = {}
        self._wakeup: int | None = None
        try:
            self._wakeup = signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        except ValueError:
            # Not the main thread: the signals belong to the program that called corral.
            return
        self._handlers = {number: signal.signal(number, lambda *_: None) for number in numbers}

    def take(self) -> list[int]:
        try:
            return [number for number in os.read(self.fd, 256) if number in self._handlers]
        except BlockingIOError:
            return []

    def take_default_action(self, number: int, target: int) -> None:
        """Send a signal to `target`, which includes this process, as if it had no handler."""
        if number in self._handlers:
            handler = signal.signal(number, signal.SIG_DFL)
            os.kill(target, number)
            signal.signal(number, handler)

    def close(self) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if self._wakeup is not None:
            signal.set_wakeup_fd(self._wakeup)
        os.close(self.fd)
        os.close(self._writer)

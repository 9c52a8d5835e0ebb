"""How the processes of one run start each other and talk."""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
from collections.abc import Callable, Iterable
from typing import Any

from corral.base.errors import FAILED, CorralError, Refused

Message = tuple[Any, ...]
CLOSED: Message = ("closed",)
_LONGEST = 1 << 17


class Unavailable(CorralError):
    """This machine does not offer a back end at all, whatever the policy or the workspace."""


class Channel:
    """One end of a connection that carries tuples, each led by its kind."""

    def __init__(self, end: _socket.socket) -> None:
        self._end = end
        self.fd = end.fileno()

    def send(self, *message: Any) -> None:
        try:
            self._end.send(marshal.dumps(message), _socket.MSG_NOSIGNAL)
        except ConnectionError:
            pass  # The next `receive` reports it.

    def receive(self) -> Message:
        try:
            data = self._end.recv(_LONGEST)
        except ConnectionResetError:
            # The other end left mail unread. What it sent before that is still to be had.
            data = self._end.recv(_LONGEST)
        return marshal.loads(data) if data else CLOSED

    def send_failure(self, error: BaseException) -> None:
        if isinstance(error, CorralError):
            self.send("failed", type(error).__name__, error.message, error.hint)
        else:
            cause = error if isinstance(error, OSError) else repr(error)
            self.send("failed", "", f"the sandbox failed: {cause}", "`corral doctor` checks this machine.")

    def close(self) -> None:
        self._end.close()


def failure(message: Message) -> CorralError:
    _, name, cause, hint = message
    return {"Unavailable": Unavailable, "Refused": Refused}.get(name, CorralError)(cause, hint)


def fork(main: Callable[[Channel], object]) -> tuple[int, Channel]:
    """Run `main` in a child that never returns to the caller's code, and reports its failures."""
    ours, theirs = map(Channel, _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET))
    pid = os.fork()
    if pid:
        theirs.close()
        return pid, ours
    try:
        ours.close()
        main(theirs)
        os._exit(0)
    except BaseException as error:
        theirs.send_failure(error)
    finally:
        os._exit(FAILED)


def collect(pid: int) -> None:
    try:
        os.waitpid(pid, 0)
    except ChildProcessError:  # The caller ignores SIGCHLD.
        pass


class Signals:
    """Turns signals into bytes on a pipe, so that one poll waits for everything."""

    def __init__(self, numbers: Iterable[int]) -> None:
        self.fd, self._writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.fds = (self.fd, self._writer)
        self._handlers = {}
        try:
            self._wakeup = _signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        except ValueError:
            # Not the main thread: the signals belong to the program that called corral.
            self._wakeup = None
            return
        self._handlers = {number: _signal.signal(number, lambda *_: None) for number in numbers}

    def take(self) -> list[int]:
        try:
            return [number for number in os.read(self.fd, 256) if number in self._handlers]
        except BlockingIOError:
            return []

    def take_default_action(self, number: int, target: int) -> None:
        """Send a signal to `target`, which includes this process, as if it had no handler."""
        if number in self._handlers:
            handler = _signal.signal(number, _signal.SIG_DFL)
            os.kill(target, number)
            _signal.signal(number, handler)

    def close(self) -> None:
        for number, handler in self._handlers.items():
            _signal.signal(number, _signal.SIG_DFL if handler is None else handler)
        if self._wakeup is not None:
            _signal.set_wakeup_fd(self._wakeup)
        os.close(self.fd)
        os.close(self._writer)

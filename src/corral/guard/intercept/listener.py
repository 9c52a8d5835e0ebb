"""Takes stopped syscalls from the kernel and answers them.

One thread serves them one at a time, which is quickest and needs no further locks. Before it waits for
anything slow, it starts a new thread to serve the rest, so that the other processes keep running.
"""

import errno
import os
import select
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fcntl import ioctl
from struct import Struct, pack

_RECEIVE, _SEND, _ID_VALID, _ADD_FD, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x80082102, 0x40182103, 0x40082104
_CONTINUE = _SYNC_WAKE_UP = _AT_GIVEN_NUMBER = 1
# struct seccomp_notif: id, thread, syscall number, six arguments. Then struct seccomp_notif_resp.
_REQUEST, _ARGUMENTS, _RESPONSE = Struct("QI4xi"), Struct("32x6Q"), Struct("QqiI")
_REGISTERS_START = 16

# Given an id, a thread, a syscall's number and its arguments. If it returns, the syscall runs.
Handler = Callable[[int, int, int, tuple[int, ...]], None]


class Done(Exception):
    """The guard has done what the syscall was for, which now succeeds without running."""

    def __init__(self, result: int = 0) -> None:
        self.result = result


class Listener:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._receiver: threading.Thread | None = None
        # Before Linux 5.19 a signal restarts a syscall even once the guard has carried it out, which must
        # not happen twice. By thread: the registers of such a call, and its result.
        self._undelivered: dict[int, tuple[bytearray, int]] = {}
        # Held by whichever thread is touching the guard's state.
        self.turn = threading.Lock()
        with suppress(OSError):
            # Since Linux 6.6: switch between the caller and the guard on one processor.
            ioctl(fd, _SET_FLAGS, _SYNC_WAKE_UP)

    def start(self, handler: Handler) -> None:
        self._handler = handler
        self._start_receiver()

    def still_waits(self, request: int) -> bool:
        try:
            ioctl(self._fd, _ID_VALID, pack("Q", request))
        except OSError:
            return False
        return True

    def give(self, request: int, fd: int, flags: int) -> int:
        """Copy a descriptor into the waiting process, opened with `flags`. Returns its number there."""
        addition = bytearray(pack("QIIII", request, 0, fd, 0, flags & os.O_CLOEXEC))
        return int(ioctl(self._fd, _ADD_FD, addition))

    def replace_descriptor(self, request: int, fd: int, theirs: int, flags: int) -> None:
        """Like dup2: the waiting process's descriptor `theirs` becomes a copy of `fd`."""
        ioctl(self._fd, _ADD_FD, pack("QIIII", request, _AT_GIVEN_NUMBER, fd, theirs, flags & os.O_CLOEXEC))

    def fail(self, request: int, error: int) -> None:
        """Answer before the handler returns."""
        self._send(_RESPONSE.pack(request, 0, -error, 0))

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Release `turn` around a slow wait. Other threads may change the guard's state meanwhile."""
        if threading.current_thread() is self._receiver:
            self._start_receiver()
        self.turn.release()
        try:
            yield
        finally:
            self.turn.acquire()

    def _start_receiver(self) -> None:
        previous, self._receiver = self._receiver, threading.Thread(target=self._serve, daemon=True)
        try:
            self._receiver.start()
        except RuntimeError:
            self._receiver = previous
            raise

    def _serve(self) -> None:
        this = threading.current_thread()
        try:
            while self._receiver is this and self._serve_one():
                pass
        except BaseException:
            # With the listener closed, guarded syscalls fail. Left open, they would hang.
            os.close(self._fd)
            raise

    def _serve_one(self) -> bool:
        buffer = bytearray(_ARGUMENTS.size)
        try:
            ioctl(self._fd, _RECEIVE, buffer)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EINTR):
                raise
            return self._has_callers()
        request, thread, number = _REQUEST.unpack_from(buffer)
        interrupted = self._undelivered.pop(thread, None)
        try:
            if interrupted and interrupted[0] == buffer[_REGISTERS_START:]:
                raise Done(interrupted[1])
            with self.turn:
                self._handler(request, thread, number, _ARGUMENTS.unpack(buffer))
            self._send(_RESPONSE.pack(request, 0, 0, _CONTINUE))
        except Done as done:
            if not self._send(_RESPONSE.pack(request, done.result, 0, 0)):
                self._undelivered[thread] = buffer[_REGISTERS_START:], done.result
        except OSError as error:
            self.fail(request, error.errno or errno.EPERM)
        return True

    def _send(self, response: bytes) -> bool:
        """False if a signal has interrupted the caller, or it was already answered."""
        try:
            ioctl(self._fd, _SEND, response)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EINPROGRESS):
                raise
            return False
        return True

    def _has_callers(self) -> bool:
        poll = select.poll()
        poll.register(self._fd, select.POLLIN)
        return not any(events & select.POLLHUP for _, events in poll.poll(0))

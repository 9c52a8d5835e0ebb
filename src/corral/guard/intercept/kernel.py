"""The few calls that Python's own modules lack."""

import _thread
import ctypes
import errno
import os
import sys
from struct import pack

from corral.guard.intercept import seccomp
from corral.guard.intercept.syscalls import MACHINES

MACHINE = os.uname().machine

_PR_GET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 21, 38
_SET_MODE_FILTER, _GET_ACTION_AVAIL = 1, 2
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 4, 8, 32
_PIDFD_GETFD = 438
_PAGE = 4096
_USUAL_PATH = 256
_LONGEST_ARGUMENT = 1 << 21

_libc = ctypes.CDLL(None, use_errno=True)
# Called for every event, so it neither gives up the interpreter's lock nor converts its arguments.
_read_process = ctypes.PyDLL(None, use_errno=True).process_vm_readv
_ZERO, _ONE = ctypes.c_ulong(0), ctypes.c_ulong(1)
_ENCODING = sys.getfilesystemencoding()


def call(function: str, *args: int | bytes | ctypes.Array[ctypes.c_char]) -> int:
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def install(program: bytes) -> int:
    """Put the calling thread, and all that it starts, under a filter. Returns the listener."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    steps = ctypes.create_string_buffer(program)
    header = pack("HP", len(program) // 8, ctypes.addressof(steps))
    number, flags = MACHINES[MACHINE][1], _NEW_LISTENER | _SPEC_ALLOW
    try:
        # Since Linux 5.19: a signal does not interrupt a call that the guard has taken up.
        return call("syscall", number, _SET_MODE_FILTER, flags | _WAIT_KILLABLE_RECV, header)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    return call("syscall", number, _SET_MODE_FILTER, flags, header)


def obstacle() -> OSError | None:
    """What keeps this process from having a guard, if anything does."""
    if MACHINE not in MACHINES or ctypes.sizeof(ctypes.c_void_p) != 8:
        return OSError(errno.ENOSYS, "it needs a 64-bit Python on x86-64 or aarch64")
    major, minor = os.uname().release.split(".")[:2]
    if minor.isdigit() and (int(major), int(minor)) < (5, 5):
        return OSError(errno.ENOSYS, "it needs Linux 5.5 or later")
    try:
        call("syscall", MACHINES[MACHINE][1], _GET_ACTION_AVAIL, 0, pack("I", seccomp.NOTIFY))
        filtered = call("prctl", _PR_GET_SECCOMP, 0, 0, 0, 0)
    except OSError as error:
        return OSError(error.errno, f"seccomp user notification is missing ({error.strerror})")
    return _try_a_listener() if filtered else None


def _try_a_listener() -> OSError | None:
    """A chain of filters takes one listener. Try on a thread, whose filter ends with it."""
    failures: list[OSError] = []
    done = _thread.allocate_lock()

    def attempt() -> None:
        try:
            os.close(install(pack("HBBI", 0x06, 0, 0, seccomp.ALLOW)))
        except OSError as error:
            taken = error.errno == errno.EBUSY
            why = "another program already supervises these syscalls" if taken else error.strerror
            failures.append(OSError(error.errno, why))
        finally:
            done.release()

    done.acquire()
    _thread.start_new_thread(attempt, ())
    done.acquire()
    return failures[0] if failures else None


def stderr_of(pid: int) -> int | None:
    """A descriptor for another process's stderr. /proc serves only as a fallback: it cannot open a socket."""
    try:
        handle = os.pidfd_open(pid)
        try:
            return call("syscall", _PIDFD_GETFD, handle, 2, 0)
        finally:
            os.close(handle)
    except OSError:
        pass
    try:
        # Only if it is open for writing: the guard must not lend a process its own rights.
        if os.lstat(f"/proc/{pid}/fd/2").st_mode & 0o200:
            return os.open(f"/proc/{pid}/fd/2", os.O_WRONLY | os.O_APPEND | os.O_NOCTTY | os.O_NONBLOCK)
    except OSError:
        pass
    return None


class Memory:
    """Reads other processes' memory, for one thread at a time."""

    def __init__(self) -> None:
        self._bytes_read = bytearray(_PAGE)
        self._buffer = ctypes.c_char.from_buffer(self._bytes_read)
        # Two struct iovec: ours, then theirs.
        vectors = (ctypes.c_size_t * 4)(ctypes.addressof(self._buffer), _PAGE, 0, 0)
        self._vectors = memoryview(vectors).cast("B").cast("Q")
        self._ours, self._theirs = ctypes.byref(vectors), ctypes.byref(vectors, 16)

    def page(self, pid: int, address: int) -> bytes:
        """From `address` to the end of its page at most, beyond which nothing may be mapped."""
        self._vectors[2] = address
        self._vectors[3] = length = _PAGE - address % _PAGE
        if _read_process(pid, self._ours, _ONE, self._theirs, _ONE, _ZERO) == length:
            return bytes(self._bytes_read[:length])
        if ctypes.get_errno() == errno.EFAULT:
            raise OSError(errno.EFAULT, os.strerror(errno.EFAULT))
        # Some containers forbid the syscall and leave the file.
        fd = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
        try:
            if data := os.pread(fd, length, address):
                return data
        finally:
            os.close(fd)
        raise OSError(errno.ESRCH, os.strerror(errno.ESRCH))

    def read(self, pid: int, address: int, length: int) -> bytes:
        data = b""
        while len(data) < length:
            data += self.page(pid, address + len(data))
        return data[:length]

    def string(self, pid: int, address: int) -> str:
        """A path. Nearly every event has one, and nearly all are short and lie within a page."""
        self._vectors[2], self._vectors[3] = address, _USUAL_PATH
        length = _read_process(pid, self._ours, _ONE, self._theirs, _ONE, _ZERO)
        end = self._bytes_read.find(0, 0, length) if length > 0 else -1
        data = self._bytes_read[:end] if end >= 0 else self._bytes(pid, address, _PAGE)
        return data.decode(_ENCODING, "surrogateescape")

    def _bytes(self, pid: int, address: int, limit: int) -> bytes:
        data = self.page(pid, address)
        while (end := data.find(0)) < 0:
            if len(data) >= limit:
                raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
            data += self.page(pid, address + len(data))
        return data[:end]

    def strings(self, pid: int, address: int) -> tuple[str, ...]:
        """An argv or an environment. Its strings tend to share pages, so each is read once."""
        pages: dict[int, bytes] = {}
        found = []
        for pointer in self._pointers(pid, address):
            offset = pointer % _PAGE
            page = pages.get(pointer - offset)
            if page is None:
                page = pages[pointer - offset] = self.page(pid, pointer - offset)
            end = page.find(0, offset)
            found.append(page[offset:end] if end >= 0 else self._bytes(pid, pointer, _LONGEST_ARGUMENT))
        return tuple(os.fsdecode(b"\0".join(found)).split("\0")) if found else ()

    def _pointers(self, pid: int, address: int) -> list[int]:
        pointers: list[int] = []
        while address:
            data = self.read(pid, address, max(8, (_PAGE - address % _PAGE) // 8 * 8))
            for pointer in memoryview(data).cast("Q"):
                if not pointer:
                    return pointers
                pointers.append(pointer)
            address += len(data)
        return pointers

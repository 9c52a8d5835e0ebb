"""The system calls that `os` lacks, at least in a Python built for an old C library. Each raises OSError."""

import ctypes
import errno
import os
import select
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000

_MS_RDONLY, _MS_NOSUID, _MS_NODEV, _MS_NOEXEC = 1, 2, 4, 8
_MS_REMOUNT, _MS_BIND, _MS_REC = 32, 4096, 16384
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
# Calls added since Linux 5.1 have one number on every architecture.
_SYS_PIDFD_SEND_SIGNAL, _SYS_PIDFD_OPEN, _SYS_PIDFD_GETFD, _SYS_MOUNT_SETATTR = 424, 434, 438, 442
_MFD_CLOEXEC = 1

_PR_SET_PDEATHSIG, _PR_GET_SECCOMP, _PR_CAPBSET_DROP = 1, 21, 24
_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_CAPABILITY_VERSION_3 = 0x20080522
# openat2's number, folder, struct open_how (flags, mode, RESOLVE_NO_SYMLINKS) and its size.
_OPENAT2, _HERE = ctypes.c_long(437), ctypes.c_long(_AT_FDCWD)
_HOW, _HOW_SIZE = struct.pack("3Q", os.O_PATH | os.O_CLOEXEC, 0, 0x04), ctypes.c_long(24)

Argument = int | bytes | ctypes.Array[ctypes.c_char] | None

_libc = ctypes.CDLL(None, use_errno=True)
# For quick and frequent calls: these keep the interpreter's lock, and raise nothing.
raw = ctypes.PyDLL(None, use_errno=True)


def call(function: str, *args: Argument) -> int:
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return result


def syscall(number: int, *args: Argument) -> int:
    return call("syscall", number, *args)


def exists_plainly(path: bytes) -> bool | None:
    """Whether `path` exists. None if it is a symlink or leads through one, or the kernel does not say."""
    fd = raw.syscall(_OPENAT2, _HERE, path, _HOW, _HOW_SIZE)
    if fd < 0:
        return False if ctypes.get_errno() == errno.ENOENT else None
    os.close(fd)
    return True


def _prctl(option: int, value: int = 0) -> int:
    return call("prctl", option, value, 0, 0, 0)


def memfd_create(name: str) -> int:
    return call("memfd_create", name.encode(), _MFD_CLOEXEC)


def pidfd_open(pid: int) -> int:
    return syscall(_SYS_PIDFD_OPEN, pid, 0)


def pidfd_send_signal(fd: int, number: int) -> None:
    syscall(_SYS_PIDFD_SEND_SIGNAL, fd, number, None, 0)


def copy_descriptor(pid: int, fd: int) -> int:
    """Duplicate another process's descriptor into this one. `pid` is not a thread's id."""
    process = pidfd_open(pid)
    try:
        return syscall(_SYS_PIDFD_GETFD, process, fd, 0)
    finally:
        os.close(process)


def enter_namespace(fd: int) -> None:
    call("setns", fd, 0)


def unshare(flags: int) -> None:
    call("unshare", flags)


def bind(source: str, path: str) -> None:
    call("mount", os.fsencode(source), os.fsencode(path), None, _MS_BIND | _MS_REC, None)


def make_read_only(mount_point: str) -> None:
    path = os.fsencode(mount_point)
    attributes = struct.pack("Q24x", _MS_RDONLY)
    try:
        syscall(_SYS_MOUNT_SETATTR, _AT_FDCWD, path, _AT_RECURSIVE, attributes, len(attributes))
    except OSError as error:
        if error.errno != errno.ENOSYS:
            raise
        # Before Linux 5.12. A remount has to repeat the flags that the mount inherited.
        inherited = os.statvfs(path).f_flag & (_MS_NOSUID | _MS_NODEV | _MS_NOEXEC)
        call("mount", None, path, None, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | inherited, None)


def mount_empty_folder(path: str, mode: int) -> None:
    flags = _MS_RDONLY | _MS_NOSUID | _MS_NODEV
    call("mount", b"tmpfs", os.fsencode(path), b"tmpfs", flags, b"mode=%o" % mode)


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, 9)


def forbid_new_privileges() -> None:
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)


def drop_privileges() -> None:
    """Give up every capability, and every way to gain one through exec."""
    forbid_new_privileges()
    try:
        for capability in range(64):
            _prctl(_PR_CAPBSET_DROP, capability)
    except OSError as error:
        # EINVAL is the end of the list. With EPERM the bounding set stays, to no effect.
        if error.errno not in (errno.EINVAL, errno.EPERM):
            raise
    call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))


@contextmanager
def without_capabilities() -> Iterator[None]:
    """For a while, this thread alone has no effective capabilities."""
    header, held = struct.pack("Ii", _CAPABILITY_VERSION_3, 0), ctypes.create_string_buffer(24)
    call("capget", header, held)
    _, *lower, _, permitted, inheritable = struct.unpack("6I", held)
    call("capset", header, struct.pack("6I", 0, *lower, 0, permitted, inheritable))
    try:
        yield
    finally:
        call("capset", header, held)


def has_seccomp_filter() -> bool:
    return bool(_prctl(_PR_GET_SECCOMP))


def wait_for(reads: Iterable[int], writes: Iterable[int] = (), timeout: float | None = None) -> set[int]:
    """The descriptors that are ready or closed. select() cannot take large numbers."""
    events = dict.fromkeys(reads, select.POLLIN)
    for fd in writes:
        events[fd] = events.get(fd, 0) | select.POLLOUT
    poller = select.poll()
    for fd, mask in events.items():
        poller.register(fd, mask)
    return {fd for fd, _ in poller.poll(None if timeout is None else max(timeout, 0) * 1000)}

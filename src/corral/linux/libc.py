"""The system calls that `os` lacks. Each raises OSError."""

import ctypes
import errno
import os
import select
import sys
from collections.abc import Iterable

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000

_MS_RDONLY, _MS_NOSUID, _MS_NODEV, _MS_NOEXEC = 1, 2, 4, 8
_MS_REMOUNT, _MS_BIND, _MS_REC = 32, 4096, 16384
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
# Calls added since Linux 5.1 have one number on every architecture.
_SYS_MOUNT_SETATTR = 442

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_CAPBSET_DROP = 1, 22, 24
_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_SECCOMP_MODE_FILTER = 2
_CAPABILITY_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *args: int | bytes | None) -> int:
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return result


def syscall(number: int, *args: int | bytes | None) -> int:
    return _call("syscall", number, *args)


def _prctl(option: int, first: int, second: int | bytes = 0) -> None:
    _call("prctl", option, first, second, 0, 0)


def pack(*fields: tuple[int, int]) -> bytes:
    """A C structure from (value, size in bytes) pairs, in this machine's byte order."""
    return b"".join(value.to_bytes(size, sys.byteorder) for value, size in fields)


def enter_namespace(fd: int) -> None:
    _call("setns", fd, 0)


def unshare(flags: int) -> None:
    _call("unshare", flags)


def bind(source: str, path: str) -> None:
    _call("mount", os.fsencode(source), os.fsencode(path), None, _MS_BIND | _MS_REC, None)


def make_read_only(mount_point: str) -> None:
    path = os.fsencode(mount_point)
    attributes = pack((_MS_RDONLY, 8), (0, 24))
    try:
        syscall(_SYS_MOUNT_SETATTR, _AT_FDCWD, path, _AT_RECURSIVE, attributes, len(attributes))
    except OSError as error:
        if error.errno != errno.ENOSYS:
            raise
        # Before Linux 5.12. A remount has to repeat the flags that the mount inherited.
        inherited = os.statvfs(path).f_flag & (_MS_NOSUID | _MS_NODEV | _MS_NOEXEC)
        _call("mount", None, path, None, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | inherited, None)


def mount_empty_folder(path: str, mode: int) -> None:
    flags = _MS_RDONLY | _MS_NOSUID | _MS_NODEV
    _call("mount", b"tmpfs", os.fsencode(path), b"tmpfs", flags, b"mode=%o" % mode)


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, 9)


def drop_privileges() -> None:
    """Give up every capability, and every way to gain one through exec."""
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    try:
        for capability in range(64):
            _prctl(_PR_CAPBSET_DROP, capability)
    except OSError as error:
        # EINVAL is the end of the list. With EPERM the bounding set stays, to no effect.
        if error.errno not in (errno.EINVAL, errno.EPERM):
            raise
    _call("capset", pack((_CAPABILITY_VERSION_3, 4), (0, 4)), bytes(24))


def install_filter(program: bytes) -> None:
    instructions = ctypes.create_string_buffer(program)
    word = ctypes.sizeof(ctypes.c_void_p)
    header = pack((len(program) // 8, 2), (0, word - 2), (ctypes.addressof(instructions), word))
    _prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header)


def wait_for(reads: Iterable[int], writes: Iterable[int] = (), timeout: float | None = None) -> set[int]:
    """The descriptors that are ready or closed. select() cannot take large numbers."""
    events = dict.fromkeys(reads, select.POLLIN)
    for fd in writes:
        events[fd] = events.get(fd, 0) | select.POLLOUT
    poller = select.poll()
    for fd, mask in events.items():
        poller.register(fd, mask)
    return {fd for fd, _ in poller.poll(None if timeout is None else max(timeout, 0) * 1000)}

"""Whether this machine, and this process, can have a guard."""

import errno
import os
import sys
import threading
from functools import cache

from corral.guard.intercept.syscalls import MACHINES
from corral.linux import bpf, libc, proc

_PTRACE_SCOPE = "sys/kernel/yama/ptrace_scope"
_ONLY_WITH_CAPABILITY, _NOBODY = 2, 3
_CAP_SYS_PTRACE = 19


@cache
def obstacle() -> str | None:
    """Why the guard cannot run here, if it cannot."""
    if bpf.MACHINE not in MACHINES or sys.maxsize < 1 << 32:
        return "it needs a 64-bit Python on x86-64 or aarch64"
    major, minor = os.uname().release.split(".")[:2]
    if minor.isdigit() and (int(major), int(minor)) < (5, 9):
        return "it needs Linux 5.9 or later"
    if _ptrace_scope() == _NOBODY:
        return "kernel.yama.ptrace_scope is 3, which lets no process read another until the next boot"
    try:
        bpf.require_notify()
        is_filtered = libc.has_seccomp_filter()
    except OSError as error:
        return f"seccomp user notification is missing ({error.strerror})"
    return _try_a_listener() if is_filtered else None


def obstacle_under_landlock() -> str | None:
    """Under bubblewrap the guard owns the command's user namespace, which gives it the capability."""
    is_restricted = _ptrace_scope() == _ONLY_WITH_CAPABILITY
    if is_restricted and not int(proc.status_field(os.getpid(), "CapEff"), 16) & 1 << _CAP_SYS_PTRACE:
        return "kernel.yama.ptrace_scope is 2, so only root can read a process outside bubblewrap"
    return None


def _ptrace_scope() -> int:
    """Yama's setting. The guard reads paths from the memory of the command's processes."""
    return int(proc.read(_PTRACE_SCOPE) or 0)


def _try_a_listener() -> str | None:
    """A chain of filters takes one listener. Try on a thread, whose filter ends with it."""
    failure = None

    def attempt() -> None:
        nonlocal failure
        try:
            os.close(bpf.install_with_listener(bpf.ALLOW))
        except OSError as error:
            is_taken = error.errno == errno.EBUSY
            failure = "another program already supervises these syscalls" if is_taken else error.strerror

    thread = threading.Thread(target=attempt)
    thread.start()
    thread.join()
    return failure

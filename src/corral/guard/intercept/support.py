"""Whether this machine, and this process, can have a guard."""

import errno
import os
import sys
import threading
from functools import cache

from corral.guard.intercept.syscalls import MACHINES
from corral.linux import bpf, libc


@cache
def obstacle() -> str | None:
    """Why the guard cannot run here, if it cannot."""
    if bpf.MACHINE not in MACHINES or sys.maxsize < 1 << 32:
        return "it needs a 64-bit Python on x86-64 or aarch64"
    major, minor = os.uname().release.split(".")[:2]
    if minor.isdigit() and (int(major), int(minor)) < (5, 5):
        return "it needs Linux 5.5 or later"
    try:
        bpf.require_notify()
        is_filtered = libc.has_seccomp_filter()
    except OSError as error:
        return f"seccomp user notification is missing ({error.strerror})"
    return _try_a_listener() if is_filtered else None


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

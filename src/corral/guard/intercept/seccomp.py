"""The seccomp filter. Whatever can be settled from registers alone never leaves the kernel."""

import errno
import os
from typing import NamedTuple

from corral.guard.intercept.syscalls import Syscall, by_number
from corral.linux import bpf
from corral.linux.bpf import ALLOW, NOTIFY, argument, when

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_PR_SET_DUMPABLE = 4
# Archivers and installers give one of these to every file that they have just written.
_USUAL_MODES = (0o644, 0o755, 0o664, 0o775)
# These change a file through a descriptor that is open only for reading, as `chattr` does.
_CHANGING_IOCTLS = (
    0x40086602,  # FS_IOC_SETFLAGS
    0x40046602,  # FS_IOC32_SETFLAGS
    0x401C5820,  # FS_IOC_FSSETXATTR
    0x40087602,  # FS_IOC_SETVERSION
    0x40086604,  # EXT4_IOC_SETVERSION
    0x40806685,  # FS_IOC_ENABLE_VERITY
    0x800C6613,  # FS_IOC_SET_ENCRYPTION_POLICY
)


class Extras(NamedTuple):
    """What else must be stopped, where the sandbox has no mounts."""

    # Changes to a file's attributes through a descriptor.
    descriptors: bool = False
    reads: bool = False


def program(machine: str, extras: Extras, *, only: tuple[str, ...] = ()) -> bytes:
    """`only` leaves out the syscalls of every other kind."""
    wanted = {number: call for number, call in by_number(machine).items() if call.kind in only or not only}
    calls = {number: _body(call, extras) for number, call in wanted.items()}
    # A 32-bit call cannot merely fail, since the program's exit would fail too.
    return bpf.program(machine, calls, foreign=bpf.KILL, x32=bpf.fail(errno.ENOSYS))


def _body(call: Syscall, extras: Extras) -> bytes:
    if call.kind == "absent":
        return bpf.fail(errno.ENOSYS)
    if call.kind == "prctl":
        # The guard cannot read a process that is not dumpable, so the request succeeds and does nothing.
        return argument(0) + when(_PR_SET_DUMPABLE, bpf.fail(0)) + ALLOW
    if call.kind == "access" and call.detail:
        return argument(call.detail) + bpf.when_any(os.W_OK, NOTIFY) + ALLOW
    if call.name == "ioctl":
        changes = b"".join(when(request, NOTIFY) for request in _CHANGING_IOCTLS)
        return argument(1) + changes + ALLOW if extras.descriptors else ALLOW
    if call.kind == "open" and call.detail and not extras.reads:
        return argument(call.detail) + bpf.when_any(WRITING, NOTIFY) + ALLOW
    if call.kind == "attributes" and not extras.descriptors:
        if call.name == "fchmod":
            usual = b"".join(when(mode, ALLOW) for mode in _USUAL_MODES)
            return argument(1) + bpf.mask(0o7777) + usual + NOTIFY
        if call.name == "fchown":
            return ALLOW
        if call.name == "utimensat":  # With a null path, it is futimens.
            return argument(1) + when(0, argument(1, high=True) + when(0, ALLOW)) + NOTIFY
    return NOTIFY

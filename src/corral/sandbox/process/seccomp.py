"""The sandbox's fixed system call filter. The guard adds one of its own, which asks questions."""

import errno
import socket
from typing import NamedTuple

from corral.base import confinement
from corral.base.errors import CorralError
from corral.linux import bpf
from corral.linux.bpf import ALLOW, argument, fail, when


class _Numbers(NamedTuple):
    getsid: int
    socket: int
    # add_key, request_key and keyctl.
    keyring: range


_MACHINES = {
    "x86_64": _Numbers(124, 41, range(248, 251)),
    "aarch64": _Numbers(156, 198, range(217, 220)),
    "riscv64": _Numbers(156, 198, range(217, 220)),
}
_IO_URING_SETUP = 425


def install(*, guarded: bool, offline: bool) -> None:
    """Marks the sandbox for `confinement`, closes the kernel's keyrings and, if `offline`, the network."""
    numbers = _MACHINES.get(bpf.MACHINE)
    if numbers is None:
        if offline:
            raise CorralError(
                f"only bubblewrap can cut off the network on {bpf.MACHINE}", "See `corral doctor`."
            )
        return
    marker = fail(confinement.GUARDED if guarded else confinement.UNGUARDED)
    calls = {numbers.getsid: argument(0) + when(confinement.PROBE, marker) + ALLOW}
    calls |= dict.fromkeys(numbers.keyring, fail(errno.ENOSYS))
    if offline:
        local = when(socket.AF_UNIX, ALLOW) + when(socket.AF_NETLINK, ALLOW)
        calls[numbers.socket] = argument(0) + local + fail(errno.ENETUNREACH)
        calls[_IO_URING_SETUP] = fail(errno.ENOSYS)
    # Another ABI could open a socket under another number.
    other_abi = fail(errno.ENOSYS) if offline else ALLOW
    bpf.install(bpf.program(bpf.MACHINE, calls, foreign=other_abi, x32=other_abi))

"""The sandbox's fixed system call filter. The guard adds one of its own, which asks questions."""

import errno
import os
from typing import NamedTuple

from corral.base.errors import CorralError
from corral.linux.libc import pack
from corral.sandbox import nesting


class _Numbers(NamedTuple):
    architecture: int
    getsid: int
    socket: int
    # add_key, request_key and keyctl.
    keyring: range


_MACHINES = {
    "x86_64": _Numbers(0xC000003E, 124, 41, range(248, 251)),
    "aarch64": _Numbers(0xC00000B7, 156, 198, range(217, 220)),
    "riscv64": _Numbers(0xC00000F3, 156, 198, range(217, 220)),
}
_IO_URING_SETUP = 425
_X32_BIT = 0x40000000
_AF_UNIX, _AF_NETLINK = 1, 16

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def _instruction(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return pack((code, 2), (skip_if_true, 1), (skip_if_false, 1), (value, 4))


def _when(value: int, body: bytes, test: int = _IF_EQUAL) -> bytes:
    return _instruction(test, value, 0, len(body) // 8) + body


def _fail(number: int) -> bytes:
    return _instruction(_RETURN, _FAIL | number)


def program(*, guarded: bool, offline: bool) -> bytes:
    """Marks the sandbox for `nesting`, closes the kernel's keyrings and, if `offline`, the network."""
    machine = os.uname().machine
    numbers = _MACHINES.get(machine)
    allow = _instruction(_RETURN, _ALLOW)
    if numbers is None:
        if offline:
            raise CorralError(f"only bubblewrap can cut off the network on {machine}", "See `corral doctor`.")
        return allow
    # Other ABIs number their calls differently, and would be a way round.
    foreign = _fail(errno.ENOSYS) if offline else allow
    argument = _instruction(_LOAD, _FIRST_ARGUMENT)
    marker = _fail(nesting.GUARDED if guarded else nesting.UNGUARDED)

    native = _instruction(_LOAD, _NUMBER) + _when(_X32_BIT, foreign, _IF_AT_LEAST)
    native += _when(numbers.getsid, argument + _when(nesting.PROBE, marker) + allow)
    native += b"".join(_when(number, _fail(errno.ENOSYS)) for number in numbers.keyring)
    if offline:
        local = _when(_AF_UNIX, allow) + _when(_AF_NETLINK, allow)
        native += _when(numbers.socket, argument + local + _fail(errno.ENETUNREACH))
        native += _when(_IO_URING_SETUP, _fail(errno.ENOSYS))
    return _instruction(_LOAD, _ARCHITECTURE) + _when(numbers.architecture, native + allow) + foreign

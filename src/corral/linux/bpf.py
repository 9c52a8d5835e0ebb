"""Assembles and installs seccomp filters. A filter is bytes, and its pieces are joined with `+`.

A body given to `when` must end in an answer, such as ALLOW, or it falls through to what follows.
"""

import ctypes
import errno
import os
import struct

from corral.linux import libc

MACHINE = os.uname().machine
# By `uname -m`: the kernel's AUDIT_ARCH value.
ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7, "riscv64": 0xC00000F3}
_SYS_SECCOMP = 317 if MACHINE == "x86_64" else 277
# Set in the number of a call of the x32 ABI.
_X32_BIT = 0x40000000

_INSTRUCTION = struct.Struct("HBBI")
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _AND, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x54, 0x06
# Offsets in struct seccomp_data.
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_RET_ALLOW, _RET_NOTIFY, _RET_ERRNO, _RET_KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
_SET_MODE_FILTER, _GET_ACTION_AVAIL = 1, 2
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 4, 8, 32


def _instruction(code: int, value: int) -> bytes:
    return _INSTRUCTION.pack(code, 0, 0, value)


def _branch(test: int, value: int, body: bytes) -> bytes:
    return _INSTRUCTION.pack(test, 0, len(body) // _INSTRUCTION.size, value) + body


ALLOW, NOTIFY, KILL = (_instruction(_RETURN, action) for action in (_RET_ALLOW, _RET_NOTIFY, _RET_KILL))


def fail(number: int) -> bytes:
    """Answer with an errno. With 0, the call succeeds without running."""
    return _instruction(_RETURN, _RET_ERRNO | number)


def argument(index: int, *, high: bool = False) -> bytes:
    """Load the lower or the upper half of an argument."""
    return _instruction(_LOAD, _ARGUMENTS + 8 * index + 4 * high)


def mask(bits: int) -> bytes:
    return _instruction(_AND, bits)


def when(value: int, body: bytes) -> bytes:
    return _branch(_IF_EQUAL, value, body)


def when_any(bits: int, body: bytes) -> bytes:
    return _branch(_IF_ANY_BIT, bits, body)


def program(machine: str, calls: dict[int, bytes], *, foreign: bytes, x32: bytes) -> bytes:
    """A filter with a body for each call's number, tried in order. Other calls are allowed.

    32-bit and x32 programs number their calls differently, and get the answers `foreign` and `x32`.
    """
    # One branch can skip only 255 instructions, so the native part comes after the test, not inside it.
    is_native = _INSTRUCTION.pack(_IF_EQUAL, 1, 0, ARCHITECTURES[machine])
    head = _instruction(_LOAD, _ARCHITECTURE) + is_native + foreign
    head += _instruction(_LOAD, _NUMBER) + _branch(_IF_AT_LEAST, _X32_BIT, x32)
    return head + b"".join(when(number, body) for number, body in calls.items()) + ALLOW


def install(program: bytes, flags: int = 0) -> int:
    """Put the calling thread, and all that it starts, under a filter."""
    libc.forbid_new_privileges()
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // _INSTRUCTION.size, ctypes.addressof(instructions))
    return libc.syscall(_SYS_SECCOMP, _SET_MODE_FILTER, flags, header)


def install_with_listener(program: bytes) -> int:
    """Returns the descriptor on which the calls that the filter answers with NOTIFY arrive."""
    try:
        # Since Linux 5.19: a signal does not interrupt a call that the listener has taken up.
        return install(program, _NEW_LISTENER | _SPEC_ALLOW | _WAIT_KILLABLE_RECV)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    return install(program, _NEW_LISTENER | _SPEC_ALLOW)


def require_notify() -> None:
    """Raises OSError if the kernel lacks seccomp user notification."""
    libc.syscall(_SYS_SECCOMP, _GET_ACTION_AVAIL, 0, struct.pack("I", _RET_NOTIFY))

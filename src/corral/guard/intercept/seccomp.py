"""The seccomp filter. Whatever can be settled from registers alone never leaves the kernel."""

import errno
import os
from struct import pack
from typing import NamedTuple

from corral.guard.intercept.syscalls import MACHINES, Syscall, by_number

ALLOW, NOTIFY, FAIL, KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _AND, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x54, 0x06
_NUMBER, _ARCH, _ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data
_X32 = 0x40000000
_PR_SET_DUMPABLE = 4
# Archivers and installers give one of these to every file that they have just written.
_USUAL_MODES = (0o644, 0o755, 0o664, 0o775)

# An opcode, how many steps to skip if true and if false, and a constant.
Step = tuple[int, int, int, int]


class Extras(NamedTuple):
    """What else must be stopped, where the sandbox has no mounts."""

    # fchmod and its kin
    descriptors: bool = False
    reads: bool = False


def program(machine: str, extras: Extras, *, only: str = "") -> bytes:
    """`only` leaves out the syscalls of every other kind."""
    steps = [
        (_LOAD, 0, 0, _ARCH),
        (_IF_EQUAL, 1, 0, MACHINES[machine][0]),
        # A 32-bit call has other numbers. It cannot merely fail, since exit would fail too.
        _answer(KILL),
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 0, 1, _X32),
        _answer(FAIL | errno.ENOSYS),
    ]
    for number, call in by_number(machine).items():
        if only in ("", call.kind):
            body = _steps_for(call, extras)
            steps += [(_IF_EQUAL, 0, len(body), number), *body]
    steps.append(_answer(ALLOW))
    return b"".join(pack("HBBI", *step) for step in steps)


def _steps_for(call: Syscall, extras: Extras) -> list[Step]:
    notify, allow = _answer(NOTIFY), _answer(ALLOW)
    if call.kind == "absent":
        return [_answer(FAIL | errno.ENOSYS)]
    if call.kind == "prctl":
        # A process that is not dumpable hides its arguments, so the request succeeds and does nothing.
        return [_load(0), (_IF_EQUAL, 0, 1, _PR_SET_DUMPABLE), _answer(FAIL | 0), allow]
    if call.kind == "open" and call.detail and not extras.reads:
        return [_load(call.detail), (_IF_ANY_BIT, 0, 1, WRITING), notify, allow]
    if call.kind == "attributes" and not extras.descriptors:
        if call.name == "fchmod":
            usual = [(_IF_EQUAL, len(_USUAL_MODES) - at, 0, mode) for at, mode in enumerate(_USUAL_MODES)]
            return [_load(1), (_AND, 0, 0, 0o7777), *usual, notify, allow]
        if call.path[1] is None:
            return [allow]
        if call.name == "utimensat":  # with a null path, it is futimens
            null = [_load(1), (_IF_EQUAL, 0, 2, 0), _load(1, high=True), (_IF_EQUAL, 1, 0, 0)]
            return [*null, notify, allow]
    return [notify]


def _load(argument: int, *, high: bool = False) -> Step:
    return (_LOAD, 0, 0, _ARGUMENTS + 8 * argument + 4 * high)


def _answer(action: int) -> Step:
    return (_RETURN, 0, 0, action)

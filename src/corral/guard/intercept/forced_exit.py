"""Makes a refused program start look like a program that ran and failed.

An agent expects its shell to start. A failed execve would be an exception inside the agent, where an
exit code and a message are only that command's result.
"""

import ctypes
import errno
import os
import signal
import time
from struct import pack

from corral.guard.intercept.listener import Listener
from corral.linux import bpf, libc

_DETACH, _GET_REGISTERS, _SET_REGISTERS, _SEIZE, _INTERRUPT = 17, 0x4204, 0x4205, 0x4206, 0x4207
_GENERAL = 1  # NT_PRSTATUS
_STOP_SECONDS = 5


def exit_instead(thread: int, request: int, listener: Listener, exit_code: int) -> None:
    """Fail the syscall, and have the thread repeat that instruction as exit_group."""
    if not listener.still_waits(request):
        return
    try:
        libc.call("ptrace", _SEIZE, thread, 0, 0)
        libc.call("ptrace", _INTERRUPT, thread, 0, 0)
        listener.fail(request, errno.EPERM)
        buffer = ctypes.create_string_buffer(34 * 8)
        vector = ctypes.create_string_buffer(pack("PN", ctypes.addressof(buffer), len(buffer)))
        _read_once_stopped(thread, vector)
        _aim_at_exit(memoryview(buffer).cast("B").cast("q"), exit_code)
        libc.call("ptrace", _SET_REGISTERS, thread, _GENERAL, vector)
        libc.call("ptrace", _DETACH, thread, 0, 0)
    except OSError:
        # Tracing is forbidden here, or somebody else traces it.
        os.kill(thread, signal.SIGKILL)


def _read_once_stopped(thread: int, vector: ctypes.Array[ctypes.c_char]) -> None:
    # Polled, because the supervisor's own waitpid may take the notice of the stop.
    deadline = time.monotonic() + _STOP_SECONDS
    while True:
        try:
            libc.call("ptrace", _GET_REGISTERS, thread, _GENERAL, vector)
            return
        except ProcessLookupError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.001)


def _aim_at_exit(registers: memoryview, exit_code: int) -> None:
    if bpf.MACHINE == "x86_64":
        rax, rdi, orig_rax, rip = 10, 14, 15, 16
        registers[rax], registers[rdi], registers[orig_rax] = 231, exit_code, -1
        registers[rip] -= 2
    else:
        x0, x8, pc = 0, 8, 32
        registers[x8], registers[x0] = 94, exit_code
        registers[pc] -= 4

"""Whether a command is waiting for a line from its terminal.

Until it is, what the user types stays in the real terminal, for a pager in the same pipeline or for
the shell's next prompt.
"""

import os
import select
import sys

from corral.linux import proc

# The numbers of (select, pselect6) and of (poll, ppoll).
_SELECTS, _POLLS = ((23, 270), (7, 271)) if os.uname().machine == "x86_64" else ((72,), (73,))
_MOST_DESCRIPTORS = 4096


def is_reading(terminal: int) -> bool:
    """Whether a process is blocked in read(). `terminal` is the command's end, not blocking."""
    try:
        # A reader holds a lock while it waits. An empty read takes nothing, but needs that lock.
        os.read(terminal, 0)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def is_polling(terminal: int, session: int) -> bool:
    """Whether a process of the session waits for the terminal in select(), poll() or epoll."""
    device = os.fstat(terminal)
    for pid in proc.pids():
        try:
            if os.getsid(pid) == session and any(
                _is_terminal(f"/proc/{pid}/fd/{fd}", device) for fd in _awaited(pid)
            ):
                return True
        except PermissionError:
            return True  # Better to lose a line that was typed ahead than to hang.
        except OSError:
            pass
    return False


def _is_terminal(path: str, device: os.stat_result) -> bool:
    status = os.stat(path)
    return os.path.samestat(status, device) or status.st_rdev == os.makedev(5, 0)  # /dev/tty


def _awaited(pid: int) -> set[int]:
    found = set()
    for fd in os.listdir(f"/proc/{pid}/fd"):
        for line in proc.read(f"{pid}/fdinfo/{fd}").splitlines():
            if line.startswith(b"tfd:") and int(line.split()[3], 16) & select.EPOLLIN:
                found.add(int(line.split()[1]))
    for thread in os.listdir(f"/proc/{pid}/task"):
        call = proc.read(f"{pid}/task/{thread}/syscall").split()
        if len(call) > 3:
            found |= _named_in_call(pid, int(call[0]), int(call[1], 16), int(call[2], 16))
    return found


def _named_in_call(pid: int, number: int, first: int, second: int) -> set[int]:
    if number in _SELECTS and second:
        count = min(first, _MOST_DESCRIPTORS)
        bits = int.from_bytes(_memory(pid, second, (count + 7) // 8), sys.byteorder)
        return {fd for fd in range(count) if bits >> fd & 1}
    if number in _POLLS and first:
        pairs = memoryview(_memory(pid, first, 8 * min(second, _MOST_DESCRIPTORS))).cast("i")
        return {fd for fd, events in zip(pairs[::2], pairs[1::2], strict=True) if events & select.POLLIN}
    return set()


def _memory(pid: int, address: int, length: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
        return os.pread(file.fileno(), length, address).ljust(length, b"\0")

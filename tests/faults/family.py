"""The driver's own processes, found by descent and never by name: other corrals may run beside it."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from corral.linux import libc
from tests.support.waiting import wait_until

# Orphans then stay descendants, however their parents died.
adopt_orphans = libc.adopt_orphans


def _read(path):
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def children(pid):
    with suppress(OSError):
        threads = os.listdir(f"/proc/{pid}/task")
        return [int(n) for thread in threads for n in _read(f"/proc/{pid}/task/{thread}/children").split()]
    return []


def _status(pid):
    """The fields of `stat` from the state on."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def is_alive(pid):
    fields = _status(pid)
    return bool(fields) and (fields[0] not in b"ZX" or int(fields[17]) > 1)


def descendants(pid=None):
    return [one for child in children(pid or os.getpid()) for one in (child, *descendants(child))]


def command_line(pid):
    return os.fsdecode(_read(f"/proc/{pid}/cmdline")).replace("\0", " ")


def fork_of(pid):
    """The child that runs the same program: a front's supervisor, and a supervisor's leader."""
    own = command_line(pid)
    for child in children(pid) if own else ():
        # A child that is about to exec git or bubblewrap looks the same, but suspends its parent.
        if command_line(child) == own and not _is_suspended(pid) and command_line(child) == own:
            return child
    return None


def _is_suspended(pid):
    with suppress(OSError):
        return any(
            _status(f"{pid}/task/{thread}")[:1] == [b"D"] for thread in os.listdir(f"/proc/{pid}/task")
        )
    return False


def kill(pid):
    """Returns whether there was a living process to kill."""
    if pid is None or pid not in descendants() or not is_alive(pid):
        return False
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
        return True
    return False


def kill_all():
    found = [pid for pid in descendants() if is_alive(pid)]
    for pid in found:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return bool(found)


def remaining():
    """Those that are left once the dead are collected. Wait for your own children first."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return descendants()


def end_all():
    def none_is_left():
        kill_all()
        return not remaining()

    wait_until(none_is_left, what=listing)


def listing():
    """For a failure's report: each descendant, its parent, and where the kernel holds it."""
    return [
        f"{pid} {b' '.join(_status(pid)[:2]).decode()} {_read(f'/proc/{pid}/wchan').decode()}"
        f" {command_line(pid)[-40:]}"
        for pid in descendants()
    ]

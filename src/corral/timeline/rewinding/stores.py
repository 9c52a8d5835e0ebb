"""The data folders of running servers. Their files only make sense together, whichever are open just now.

A server is a program other than an interpreter that listens for connections. Merely running in a folder
does not make that its store, since development servers and editors do so among source files.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

from corral.base.interpreters import is_interpreter
from corral.linux import proc
from corral.timeline import databases, state
from corral.timeline.open_files import Descriptor

# For each table of /proc/net: the column and the value of a listening socket, and the column of its inode.
_LISTENING = {"tcp": (3, "0A", 9), "tcp6": (3, "0A", 9), "unix": (3, "00010000", 6)}


def running(
    pids: Collection[int], written: Iterable[Descriptor], matters: Callable[[str], bool]
) -> dict[str, int]:
    """Of the folders that matter, each store with its server's pid."""
    found = {folder: pid for pid, folder in _working_folders(pids) if matters(folder) and _locks(pid, folder)}
    for file in written:
        folder = os.path.dirname(file.path)
        if folder not in found and matters(folder) and _is_data(file) and _is_server(file.pid):
            found[folder] = file.pid
    return found


def _working_folders(pids: Iterable[int]) -> Iterator[tuple[int, str]]:
    for pid in pids:
        with suppress(OSError):
            yield pid, os.readlink(f"/proc/{pid}/cwd")


def _locks(pid: int, folder: str) -> bool:
    """Whether a pid file there names the process and the folder. An idle PostgreSQL holds no file open."""
    with suppress(OSError):
        # The pid as the process knows it, in its own namespace.
        own = proc.status_field(pid, "NSpid").split()[-1]
        for name in (name for name in os.listdir(folder) if name.endswith(".pid")):
            with suppress(OSError, ValueError), state.opened(f"{folder}/{name}") as fd:
                number, place, *_ = os.fsdecode(os.read(fd, 8192)).split("\n")
                if number == own and place.startswith("/") and os.path.samefile(place, folder):
                    return True
    return False


def _is_data(file: Descriptor) -> bool:
    """Not a standard stream, a log, or a hidden lock or swap file. A SQLite database is a store by itself."""
    name = os.path.basename(file.path)
    if file.number <= 2 or name.startswith(".") or name.endswith(".log"):
        return False
    with suppress(OSError):
        return os.path.isfile(file.path) and not databases.main_file(file.path, os.path.getsize(file.path))
    return False


def _is_server(pid: int) -> bool:
    with suppress(OSError):
        return not is_interpreter(os.path.basename(os.readlink(f"/proc/{pid}/exe"))) and _listens(pid)
    return False


def _listens(pid: int) -> bool:
    sockets = proc.sockets(pid)
    return any(
        row[column] == listening and row[inode] in sockets
        for table, (column, listening, inode) in _LISTENING.items()
        for row in map(str.split, os.fsdecode(proc.read(f"{pid}/net/{table}")).split("\n"))
        if len(row) > inode
    )

"""The runs that are alive in a workspace, and their processes.

A run has a file in the state folder for as long as its supervisor holds a lock on it, so the file of a
run that crashed is ignored.
"""

import fcntl
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from corral.base import locations
from corral.linux import proc

_FORMAT = "1"
_NS_GET_PARENT = 0xB702
KILL_SECONDS = 5


class Process(NamedTuple):
    # As a sandboxed command sees it.
    pid: int
    host_pid: int
    name: str
    cmdline: tuple[str, ...]


class ProcessSet(NamedTuple):
    """The processes of one run: all in its user namespace or, without one, below its leader.

    `root` is a descriptor of a /proc, and pids are as that one numbers them.
    """

    leader: int
    user_namespace: int = 0

    def members(self, root: int) -> list[int]:
        parents: dict[int, int] = {}
        seen: set[int] = set()
        # A daemon forks and exits while it is being listed, so look again for newcomers.
        for _ in range(5):
            fresh = proc.pids(root) - seen
            if not fresh:
                break
            seen |= fresh
            for pid in fresh:
                if (status := proc.status(pid, root)) and (not status.has_ended or status.threads > 1):
                    parents[pid] = status.parent
        if self.user_namespace:
            return sorted(pid for pid in parents if self._encloses(root, pid))
        return sorted(pid for pid in parents if self._is_ancestor(pid, parents))

    def _encloses(self, root: int, pid: int) -> bool:
        try:
            fd = os.open(f"{pid}/ns/user", os.O_RDONLY, dir_fd=root)
        except OSError:
            return False
        try:
            while os.fstat(fd).st_ino != self.user_namespace:
                fd, inner = fcntl.ioctl(fd, _NS_GET_PARENT), fd
                os.close(inner)
        except OSError:
            return False
        finally:
            os.close(fd)
        return True

    def _is_ancestor(self, pid: int, parents: dict[int, int]) -> bool:
        for _ in parents:
            pid = parents.get(pid, 0)
            if pid in (0, self.leader):
                break
        return pid == self.leader


def _folder_name() -> str:
    # Containers may share the state, but not their pids.
    return f"runs-{os.stat('/proc/self/ns/pid').st_ino}"


def folder() -> str:
    return locations.state_folder(_folder_name())


class Registration:
    """Lists a run until `close`, or until this process dies."""

    def __init__(self, workspace: str, tree: ProcessSet) -> None:
        for path, record in _records():
            if record is None:
                _remove(path)
        self._path = f"{folder()}/{tree.leader}.run"
        self._fd = os.open(f"{self._path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        fcntl.flock(self._fd, fcntl.LOCK_EX)
        os.write(self._fd, os.fsencode(f"{_FORMAT} {tree.leader} {tree.user_namespace} {workspace}"))
        os.replace(f"{self._path}.new", self._path)

    def close(self) -> None:
        _remove(self._path)
        os.close(self._fd)


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def _records() -> Iterator[tuple[str, str | None]]:
    """Each file with its content, or with None if its run is over."""
    runs = f"{locations.state_dir()}/{_folder_name()}"
    try:
        paths = [f"{runs}/{name}" for name in os.listdir(runs) if name.endswith(".run")]
    except OSError:
        return
    for path in paths:
        with suppress(FileNotFoundError), open(path, "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                yield path, None
            except BlockingIOError:
                yield path, os.fsdecode(file.read())


def _trees(is_wanted: Callable[[str], bool]) -> Iterator[ProcessSet]:
    for _, record in _records():
        if record and record.startswith(f"{_FORMAT} "):
            _, leader, user_namespace, workspace = record.split(" ", 3)
            if is_wanted(workspace):
                yield ProcessSet(int(leader), int(user_namespace))


def processes(workspace: str) -> list[Process]:
    """What commands under corral have started in this workspace, and is still running."""
    return _processes(workspace.__eq__)


def count(workspace: str) -> int:
    """How many runs are alive in this workspace."""
    return len(list(_trees(workspace.__eq__)))


def everywhere() -> list[Process]:
    return _processes(lambda _: True)


def _processes(is_wanted: Callable[[str], bool]) -> list[Process]:
    root = os.open("/proc", os.O_RDONLY)
    try:
        found = (
            _describe(pid, own_numbers=bool(tree.user_namespace))
            for tree in _trees(is_wanted)
            for pid in tree.members(root)
            if pid != tree.leader
        )
        return [process for process in found if process]
    finally:
        os.close(root)


def _describe(host_pid: int, *, own_numbers: bool) -> Process | None:
    try:
        # A process has a number in each PID namespace from this one down. The sandbox's is the second.
        numbers = proc.status_field(host_pid, "NSpid").split()
    except ProcessLookupError:
        return None
    pid = int(numbers[1]) if own_numbers and len(numbers) > 1 else host_pid
    name = os.fsdecode(proc.read(f"{host_pid}/comm")).removesuffix("\n")
    return Process(pid, host_pid, name, proc.cmdline(host_pid))


def end_all(workspace: str) -> int:
    """Kill the processes of this workspace and of those inside it. Returns how many there were."""
    ended: set[int] = set()
    deadline = time.monotonic() + KILL_SECONDS
    while time.monotonic() < deadline and (alive := _processes(lambda its: locations.inside(its, workspace))):
        for process in alive:
            ended.add(process.host_pid)
            with suppress(ProcessLookupError):
                os.kill(process.host_pid, signal.SIGKILL)
        time.sleep(0.005)
    return len(ended)

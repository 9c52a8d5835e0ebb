"""The runs that are alive in a workspace, and their processes.

A run has a file in the state folder for as long as its supervisor holds a lock on it, so a crash
leaves nothing that counts.
"""

import _signal  # type: ignore[import-not-found]
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from corral.base import locations

_FORMAT = "1"
_NS_GET_PARENT = 0xB702
_KILL_SECONDS = 5


class Process(NamedTuple):
    # As a sandboxed command sees it.
    pid: int
    host_pid: int
    name: str
    cmdline: tuple[str, ...]


class Tree(NamedTuple):
    """The processes of one run: all in its user namespace or, without one, below its leader.

    Methods take a descriptor of a /proc, and number processes as that one does.
    """

    leader: int
    user_namespace: int = 0

    def members(self, proc: int) -> list[int]:
        parents: dict[int, int] = {}
        seen: set[int] = set()
        # A daemon forks and exits while it is being listed, so look again for newcomers.
        for _ in range(5):
            fresh = {int(name) for name in os.listdir(proc) if name.isdigit()} - seen
            if not fresh:
                break
            seen |= fresh
            parents |= {pid: int(fields[1]) for pid in fresh if (fields := _living(proc, pid))}
        if self.user_namespace:
            return sorted(pid for pid in parents if self._encloses(proc, pid))
        return sorted(pid for pid in parents if self._is_ancestor(pid, parents))

    def _encloses(self, proc: int, pid: int) -> bool:
        try:
            fd = os.open(f"{pid}/ns/user", os.O_RDONLY, dir_fd=proc)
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

    def signal(self, proc: int, number: int) -> list[int]:
        members = self.members(proc)
        for pid in members:
            try:
                fd = os.open(str(pid), os.O_RDONLY, dir_fd=proc)
                try:
                    _signal.pidfd_send_signal(fd, number)
                finally:
                    os.close(fd)
            except (FileNotFoundError, ProcessLookupError):
                pass
        return members

    def kill(self, proc: int) -> int:
        """Kill until none is left, since they may fork meanwhile. Returns how many there were."""
        killed: set[int] = set()
        deadline = time.monotonic() + _KILL_SECONDS
        while (members := self.signal(proc, _signal.SIGKILL)) and time.monotonic() < deadline:
            killed.update(members)
            time.sleep(0.005)
        return len(killed)


def read_proc(proc: int, name: str) -> bytes:
    """A file of /proc, or nothing if its process has gone."""
    try:
        with open(os.open(name, os.O_RDONLY, dir_fd=proc), "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _living(proc: int, pid: int) -> list[bytes]:
    """The fields of a process's `stat` from its state on. Empty for a zombie with no other thread."""
    fields = read_proc(proc, f"{pid}/stat").rpartition(b")")[2].split()
    return [] if fields and fields[0] in b"ZX" and int(fields[17]) <= 1 else fields


def _folder_name() -> str:
    # Containers may share the state, but not their pids.
    return f"runs-{os.stat('/proc/self/ns/pid').st_ino}"


def folder() -> str:
    return locations.state_folder(_folder_name())


class Registration:
    """Lists a run until `close`, or until this process dies."""

    def __init__(self, workspace: str, tree: Tree) -> None:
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
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass


def _records() -> Iterator[tuple[str, str | None]]:
    """Each file with its content, or with None if its run is over."""
    runs = f"{locations.state_dir()}/{_folder_name()}"
    try:
        paths = [f"{runs}/{name}" for name in os.listdir(runs) if name.endswith(".run")]
    except OSError:
        return
    for path in paths:
        try:
            with open(path, "rb") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    yield path, None
                except BlockingIOError:
                    yield path, os.fsdecode(file.read())
        except FileNotFoundError:
            pass


def _trees(is_wanted: Callable[[str], bool]) -> Iterator[Tree]:
    for _, record in _records():
        if record and record.startswith(f"{_FORMAT} "):
            _, leader, user_namespace, workspace = record.split(" ", 3)
            if is_wanted(workspace):
                yield Tree(int(leader), int(user_namespace))


def processes(workspace: str) -> list[Process]:
    """What commands under corral have started in this workspace, and is still running."""
    return _processes(workspace.__eq__)


def everywhere() -> list[Process]:
    return _processes(lambda _: True)


def _processes(is_wanted: Callable[[str], bool]) -> list[Process]:
    proc = os.open("/proc", os.O_RDONLY)
    try:
        found = (
            _describe(proc, pid, own_numbers=bool(tree.user_namespace))
            for tree in _trees(is_wanted)
            for pid in tree.members(proc)
            if pid != tree.leader
        )
        return [process for process in found if process]
    finally:
        os.close(proc)


def _describe(proc: int, host_pid: int, *, own_numbers: bool) -> Process | None:
    # A process has a number in each PID namespace from this one down. The sandbox's is the next.
    numbers = read_proc(proc, f"{host_pid}/status").partition(b"\nNSpid:")[2].partition(b"\n")[0].split()
    if not numbers:
        return None
    pid = int(numbers[1]) if own_numbers and len(numbers) > 1 else host_pid
    name = os.fsdecode(read_proc(proc, f"{host_pid}/comm")).removesuffix("\n")
    words = os.fsdecode(read_proc(proc, f"{host_pid}/cmdline")).rstrip("\0").split("\0")
    return Process(pid, host_pid, name, tuple(words))


def end_all(workspace: str) -> int:
    """Kill the processes of this workspace and of those inside it. Returns how many there were."""
    ended: set[int] = set()
    deadline = time.monotonic() + _KILL_SECONDS
    while time.monotonic() < deadline and (alive := _processes(lambda its: locations.inside(its, workspace))):
        for process in alive:
            ended.add(process.host_pid)
            try:
                os.kill(process.host_pid, _signal.SIGKILL)
            except ProcessLookupError:
                pass
        time.sleep(0.005)
    return len(ended)

"""The guarded processes: who started whom, and which command each belongs to."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from corral.guard.process.command import Command
from corral.guard.process.permits import Permit

# A pid is not given out again this soon, so what was read from /proc is trusted for this long.
_FRESH_SECONDS = 1.0
_TRACKED = 2048


class Starts:
    """Which of a process's children begin a command of their own."""

    NONE = 0
    # An unknown program may be an agent, and an agent hands its commands to `sh -c`.
    SHELLS = 1
    ALL = 2


class Status(NamedTuple):
    parent: int
    group: int
    born: int
    is_thread: bool
    has_ended: bool


def status(pid: int) -> Status | None:
    try:
        fd = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
        try:
            fields = os.read(fd, 2048).rpartition(b") ")[2].split(b" ", 36)
        finally:
            os.close(fd)
    except (FileNotFoundError, ProcessLookupError):
        return None
    is_thread = fields[35] == b"-1"  # no signal goes to the parent when it ends
    return Status(int(fields[1]), int(fields[2]), int(fields[19]), is_thread, fields[0] in b"ZX")


def status_field(pid: int, name: str) -> str:
    with open(f"/proc/{pid}/status", errors="replace") as file:
        return next(line for line in file if line.startswith(f"{name}:")).split()[1]


class Process:
    """All but `pid` and `born` pass from a process to its children."""

    def __init__(self, pid: int, born: int, command: Command, parent: "Process | None" = None) -> None:
        self.pid = pid
        self.born = born
        self.command = command
        self.argv: tuple[str, ...] = parent.argv if parent else ()
        self.starts: int = parent.starts if parent else Starts.NONE
        # What was approved for a script, for as long as only the script's own programs run.
        self.offered: tuple[Permit, ...] = parent.offered if parent else ()
        # What was approved, or found harmless, for this very program.
        self.permits: tuple[Permit, ...] = parent.permits if parent else ()
        self.under_git: bool = parent.under_git if parent else False
        # Whether the program that it runs is its own, and not its parent's after a fork.
        self.has_executed = False
        # The file that it last tried to rename something onto.
        self.replacing = ""
        # Whether it has deleted a file and made it anew.
        self.rewrites = False

    @property
    def name(self) -> str:
        return self.argv[0].rpartition("/")[2] if self.argv else "a process"

    def is_alive(self) -> bool:
        now = status(self.pid)
        return now is not None and now.born == self.born and not now.has_ended


class Caller:
    """A thread that waits in a syscall. One is made for every event, and a tuple would take longer."""

    __slots__ = ("process", "request", "thread")

    def __init__(self, request: int, thread: int, process: Process) -> None:
        self.request = request
        self.thread = thread
        self.process = process


class Tree:
    def __init__(self, root: Process, begin: Callable[[Process], None]) -> None:
        """`begin` gives a process a command of its own."""
        self.root = root
        self._begin = begin
        # By thread id: the process, when the thread was born, and when that was last checked.
        self._threads: dict[int, tuple[Process, int, float]] = {root.pid: (root, root.born, 0.0)}
        self._jobs: dict[int, Process] = {}
        self._latest = root
        self._limit = _TRACKED

    def process(self, thread: int, now: float) -> Process:
        entry = self._threads.get(thread)
        if entry and now - entry[2] < _FRESH_SECONDS:
            return entry[0]
        seen = status(thread)
        if seen is None:
            raise ProcessLookupError
        return self._find(thread, seen) or self._adopt(thread, seen)

    def living(self) -> list[int]:
        return [pid for pid in _all_pids() if (entry := self._threads.get(pid)) and entry[0].is_alive()]

    def _find(self, thread: int, seen: Status) -> Process | None:
        """None where the line of parents does not lead to a known process."""
        entry = self._threads.get(thread)
        if entry and entry[1] == seen.born:
            return self._note(thread, seen, entry[0])
        if seen.is_thread:
            leader = int(status_field(thread, "Tgid"))
            return self._note(thread, seen, self.process(leader, time.monotonic()))
        parent = self._known(seen.parent)
        return parent and self._note(thread, seen, self._child(thread, seen, parent))

    def _known(self, pid: int) -> Process | None:
        entry = self._threads.get(pid)
        if entry and time.monotonic() - entry[2] < _FRESH_SECONDS:
            return entry[0]
        seen = status(pid) if pid > 1 and pid != os.getpid() else None
        return seen and self._find(pid, seen)

    def _child(self, pid: int, seen: Status, parent: Process) -> Process:
        child = self._latest = Process(pid, seen.born, parent.command, parent)
        if parent.starts == Starts.ALL:
            child.starts = Starts.NONE
            # A shell with job control puts each pipeline in a process group of its own.
            own_group = seen.group != os.getpgid(parent.pid)
            job = self._jobs.get(seen.group) if own_group else None
            if job and job.command.is_open:
                child.command = job.command
                job.command.leaders.append(child)
            else:
                self._begin(child)
                if own_group:
                    self._jobs[seen.group] = child
        return child

    def _adopt(self, pid: int, seen: Status) -> Process:
        """An orphan joins its group's command, or else the latest one. It inherits no approval."""
        relative = self._threads.get(seen.group)
        command = relative[0].command if relative and relative[0] is not self.root else self._latest.command
        orphan = Process(pid, seen.born, command)
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            orphan.argv = tuple(os.fsdecode(file.read()).split("\0")[:-1])
        return self._note(pid, seen, orphan)

    def _note(self, thread: int, seen: Status, process: Process) -> Process:
        if len(self._threads) >= self._limit:
            alive = _all_pids()
            self._threads = {tid: entry for tid, entry in self._threads.items() if tid in alive}
            self._jobs = {group: job for group, job in self._jobs.items() if job.command.is_open}
            self._limit = len(self._threads) + _TRACKED
        self._threads[thread] = (process, seen.born, time.monotonic())
        return process


def _all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}

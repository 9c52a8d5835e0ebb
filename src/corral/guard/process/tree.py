"""The guarded processes: who started whom, and which command each belongs to."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from corral.guard.process.command import Process, Starts
from corral.guard.process.steps import Syscall
from corral.linux import proc
from corral.linux.proc import Status

# A pid is not given out again this soon, so what was read from /proc is trusted for this long.
_FRESH_SECONDS = 1.0
_TRACKED = 2048


class Caller(NamedTuple):
    """A thread that waits in a syscall."""

    request: int
    thread: int
    process: Process

    @property
    def syscall(self) -> Syscall:
        return self.request, self.thread, self.process

    @classmethod
    def absent(cls, process: Process) -> "Caller":
        """Stands for a process that is not waiting in any syscall."""
        return cls(0, process.pid, process)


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
        seen = proc.status(thread)
        if seen is None:
            raise ProcessLookupError
        return self._find(thread, seen) or self._adopt(thread, seen)

    def living(self) -> list[int]:
        return [pid for pid in proc.pids() if (entry := self._threads.get(pid)) and entry[0].is_alive()]

    def _find(self, thread: int, seen: Status) -> Process | None:
        """None where the line of parents does not lead to a known process."""
        entry = self._threads.get(thread)
        if entry and entry[1] == seen.born:
            return self._note(thread, seen, entry[0])
        if seen.is_thread:
            leader = int(proc.status_field(thread, "Tgid"))
            return self._note(thread, seen, self.process(leader, time.monotonic()))
        parent = self._known(seen.parent)
        return parent and self._note(thread, seen, self._child(thread, seen, parent))

    def _known(self, pid: int) -> Process | None:
        entry = self._threads.get(pid)
        if entry and time.monotonic() - entry[2] < _FRESH_SECONDS:
            return entry[0]
        seen = proc.status(pid) if pid > 1 and pid != os.getpid() else None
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
        orphan.argv = proc.cmdline(pid)
        return self._note(pid, seen, orphan)

    def _note(self, thread: int, seen: Status, process: Process) -> Process:
        if len(self._threads) >= self._limit:
            alive = proc.pids()
            self._threads = {tid: entry for tid, entry in self._threads.items() if tid in alive}
            self._jobs = {group: job for group, job in self._jobs.items() if job.command.is_open}
            self._limit = len(self._threads) + _TRACKED
        self._threads[thread] = (process, seen.born, time.monotonic())
        return process

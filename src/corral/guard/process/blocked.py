"""After a refusal, a command can no longer delete or truncate a person's files. No program stays like that.

One that has run into the refusal, and would run on for ever, is ended. The others are freed of it.
"""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from corral.guard.process import servers
from corral.guard.process.command import Command, Process, Starts
from corral.linux import proc
from corral.model.scope import Scope

# Time to report the error and exit. Then as much again between SIGTERM and SIGKILL.
_GRACE_SECONDS = 2


class Blocked:
    def __init__(self, scope: Scope, tell: Callable[[Process, str], None]) -> None:
        self._scope = scope
        self._tell = tell
        # The programs that a refusal has stopped, and since when.
        self._since: dict[Process, float] = {}
        # The programs that got SIGTERM: when, and the start time of each of their processes.
        self._ending: dict[Process, tuple[float, dict[int, int]]] = {}

    def note(self, process: Process) -> None:
        self._since.setdefault(servers.program(process), time.monotonic())

    def end_stuck(self, *, at_once: bool = False) -> None:
        now = time.monotonic()
        for program, (since, family) in list(self._ending.items()):
            if now - since > _GRACE_SECONDS:
                del self._ending[program]
                _signal(_with_descendants(family), signal.SIGKILL)
        for program, since in list(self._since.items()):
            if not program.is_alive():
                self._since.pop(program, None)
            elif (at_once or now - since > _GRACE_SECONDS) and self._would_run_on(program):
                self._since.pop(program, None)
                family = _with_descendants({program.pid: program.born})
                self._ending[program] = now, family
                self._tell(program, f"{program.name} was ended, since it cannot go on after the refusal")
                _signal(family, signal.SIGTERM)

    def free(self, command: Command) -> None:
        """What a command left in the background is judged afresh, once its blocked programs are gone."""
        is_stuck = any(program.command is command for program in (*self._since, *self._ending))
        if command.refusal and _is_over(command) and not is_stuck:
            command.refusal = None

    def _would_run_on(self, program: Process) -> bool:
        if _is_over(program.command):
            return True
        # What may be an agent must live. Its refusal lapses when it pauses.
        is_no_agent = program.starts == Starts.NONE or servers.is_server(program, self._scope)
        return is_no_agent and servers.listens(program)


def _is_over(command: Command) -> bool:
    return not any(leader.is_alive() for leader in command.leaders)


def _with_descendants(born: dict[int, int]) -> dict[int, int]:
    """Both map a pid to its start time, which tells a process from a later one with that pid."""
    statuses = {pid: status for pid in proc.pids() if (status := proc.status(pid))}
    family = {pid: start for pid, start in born.items() if pid in statuses and statuses[pid].born == start}
    while more := {pid: it.born for pid, it in statuses.items() if it.parent in family and pid not in family}:
        family |= more
    return family


def _signal(family: dict[int, int], number: int) -> None:
    for pid in family:
        with suppress(ProcessLookupError):
            os.kill(pid, number)

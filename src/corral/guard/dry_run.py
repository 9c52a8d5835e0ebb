"""The guard of a dry run. The overlay takes every write, so it only holds back outward programs."""

import errno
import os

from corral import rules
from corral.base import text
from corral.evidence import World
from corral.guard.intercept import forced_exit, seccomp, syscalls
from corral.guard.intercept.arguments import Arguments, Reader
from corral.guard.intercept.handover import Handover
from corral.guard.intercept.listener import Listener
from corral.guard.process.executables import Executables
from corral.linux import bpf, stderr
from corral.sandbox import Box, Job


class DryRunGuard:
    def __init__(self, job: Job) -> None:
        self._scope = job.policy.scope
        self._handover = Handover()
        self._calls = syscalls.by_number(bpf.MACHINE)
        self._reader = Reader(self._scope)
        self._executables = Executables(self._scope)
        self._listener: Listener | None = None

    def confine(self, backend: str) -> None:
        self._handover.install(seccomp.program(bpf.MACHINE, seccomp.Extras(), only="execute"))

    def prepare(self) -> None:
        """It is loaded already."""

    def blocked_path(self) -> str:
        return ""

    def watch(self, box: Box) -> None:
        self._listener = self._handover.receive(box.pid)
        if self._listener:
            self._listener.start(self._handle)

    def command_ended(self) -> None:
        """It refuses nothing."""

    def close(self) -> None:
        """It keeps nothing."""

    def _handle(self, request: int, thread: int, number: int, args: Arguments) -> None:
        start = self._reader.start(thread, self._calls[number], args)
        argv = self._executables.argv(thread, start.called, start.file, start.argv)
        if not self._executables.is_known(argv[0].rpartition("/")[2]):
            return
        world = World(self._scope, start.env, live=True)
        effects = rules.of_program(argv, world, os.readlink(f"/proc/{thread}/cwd"))
        # Not those of a script around it, whose other parts should run.
        if any(effect.risk == "outward" and effect.argv == argv for effect in effects):
            if (fd := stderr.open_for(thread)) is not None:
                text.say(f"dry run: not carried out: {text.command_line(argv)}", fd)
                os.close(fd)
            assert self._listener is not None
            # As if it had worked, so that the steps after it show their changes too.
            forced_exit.exit_instead(thread, request, self._listener, 0)
            raise OSError(errno.EPERM, "an outward command in a dry run")

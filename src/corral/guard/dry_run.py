"""The guard of a dry run. The overlay takes every write, so it keeps nothing and asks nothing.

It holds back outward programs, and fails the writes in `.git` that a real run would fail.
"""

import errno
import os

from corral import rules
from corral.base import text
from corral.base.locations import inside
from corral.evidence import World
from corral.git.folders import HOOKS
from corral.guard.git import gitdir, identity
from corral.guard.intercept import forced_exit, seccomp, syscalls
from corral.guard.intercept.arguments import Arguments, Reader, Start
from corral.guard.intercept.handover import Handover
from corral.guard.intercept.listener import Listener
from corral.guard.process.executables import Executables
from corral.linux import bpf, stderr
from corral.sandbox import Job, SandboxInfo
from corral.sandbox.plan import repositories

_FOLLOWING_LINKS = ("open", "creat", "truncate", "attributes")
_CHANGES = (*_FOLLOWING_LINKS, "remove", "rmdir", "rename", "link", "symlink", "mkdir")


class DryRunGuard:
    def __init__(self, job: Job) -> None:
        self._scope = job.policy.scope
        self._git_folders = repositories.supervised(job, guarded=True)
        self._handover = Handover()
        self._calls = syscalls.by_number(bpf.MACHINE)
        self._reader = Reader(self._scope)
        self._executables = Executables(self._scope)
        self._listener: Listener | None = None

    def confine(self, backend: str) -> None:
        self._handover.install(seccomp.program(bpf.MACHINE, seccomp.Extras(), only=("execute", *_CHANGES)))

    def prepare(self) -> None:
        """It is loaded already."""

    def blocked_path(self) -> str:
        return ""

    def watch(self, sandbox: SandboxInfo) -> None:
        self._listener = self._handover.receive(sandbox.pid)
        if self._listener:
            self._listener.start(self._handle)

    def command_ended(self) -> None:
        """It refuses nothing."""

    def close(self) -> None:
        """It keeps nothing."""

    def _handle(self, request: int, thread: int, number: int, args: Arguments) -> None:
        call = self._calls[number]
        if call.kind == "execute":
            self._start_program(request, thread, self._reader.start(thread, call, args))
            return
        for where in (where for where in (call.path, call.second_path) if where[1] is not None):
            try:
                found = self._reader.find(thread, where, args, follow=call.kind in _FOLLOWING_LINKS)
            except OSError:
                continue  # the syscall will fail by itself
            self._check_change(thread, found.path)

    def _check_change(self, thread: int, path: str) -> None:
        folder = next((folder for folder in self._git_folders if inside(path, folder)), None)
        rule = None if folder else self._scope.denying(path)
        if gitdir.is_hook(folder, path) if folder else rule and rule.origin == HOOKS:
            may_write = identity.is_package_script(thread)
        elif folder and not identity.running(thread, self._scope):
            may_write = not gitdir.objection(folder, path, "write", None, under_git=True)
        else:
            may_write = True
        if not may_write:
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    def _start_program(self, request: int, thread: int, start: Start) -> None:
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

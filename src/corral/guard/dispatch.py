"""Reads a stopped syscall's arguments, and hands it to whichever part of the guard it concerns."""

import errno
import fcntl
import json
import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

from corral.base import confinement
from corral.base.errors import REFUSED
from corral.guard.beyond_reach import BeyondReach
from corral.guard.files.zones import Zones
from corral.guard.intercept import forced_exit
from corral.guard.intercept.arguments import Arguments, Reader, after_path, detail, signed
from corral.guard.intercept.listener import Done, Listener
from corral.guard.intercept.paths import CWD
from corral.guard.intercept.syscalls import Syscall
from corral.guard.network.sockets import Sockets
from corral.guard.process import servers
from corral.guard.process.tree import Caller
from corral.guard.programs import Programs
from corral.guard.reporter import Reporter
from corral.model import calls
from corral.model.calls import ToolCall
from corral.sandbox import Job, SandboxInfo

if TYPE_CHECKING:
    from corral.guard.file_events import FileEvents
    from corral.guard.files.changes import Files

_AT_SYMLINK_NOFOLLOW, _AT_REMOVEDIR, _AT_SYMLINK_FOLLOW = 0x100, 0x200, 0x400
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
_RESOLVE_IN_ROOT = 0x10
# The modes of fallocate that only reserve room.
_FALLOC_KEEP_SIZE, _FALLOC_UNSHARE_RANGE = 0x01, 0x40
_EXCLUSIVE = os.O_CREAT | os.O_EXCL
_FAILED = 1
_F_GET_SEALS = 1034  # Not every build of Python has it.


class Decoder:
    """Has a method for each kind of syscall, which raises OSError to fail it."""

    def __init__(
        self, job: Job, sandbox: SandboxInfo, listener: Listener, reporter: Reporter, programs: Programs
    ) -> None:
        self._job = job
        self._sandbox = sandbox
        self._listener = listener
        self._reporter = reporter
        self._programs = programs
        self._reader = Reader(job.policy.scope)
        self._memory, self._resolver = self._reader.memory, self._reader.resolver
        self._zones = zones = Zones(job.policy.scope, sandbox)
        self.sockets = Sockets(job, sandbox, zones, self._reader, reporter, listener)
        self._beyond_reach = BeyondReach(sandbox, listener, reporter)
        self._has_file_events = False

    @cached_property
    def _events(self) -> "FileEvents":
        from corral.guard.file_events import FileEvents  # Many commands change no file.

        events = FileEvents(self._job, self._sandbox, self._zones, self._listener, self._reporter)
        self._has_file_events = True
        return events

    @property
    def files(self) -> "Files":
        return self._events.files

    @property
    def has_drafts(self) -> bool:
        """Whether a process's exit may have to be looked at."""
        return self._has_file_events and bool(self._events.drafts)

    @property
    def blocked_path(self) -> str:
        return self._events.boundary.unreported if self._has_file_events else ""

    def disarm_rebases(self, *, all_over: bool) -> Iterable[str]:
        return self._events.boundary.disarm_rebases(all_over=all_over) if self._has_file_events else ()

    def execute(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        if self._has_file_events:
            self.files.set_aside.settle_before_start(caller)
        start = self._reader.start(caller.thread, call, args)
        self._programs.start(caller, start)
        self._beyond_reach.look_up_ports(caller, start)

    def exit(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        exit_code = REFUSED
        try:
            self.files.set_aside.settle_own(caller)
            exit_code = _FAILED
            self._events.drafts.settle_configs(caller, is_exit=True)
            self._events.drafts.settle_hooks(caller)
        except OSError:
            # What it did has been taken back, so the process must not report success.
            forced_exit.exit_instead(caller.thread, caller.request, self._listener, exit_code)
            raise

    def open(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self._open(caller, call, args, detail(call, args), after_path(call, args, skip=1))

    def creat(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self._open(caller, call, args, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, after_path(call, args))

    def openat2(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        flags, mode, resolve = memoryview(self._memory.read(caller.thread, args[2], 24)).cast("Q")
        folder = signed(args[0])
        root = f"/proc/{caller.thread}/" + ("cwd" if folder == CWD else f"fd/{folder}")
        self._open(caller, call, args, flags, mode, root if resolve & _RESOLVE_IN_ROOT else "")

    def remove(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        if detail(call, args) & _AT_REMOVEDIR:
            self.rmdir(caller, call, args)
        else:
            self._events.remove(caller, self._reader.find(caller.thread, call.path, args), is_folder=False)

    def rmdir(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        try:
            self._events.remove(caller, self._reader.find(caller.thread, call.path, args), is_folder=True)
        finally:
            self._resolver.forget_folders()

    def rename(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        flags = detail(call, args)
        replaces, exchanges = not flags & _RENAME_NOREPLACE, bool(flags & _RENAME_EXCHANGE)
        old = self._reader.find(caller.thread, call.path, args)
        new = self._reader.find(caller.thread, call.second_path, args)
        try:
            self._events.rename(caller, old, new, replaces=replaces, exchanges=exchanges)
        finally:
            if old.is_folder or new.is_folder:
                self._resolver.forget_folders()

    def link(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        follow = bool(detail(call, args) & _AT_SYMLINK_FOLLOW)
        old = self._reader.find(caller.thread, call.path, args, follow=follow, or_descriptor=True)
        self._events.link(caller, old, self._reader.find(caller.thread, call.second_path, args))

    def symlink(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        target = self._memory.string(caller.thread, args[0])
        self._events.symlink(caller, self._reader.find(caller.thread, call.path, args), target)

    def mkdir(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        # Installers make each file's folder anew.
        if not self._resolver.glance(caller.thread, *self._reader.place(caller.thread, call.path, args))[1]:
            found = self._reader.find(caller.thread, call.path, args)
            self._events.mkdir(caller, found, after_path(call, args))

    def mknod(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self._events.mknod(caller, self._reader.find(caller.thread, call.path, args))

    def truncate(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        # pytest empties a nameless file several times for each test.
        descriptor = f"/proc/{caller.thread}/fd/{signed(args[0])}"
        if call.path[1] is None and not os.stat(descriptor).st_nlink:
            if detail(call, args) == confinement.PROBE:
                self._answer_call(caller, descriptor)
            return
        found = self._reader.find(caller.thread, call.path, args, follow=True)
        shrinks = found.status is not None and detail(call, args) < found.status.st_size
        self.files.write(caller, found, truncates=shrinks, is_open=call.path[1] is None)

    def fallocate(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        if signed(detail(call, args)) & ~(_FALLOC_KEEP_SIZE | _FALLOC_UNSHARE_RANGE):
            self.files.write(
                caller, self._reader.find(caller.thread, call.path, args), truncates=True, is_open=True
            )

    def attributes(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self._attributes(caller, call, args, follow=not detail(call, args) & _AT_SYMLINK_NOFOLLOW)

    def link_attributes(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self._attributes(caller, call, args, follow=False)

    def access(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        """git's editor asks whether it could save the message, and the read-only mount would say no."""
        if caller.process.under_git:
            folder, text = self._reader.place(caller.thread, call.path, args)
            found = self._resolver.find(caller.thread, folder, text, follow=True)
            self._events.access(caller, found, detail(call, args))

    def connect(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        name = self._reader.socket_name(caller.thread, args)
        if name:
            self._beyond_reach.explain(caller, name.removeprefix("\0").partition("\0")[0])
        self.sockets.connect(caller, args, name)

    def bind(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        name = self._reader.socket_name(caller.thread, args)
        if name is None:
            self.sockets.bind_address(caller, args)
        elif name.startswith("\0"):
            self.sockets.bind_abstract(name)
        elif name:
            found = self._resolver.find(caller.thread, CWD, name, follow=False)
            self._events.bind(caller, found, signed(args[0]))

    def listen(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        servers.note_listen(caller.process)

    def kill(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        if self._sandbox.relays_signals and self._sandbox.signal(signed(args[0]), signed(args[1])):
            raise Done

    def mount(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        # An overlay changes its upper folder without any syscall on that folder.
        if args[2] and args[4] and self._memory.string(caller.thread, args[2]) == "overlay":
            for option in self._memory.string(caller.thread, args[4]).split(","):
                key, _, path = option.partition("=")
                if key in ("upperdir", "workdir"):
                    found = self._resolver.find(caller.thread, CWD, path, follow=True)
                    if "\\" in path or self._zones.of(found.path) != "own":
                        raise OSError(errno.EPERM, "an overlay over the person's files")
        self.change_view(caller, call, args)

    def change_view(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self._resolver.views_differ = True

    def _answer_call(self, caller: Caller, descriptor: str) -> NoReturn:
        """See `gate.admit_by_guard`."""
        with open(os.open(descriptor, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as file:
            fcntl.fcntl(file, _F_GET_SEALS)  # fails unless the file lies in memory
            try:
                call = ToolCall.decode(file.read(calls.MAX_BYTES))
            except ValueError:
                raise OSError(errno.EINVAL, "no well-formed call") from None
            reply = json.dumps(self._reporter.admit_call(caller, call)).encode()
            file.truncate(os.pwrite(file.fileno(), reply, 0))
        raise Done

    def _open(
        self, caller: Caller, call: Syscall, args: Arguments, flags: int, mode: int, root: str = ""
    ) -> None:
        folder, text = self._reader.place(caller.thread, call.path, args)
        if text in ("/dev/null", "/dev/tty") and not (self._resolver.views_differ or root):
            return
        if text.startswith("/dev/"):
            self._beyond_reach.explain(caller, text)
        if flags & os.O_PATH or flags & os.O_TMPFILE == os.O_TMPFILE:
            return
        events = self._events
        if events.drafts:
            events.drafts.settle_configs(caller)
        if flags & os.O_CREAT and not root:
            path, exists = self._resolver.glance(caller.thread, folder, text)
            if exists is False and events.files.create_if_work(caller, path):
                return
        follow = not (flags & _EXCLUSIVE == _EXCLUSIVE or flags & os.O_NOFOLLOW) or text.endswith("/")
        found = self._resolver.find(caller.thread, folder, text, follow=follow, root=root)
        events.open(caller, found, flags, mode)

    def _attributes(self, caller: Caller, call: Syscall, args: Arguments, *, follow: bool) -> None:
        folder, text = self._reader.place(caller.thread, call.path, args)
        found = self._resolver.find(caller.thread, folder, text, follow=follow or text.endswith("/"))
        # Through a descriptor that the supervisor gave, a process can make the change itself.
        if text and "chmod" in call.name:
            self._events.chmod(caller, found, call.name, after_path(call, args))
        elif text and "utime" in call.name:
            self._events.set_times(caller, found, call.name, self._reader.times(caller.thread, call, args))
        else:
            self._events.change_attributes(caller, found, call.name)

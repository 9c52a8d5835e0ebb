"""Hands a stopped syscall to whichever part of the guard it concerns."""

import errno
import fcntl
import json
import os
from typing import NoReturn

from corral.base import confinement
from corral.base.errors import REFUSED
from corral.guard.files.boundary import Boundary
from corral.guard.files.changes import Files
from corral.guard.files.losses import Losses
from corral.guard.files.renames import Renames
from corral.guard.files.zones import Zones
from corral.guard.intercept import forced_exit, seccomp
from corral.guard.intercept.arguments import Arguments, Reader, detail, signed
from corral.guard.intercept.listener import Done, Listener
from corral.guard.intercept.paths import CWD
from corral.guard.intercept.syscalls import Syscall
from corral.guard.process.tree import Caller
from corral.guard.programs import Programs
from corral.guard.reporter import Reporter
from corral.guard.sockets import Sockets
from corral.model import calls
from corral.model.calls import ToolCall
from corral.sandbox import Box, Job

_AT_SYMLINK_NOFOLLOW, _AT_REMOVEDIR, _AT_SYMLINK_FOLLOW = 0x100, 0x200, 0x400
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
_RESOLVE_IN_ROOT = 0x10
# The modes of fallocate that only reserve room.
_FALLOC_KEEP_SIZE, _FALLOC_UNSHARE_RANGE = 0x01, 0x40
_EXCLUSIVE = os.O_CREAT | os.O_EXCL


class Decoder:
    """Has a method for each kind of syscall, which raises OSError to fail it."""

    def __init__(
        self, job: Job, box: Box, listener: Listener, reporter: Reporter, programs: Programs
    ) -> None:
        self._box = box
        self._listener = listener
        self._reporter = reporter
        self._programs = programs
        self._reader = Reader(job.policy.scope)
        self._memory, self._resolver = self._reader.memory, self._reader.resolver
        self._zones = zones = Zones(job.policy.scope, box)
        losses = Losses(reporter, listener)
        self.files = Files(zones, Boundary(job, box, zones, reporter), losses)
        self._renames = Renames(zones, self.files, losses)
        self._sockets = Sockets(zones, box)

    def execute(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self.files.set_aside.settle_before_start(caller)
        self._programs.start(caller, self._reader.start(caller.thread, call, args))

    def exit(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        try:
            self.files.set_aside.settle_own(caller)
        except OSError:
            # Its deletion has been taken back, so the process must not report success.
            forced_exit.exit_instead(caller.thread, caller.request, self._listener, REFUSED)
            raise

    def open(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self._open(caller, call, args, detail(call, args))

    def creat(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self._open(caller, call, args, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)

    def openat2(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        flags, _, resolve = memoryview(self._memory.read(caller.thread, args[2], 24)).cast("Q")
        folder = signed(args[0])
        root = f"/proc/{caller.thread}/" + ("cwd" if folder == CWD else f"fd/{folder}")
        self._open(caller, call, args, flags, root if resolve & _RESOLVE_IN_ROOT else "")

    def remove(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        if detail(call, args) & _AT_REMOVEDIR:
            self.rmdir(caller, call, args)
            return
        self.files.remove(caller, self._reader.find(caller.thread, call.path, args), folder=False)

    def rmdir(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self.files.remove(caller, self._reader.find(caller.thread, call.path, args), folder=True)
        self._resolver.forget_folders()

    def rename(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        flags = detail(call, args)
        old, new = (
            self._reader.find(caller.thread, call.path, args),
            self._reader.find(caller.thread, call.second_path, args),
        )
        if not (flags & _RENAME_NOREPLACE and new.status):
            self._renames.rename(caller, old, new, exchange=bool(flags & _RENAME_EXCHANGE))
        if old.is_folder or new.is_folder:
            self._resolver.forget_folders()

    def link(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        follow = bool(detail(call, args) & _AT_SYMLINK_FOLLOW)
        old = self._reader.find(caller.thread, call.path, args, follow=follow, or_descriptor=True)
        self.files.link(caller, old, self._reader.find(caller.thread, call.second_path, args))

    def symlink(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self.files.create(caller, self._reader.find(caller.thread, call.path, args), "symlink")

    def mkdir(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self.files.create(caller, self._reader.find(caller.thread, call.path, args), "mkdir")

    def mknod(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        self.files.create(caller, self._reader.find(caller.thread, call.path, args), "create")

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

    def connect(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        name = self._reader.socket_name(caller.thread, args)
        if name and name[0] == "\0":
            self._sockets.connect_abstract(name)
        elif name and (found := self._resolver.find(caller.thread, CWD, name, follow=True)).status:
            self._sockets.connect(found)

    def bind(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        name = self._reader.socket_name(caller.thread, args)
        if name and name[0] == "\0":
            self._sockets.bind_abstract(name)
        elif name:
            self.files.create(caller, self._resolver.find(caller.thread, CWD, name, follow=False), "create")

    def kill(self, caller: Caller, call: Syscall, args: Arguments) -> None:
        if self._box.relays_signals and self._box.signal(signed(args[0]), signed(args[1])):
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
        """See `confinement.call_guard`."""
        with open(os.open(descriptor, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as file:
            fcntl.fcntl(file, fcntl.F_GET_SEALS)  # fails unless the file lies in memory
            try:
                call = ToolCall.decode(file.read(calls.MAX_BYTES))
            except ValueError:
                raise OSError(errno.EINVAL, "no well-formed call") from None
            reply = json.dumps(self._reporter.admit_call(caller, call)).encode()
            file.truncate(os.pwrite(file.fileno(), reply, 0))
        raise Done

    def _open(self, caller: Caller, call: Syscall, args: Arguments, flags: int, root: str = "") -> None:
        folder, text = self._reader.place(caller.thread, call.path, args)
        if text in ("/dev/null", "/dev/tty") and not (self._resolver.views_differ or root):
            return
        if flags & os.O_PATH or flags & os.O_TMPFILE == os.O_TMPFILE:
            return
        path = self._resolver.plain(caller.thread, folder, text) if flags & os.O_CREAT and not root else None
        if path and self.files.create_if_new(caller, path):
            return
        exclusive = flags & _EXCLUSIVE == _EXCLUSIVE
        follow = not (exclusive or flags & os.O_NOFOLLOW) or text.endswith("/")
        found = self._resolver.find(caller.thread, folder, text, follow=follow, root=root)
        if not flags & seccomp.WRITING or (found.status and not flags & seccomp.WRITING & ~os.O_CREAT):
            self.files.boundary.check_reading(found.path)
        elif found.status is None:
            if flags & os.O_CREAT:
                self.files.create(caller, found, "create")
        elif not exclusive:
            self.files.write(caller, found, truncates=bool(flags & os.O_TRUNC and found.status.st_size))

    def _attributes(self, caller: Caller, call: Syscall, args: Arguments, *, follow: bool) -> None:
        folder, text = self._reader.place(caller.thread, call.path, args)
        found = self._resolver.find(caller.thread, folder, text, follow=follow or text.endswith("/"))
        if found.status:
            self.files.change_attributes(caller, found, call.name)

"""Takes a change to a file through the guard's checks, and carries it out where only the supervisor can.

Each method returns if the syscall may run, raises Done if it has been carried out, or raises OSError.
"""

import errno
import os

from corral.guard.files import shared_packages
from corral.guard.files.boundary import Boundary
from corral.guard.files.changes import Files
from corral.guard.files.losses import Losses
from corral.guard.files.renames import Renames
from corral.guard.files.zones import Zones
from corral.guard.git.drafts import Drafts
from corral.guard.git.writer import Writer
from corral.guard.intercept import seccomp
from corral.guard.intercept.listener import Listener
from corral.guard.intercept.paths import Found
from corral.guard.process.tree import Caller
from corral.guard.reporter import Reporter
from corral.sandbox import Job, SandboxInfo

_EXCLUSIVE = os.O_CREAT | os.O_EXCL


class FileEvents:
    def __init__(
        self, job: Job, sandbox: SandboxInfo, zones: Zones, listener: Listener, reporter: Reporter
    ) -> None:
        self._zones = zones
        self.boundary = boundary = Boundary(job, sandbox, zones, reporter)
        losses = Losses(reporter, listener)
        self.files = Files(zones, boundary, losses)
        self._renames = Renames(zones, self.files, losses)
        self._writer = Writer(listener, boundary.has_passed)
        self.drafts = Drafts(reporter, listener, boundary.refuse)

    def open(self, caller: Caller, found: Found, flags: int, mode: int) -> None:
        if not flags & seccomp.WRITING or (found.status and flags & seccomp.WRITING == os.O_CREAT):
            self.boundary.check_reading(found.path)
            return
        if self.boundary.is_hook(found.path):
            self.drafts.open_hook(caller, found, flags)
        if found.status is None:
            if flags & os.O_CREAT:
                self.files.create(caller, found, "create")
        elif flags & _EXCLUSIVE != _EXCLUSIVE:
            self.files.write(caller, found, truncates=bool(flags & os.O_TRUNC and found.status.st_size))
            if found.status.st_nlink > 1 and self._zones.of(found.path) == "work":
                shared_packages.detach(found)
        if self._is_passed_config(caller, found):
            self.drafts.open_config(caller, found, flags)
        if self._supervised(found):
            self._writer.open(caller, found, flags, mode)

    def remove(self, caller: Caller, found: Found, *, is_folder: bool) -> None:
        if self.boundary.is_hook(found.path):
            self.drafts.remove_hook(caller, found)
        self.files.remove(caller, found, folder=is_folder)
        if self._supervised(found):
            self._writer.remove(caller, found, is_folder=is_folder)

    def rename(self, caller: Caller, old: Found, new: Found, *, replaces: bool, exchanges: bool) -> None:
        if new.status and not replaces:
            raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
        self._renames.rename(caller, old, new, exchange=exchanges)
        is_supervised = self._both_supervised(old, new)
        if self._is_passed_config(caller, new):
            self.drafts.rename_config(caller, old.path, new.path)
        if is_supervised:
            self._writer.rename(caller, old, new)

    def link(self, caller: Caller, old: Found, new: Found) -> None:
        self.files.link(caller, old, new)
        if self._both_supervised(old, new):
            self._writer.link(caller, old, new)

    def symlink(self, caller: Caller, found: Found, target: str) -> None:
        self.files.create(caller, found, "symlink")
        if self._supervised(found):
            self._writer.symlink(caller, found, target)

    def mkdir(self, caller: Caller, found: Found, mode: int) -> None:
        if not found.status and self.boundary.is_hook(found.path):
            self.drafts.mkdir_hooks(caller, found)
        self.files.create(caller, found, "mkdir")
        if self._supervised(found):
            self._writer.mkdir(caller, found, mode)

    def mknod(self, caller: Caller, found: Found) -> None:
        self.files.create(caller, found, "create")
        if self._zones.of(found.path) == "git":
            raise OSError(errno.EROFS, "git makes no special files")

    def bind(self, caller: Caller, found: Found, fd: int) -> None:
        self.files.create(caller, found, "create")
        if self._supervised(found):
            self._writer.bind(caller, found, fd)

    def chmod(self, caller: Caller, found: Found, syscall: str, mode: int) -> None:
        if self.boundary.is_hook(found.path):
            self.drafts.chmod_hook(caller, found, mode)
        self.change_attributes(caller, found, syscall)
        if found.status and self._supervised(found):
            self._writer.chmod(caller, found, mode)

    def set_times(self, caller: Caller, found: Found, syscall: str, times: bytes | None) -> None:
        self.change_attributes(caller, found, syscall)
        if found.status and self._supervised(found):
            self._writer.set_times(caller, found, times)

    def change_attributes(self, caller: Caller, found: Found, syscall: str) -> None:
        if found.status:
            self.files.change_attributes(caller, found, syscall)

    def access(self, caller: Caller, found: Found, mode: int) -> None:
        if found.status and self._supervised(found) and not self.boundary.is_hook(found.path):
            self._writer.access(caller, found, mode)

    def _supervised(self, found: Found) -> str | None:
        """The git folder in which the supervisor would carry out the change."""
        return self._zones.supervised_folder(found.path) if self._zones.of(found.path) == "git" else None

    def _both_supervised(self, old: Found, new: Found) -> bool:
        if old.status is None:
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        if self._supervised(old) != self._supervised(new):
            # As between two mounts: a name outside the read-only one would make the file writable.
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        return self._supervised(new) is not None

    def _is_passed_config(self, caller: Caller, found: Found) -> bool:
        return self.boundary.is_config(found.path) and self.boundary.has_passed(caller, found.path)

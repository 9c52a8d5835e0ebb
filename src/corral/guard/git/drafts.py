"""git's configuration and hooks can run code on the host, so no command gets a descriptor of them.

It writes to a draft in memory. A draft of the configuration takes the file's place if it is harmless.
A draft of a hook never does: it only lets an installer succeed when the hooks are already in place.
"""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, NoReturn

from corral.base.text import short_path
from corral.git import folders
from corral.guard.git import gitconfig, writer
from corral.guard.git.identity import is_package_script
from corral.guard.intercept.listener import Done, Listener
from corral.guard.intercept.paths import Found, beside, open_exactly
from corral.guard.process.command import Process, Starts
from corral.guard.process.tree import Caller
from corral.guard.reporter import Reporter
from corral.linux import libc

# Bytes of one file, and drafts of one run.
_LARGEST = 1 << 20
_MOST = 200


class _Draft(NamedTuple):
    process: Process
    # Our descriptor of it. None for a file that was deleted.
    ours: int | None = None
    theirs: int = -1

    def is_open(self) -> bool:
        with suppress(OSError):
            status = os.stat(f"/proc/{self.process.pid}/fd/{self.theirs}")
            return self.ours is not None and os.path.samestat(status, os.fstat(self.ours))
        return False

    def close(self) -> bytes | None:
        """Returns its content."""
        if self.ours is None:
            return None
        try:
            return os.pread(self.ours, _LARGEST + 1, 0)
        finally:
            os.close(self.ours)


class Drafts:
    def __init__(
        self, reporter: Reporter, listener: Listener, refuse: Callable[[Caller, str, str], NoReturn]
    ) -> None:
        self._reporter = reporter
        self._scope = reporter.policy.scope
        self._listener = listener
        self._refuse = refuse
        self._configs: dict[str, _Draft] = {}
        self._hooks: dict[str, _Draft] = {}

    def __bool__(self) -> bool:
        return bool(self._configs or self._hooks)

    def rename_config(self, caller: Caller, old: str, new: str) -> NoReturn:
        """git writes `config.lock`, and renames it."""
        self._install_config(caller, new, _content(old), os.lstat(old).st_mode)
        with writer.as_caller(caller, self._listener), beside(old) as (folder, name):
            os.unlink(name, dir_fd=folder)
        raise Done

    def open_config(self, caller: Caller, found: Found, flags: int) -> NoReturn:
        """jj and libgit2 write it in place."""
        self._open(self._configs, caller, found, flags)

    def settle_configs(self, caller: Caller, *, is_exit: bool = False) -> None:
        """Install what the process has finished writing. Raises OSError for what is not harmless."""
        for path, draft in list(self._configs.items()):
            if draft.process is caller.process and (is_exit or not draft.is_open()):
                mode = os.lstat(path).st_mode if os.path.lexists(path) else None
                self._install_config(caller, path, self._configs.pop(path).close(), mode)

    # The next four raise Done if they take the change. If they return, the boundary refuses it.

    def open_hook(self, caller: Caller, found: Found, flags: int) -> None:
        # A changed hook fails its writer only at its exit. That is too late for a shell or an agent, and
        # would fail a commit for a filter or hook runner that merely tried to update itself.
        can_fail_later = caller.process.starts != Starts.ALL and not caller.process.under_git
        may_rewrite = found.status and not flags & os.O_APPEND and can_fail_later
        is_file = stat.S_ISREG(found.status.st_mode) if found.status else flags & os.O_CREAT
        if is_file and (may_rewrite or _is_package_script(caller)):
            self._open(self._hooks, caller, found, flags)

    def remove_hook(self, caller: Caller, found: Found) -> None:
        if found.status and not found.is_folder and _is_package_script(caller):
            self._add(self._hooks, found.path, _Draft(caller.process))
            raise Done

    def chmod_hook(self, caller: Caller, found: Found, mode: int) -> None:
        is_same = found.status and stat.S_IMODE(found.status.st_mode) == stat.S_IMODE(mode)
        if is_same or (found.status is None and found.path in self._hooks):
            raise Done

    def mkdir_hooks(self, caller: Caller, found: Found) -> None:
        """A new worktree lacks husky's folder. While it is empty it does no harm."""
        if self._scope.git == "readonly" or not _is_package_script(caller):
            return
        if found.path in folders.hook_paths(self._scope.workspace):
            with writer.as_caller(caller, self._listener), beside(found.path) as (folder, name):
                os.mkdir(name, dir_fd=folder)
            raise Done

    def settle_hooks(self, caller: Caller) -> None:
        """At a process's end. Raises OSError if it must not report success."""
        own = [path for path, draft in self._hooks.items() if draft.process is caller.process]
        changed = [path for path in own if self._hooks.pop(path).close() != _content(path)]
        if not changed:
            return
        name = short_path(changed[0], self._scope.workspace)
        message = (
            f"git's hooks were not installed or changed ({name}), since git runs them outside the sandbox;"
            " a person can run the installer outside corral"
        )
        self._reporter.report_denial(caller, changed[0], message)
        # The packages are in place, and an install that fails over its hooks would take them away again.
        if not _is_package_script(caller):
            raise OSError(errno.EROFS, message)

    def _open(self, drafts: dict[str, _Draft], caller: Caller, found: Found, flags: int) -> NoReturn:
        is_deleted = found.path in drafts and drafts[found.path].ours is None
        start = None if flags & os.O_TRUNC or is_deleted else _content(found.path)
        fd = libc.memfd_create("draft")
        try:
            os.pwrite(fd, start or b"", 0)
            os.lseek(fd, 0, os.SEEK_END if flags & os.O_APPEND else os.SEEK_SET)
            theirs = self._listener.give(caller.request, fd, flags)
            self._add(drafts, found.path, _Draft(caller.process, fd, theirs))
        except OSError:
            os.close(fd)
            raise
        raise Done(theirs)

    def _add(self, drafts: dict[str, _Draft], path: str, draft: _Draft) -> None:
        for other in [other for other, old in drafts.items() if other == path or not old.process.is_alive()]:
            drafts.pop(other).close()
        if len(drafts) >= _MOST:
            raise OSError(errno.EROFS, "too many drafts")
        drafts[path] = draft

    def _install_config(self, caller: Caller, path: str, content: bytes | None, mode: int | None) -> None:
        if content is None or len(content) > _LARGEST:
            self._refuse(caller, path, "the new configuration is not a plain file of at most 1 MB")
        if why := gitconfig.unsafe_change(self._scope, path, content):
            self._refuse(caller, path, why)
        with writer.as_caller(caller, self._listener):
            writer.replace(path, content, mode)


def _is_package_script(caller: Caller) -> bool:
    return is_package_script(caller.thread) and caller.process.starts != Starts.ALL


def _content(path: str) -> bytes | None:
    try:
        fd = open_exactly(path, os.O_RDONLY)
    except OSError:
        return None
    try:
        return os.read(fd, _LARGEST + 1) if stat.S_ISREG(os.fstat(fd).st_mode) else None
    finally:
        os.close(fd)

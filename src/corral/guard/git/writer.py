"""Carries out git's writes, since a command has its repository only as a read-only mount.

This acts outside the sandbox on paths that a command chose. So it touches only a path that the boundary
has just passed, by the guard's own copy of it; follows no symlink; uses the caller's umask and none of
root's privileges; moves nothing in or out of a repository; and hands out descriptors of plain files only.
"""

import errno
import os
import socket
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from corral.guard.intercept.listener import Done, Listener
from corral.guard.intercept.paths import Found, beside, is_empty
from corral.guard.process.tree import Caller
from corral.linux import libc, proc

_OPEN_FLAGS = os.O_ACCMODE | os.O_CREAT | os.O_EXCL | os.O_TRUNC | os.O_APPEND | os.O_SYNC
# A FIFO must not make the guard wait.
_CAREFULLY = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_EXCLUSIVE = os.O_CREAT | os.O_EXCL
_ANY_ACCESS = os.R_OK | os.W_OK | os.X_OK
_PERMISSIONS = 0o777
# A shared repository has setgid folders.
_FOLDER_PERMISSIONS = _PERMISSIONS | stat.S_ISGID


class Writer:
    """Each method raises Done, or the OSError that the syscall would give on a writable mount."""

    def __init__(self, listener: Listener, has_passed: Callable[[Caller, str], bool]) -> None:
        self._listener = listener
        self._has_passed = has_passed

    def open(self, caller: Caller, found: Found, flags: int, mode: int) -> NoReturn:
        if flags & _EXCLUSIVE == _EXCLUSIVE:
            _expect_absent(found)
        elif not flags & os.O_CREAT:
            _expect_present(found)
        if found.is_folder:
            _fail(errno.EISDIR)
        with self._beside(caller, found.path) as (folder, name):
            fd = os.open(name, flags & _OPEN_FLAGS | _CAREFULLY, mode & _PERMISSIONS, dir_fd=folder)
            try:
                if not stat.S_ISREG(os.fstat(fd).st_mode):
                    _fail(errno.EROFS)
                theirs = self._listener.give(caller.request, fd, flags)
            except OSError:
                if flags & _EXCLUSIVE == _EXCLUSIVE:
                    os.unlink(name, dir_fd=folder)  # or git would find its own lock in the way
                raise
            finally:
                os.close(fd)
        raise Done(theirs)

    def mkdir(self, caller: Caller, found: Found, mode: int) -> NoReturn:
        _expect_absent(found)
        with self._beside(caller, found.path) as (folder, name):
            os.mkdir(name, mode & _PERMISSIONS, dir_fd=folder)
        raise Done

    def symlink(self, caller: Caller, found: Found, target: str) -> NoReturn:
        _expect_absent(found)
        with self._beside(caller, found.path) as (folder, name):
            os.symlink(target, name, dir_fd=folder)
        raise Done

    def bind(self, caller: Caller, found: Found, fd: int) -> NoReturn:
        if found.status:
            _fail(errno.EADDRINUSE)
        with (
            socket.socket(fileno=libc.copy_descriptor(caller.process.pid, fd)) as theirs,
            self._beside(caller, found.path) as (folder, name),
        ):
            theirs.bind(f"/proc/self/fd/{folder}/{name}")
        raise Done

    def remove(self, caller: Caller, found: Found, *, is_folder: bool) -> NoReturn:
        _expect_present(found)
        if found.is_folder != is_folder:
            _fail(errno.ENOTDIR if is_folder else errno.EISDIR)
        if is_folder and not is_empty(found.path):
            _fail(errno.ENOTEMPTY)
        with self._beside(caller, found.path) as (folder, name):
            (os.rmdir if is_folder else os.unlink)(name, dir_fd=folder)
        raise Done

    def rename(self, caller: Caller, old: Found, new: Found) -> NoReturn:
        _expect_present(old)
        if old.status and new.status and os.path.samestat(old.status, new.status):
            raise Done
        self._expect_passed(caller, old.path)
        with self._beside(caller, new.path) as (target, new_name), beside(old.path) as (source, old_name):
            os.rename(old_name, new_name, src_dir_fd=source, dst_dir_fd=target)
        raise Done

    def link(self, caller: Caller, old: Found, new: Found) -> NoReturn:
        _expect_present(old)
        _expect_absent(new)
        with self._beside(caller, new.path) as (target, new_name), beside(old.path) as (source, old_name):
            os.link(old_name, new_name, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)
        raise Done

    def chmod(self, caller: Caller, found: Found, mode: int) -> NoReturn:
        with self._handle(caller, found.path) as path:
            os.chmod(path, mode & (_FOLDER_PERMISSIONS if os.path.isdir(path) else _PERMISSIONS))
        raise Done

    def set_times(self, caller: Caller, found: Found, times: bytes | None) -> NoReturn:
        """`times` is two struct timespec, which may say "now" or "unchanged"."""
        with self._handle(caller, found.path) as path:
            libc.call("utimensat", -1, os.fsencode(path), times, 0)
        raise Done

    def access(self, caller: Caller, found: Found, mode: int) -> NoReturn:
        with as_caller(caller, self._listener), beside(found.path) as (folder, name):
            if not os.access(name, mode & _ANY_ACCESS, dir_fd=folder, effective_ids=True):
                _fail(errno.EACCES)
        raise Done

    @contextmanager
    def _handle(self, caller: Caller, path: str) -> Iterator[str]:
        """A name for the very file that is at `path` now, for the calls that would follow a symlink."""
        with self._beside(caller, path) as (folder, name):
            fd = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
            try:
                if stat.S_ISLNK(os.fstat(fd).st_mode):
                    _fail(errno.EROFS)
                yield f"/proc/self/fd/{fd}"
            finally:
                os.close(fd)

    @contextmanager
    def _beside(self, caller: Caller, path: str) -> Iterator[tuple[int, str]]:
        self._expect_passed(caller, path)
        with as_caller(caller, self._listener), beside(path) as place:
            yield place

    def _expect_passed(self, caller: Caller, path: str) -> None:
        if not self._has_passed(caller, path):
            _fail(errno.EROFS)


@contextmanager
def as_caller(caller: Caller, listener: Listener) -> Iterator[None]:
    """Act with the caller's umask, and like it without capabilities."""
    theirs = int(proc.status_field(caller.thread, "Umask"), 8)
    # Had it gone, what was read from /proc and from its memory might be another process's.
    if not listener.still_waits(caller.request):
        _fail(errno.ESRCH)
    ours = os.umask(theirs)
    try:
        with libc.without_capabilities():
            yield
    finally:
        os.umask(ours)


def replace(path: str, content: bytes, mode: int | None) -> None:
    """Put a new file in place, of which no command can hold a descriptor."""
    with beside(path) as (folder, name):
        temporary = f"{name}.corral-{os.urandom(6).hex()}"
        try:
            with open(os.open(temporary, os.O_WRONLY | _EXCLUSIVE, 0o666, dir_fd=folder), "wb") as file:
                if mode is not None:
                    os.fchmod(file.fileno(), mode & _PERMISSIONS)
                file.write(content)
            os.rename(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=folder)


def _expect_absent(found: Found) -> None:
    if found.status:
        _fail(errno.EEXIST)


def _expect_present(found: Found) -> None:
    if found.status is None:
        _fail(errno.ENOENT)


def _fail(number: int) -> NoReturn:
    raise OSError(number, os.strerror(number))

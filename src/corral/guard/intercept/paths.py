"""Resolves a syscall's path as the kernel would for the calling process, symlinks and mounts included."""

import errno
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from corral.base.locations import inside
from corral.guard.intercept import mountinfo
from corral.linux import libc
from corral.model.scope import Scope

CWD = -100  # AT_FDCWD
DELETED = " (deleted)"
# The path of a file that the host does not have, such as a pipe or a file on a command's own tmpfs.
NOWHERE = ""

_MAX_LINKS = 40
# How long to remember that a folder's path has no symlink. A process outside this run could add one.
_PLAIN_SECONDS = 0.02
_HANDLE = os.O_PATH | os.O_CLOEXEC


class Found(NamedTuple):
    """A path as the policy would name it, and what is there now."""

    path: str
    status: os.stat_result | None
    # Reached through a descriptor, which may lie on a mount from outside the sandbox.
    by_descriptor: bool = False

    @property
    def is_folder(self) -> bool:
        return self.status is not None and stat.S_ISDIR(self.status.st_mode)

    @property
    def is_link(self) -> bool:
        return self.status is not None and stat.S_ISLNK(self.status.st_mode)


class Resolver:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._workspace = scope.workspace + "/"
        self._plain_folders: set[str] = set()
        self._plain_until = 0.0
        # Set once a process has mounted something. Its paths may then differ from the host's.
        self.views_differ = False

    def find(self, thread: int, folder: int, text: str, *, follow: bool, root: str = "") -> Found:
        """Raises the OSError that the syscall would. `root` stands in for the process's own."""
        if not root and (path := self._plain(thread, folder, text)):
            found = self._at(thread, path)
            if not (follow and found.is_link):
                return found
        return self._walk(thread, _start(thread, folder), root or f"/proc/{thread}/root", text, follow)

    def glance(self, thread: int, folder: int, text: str) -> tuple[str, bool | None]:
        """A path, and whether it exists, in one syscall. None unless it leads straight into the workspace."""
        path = text.removeprefix("./")
        if text[:1] != "/":
            try:
                path = f"{os.readlink(_start(thread, folder))}/{path}"
            except OSError:
                return text, None
        is_straight = path.startswith(self._workspace) and os.path.normpath(path) == path
        return path, libc.exists_plainly(os.fsencode(path)) if is_straight and not self.views_differ else None

    def _at(self, thread: int, path: str) -> Found:
        # The host sees the workspace as the command does, and a path through /proc is slower.
        way = path if path.startswith(self._workspace) else f"/proc/{thread}/root{path}"
        return Found(path, _status(way))

    def _plain(self, thread: int, folder: int, text: str) -> str | None:
        """The quick way, for a path without symlinks or `..` before its last part."""
        head, _, name = text.removeprefix("./").rpartition("/")
        if name in ("", ".", "..") or self.views_differ:
            return None
        try:
            if text[0] == "/":
                start, parent = f"/proc/{thread}/root", head
            else:
                start = _start(thread, folder)
                parent = os.readlink(start).rstrip("/") + (head and f"/{head}")
            if head and not self._is_plain(parent, f"{start}/{head}"):
                return None
        except OSError:
            return None
        return f"{parent}/{name}" if parent[:1] in ("", "/") else None

    def forget_folders(self) -> None:
        """Call before a folder is removed or renamed: a symlink could take its name."""
        self._plain_folders.clear()

    def _is_plain(self, folder: str, way: str) -> bool:
        now = time.monotonic()
        if now > self._plain_until:
            self._plain_folders.clear()
            self._plain_until = now + _PLAIN_SECONDS
        if folder in self._plain_folders:
            return True
        fd = os.open(way, _HANDLE | os.O_DIRECTORY)
        try:
            if os.readlink(f"/proc/self/fd/{fd}") != folder:
                return False
        finally:
            os.close(fd)
        self._plain_folders.add(folder)
        return True

    def _walk(self, thread: int, start: str, root: str, text: str, follow: bool) -> Found:
        parts = _parts(text)
        here = os.open(root if text[:1] == "/" else start, _HANDLE)
        links, by_descriptor = 0, not text

        def enter(path: str) -> None:
            nonlocal here
            previous, here = here, os.open(path, _HANDLE, dir_fd=here)
            os.close(previous)

        try:
            while parts:
                name = parts.pop()
                if name == "..":
                    if not os.path.samestat(os.fstat(here), os.stat(root)):
                        enter(name)
                    continue
                status = _status(name, here)
                is_link = status is not None and stat.S_ISLNK(status.st_mode)
                if not parts and not (is_link and follow):
                    if status is not None and self.views_differ and not is_link:
                        enter(name)  # it may be a mount point itself
                        break
                    parent = self._name(thread, here, by_descriptor)
                    return Found(parent and f"{parent.rstrip('/')}/{name}", status, by_descriptor)
                if status is None or not is_link:
                    enter(name)
                elif (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                elif _is_magic(status):
                    # Opened here, `self` would name the guard instead of the caller.
                    enter(f"/proc/{thread}" if name in ("self", "thread-self") else name)
                    by_descriptor = True
                else:
                    target = os.readlink(name, dir_fd=here)
                    parts += _parts(target)
                    if target[0] == "/":
                        enter(root)
            return Found(self._name(thread, here, by_descriptor), os.fstat(here), by_descriptor)
        finally:
            os.close(here)

    def _name(self, thread: int, fd: int, by_descriptor: bool) -> str:
        seen = os.readlink(f"/proc/self/fd/{fd}")
        if seen[0] != "/":
            return NOWHERE
        if not (self.views_differ or by_descriptor):
            return seen
        status = os.fstat(fd)
        if not status.st_nlink:
            return NOWHERE
        if seen.endswith(DELETED) or any(_is_at(status, p) for p in (seen, self._scope.host_path(seen))):
            return seen
        hosts = mountinfo.host_paths(thread, fd, seen)
        for host in hosts:
            if inside(host, self._scope.tmp):
                return "/tmp" + host[len(self._scope.tmp) :]
        return next((host for host in hosts if self._scope.writable_root(host)), NOWHERE)


@contextmanager
def beside(path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """A descriptor of the parent folder of `path`, and the name in it, for the guard's own writes.

    The guard is not confined, so it follows no symlink that a command may have put on the way.
    """
    *folders, name = path.strip("/").split("/")
    fd = os.open("/", _HANDLE)
    try:
        for folder in folders:
            if create and _status(folder, fd) is None:
                os.mkdir(folder, dir_fd=fd)
            previous, fd = fd, os.open(folder, _HANDLE | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=fd)
            os.close(previous)
        yield fd, name
    finally:
        os.close(fd)


def open_exactly(path: str, flags: int, mode: int = 0o666, *, create_folders: bool = False) -> int:
    with beside(path, create=create_folders) as (folder, name):
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=folder)


def tree(path: str) -> Iterator[str]:
    """A file, or a folder and all that is in it."""
    yield path
    if not os.path.islink(path):
        for folder, folders, files in os.walk(path):
            for name in folders + files:
                yield f"{folder}/{name}"


def is_empty(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except PermissionError:
        return True


def _start(thread: int, folder: int) -> str:
    return f"/proc/{thread}/cwd" if folder == CWD else f"/proc/{thread}/fd/{folder}"


def _parts(text: str) -> list[str]:
    return [part for part in reversed(text.split("/")) if part not in ("", ".")]


def _status(path: str, folder: int | None = None) -> os.stat_result | None:
    try:
        return os.lstat(path, dir_fd=folder)
    except FileNotFoundError:
        return None


def _is_magic(link: os.stat_result) -> bool:
    """Whether a symlink is one of /proc's, which lead to a file whatever their text says."""
    return link.st_size == 0 or (link.st_size == 64 and stat.S_IMODE(link.st_mode) in (0o300, 0o500, 0o700))


def _is_at(status: os.stat_result, path: str) -> bool:
    try:
        return os.path.samestat(status, os.lstat(path))
    except OSError:
        return False

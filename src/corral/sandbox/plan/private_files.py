"""The files and folders, kept in the state folder, that a sandbox sees in place of the host's."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from corral.base import locations

SSH_INCLUDES = "/etc/ssh/ssh_config.d"


def read(path: str, limit: int = 1 << 20) -> bytes:
    """The start of a file, or nothing. It does not wait at a FIFO that a command has left there."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
            return file.read(limit) or b""
    except OSError:
        return b""


def private_folder(path: str) -> str:
    """Create a folder of the state that commands write to, and undo a `chmod 0` of theirs."""
    locations.state_folder(os.path.relpath(path, locations.state_dir()))
    if os.stat(path).st_mode & 0o700 != 0o700:
        os.chmod(path, 0o700)
    return path


def ensure_folder(path: str) -> bool:
    try:
        os.makedirs(path, 0o700)
    except OSError:
        return os.path.isdir(path)
    return True


def placeholders() -> str:
    folder = locations.state_folder("placeholders", "files")
    for name, mode in (("empty", 0o400), ("closed", 0)):
        with suppress(FileExistsError):
            os.mknod(f"{folder}/{name}", stat.S_IFREG | mode)
    return folder


def write_once(path: str, content: bytes, mode: int = 0o600) -> str:
    """Write a file unless it exists. No command can change it, and its path identifies its content."""
    if not os.path.exists(path):
        locations.write_whole(path, content, mode)
    return path


def empty_script() -> str:
    return write_once(f"{locations.state_folder('placeholders')}/empty-script", b"#!/bin/sh\n", 0o500)


def ssh_includes() -> str | None:
    """The user's own copy of the files that ssh includes.

    In a user namespace root's files seem to belong to nobody, and ssh then refuses to start.
    """
    try:
        names = os.listdir(SSH_INCLUDES) if os.getuid() else []
    except OSError:
        return None
    files = {}
    for name in sorted(names):
        with suppress(OSError), open(f"{SSH_INCLUDES}/{name}", "rb") as file:
            files[name] = file.read()
    if not files:
        return None
    copy = locations.state_folder("placeholders", f"ssh-{locations.sha256(repr(files))[:16]}")
    for name, content in files.items():
        write_once(f"{copy}/{name}", content)
    return copy


@contextmanager
def _parent(store: str, relative: str) -> Iterator[int]:
    """The folder of a path in a private folder, where a command may have left links on the way."""
    fd = os.open(store, os.O_PATH)
    try:
        for name in relative.split("/")[:-1]:
            _replace_unless(stat.S_IFDIR, name, fd)
            fd, outer = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=fd), fd
            os.close(outer)
        yield fd
    finally:
        os.close(fd)


def mount_point(store: str, relative: str, is_folder: bool) -> None:
    with _parent(store, relative) as folder:
        _replace_unless(stat.S_IFDIR if is_folder else stat.S_IFREG, os.path.basename(relative), folder)


def link(store: str, relative: str, target: str) -> None:
    with _parent(store, relative) as folder, suppress(FileExistsError):
        os.symlink(target, os.path.basename(relative), dir_fd=folder)


def write(store: str, name: str, content: bytes) -> None:
    """Put a file at the top of a private folder, over whatever a command left under that name."""
    with _parent(store, name) as folder:
        _replace_unless(stat.S_IFREG, name, folder)
    locations.write_whole(f"{store}/{name}", content)


def _replace_unless(kind: int, name: str, folder: int) -> None:
    with suppress(FileNotFoundError):
        if stat.S_IFMT(os.lstat(name, dir_fd=folder).st_mode) == kind:
            return
        os.rename(name, f"{name}.{os.urandom(4).hex()}", src_dir_fd=folder, dst_dir_fd=folder)
    with suppress(FileExistsError):  # A parallel run made it.
        if kind == stat.S_IFDIR:
            os.mkdir(name, 0o700, dir_fd=folder)
        else:
            os.mknod(name, kind | 0o600, dir_fd=folder)

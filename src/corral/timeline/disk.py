"""Writing into a tree that a command controlled, from outside the sandbox: no symlink is ever followed."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from corral.timeline.state import State, is_ours

_FOLDER = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW


class Spot(NamedTuple):
    """A name in an open folder. Whatever happens to the path meanwhile, it stays that folder."""

    folder: int
    name: str

    def status(self) -> os.stat_result | None:
        try:
            return os.lstat(self.name, dir_fd=self.folder)
        except FileNotFoundError:
            return None

    def is_folder(self) -> bool:
        status = self.status()
        return status is not None and stat.S_ISDIR(status.st_mode)

    @contextmanager
    def open(self, flags: int) -> Iterator[int]:
        fd = os.open(self.name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=self.folder)
        try:
            yield fd
        finally:
            os.close(fd)

    def rename(self, to: "Spot") -> None:
        os.rename(self.name, to.name, src_dir_fd=self.folder, dst_dir_fd=to.folder)

    def unlink(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.name, dir_fd=self.folder)

    def set_attributes(self, state: State) -> None:
        """The owner, extended attributes, mode and times, as far as `state` has them."""
        with self.open(os.O_PATH) as fd:
            status, mode, handle = os.fstat(fd), stat.S_IMODE(state.mode), f"/proc/self/fd/{fd}"
            if stat.S_IFMT(status.st_mode) != stat.S_IFMT(state.mode):
                raise OSError(errno.EAGAIN, "it changed meanwhile")
            if state.uid >= 0 and (status.st_uid, status.st_gid) != (state.uid, state.gid):
                try:
                    os.chown(self.name, state.uid, state.gid, dir_fd=self.folder, follow_symlinks=False)
                except OSError:  # it is ours now, and must not run as us
                    mode &= ~(stat.S_ISUID | stat.S_ISGID)
            if not stat.S_ISLNK(state.mode):
                if state.xattrs is not None:
                    _set_xattrs(handle, state.xattrs, status.st_mode)
                os.chmod(handle, mode)
        if state.mtime:
            os.utime(self.name, ns=(state.atime, state.mtime), dir_fd=self.folder, follow_symlinks=False)


def _set_xattrs(handle: str, wanted: dict[str, str], mode: int) -> None:
    present = set(filter(is_ours, os.listxattr(handle)))
    if present or wanted:
        os.chmod(handle, stat.S_IMODE(mode) | stat.S_IWUSR)  # they cannot be set on a read-only file
    for name in present - wanted.keys():
        os.removexattr(handle, name)
    for name, value in wanted.items():
        os.setxattr(handle, name, bytes.fromhex(value))


@contextmanager
def spot(path: str, make: Callable[[Spot, str], None] | None = None) -> Iterator[Spot]:
    """Open the folder of `path`, name by name. `make` is called for each that is no folder."""
    *folders, name = path.split("/")[1:]
    fd, reached = os.open("/", _FOLDER), ""
    try:
        for folder in folders:
            reached += f"/{folder}"
            if make and not Spot(fd, folder).is_folder():
                make(Spot(fd, folder), reached)
            try:
                below = os.open(folder, _FOLDER, dir_fd=fd)
            except NotADirectoryError:
                raise OSError(errno.ENOTDIR, "a symlink or file has taken its folder's place") from None
            os.close(fd)
            fd = below
        yield Spot(fd, name)
    finally:
        os.close(fd)


def below(folder: str) -> Iterator[os.DirEntry[str]]:
    """Everything in a folder, each subfolder before its content."""
    pending = [folder]
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)

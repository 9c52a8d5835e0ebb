"""What a path holds at one moment: kind, mode, extended attributes and content. None stands for absent."""

import errno
import hashlib
import os
import stat
from binascii import crc32
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from corral.git.objects import blob_id
from corral.linux import libc
from corral.store import provenance
from corral.timeline.trash import content

# The size in a state that holds only attributes, as before a chmod.
UNREAD = -1
# A larger file is known by its size and time: reading it would hold up every step that touches it.
LARGEST_HASHED = 256_000_000
LARGEST_TEXT = 1_000_000


class State(NamedTuple):
    """A journal stores these fields as a list, so new ones go at the end."""

    mode: int
    size: int = 0
    mtime: int = 0
    atime: int = 0
    ctime: int = 0
    inode: int = 0
    links: int = 1
    uid: int = -1
    gid: int = -1
    # Values are in hex. None if they were not recorded.
    xattrs: dict[str, str] | None = None
    # A symlink's text, or a file's hash if it has been computed.
    digest: str = ""
    # Where a file's bytes are: all of `file`, or a slice from `offset` on, or `file` with `delta` applied.
    file: str = ""
    offset: int = -1
    delta: str = ""
    # A slice's CRC-32. Else the size of `file` and `delta` together.
    check: int = 0

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def stamp(self) -> tuple[int, int, int]:
        """Survives a rename or a chmod, and no write."""
        return self.inode, self.size, self.mtime

    def with_attributes_of(self, other: "State") -> "State":
        return self._replace(mode=other.mode, xattrs=other.xattrs, mtime=other.mtime, atime=other.atime)


def of_status(status: os.stat_result) -> State:
    size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    times = status.st_mtime_ns, status.st_atime_ns, status.st_ctime_ns
    return State(status.st_mode, size, *times, status.st_ino, status.st_nlink, status.st_uid, status.st_gid)


def at(path: str) -> State | None:
    """What is there now. Sockets and devices count as absent, since they cannot be brought back."""
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return of_status(status)._replace(digest=os.readlink(path), xattrs={})
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFIFO):
        return None
    file = path if stat.S_ISREG(status.st_mode) else ""
    return State(*of_status(status)[:9], _xattrs(path), "", file)


def _xattrs(path: str) -> dict[str, str] | None:
    try:
        names = os.listxattr(path, follow_symlinks=False)
        return {name: os.getxattr(path, name, follow_symlinks=False).hex() for name in names if is_ours(name)}
    except OSError:
        return None


def is_ours(xattr: str) -> bool:
    """Labels and capabilities are the system's to set."""
    return xattr.startswith(("user.", "system.posix_acl_"))


@contextmanager
def opened(path: str, flags: int = os.O_RDONLY) -> Iterator[int]:
    """Open exactly `path`. Through a folder swapped for a symlink, corral could read a hidden file."""
    fd = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        if os.readlink(f"/proc/self/fd/{fd}").casefold() != path.casefold():
            raise OSError(errno.ELOOP, "it moved while it was being read")
        yield fd
    finally:
        os.close(fd)


def write_content(state: State, target: int) -> None:
    """Fill an empty file. Raises FileNotFoundError if the content is not kept, or no longer."""
    damaged = OSError(errno.EBADMSG, "the trash's copy is damaged")
    with opened(state.file) as source:
        if state.offset >= 0:
            data = os.pread(source, state.size, state.offset)
            if crc32(data) != state.check:
                raise damaged
            content.write_at(target, data, 0)
            return
        if os.fstat(source).st_size + (os.path.getsize(state.delta) if state.delta else 0) < state.check:
            raise damaged
        content.copy(source, target)
    if state.delta:
        content.apply_delta(state.delta, target)
        os.ftruncate(target, state.size)


@contextmanager
def reading(state: State) -> Iterator[int]:
    """A descriptor of a file with just this content."""
    if state.offset < 0 and not state.delta:
        with opened(state.file) as fd:
            yield fd
        return
    fd = libc.memfd_create("content")
    try:
        write_content(state, fd)
        yield fd
    finally:
        os.close(fd)


def text(state: State | None) -> bytes | None:
    """The content, if it is text that is kept and small enough to compare line by line."""
    if state is None or not state.is_file or not 0 <= state.size <= LARGEST_TEXT:
        return None
    with suppress(OSError), reading(state) as fd:
        data = os.pread(fd, state.size, 0)
        return None if b"\0" in data else data
    return None


def digest(state: State) -> str:
    """Empty if the content is out of reach. A small file's is its id in git."""
    if state.digest or not state.file or state.size > LARGEST_HASHED:
        return state.digest
    with suppress(OSError), reading(state) as fd:
        if state.size <= provenance.LARGEST_HASHED:
            return blob_id(os.pread(fd, state.size, 0))
        hashed = hashlib.sha256()
        for offset, block in content.blocks(fd):
            hashed.update(b"%d:%b" % (offset, block))
        return hashed.hexdigest()
    return ""


def same_content(one: State | None, other: State | None) -> bool:
    """Where the content of either is out of reach, its size and time stand in for it."""
    if one is None or other is None:
        return one is other
    if stat.S_IFMT(one.mode) != stat.S_IFMT(other.mode):
        return False
    if not one.is_file:
        return one.digest == other.digest
    if one.size != other.size or one.size == UNREAD:
        return one.size == other.size or UNREAD in (one.size, other.size)
    if one.size > LARGEST_TEXT and (one.stamp, one.ctime) == (other.stamp, other.ctime):
        return True
    if all(state.digest or state.file for state in (one, other)):
        first, second = digest(one), digest(other)
        if first and second:
            return first == second
    return one.mtime == other.mtime


def same_attributes(one: State, other: State) -> bool:
    return one.mode == other.mode and (one.xattrs == other.xattrs or None in (one.xattrs, other.xattrs))


def same(one: State | None, other: State | None) -> bool:
    if one is None or other is None:
        return one is other
    return same_attributes(one, other) and same_content(one, other)

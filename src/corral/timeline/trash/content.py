"""Ways to hold a large file's bytes: a link, a reflink or copy, or the blocks that differ from a copy."""

import errno
import fcntl
import os
import signal
from collections.abc import Iterator

_FICLONE = 0x40049409
_CHUNK = 1 << 20
_BLOCK = 1 << 14


def create(path: str) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW, 0o600)


def write_at(fd: int, data: bytes, offset: int) -> None:
    done = os.pwrite(fd, data, offset)
    while done < len(data):
        done += os.pwrite(fd, data[done:], offset + done)


def has_writers(fd: int) -> bool | None:
    """Whether any process has this file open, or mapped, for writing. None if the kernel does not say.

    The kernel grants a read lease only on a file without writers.
    """
    try:
        # Were the lease broken while we hold it, the default SIGIO would end this process.
        fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return True if error.errno == errno.EAGAIN else None
    return False


def may_have_writers(fd: int) -> bool:
    return has_writers(fd) is not False


def reflink(source: int, target: int) -> bool:
    try:
        fcntl.ioctl(target, _FICLONE, source)
    except OSError:
        return False
    return True


def blocks(fd: int) -> Iterator[tuple[int, bytes]]:
    """Each aligned chunk that is not all zeros, with its offset. Holes are not read."""
    size, at = os.fstat(fd).st_size, 0
    while at < size:
        try:
            at = os.lseek(fd, at, os.SEEK_DATA) // _CHUNK * _CHUNK
        except OSError as error:
            if error.errno == errno.ENXIO:  # nothing but a hole is left
                return
        data = os.pread(fd, _CHUNK, at)
        if data != bytes(len(data)):
            yield at, data
        at += _CHUNK


def copy(source: int, target: int) -> None:
    """Fill an empty file. Holes stay holes."""
    if reflink(source, target):
        return
    status = os.fstat(source)
    step = _BLOCK if data_size(status) < status.st_size else _CHUNK
    for start, data in blocks(source):
        for at in range(0, len(data), step):
            if (piece := data[at : at + step]) != bytes(len(piece)):
                write_at(target, piece, start + at)
    os.ftruncate(target, status.st_size)


def room_of(status: os.stat_result) -> int:
    """The bytes of its blocks. A tiny file takes a whole one, and so does a folder."""
    return status.st_blocks * 512


def data_size(status: os.stat_result) -> int:
    """The bytes of a file's content, without its holes."""
    return min(status.st_size, room_of(status))


def write_delta(source: int, size: int, base: int, delta: int) -> bool:
    """Store the blocks of `source` that differ from `base`. False once a fresh copy would serve better.

    A delta is a series of: offset (8 bytes), length (4 bytes), data.
    """
    written = 0
    for start in range(0, size, _CHUNK):
        new, old = os.pread(source, _CHUNK, start), os.pread(base, _CHUNK, start)
        if new == old:
            continue
        for at in range(0, len(new), _BLOCK):
            block = new[at : at + _BLOCK]
            if block != old[at : at + _BLOCK]:
                piece = (start + at).to_bytes(8) + len(block).to_bytes(4) + block
                write_at(delta, piece, written)
                written += len(piece)
        if written > size // 4:
            return False
    return True


def apply_delta(delta: str, target: int) -> None:
    with open(delta, "rb") as file:
        while head := file.read(12):
            write_at(target, file.read(int.from_bytes(head[8:])), int.from_bytes(head[:8]))

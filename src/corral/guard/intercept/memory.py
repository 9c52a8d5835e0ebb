"""Reads the strings that a stopped syscall's arguments point to."""

import ctypes
import errno
import os
import sys

from corral.linux import libc

_PAGE = 4096
_USUAL_PATH = 256
_LONGEST_ARGUMENT = 1 << 21
_ZERO, _ONE = ctypes.c_ulong(0), ctypes.c_ulong(1)
_ENCODING = sys.getfilesystemencoding()


class Memory:
    """Reads other processes' memory, for one thread at a time."""

    def __init__(self) -> None:
        self._readv = libc.raw.process_vm_readv
        self._bytes_read = bytearray(_PAGE)
        self._buffer = ctypes.c_char.from_buffer(self._bytes_read)
        # Two struct iovec: ours, then theirs.
        vectors = (ctypes.c_size_t * 4)(ctypes.addressof(self._buffer), _PAGE, 0, 0)
        self._vectors = memoryview(vectors).cast("B").cast("Q")
        self._ours, self._theirs = ctypes.byref(vectors), ctypes.byref(vectors, 16)

    def page(self, pid: int, address: int) -> bytes:
        """From `address` to the end of its page at most, beyond which nothing may be mapped."""
        self._vectors[2] = address
        self._vectors[3] = length = _PAGE - address % _PAGE
        if self._readv(pid, self._ours, _ONE, self._theirs, _ONE, _ZERO) == length:
            return bytes(self._bytes_read[:length])
        if ctypes.get_errno() == errno.EFAULT:
            raise OSError(errno.EFAULT, os.strerror(errno.EFAULT))
        # Some containers forbid the syscall, but still allow /proc/PID/mem.
        fd = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
        try:
            if data := os.pread(fd, length, address):
                return data
        finally:
            os.close(fd)
        raise OSError(errno.ESRCH, os.strerror(errno.ESRCH))

    def read(self, pid: int, address: int, length: int) -> bytes:
        data = b""
        while len(data) < length:
            data += self.page(pid, address + len(data))
        return data[:length]

    def string(self, pid: int, address: int) -> str:
        """A path. Nearly every event has one, and nearly all are short and lie within a page."""
        self._vectors[2], self._vectors[3] = address, _USUAL_PATH
        length = self._readv(pid, self._ours, _ONE, self._theirs, _ONE, _ZERO)
        end = self._bytes_read.find(0, 0, length) if length > 0 else -1
        data = self._bytes_read[:end] if end >= 0 else self._bytes(pid, address, _PAGE)
        return data.decode(_ENCODING, "surrogateescape")

    def _bytes(self, pid: int, address: int, limit: int) -> bytes:
        data = self.page(pid, address)
        while (end := data.find(0)) < 0:
            if len(data) >= limit:
                raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
            data += self.page(pid, address + len(data))
        return data[:end]

    def strings(self, pid: int, address: int) -> tuple[str, ...]:
        """An argv or an environment. Its strings tend to share pages, so each is read once."""
        pages: dict[int, bytes] = {}
        found = []
        for pointer in self._pointers(pid, address):
            offset = pointer % _PAGE
            page = pages.get(pointer - offset)
            if page is None:
                page = pages[pointer - offset] = self.page(pid, pointer - offset)
            end = page.find(0, offset)
            found.append(page[offset:end] if end >= 0 else self._bytes(pid, pointer, _LONGEST_ARGUMENT))
        return tuple(os.fsdecode(b"\0".join(found)).split("\0")) if found else ()

    def _pointers(self, pid: int, address: int) -> list[int]:
        pointers: list[int] = []
        while address:
            data = self.read(pid, address, max(8, (_PAGE - address % _PAGE) // 8 * 8))
            for pointer in memoryview(data).cast("Q"):
                if not pointer:
                    return pointers
                pointers.append(pointer)
            address += len(data)
        return pointers

"""Fills one entry. Content comes first, then the line that names it, and only then the syscall."""

import errno
import fcntl
import os
from binascii import crc32

from corral.base import locations, text
from corral.base.errors import CorralError
from corral.model.policy import Trash
from corral.store import clock
from corral.store.trash import content, layout, lines
from corral.store.trash.journal import FORMAT, Record, stored_size

# Up to here a copy into the pack is as quick as a hard link, and has none of its traps.
SMALL = 128 * 1024
# A copy leaves this much of the disk to the command and the audit log.
_RESERVE = 16_000_000


class CannotKeep(Exception):
    """The content could not be saved. `why` completes "it cannot be undone: ..."."""

    def __init__(self, why: str) -> None:
        super().__init__(why)
        self.why = why

    @classmethod
    def after(cls, error: OSError | CorralError) -> "CannotKeep":
        if isinstance(error, CorralError):
            return cls(error.message)
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return cls("the trash's disk is full")
        return cls(f"it cannot be copied to the trash: {error.strerror}")


class Writer:
    def __init__(self, header: Record, limits: Trash) -> None:
        self.entry = layout.new_entry(header["workspace"], header["id"])
        self.size = 0
        # Whether later entries may build on a copy in this one.
        self.holds_copy = False
        self._limits = limits
        self._files = self.journal_size = self._pack_size = 0
        self._links: dict[int, str] = {}
        self._journal = content.create(self.path("journal"))
        self._pack = -1
        try:
            fcntl.flock(self._journal, fcntl.LOCK_EX)
            self._pack = content.create(self.path("pack"))
            self.append({"format": FORMAT, **header, "began": clock.now()})
        except OSError:
            self.release()
            layout.remove(self.entry)
            raise

    def path(self, name: str) -> str:
        return f"{self.entry.folder}/{name}"

    def append(self, record: Record) -> None:
        # At an offset, so that the next line overwrites one that a full disk cut short.
        line = lines.encode(record)
        content.write_at(self._journal, line, self.journal_size)
        self.journal_size += len(line)
        self.size += len(line)

    def new_file(self) -> tuple[str, int]:
        self._files += 1
        return str(self._files), content.create(self.path(str(self._files)))

    def store(self, fd: int, status: os.stat_result, path: str, how: str) -> Record:
        """Save an open file's content. Returns the fields that say where it is."""
        self._check_limits(status.st_size)
        if status.st_size <= SMALL:
            data = os.read(fd, status.st_size)
            content.write_at(self._pack, data, self._pack_size)
            where = {"at": self._pack_size, "size": len(data), "data_crc": crc32(data)}
            self._pack_size += len(data)
            self.size += len(data)
            return where
        where = self._store_version(fd, status, path) if how == "edit" else self._store_whole(fd, status, how)
        return where | {"stored": stored_size(self.entry, where)}

    def _store_whole(self, fd: int, status: os.stat_result, how: str) -> Record:
        # A link would follow later writes through another name or an open descriptor.
        leaving = how in ("delete", "replace") and status.st_nlink == 1 and not content.may_have_writers(fd)
        return (self.link(fd, status) if leaving else None) or {"file": self._copy(fd, status.st_size)}

    def link(self, fd: int, status: os.stat_result) -> Record | None:
        self._check_limits(status.st_size)
        self._files += 1
        name = str(self._files)
        try:
            # Naming a folder makes Python call linkat, which can follow the descriptor's link.
            os.link(f"/proc/self/fd/{fd}", self.path(name), src_dir_fd=fd)
        except OSError:  # another file system, or another user's file
            return None
        self._links[status.st_ino] = name
        self.size += status.st_size
        return {"file": name}

    def unshare(self, inode: int) -> None:
        """Turn a link into a copy if the file is still in use: its deletion failed."""
        name = self._links.get(inode)
        if name and os.lstat(self.path(name)).st_nlink > 1:
            with open(self.path(name), "rb") as shared:
                size = os.fstat(shared.fileno()).st_size
                os.replace(self.path(self._copy(shared.fileno(), size)), self.path(name))
            self.size -= size
            del self._links[inode]

    def unshare_all(self) -> None:
        for inode in list(self._links):
            self.unshare(inode)

    def _check_limits(self, size: int) -> None:
        if size > self._limits.max_file_size:
            limit = text.size(self._limits.max_file_size)
            raise CannotKeep(
                f"it is too large for the trash ({text.size(size)}; trash.max_file_size is {limit})"
            )
        if self.size + size > self._limits.max_size:
            limit = text.size(self._limits.max_size)
            raise CannotKeep(f"this command's losses are too large for the trash (trash.max_size is {limit})")

    def _copy(self, fd: int, size: int) -> str:
        name, target = self.new_file()
        try:
            if not content.reflink(fd, target):
                disk = os.fstatvfs(target)
                if disk.f_blocks and disk.f_bavail * disk.f_frsize < size + _RESERVE:
                    raise CannotKeep("the trash's disk is full")
                content.copy(fd, target)
        except (OSError, CannotKeep):
            os.unlink(self.path(name))
            raise
        finally:
            os.close(target)
        self.size += size
        return name

    def _store_version(self, fd: int, status: os.stat_result, path: str) -> Record:
        """A large file that is changed in place shares one copy among its entries, plus a delta each."""
        note = f"{locations.state_folder('trash', 'copies')}/{locations.sha256(path)[:32]}"
        stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        try:
            last = lines.first_of(note) or {}
            is_whole = sum(map(os.path.getsize, last["where"].values())) == last["stored"]
            if is_whole and last["stamp"] == stamp and not content.may_have_writers(fd):
                return {field: self._share(other) for field, other in last["where"].items()}
            where = self._store_delta(fd, status.st_size, last["where"]["file"])
        except (OSError, KeyError):
            where = None
        where = where or {"file": self._copy(fd, status.st_size)}
        self.holds_copy = True
        paths = {field: self.path(name) for field, name in where.items()}
        last = {"stamp": stamp, "where": paths, "stored": stored_size(self.entry, where)}
        locations.write_whole(note, lines.encode(last))
        return where

    def _store_delta(self, fd: int, size: int, base_path: str) -> Record | None:
        with open(base_path, "rb") as base:
            name, delta = self.new_file()
            try:
                if not content.write_delta(fd, size, base.fileno(), delta):
                    os.unlink(self.path(name))
                    return None
                self.size += os.fstat(delta).st_size
            finally:
                os.close(delta)
        return {"file": self._share(base_path), "delta": name}

    def _share(self, other: str) -> str:
        self._files += 1
        os.link(other, self.path(str(self._files)))
        return str(self._files)

    def release(self) -> None:
        os.close(self._journal)
        if self._pack >= 0:
            os.close(self._pack)

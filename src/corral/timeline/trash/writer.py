"""Fills one entry. Content comes first, then the line that names it, and only then the syscall."""

import errno
import fcntl
import os
import time
from binascii import crc32
from collections import Counter

from corral.base import locations, text
from corral.base.errors import CorralError
from corral.model.policy import Trash
from corral.store import clock
from corral.timeline.state import State
from corral.timeline.trash import content, eviction, layout, lines
from corral.timeline.trash.journal import FORMAT
from corral.timeline.trash.layout import Tier
from corral.timeline.trash.lines import Record

# Up to here a copy into the pack is as quick as a hard link, and has none of its traps.
SMALL = 128 * 1024
# A copy leaves this much of the disk to the command and the audit log.
_RESERVE = 16_000_000
# Unattended steps leave the rest of the trash to other commands, and to the rewind of their own work.
_PINNED_SHARE = 0.75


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
    """The states that it returns name their files relative to the entry."""

    def __init__(self, header: Record, limits: Trash) -> None:
        self.entry = layout.new_entry(header["workspace"], header["id"])
        # Added to the monotonic clock, it gives a time in the order of the entries.
        self._epoch = max(self.entry.time_ns, time.time_ns()) - time.monotonic_ns()
        # Whether later entries may build on a copy in this one.
        self.holds_copy = False
        self._limits, self._is_pinned = limits, header.get("pinned")
        self._pinned_before = eviction.pinned_bytes()
        self._has_unasked = False
        self._sizes: Counter[str] = Counter()
        self._files = self._journal_size = 0
        self._time = self.entry.time_ns
        self._packs: dict[Tier, tuple[int, int]] = {}
        self._links: dict[int, str] = {}
        self._unsynced: list[str] = []
        self._journal = content.create(self.path("journal"))
        try:
            fcntl.flock(self._journal, fcntl.LOCK_EX)
            started = header["started"] + self._epoch
            self._write({"format": FORMAT, **header, "began": clock.now(), "started": started})
        except OSError:
            self.discard()
            raise

    def path(self, name: str) -> str:
        return f"{self.entry.folder}/{name}"

    def append(self, record: Record, moment: int = 0) -> None:
        """Gives the record its time: now, or an earlier `moment` of the monotonic clock."""
        record["t"] = self._time = max(self._time + 1, (moment or time.monotonic_ns()) + self._epoch)
        self._has_unasked = self._has_unasked or record["type"] == "unasked"
        self._write(record)

    def _write(self, record: Record) -> None:
        # At an offset, so that the next line overwrites one that a full disk cut short.
        line = lines.encode(record)
        content.write_at(self._journal, line, self._journal_size)
        self._journal_size += len(line)

    def heartbeat(self) -> None:
        """If corral is killed, the journal's time tells until when the step was at work."""
        os.utime(self._journal)

    def new_name(self, tier: Tier) -> str:
        self._files += 1
        return f"{tier}-{self._files}"

    def check_room(self, size: int, tier: Tier, largest: int) -> None:
        """Build output is the first to be evicted, so it takes no room from anything else."""
        if largest > self._limits.max_file_size:
            limit = text.size(self._limits.max_file_size)
            raise CannotKeep(
                f"it is too large for the trash ({text.size(largest)}; trash.max_file_size is {limit})"
            )
        self._check_fits(size, ("output",) if tier == "output" else ("own", "work"), 1)
        if tier in (pinned := self._pinned_tiers()):
            self._check_fits(size, pinned, _PINNED_SHARE)

    def _check_fits(self, size: int, beside: tuple[Tier, ...], share: float) -> None:
        size += sum(self._sizes[tier] for tier in beside)
        room = self._limits.max_size * share
        if size > room - self._pinned_before:
            why = "this command's losses are too large for the trash"
            if size <= room:
                why = "the trash is full of what unattended commands kept"
            raise CannotKeep(f"{why} (trash.max_size is {text.size(self._limits.max_size)})")

    def _pinned_tiers(self) -> tuple[Tier, ...]:
        return eviction.pinned_tiers(has_unasked=self._has_unasked) if self._is_pinned else ()

    def store(self, fd: int, state: State, how: str, tier: Tier) -> State:
        """Save the content of the open file that `state` describes."""
        status = os.fstat(fd)
        if (status.st_size, status.st_mtime_ns) != (state.size, state.mtime):  # it is being written
            state = state._replace(size=status.st_size, mtime=status.st_mtime_ns, digest="")
        if state.size <= SMALL:
            return self.store_bytes(os.pread(fd, state.size, 0), state, tier)
        size = content.data_size(status)
        self.check_room(size, tier, size)
        if how == "edit":
            state = self._store_version(fd, state, size, tier)
        else:
            # A link would follow later writes through another name or an open descriptor.
            leaves = how in ("delete", "replace") and state.links == 1 and not content.may_have_writers(fd)
            linked = self.link(fd, state, tier) if leaves else None
            state = linked or state._replace(file=self._copy(fd, size, tier))
        return state._replace(check=self._stored_size(state))

    def store_bytes(self, data: bytes, state: State, tier: Tier) -> State:
        self.check_room(len(data), tier, len(data))
        if tier not in self._packs:
            self._packs[tier] = content.create(self.path(tier)), 0
            self._unsynced += [tier] if tier == "work" else []
        pack, offset = self._packs[tier]
        content.write_at(pack, data, offset)
        self._packs[tier] = pack, offset + len(data)
        self._sizes[tier] += len(data)
        return State(state.mode, len(data), *state[2:11], tier, offset, "", crc32(data))

    def store_file(self, data: bytes, tier: Tier) -> str:
        """Save something that git has to read as a file. Returns its name."""
        name = self.new_name(tier)
        locations.write_whole(self.path(name), data)
        self._added(name, len(data), tier)
        return name

    def link(self, fd: int, state: State, tier: Tier) -> State | None:
        name = self.new_name(tier)
        try:
            # Naming a folder makes Python call linkat, which can follow the descriptor's link.
            os.link(f"/proc/self/fd/{fd}", self.path(name), src_dir_fd=fd)
        except OSError:  # another file system, or another user's file
            return None
        self._links[state.inode] = name
        self._sizes[tier] += content.data_size(os.fstat(fd))
        return state._replace(file=name)

    def count_tree(self, size: int, tier: Tier) -> None:
        self._sizes[tier] += size

    def unshare(self, inode: int) -> None:
        """Turn a link into a copy if the file is still in use: its deletion failed."""
        name = self._links.get(inode)
        if name and os.lstat(self.path(name)).st_nlink > 1:
            with open(self.path(name), "rb") as shared:
                size = content.data_size(os.fstat(shared.fileno()))
                os.replace(self.path(self._copy(shared.fileno(), size, "own")), self.path(name))
            self._sizes["own"] -= size
            self._unsynced.append(name)
            del self._links[inode]

    def _added(self, name: str, size: int, tier: Tier) -> None:
        self._sizes[tier] += size
        self._unsynced += [name] if tier == "work" else []

    def _stored_size(self, state: State) -> int:
        return sum(os.path.getsize(self.path(name)) for name in (state.file, state.delta) if name)

    def _copy(self, fd: int, size: int, tier: Tier) -> str:
        name = self.new_name(tier)
        target = content.create(self.path(name))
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
        self._added(name, size, tier)
        return name

    def _store_version(self, fd: int, state: State, size: int, tier: Tier) -> State:
        """A large file that is changed in place shares one copy among its entries, plus a delta each."""
        note = f"{locations.state_folder('trash', 'copies')}/{locations.sha256(state.file)[:32]}"
        stamp = [*state.stamp, state.ctime]
        try:
            last = lines.first_of(note) or {}
            is_whole = sum(map(os.path.getsize, last["where"].values())) == last["stored"]
            if is_whole and last["stamp"] == stamp and not content.may_have_writers(fd):
                shared = {field: self._share(other, tier) for field, other in last["where"].items()}
                return state._replace(file=shared["file"], delta=shared.get("delta", ""))
            kept = self._store_delta(fd, state, last["where"]["file"], tier)
        except (OSError, KeyError):
            kept = None
        kept = kept or state._replace(file=self._copy(fd, size, tier))
        self.holds_copy = True
        where = {"file": self.path(kept.file)} | ({"delta": self.path(kept.delta)} if kept.delta else {})
        last = {"stamp": stamp, "where": where, "stored": self._stored_size(kept)}
        locations.write_whole(note, lines.encode(last))
        return kept

    def _store_delta(self, fd: int, state: State, base_path: str, tier: Tier) -> State | None:
        name = self.new_name(tier)
        with open(base_path, "rb") as base, open(content.create(self.path(name)), "wb") as delta:
            if not content.write_delta(fd, state.size, base.fileno(), delta.fileno()):
                os.unlink(self.path(name))
                return None
            self._added(name, os.fstat(delta.fileno()).st_size, tier)
        return state._replace(file=self._share(base_path, tier), delta=name)

    def _share(self, other: str, tier: Tier) -> str:
        name = self.new_name(tier)
        os.link(other, self.path(name))
        self._added(name, 0, tier)
        return name

    def sync(self) -> None:
        """Put a person's content on the disk, once for the whole step."""
        for inode in list(self._links):
            self.unshare(inode)
        if self._unsynced or self._sizes["work"]:
            for name in (*self._unsynced, "journal", ".", "..", "../.."):
                fd = os.open(self.path(name), os.O_RDONLY)
                try:
                    os.fsync(fd)
                finally:
                    os.close(fd)

    def seal(self, summary: Record) -> None:
        """An entry that is not sealed counts as interrupted."""
        self.sync()
        locations.write_whole(self.path("summary"), lines.encode(summary | {"journal": self._journal_size}))

    def account(self) -> str:
        """Returns what to say if making room has cost a person's work."""
        size = self._sizes.total() + self._journal_size
        pinned = sum(self._sizes[tier] for tier in self._pinned_tiers())
        pinned += self._journal_size if self._is_pinned and (pinned or self._has_unasked) else 0
        return eviction.account(self.entry, size, pinned, self._limits)

    def release(self) -> None:
        for fd in (self._journal, *(pack for pack, _ in self._packs.values())):
            os.close(fd)

    def discard(self) -> None:
        self.release()
        eviction.discard(self.entry)

"""Where the trash's entries lie, and how they leave.

    trash/usage                            the bytes held and the oldest entry's time
    trash/newest                           the newest entry's time
    trash/copies/KEY                       the last copy of a large file that is changed in place
    trash/HOUR/TIME-WORKSPACE-ID/          one command's entry
        journal                            JSON Lines, each written before the syscall that it covers
        pack                               small files, end to end
        1, 2, ...                          large files, deltas and git's objects
        summary                            written when the command ends
        undone                             present once the entry was undone

Names sort by age, so the newest and the oldest entries are found without opening any. A name's
time never runs backward, even if the clock does; an entry's true age comes from its journal.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from corral.base import locations
from corral.model.policy import Trash
from corral.store import clock
from corral.store.trash import lines

# A command clears away at most this many old entries, so that none pays for a long absence.
_EXPIRIES_PER_COMMAND = 16
# A full trash is cleared a little further than needed, so that the next commands find room.
_SHARE_AFTER_CLEARING = 0.95


class Entry(NamedTuple):
    folder: str
    time_ns: int
    workspace_key: str
    id: str

    def has(self, name: str) -> bool:
        return os.path.exists(f"{self.folder}/{name}")

    def in_use(self) -> bool:
        """Whether a running command still adds to it: its backup holds a lock on the journal."""
        try:
            with open(f"{self.folder}/journal", "rb") as journal:
                fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            # Its backup may be between making the folder and making the journal.
            return not self.has("summary") and abs(time.time_ns() - self.time_ns) < 60 * 10**9
        return False

    def age(self) -> float:
        """In seconds. Within one boot, no setting of the clock makes an entry old."""
        began = (lines.first_of(f"{self.folder}/journal") or {}).get("began")
        return clock.Moment(*began or (self.time_ns / 1e9, "", 0)).elapsed()

    def expired(self, days: float) -> bool:
        return self.age() > days * 86_400

    def size(self) -> int:
        """The bytes that removing it frees. A copy that a later entry shares is counted there."""
        stats = [os.lstat(f"{self.folder}/{name}") for name in _names(self.folder)]
        return sum(stat.st_size for stat in stats if stat.st_nlink == 1)


def _is_older(time_ns: int, days: float) -> bool:
    return time.time_ns() - time_ns > days * 86_400 * 10**9


def root() -> str:
    return f"{locations.state_dir()}/trash"


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def new_entry(workspace: str, entry_id: str) -> Entry:
    now, key = _next_time(), locations.workspace_key(workspace)
    hour = time.strftime("%Y-%m-%dT%H", time.gmtime(now // 10**9))
    folder = f"{locations.state_folder('trash')}/{hour}/{now}-{key}-{entry_id}"
    os.makedirs(folder, 0o700)
    return Entry(folder, now, key, entry_id)


def _next_time() -> int:
    fd = os.open(f"{locations.state_folder('trash')}/newest", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        last = lines.decode(os.read(fd, 100).lstrip())
        now = max(time.time_ns(), last["time"] + 1 if last else 0)
        os.pwrite(fd, lines.encode({"time": now}).rjust(100), 0)
        return now
    finally:
        os.close(fd)


def entries(workspace: str | None = None, *, newest_first: bool = True) -> Iterator[Entry]:
    top, wanted = root(), workspace and locations.workspace_key(workspace)
    for hour in sorted((name for name in _names(top) if name[0].isdigit()), reverse=newest_first):
        for name in sorted(_names(f"{top}/{hour}"), reverse=newest_first):
            started, _, rest = name.partition("-")
            key, _, entry_id = rest.partition("-")
            if started.isdecimal() and wanted in (None, key):
                yield Entry(f"{top}/{hour}/{name}", int(started), key, entry_id)


def remove(entry: Entry) -> int:
    """Returns the bytes freed. The journal goes first, so that half an entry never looks whole."""
    freed = entry.size()
    for name in sorted(_names(entry.folder), key=lambda name: name != "journal"):
        os.unlink(f"{entry.folder}/{name}")
    os.rmdir(entry.folder)
    if _is_older(entry.time_ns, days=2 / 24):  # no command is about to use that hour's folder
        with suppress(OSError):
            os.rmdir(os.path.dirname(entry.folder))
    return freed


class Usage:
    """The bytes held, and a time that no entry is older than. Its holder may remove entries."""

    def __enter__(self) -> "Usage":
        self._fd = os.open(f"{locations.state_folder('trash')}/usage", os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(self._fd, fcntl.LOCK_EX)
        stored = os.read(self._fd, 40)
        whole = len(stored) == 40 and stored.isdigit()
        self.bytes, self.oldest_ns = (int(stored[:20]), int(stored[20:])) if whole else (0, 0)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            os.pwrite(self._fd, b"%020d%020d" % (max(self.bytes, 0), self.oldest_ns), 0)
        finally:
            os.close(self._fd)


def account(newest: Entry, added: int, limits: Trash) -> None:
    """Count a finished entry, and make room for it by removing the oldest."""
    with Usage() as usage:
        usage.bytes += added
        is_full = usage.bytes > limits.max_size
        may_be_due = _is_older(usage.oldest_ns, limits.max_age_days) or usage.oldest_ns > time.time_ns()
        if not is_full and not may_be_due:
            return
        goal = limits.max_size * (_SHARE_AFTER_CLEARING if is_full else 1)
        staying = []
        for passed, entry in enumerate(entries(newest_first=False)):
            due = passed < _EXPIRIES_PER_COMMAND and entry.expired(limits.max_age_days)
            if entry.time_ns >= newest.time_ns or not (due or usage.bytes > goal):
                staying.append(entry.time_ns)
                break
            if entry.in_use():
                staying.append(entry.time_ns)
            else:
                counted = entry.has("summary")
                freed = remove(entry)
                usage.bytes -= freed if counted else 0
        usage.oldest_ns = min(staying, default=0)


def prune(doomed: list[Entry], limits: Trash) -> tuple[int, int]:
    """Remove `doomed` and whatever is past the limits, and count afresh. Returns (entries, bytes) gone."""
    gone = freed = 0
    chosen = set(doomed)
    with Usage() as usage:
        idle = [entry for entry in entries(newest_first=False) if not entry.in_use()]
        usage.bytes = held(idle)
        for entry in sorted(idle, key=lambda entry: entry not in chosen):
            if entry in chosen or entry.expired(limits.max_age_days) or usage.bytes > limits.max_size:
                size = remove(entry)
                gone, freed, usage.bytes = gone + 1, freed + size, usage.bytes - size
        for name in _names(f"{root()}/copies"):
            path = f"{root()}/copies/{name}"
            if not idle or os.lstat(path).st_mtime_ns < min(entry.time_ns for entry in idle):
                os.unlink(path)
    return gone, freed


def held(among: list[Entry]) -> int:
    stats = (os.lstat(f"{entry.folder}/{name}") for entry in among for name in _names(entry.folder))
    return sum({stat.st_ino: stat.st_size for stat in stats}.values())

"""How entries leave the trash: by age, and for room in the order of their tiers."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from corral.base import locations, text
from corral.model.policy import Trash
from corral.timeline.trash import content, layout, lines
from corral.timeline.trash.layout import TREE, Entry

# A command clears away at most this many old entries, so that none pays for a long absence.
_EXPIRIES_PER_COMMAND = 16
# A full trash is cleared a little further than needed, so that the next commands find room.
_SHARE_AFTER_CLEARING = 0.95
_SMALL_JOURNAL = 16_000


def held(among: Iterable[Entry], *, but: str = "\0") -> int:
    """The bytes that entries hold, leaving out one tier. A copy that they share counts once."""
    sizes = {}
    for entry in among:
        for name in layout.names(entry.folder):
            with suppress(FileNotFoundError):
                status = os.lstat(f"{entry.folder}/{name}")
                if not name.startswith(but):
                    sizes[status.st_ino] = _size(name, status)
    return sum(sizes.values())


def _size(name: str, status: os.stat_result) -> int:
    return int(name.removesuffix(TREE).rpartition("-")[2]) if name.endswith(TREE) else content.room_of(status)


def remove_tree(top: str) -> None:
    # A command may have closed folders to their owner, as the kernel does an overlay's work folder.
    with suppress(OSError, RecursionError):
        os.chmod(top, 0o700)
        for folder, folders, _ in os.walk(top):
            for path in (f"{folder}/{name}" for name in folders):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
    import shutil  # It brings the compression libraries, and most steps evict nothing.

    shutil.rmtree(top, ignore_errors=True)


def _remove_names(entry: Entry, names: Iterable[str]) -> int:
    freed = 0
    for name in names:
        path = f"{entry.folder}/{name}"
        status = os.lstat(path)
        (remove_tree if name.endswith(TREE) else os.unlink)(path)
        freed += _size(name, status) if status.st_nlink == 1 or name.endswith(TREE) else 0
    return freed


def remove(entry: Entry) -> int:
    """Returns the bytes freed. The journal goes first, so that half an entry never looks whole."""
    freed = _remove_names(entry, sorted(layout.names(entry.folder), key=lambda name: name != "journal"))
    with suppress(OSError):
        os.rmdir(entry.folder)
        if _is_older(entry.time_ns, days=2 / 24):  # no command is about to use that hour's folder
            os.rmdir(os.path.dirname(entry.folder))
    return freed


def _is_older(time_ns: int, days: float) -> bool:
    return time.time_ns() - time_ns > days * 86_400 * 10**9


def _is_pinned(entry: Entry) -> bool:
    """What an unattended step kept stands in for an approval, so it leaves only by age."""
    return bool(entry.header().get("pinned"))


def _holds_work(entry: Entry) -> bool:
    # Version 1 had no tiers, and always made a "pack".
    return any(name.startswith(("work", "pack")) for name in layout.names(entry.folder))


@contextmanager
def _usage() -> Iterator[lines.Record]:
    """The "bytes" held, those "pinned", and a time that no entry is older than. Its holder may evict."""
    fd = os.open(f"{locations.state_folder('trash')}/usage", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        usage = lines.decode(os.read(fd, 200).lstrip()) or _count()
        yield usage
        with suppress(OSError):  # pruning is the way out of a full disk
            os.pwrite(fd, lines.encode(usage).rjust(200), 0)
    finally:
        os.close(fd)


def _count() -> lines.Record:
    entries = list(layout.entries())
    return {"bytes": held(entries), "pinned": held(filter(_is_pinned, entries), but="output"), "oldest": 0}


def pinned_bytes() -> int:
    usage = lines.first_of(f"{layout.root()}/usage")
    return int(usage["pinned"]) if usage else 0


def account(newest: Entry, added: int, pinned: int, limits: Trash) -> str:
    """Count a finished entry, and make room. Returns what to say if a person's work had to go early."""
    with _usage() as usage:
        usage["bytes"] += added
        usage["pinned"] += pinned
        if _is_older(usage["oldest"], limits.max_age_days) or usage["oldest"] > time.time_ns():
            _expire(usage, newest, limits)
        if usage["bytes"] <= limits.max_size:
            return ""
        usage |= _count()
        early = _make_room(usage, int(limits.max_size * _SHARE_AFTER_CLEARING), limits, newest)
    return early and (
        f"the trash is full ({text.size(limits.max_size)}), so these can no longer be undone: {early}."
        " A larger trash.max_size keeps more."
    )


def _expire(usage: lines.Record, newest: Entry, limits: Trash) -> None:
    staying = []
    for entry in islice(layout.entries(newest_first=False), _EXPIRIES_PER_COMMAND):
        if entry.time_ns >= newest.time_ns or not entry.expired(limits.max_age_days):
            staying.append(entry.time_ns)
            break
        if entry.in_use():
            staying.append(entry.time_ns)
            continue
        if _is_pinned(entry):
            usage["pinned"] = max(0, usage["pinned"] - held([entry], but="output"))
        usage["bytes"] -= remove(entry)
    usage["oldest"] = min(staying, default=0)


def _make_room(usage: lines.Record, goal: int, limits: Trash, newest: Entry | None = None) -> str:
    """Returns the steps that lost a person's work, in words."""
    idle = [entry for entry in layout.entries(newest_first=False) if not entry.in_use()]
    for entry in idle:
        if usage["bytes"] > goal:
            usage["bytes"] -= _remove_tier(entry, "output")
    if usage["bytes"] <= goal:
        return ""
    idle = [entry for entry in idle if not _is_pinned(entry)]
    for entry in idle:
        if usage["bytes"] > goal:
            usage["bytes"] -= _remove_tier(entry, "own") + _remove_long_journal(entry)
    early = []
    # A person's work goes only if the limit itself leaves no choice.
    for entry in idle if usage["bytes"] > limits.max_size else ():
        if usage["bytes"] > goal and entry != newest:
            early += [entry.id] if _holds_work(entry) else []
            usage["bytes"] -= remove(entry)
    return ", ".join(early[:3]) + (f" and {len(early) - 3:,} more" if early[3:] else "")


def _remove_tier(entry: Entry, tier: layout.Tier) -> int:
    return _remove_names(entry, [name for name in layout.names(entry.folder) if name.startswith(tier)])


def _remove_long_journal(entry: Entry) -> int:
    """Its first line stays, so that a rewind can say which step it cannot take back."""
    path, first = f"{entry.folder}/journal", len(lines.encode(entry.header()))
    size = os.path.getsize(path) if entry.has("journal") else 0
    if size < first + _SMALL_JOURNAL or _holds_work(entry):
        return 0
    entry.mark("evicted")
    os.truncate(path, first)
    return size - first


def prune(doomed: Iterable[Entry], limits: Trash) -> tuple[int, int]:
    """Remove these and whatever is past the limits, and count afresh. Returns (entries, bytes) gone."""
    chosen = set(doomed)
    with _usage() as usage:
        entries = list(layout.entries())
        before = held(entries)
        for entry in entries:
            if (entry in chosen or entry.expired(limits.max_age_days)) and not entry.in_use():
                remove(entry)
        usage |= _count()
        if usage["bytes"] > limits.max_size:
            _make_room(usage, limits.max_size, limits)
        left = list(layout.entries())
        for name in layout.names(f"{layout.root()}/copies"):
            path = f"{layout.root()}/copies/{name}"
            if not left or os.lstat(path).st_mtime_ns < left[-1].time_ns:
                os.unlink(path)
        return len(entries) - len(left), before - usage["bytes"]

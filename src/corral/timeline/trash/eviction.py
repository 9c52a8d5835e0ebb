"""How entries leave the trash: by age, and for room in the order of their tiers."""

import fcntl
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from corral.base import locations, text
from corral.model.policy import Trash
from corral.timeline.trash import content, journal, layout, lines
from corral.timeline.trash.layout import TREE, Entry, Tier

# A command clears away at most this many old entries, so that none pays for a long absence.
_EXPIRIES_PER_COMMAND = 16
# A full trash is cleared a little further than needed, so that the next commands find room.
_SHARE_AFTER_CLEARING = 0.95
_SMALL_JOURNAL = 16_000
_STUB = ("evicted", "journal", "summary")
# For each conversation of a workspace. Any range that reaches an older one has these in it too.
_STUBS_KEPT = 20


def _names(entry: Entry) -> list[str]:
    """A stub is not counted, so that it never takes the room of content."""
    names = layout.names(entry.folder)
    return [name for name in names if name not in _STUB] if "evicted" in names else names


def held(among: Iterable[Entry], names: Callable[[Entry], list[str]] = _names) -> int:
    """The bytes that entries hold. A copy that they share counts once."""
    sizes = {}
    for entry in among:
        for name in names(entry):
            with suppress(FileNotFoundError):
                status = os.lstat(f"{entry.folder}/{name}")
                sizes[status.st_ino] = _size(name, status)
    return sum(sizes.values())


def _size(name: str, status: os.stat_result) -> int:
    return (
        int(name.removesuffix(TREE).rpartition("-")[2]) if name.endswith(TREE) else content.data_size(status)
    )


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
    freed = _remove_names(entry, sorted(_names(entry), key=lambda name: name != "journal"))
    _remove_names(entry, layout.names(entry.folder))
    with suppress(OSError):
        os.rmdir(entry.folder)
        if _is_older(entry.time_ns, days=2 / 24):  # no command is about to use that hour's folder
            os.rmdir(os.path.dirname(entry.folder))
    return freed


def discard(entry: Entry) -> None:
    """For a step that changed nothing. Whatever a kill leaves of it is an empty step, not a damaged one."""
    _cut_journal(entry)
    _remove_names(entry, set(layout.names(entry.folder)) - {"journal"})
    remove(entry)


def _cut_journal(entry: Entry) -> None:
    if _journal_size(entry) > (first := len(lines.encode(entry.header()))):
        os.truncate(f"{entry.folder}/journal", first)


def _journal_size(entry: Entry) -> int:
    return os.path.getsize(f"{entry.folder}/journal") if entry.has("journal") else 0


def _is_older(time_ns: int, days: float) -> bool:
    return time.time_ns() - time_ns > days * 86_400 * 10**9


def pinned_tiers(*, has_unasked: bool) -> tuple[Tier, ...]:
    """What an unattended step kept stands in for an approval, so it leaves only by age.

    Where nothing passed for that reason, the agent's own files needed no approval.
    """
    return ("own", "work") if has_unasked else ("work",)


def _pinned_names(entry: Entry) -> list[str]:
    if not entry.header().get("pinned"):
        return []
    summary = journal.summary(entry)
    has_unasked = summary is None or bool(summary.get("unasked"))
    names, tiers = _names(entry), pinned_tiers(has_unasked=has_unasked)
    kept = [name for name in names if name.startswith(tiers)]
    return [*kept, "journal"] if "journal" in names and (kept or has_unasked) else kept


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
    return {"bytes": held(entries), "pinned": held(entries, _pinned_names), "oldest": 0}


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
        usage["pinned"] = max(0, usage["pinned"] - held([entry], _pinned_names))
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
    pinned = {entry: _pinned_names(entry) for entry in idle}
    for entry in idle:
        if usage["bytes"] > goal:
            usage["bytes"] -= _remove_tier(entry, "own", but=pinned[entry])
            if not (pinned[entry] or _holds_work(entry)) and _has_long_journal(entry):
                usage["bytes"] -= _evict(entry)
    early = []
    # A person's work goes only if the limit itself leaves no choice.
    for entry in idle if usage["bytes"] > limits.max_size else ():
        if usage["bytes"] > goal and entry != newest and not pinned[entry]:
            early += [entry.id] if _holds_work(entry) else []
            usage["bytes"] -= _evict(entry)
    _thin_stubs(idle)
    return ", ".join(early[:3]) + (f" and {len(early) - 3:,} more" if early[3:] else "")


def _remove_tier(entry: Entry, tier: Tier, *, but: Iterable[str] = ()) -> int:
    return _remove_names(
        entry, {name for name in layout.names(entry.folder) if name.startswith(tier)} - {*but}
    )


def _has_long_journal(entry: Entry) -> bool:
    return _journal_size(entry) >= len(lines.encode(entry.header())) + _SMALL_JOURNAL


def _evict(entry: Entry) -> int:
    """Leaves a stub, so that a rewind can say which step it cannot take back. Returns the bytes freed."""
    if not entry.header():
        return remove(entry)
    freed = held([entry], lambda _: [name for name in _names(entry) if name in _STUB])
    entry.mark("evicted")
    _cut_journal(entry)
    content_names = set(_names(entry)) - {*_STUB, "undone", "rewound"}
    return freed + _remove_names(entry, content_names)


def _thin_stubs(oldest_first: list[Entry]) -> None:
    seen = Counter[tuple[str, str, bool]]()
    for entry in reversed(oldest_first):
        if entry.has("evicted"):
            # A conversation's range leaves out the steps that were rewound.
            key = entry.workspace_key, entry.header().get("conversation", ""), entry.has("rewound")
            seen[key] += 1
            if seen[key] > _STUBS_KEPT:
                remove(entry)


def prune(doomed: Iterable[Entry], limits: Trash) -> tuple[int, int]:
    """Remove these and whatever is past the limits, and count afresh. Returns (entries, bytes) gone."""
    chosen = set(doomed)
    with _usage() as usage:
        entries = list(layout.entries())
        before, whole = held(entries), {entry for entry in entries if not entry.has("evicted")}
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
        staying = [entry for entry in left if entry not in whole or not entry.has("evicted")]
        return len(entries) - len(staying), before - usage["bytes"]

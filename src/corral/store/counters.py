"""Sums over a sliding window, shared by all processes: `max_per_hour` and `target_count`."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from corral.base import locations
from corral.model.effects import Tally
from corral.store import clock, files

_SCHEMA = """
CREATE TABLE IF NOT EXISTS tallies (
    key TEXT NOT NULL, amount INTEGER NOT NULL, lifetime REAL NOT NULL,
    wall REAL NOT NULL, boot TEXT NOT NULL, uptime REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS tallies_by_key ON tallies (key);
"""
# Within one boot, ages come from uptime, so that setting the clock does not change a window.
_AGE = "(CASE WHEN boot = :boot AND boot != '' THEN :uptime - uptime ELSE abs(:wall - wall) END)"


def total(key: str, window_seconds: int) -> int:
    values = {"key": _storable(key), "window": window_seconds, **clock.now()._asdict()}
    query = f"SELECT total(amount) FROM tallies WHERE key = :key AND {_AGE} < :window"
    with _transaction(write=False) as connection:
        return int(connection.execute(query, values).fetchone()[0])


def over_limit(tallies: Sequence[Tally]) -> Tally | None:
    """The first tally that there is no room for."""
    for tally in tallies:
        if tally.limit is not None and total(tally.key, tally.window_seconds) + tally.amount > tally.limit:
            return tally
    return None


@contextmanager
def turn(*, needed: bool = True) -> Iterator[None]:
    """Lock the counters, so that no other process spends between a check and this one's spending."""
    path = f"{locations.state_folder()}/counters.lock"
    with ExitStack() as stack:
        if needed:
            with files.checked():
                stack.enter_context(files.locked(path))
        yield


def spend(tallies: Sequence[Tally]) -> None:
    if not tallies:
        return
    now = clock.now()
    with _transaction(write=True) as connection:
        for tally in tallies:
            key = _storable(tally.key)
            connection.execute(
                f"DELETE FROM tallies WHERE key = :key AND {_AGE} >= lifetime", {"key": key, **now._asdict()}
            )
            connection.execute(
                "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?)",
                (key, tally.amount, tally.window_seconds, *now),
            )


def _transaction(*, write: bool) -> AbstractContextManager[Any]:
    from corral.store import db  # Most commands count nothing, and SQLite is slow to load.

    return db.transaction(_SCHEMA, write=write)


def _storable(key: str) -> str:
    """SQLite takes no text that holds a path's non-UTF-8 bytes."""
    return key.encode(errors="backslashreplace").decode()

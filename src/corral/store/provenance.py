"""Which files were made, or edited, by commands under corral and by nobody since."""

import hashlib
import os
import sqlite3
import stat
import time
from collections.abc import Callable, Collection, Iterable
from threading import RLock
from typing import NamedTuple

from corral.base import diagnostics
from corral.base.errors import CorralError
from corral.store import db

_SCHEMA = """
CREATE TABLE IF NOT EXISTS provenance (
    path BLOB PRIMARY KEY,
    state TEXT NOT NULL,    -- what the file must still be: its stamp, "=" and its blob id, or `_while_open`
    made REAL,
    bases TEXT NOT NULL,
    seen REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS provenance_seen ON provenance (seen);
CREATE TABLE IF NOT EXISTS moves (
    path BLOB PRIMARY KEY,
    origin BLOB NOT NULL,
    inode TEXT NOT NULL,
    seen REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS moves_seen ON moves (seen);
"""
_DAY = 86_400
_KEPT_SECONDS = 30 * _DAY
_BATCH = 20_000
_BASES = 16
_LARGEST_HASHED = 4_000_000


class Origin(NamedTuple):
    # When a command made the file. None if commands only edited it.
    made: float | None
    # Git's ids of earlier contents. Every change since each of them was made under corral.
    bases: tuple[str, ...] = ()

    @property
    def made_in_last_day(self) -> bool:
        return self.made is not None and abs(time.time() - self.made) < _DAY


class _Before(NamedTuple):
    """A file that the command did not make, as the command found it."""

    path: str
    stamp: str
    blob: str = ""
    when: float = float("inf")


def _stamp(path: str) -> str:
    """Survives a rename or a chmod, and no edit. Empty for what does not exist."""
    try:
        status = os.lstat(path)
    except OSError:
        return ""
    if stat.S_ISDIR(status.st_mode):
        return f"{status.st_ino}/"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _inode(stamp: str) -> str:
    return stamp.partition(" ")[0]


def _while_open(stamp: str) -> str:
    """The state of a file that a run is still writing: any content, for as long as that run lives."""
    return f"~{_inode(stamp)} {os.getpid()}"


def _fits(state: str, stamp: str) -> bool:
    inode, _, run = state.partition(" ")
    return state == stamp or (inode == f"~{_inode(stamp)}" and os.path.exists(f"/proc/{run}"))


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def _blob_id_of(path: str) -> str:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            hashable = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_HASHED
            return _blob_id(file.read()) if hashable else ""
    except OSError:
        return ""


def _origin(row: sqlite3.Row) -> Origin:
    return Origin(row["made"], tuple(row["bases"].split()))


def _row(connection: sqlite3.Connection, path: str) -> sqlite3.Row | None:
    query = "SELECT * FROM provenance WHERE path = ?"
    row: sqlite3.Row | None = connection.execute(query, (os.fsencode(path),)).fetchone()
    return row


def lookup(paths: Iterable[str]) -> dict[str, Origin]:
    """Those of the host's `paths` that are still as a command left them.

    A folder is listed if a command made it, whatever was put in it since.
    """
    if not db.exists():
        return {}
    found = {}
    with db.transaction(_SCHEMA, write=False) as connection:
        for path in paths:
            if row := _row(connection, path):
                now = "=" + _blob_id_of(path) if row["state"].startswith("=") else _stamp(path)
                if _fits(row["state"], now):
                    found[path] = _origin(row)
    return found


def moved_into(folder: str) -> dict[str, str]:
    """What commands renamed to `folder` or into it, and did not make, each with the place it came from."""
    if not db.exists():
        return {}
    with db.transaction(_SCHEMA, write=False) as connection:
        rows = _rows_under(connection, "moves", os.fsencode(folder))
    return {
        os.fsdecode(path): os.fsdecode(origin)
        for path, origin, inode, _ in rows
        if _inode(_stamp(os.fsdecode(path))) == inode
    }


def note_closed(paths: Iterable[str]) -> None:
    """This run has stopped writing these files, so any further change is somebody else's."""
    rows = [
        (stamp, time.time(), os.fsencode(path), _while_open(stamp))
        for path in paths
        if (stamp := _stamp(path))
    ]
    try:
        with db.transaction(_SCHEMA) as connection:
            connection.executemany(
                "UPDATE provenance SET state = ?, seen = ? WHERE path = ? AND state = ?", rows
            )
    except CorralError as error:
        diagnostics.note("cannot record what the command made", error=error.message)


class Recorder:
    """Call it before each syscall, with the host's paths, and `flush` when the command ends."""

    def __init__(
        self, workspace: str, still_open: Callable[[Collection[str]], set[str]] | None = None
    ) -> None:
        """Call `note_closed` later for the files that `still_open` has picked."""
        self.workspace = workspace
        self._still_open = still_open
        self._lock = RLock()
        # None stands for a file that this command made.
        self._pending: dict[str, _Before | None] = {}
        self._expected: dict[str, str] = {}
        self._moves: list[tuple[str, str, str]] = []

    def made(self, path: str) -> None:
        with self._lock:
            self._add(path, None)

    def edited(self, path: str) -> None:
        with self._lock:
            if path not in self._pending:
                self._add(path, _Before(path, _stamp(path), _blob_id_of(path), time.time()))

    def expect(self, path: str, data: bytes) -> None:
        """A made or edited file will get this content only after `flush`, as with an agent's tool."""
        with self._lock:
            self._expected[path] = "=" + _blob_id(data)

    def deleted(self, path: str) -> None:
        # A stored row can stay: no other file will match its stamp.
        with self._lock:
            self._pending.pop(path, None)

    def moved(self, old: str, new: str) -> None:
        with self._lock:
            stamp = _stamp(old)
            source = self._pending.get(old, _Before(old, stamp))
            if stamp and source is not None:
                self._moves.append((old, new, _inode(stamp)))
            if stamp.endswith("/"):
                self._write(folder_move=(old, new))
            elif source is None and os.path.lexists(new):
                self.edited(new)  # how editors and `sed -i` save
            else:
                self._add(new, source)

    def stay_work(self, paths: Iterable[str]) -> None:
        """Record these files as moved to where they are: git may be about to ignore them."""
        with self._lock:
            self._moves += [(path, path, _inode(stamp)) for path in paths if (stamp := _stamp(path))]
            self._write()

    def flush(self) -> None:
        with self._lock:
            self._write()

    def _add(self, path: str, before: _Before | None) -> None:
        if len(self._pending) + len(self._moves) >= _BATCH:
            self._write()
        self._pending[path] = before

    def _write(self, folder_move: tuple[str, str] | None = None) -> None:
        # Before the stamps are taken: a file that is closed by now has had its last write.
        held = self._still_open(self._pending) if self._still_open and self._pending else set()
        states = {
            path: state for path in self._pending if (state := self._expected.get(path) or _stamp(path))
        }
        pending, self._pending, self._expected = self._pending, {}, {}
        moves, self._moves = self._moves, []
        if not (states or moves or folder_move):
            return
        now = time.time()
        try:
            with db.transaction(_SCHEMA) as connection:
                rows = [
                    (
                        os.fsencode(path),
                        _while_open(state) if origin.made and path in held else state,
                        origin.made,
                        " ".join(origin.bases),
                        now,
                    )
                    for path, state in states.items()
                    if (origin := _continued(connection, pending[path], now))
                ]
                connection.executemany("INSERT OR REPLACE INTO provenance VALUES (?, ?, ?, ?, ?)", rows)
                if folder_move:
                    _copy_rows(connection, *map(os.fsencode, folder_move))
                for old, new, inode in moves:
                    _note_move(connection, old, new, inode, now)
                for table in ("provenance", "moves"):
                    stale = f"SELECT path FROM {table} WHERE seen < ? LIMIT ?"
                    limit = 100 + 2 * (len(rows) + len(moves))
                    connection.execute(
                        f"DELETE FROM {table} WHERE path IN ({stale})", (now - _KEPT_SECONDS, limit)
                    )
        except CorralError as error:
            # Without a record the files count as a person's, which only means more questions.
            diagnostics.note("cannot record what the command made", error=error.message)


def _continued(connection: sqlite3.Connection, before: _Before | None, now: float) -> Origin | None:
    """A file's origin after this command. What came before counts only if nobody else came between."""
    if before is None:
        return Origin(now)
    row = _row(connection, before.path)
    made, bases = _origin(row) if row and _is_unbroken(row, before) else Origin(None)
    if before.blob and before.blob not in bases:
        # The oldest stays, since it is the likeliest to be the committed one.
        bases = (*bases[:1], *bases[1:][2 - _BASES :], before.blob)
    return Origin(made, bases) if made or bases else None


def _is_unbroken(row: sqlite3.Row, before: _Before) -> bool:
    state = row["state"]
    # A server's run may close its log just after the command that restarts it has opened it.
    is_newer = row["seen"] >= before.when and _inode(state) == _inode(before.stamp)
    return is_newer or state == "=" + before.blob or _fits(state, before.stamp)


def _rows_under(connection: sqlite3.Connection, table: str, folder: bytes) -> list[sqlite3.Row]:
    query = f"SELECT * FROM {table} WHERE path = ? OR (path >= ? AND path < ?)"
    return connection.execute(query, (folder, folder + b"/", folder + b"0")).fetchall()


def _copy_rows(connection: sqlite3.Connection, old: bytes, new: bytes) -> None:
    """Copied, not moved, because the rename may yet fail."""
    for table in ("provenance", "moves"):
        for path, *rest in _rows_under(connection, table, old):
            values = (new + path[len(old) :], *rest)
            connection.execute(
                f"INSERT OR REPLACE INTO {table} VALUES ({','.join('?' * len(values))})", values
            )


def _note_move(connection: sqlite3.Connection, old: str, new: str, inode: str, now: float) -> None:
    row = _row(connection, old)
    if row and row["made"] and any(_fits(row["state"], _stamp(path)) for path in (old, new)):
        return
    query = "SELECT origin FROM moves WHERE path = ? AND inode = ?"
    earlier = connection.execute(query, (os.fsencode(old), inode)).fetchone()
    origin = earlier["origin"] if earlier else os.fsencode(old)
    connection.execute(
        "INSERT OR REPLACE INTO moves VALUES (?, ?, ?, ?)", (os.fsencode(new), origin, inode, now)
    )

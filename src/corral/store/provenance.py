"""Which files steps made, edited or moved, and nobody else has changed since.

This is an index of the timeline's change sets by path, so that a judgement opens no journal.
"""

import os
import sqlite3
import stat
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import islice
from typing import NamedTuple

from corral.base import diagnostics
from corral.base.errors import CorralError
from corral.base.locations import upward
from corral.git.objects import blob_id
from corral.store import db

_SCHEMA = """
CREATE TABLE IF NOT EXISTS provenance (
    path BLOB PRIMARY KEY,
    state TEXT NOT NULL,    -- what the file must still be: "STAMP=BLOB", either half of that, or `while_open`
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
_UNDER = "path = ? OR (path >= ? AND path < ?)"
_DAY = 86_400
_KEPT_SECONDS = 30 * _DAY
_BASES = 16
_RENAMES_FOLLOWED = 8
_PATHS_AT_ONCE = 500
LARGEST_HASHED = 4_000_000
# The state of a folder that an agent's tool has yet to make.
ANY_FOLDER = "/"


class Origin(NamedTuple):
    # When a step made the file. None if steps only edited it.
    made: float | None
    # Git's ids of earlier contents. Every change since each of them was made under corral.
    bases: tuple[str, ...] = ()

    @property
    def made_in_last_day(self) -> bool:
        return self.made is not None and abs(time.time() - self.made) < _DAY

    def edited_from(self, blob: str) -> "Origin":
        if not blob or blob in self.bases:
            return self
        # The oldest stays, since it is the likeliest to be the committed one.
        return self._replace(bases=(*self.bases[:1], *self.bases[1:][2 - _BASES :], blob))


def stamp(path: str) -> str:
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


def while_open(stamp: str) -> str:
    """The state of a file that a run is still writing: any content, for as long as that run lives."""
    return f"~{_inode(stamp)} {os.getpid()}"


def _blob_id_of(path: str) -> str:
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_HASHED:
            return blob_id(file.read())
    return ""


def _still_holds(state: str, path: str) -> bool:
    if state.startswith("~"):
        inode, _, run = state[1:].partition(" ")
        return inode == _inode(stamp(path)) and os.path.exists(f"/proc/{run}")
    if state == ANY_FOLDER:
        return stamp(path).endswith("/")
    stamped, _, blob = state.partition("=")
    return bool(stamped and stamped == stamp(path)) or bool(blob and blob == _blob_id_of(path))


class Index:
    """For many lookups on one connection. Where it cannot be read, every file counts as a person's."""

    def __init__(self) -> None:
        self._connection: sqlite3.Connection | None = None

    def origin(self, path: str, *, now_at: str = "") -> Origin | None:
        """None unless the host's `path` is as a step left it. A folder counts whatever was put in it."""
        with suppress(sqlite3.Error, CorralError, OSError):
            if self._connection is None and db.exists():
                self._connection = db.connect()
            return _origin(self._connection, path, now_at=now_at) if self._connection else None
        return None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _origin(connection: sqlite3.Connection, path: str, *, now_at: str = "") -> Origin | None:
    row = connection.execute("SELECT * FROM provenance WHERE path = ?", (os.fsencode(path),)).fetchone()
    return _if_it_holds(row, now_at or path) if row else None


def _if_it_holds(row: sqlite3.Row, path: str) -> Origin | None:
    return Origin(row["made"], tuple(row["bases"].split())) if _still_holds(row["state"], path) else None


def lookup(paths: Iterable[str]) -> dict[str, Origin]:
    """`Index.origin` for many paths, of which most are usually not in the index."""
    found: dict[str, Origin] = {}
    if not db.exists():
        return found
    keys = map(os.fsencode, paths)
    with suppress(sqlite3.Error, CorralError, OSError), closing(db.connect()) as connection:
        while batch := list(islice(keys, _PATHS_AT_ONCE)):
            marks = ",".join("?" * len(batch))
            for row in connection.execute(
                f"SELECT * FROM provenance WHERE path IN ({marks})", batch
            ).fetchall():
                if origin := _if_it_holds(row, path := os.fsdecode(row["path"])):
                    found[path] = origin
    return found


def moved_into(folder: str) -> dict[str, str]:
    """What steps renamed to `folder` or into it, and did not make, each with the place it came from."""
    if not db.exists():
        return {}
    with db.transaction(_SCHEMA, write=False) as connection:
        rows = _rows_under(connection, "moves", os.fsencode(folder))
    return {
        os.fsdecode(path): os.fsdecode(origin)
        for path, origin, inode, _ in rows
        if _inode(stamp(os.fsdecode(path))) == inode
    }


def earlier_names(path: str) -> list[tuple[str, str]]:
    """`path`, or what lies in it, with each name that it had before steps renamed it or its folder."""
    if not db.exists():
        return []
    found = list(moved_into(path).items())
    with db.transaction(_SCHEMA, write=False) as connection:
        latest = [(path, path), *found]
        for _ in range(_RENAMES_FOLLOWED):
            latest = [
                (now, name)
                for now, old in latest
                for name in _before_folder_moved(connection, old, is_there=old == now)
            ]
            found += latest
    return found


def _before_folder_moved(connection: sqlite3.Connection, path: str, *, is_there: bool) -> list[str]:
    """The nearest such folder counts. One that `is_there` must still be the folder that was moved."""
    for folder in upward(path.rpartition("/")[0]):
        row = connection.execute("SELECT * FROM moves WHERE path = ?", (os.fsencode(folder),)).fetchone()
        if row and (not is_there or row["inode"] == _inode(stamp(folder))):
            return [os.fsdecode(row["origin"]) + path[len(folder) :]]
    return []


def record(files: Iterable[tuple[str, str, Origin]], renames: Iterable[tuple[str, str, str]] = ()) -> None:
    """Follow `renames` (old, new, stamp) in order, then note `files` (path, state, origin).

    The stamp is empty for what the step itself made.
    """
    now = time.time()
    rows = [(os.fsencode(path), state, made, " ".join(bases), now) for path, state, (made, bases) in files]
    try:
        with db.transaction(_SCHEMA) as connection:
            for old, new, stamped in renames:
                _follow(connection, old, new, _inode(stamped), now)
            connection.executemany("INSERT OR REPLACE INTO provenance VALUES (?, ?, ?, ?, ?)", rows)
            for table in ("provenance", "moves"):
                stale = f"SELECT path FROM {table} WHERE seen < ? LIMIT ?"
                connection.execute(
                    f"DELETE FROM {table} WHERE path IN ({stale})", (now - _KEPT_SECONDS, 100 + 2 * len(rows))
                )
    except CorralError as error:
        # Without a record the files count as a person's, which only means more questions.
        diagnostics.note("cannot record what the command made", error=error.message)


def note_closed(paths: Iterable[str]) -> None:
    """This run has stopped writing these files, so any further change is somebody else's."""
    rows = [(now, os.fsencode(path), while_open(now)) for path in paths if (now := stamp(path))]
    with suppress(CorralError), db.transaction(_SCHEMA) as connection:
        connection.executemany("UPDATE provenance SET state = ? WHERE path = ? AND state = ?", rows)


def _rows_under(connection: sqlite3.Connection, table: str, folder: bytes) -> list[sqlite3.Row]:
    query = f"SELECT * FROM {table} WHERE {_UNDER}"
    return connection.execute(query, (folder, folder + b"/", folder + b"0")).fetchall()


def _follow(connection: sqlite3.Connection, old: str, new: str, inode: str, now: float) -> None:
    before, after = os.fsencode(old), os.fsencode(new)
    origin = _origin(connection, old, now_at=new)
    earlier = connection.execute("SELECT origin FROM moves WHERE path = ? AND inode = ?", (before, inode))
    came_from = (earlier.fetchone() or [before])[0]
    for table in ("provenance", "moves"):
        connection.execute(f"DELETE FROM {table} WHERE {_UNDER}", (after, after + b"/", after + b"0"))
        # Copied, since a row that stays behind matches no other file, and matches again after a rewind.
        for path, *rest in _rows_under(connection, table, before):
            values = (after + path[len(before) :], *rest)
            marks = ",".join("?" * len(values))
            connection.execute(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", values)
    if inode and not (origin and origin.made):
        connection.execute("INSERT OR REPLACE INTO moves VALUES (?, ?, ?, ?)", (after, came_from, inode, now))

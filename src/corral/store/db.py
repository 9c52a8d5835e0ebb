"""The one SQLite file: queue, grants, counters, and what commands made."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from corral.base import locations
from corral.base.errors import CorralError

FORMAT = 1
_BUSY_SECONDS = 30


def exists() -> bool:
    """Lets a reader skip the database before anything was ever stored."""
    return os.path.exists(f"{locations.state_dir()}/state.db")


@contextmanager
def transaction(schema: str, *, write: bool = True) -> Iterator[sqlite3.Connection]:
    """One transaction, on a connection of its own, so that it is safe in threads and after a fork.

    `schema` holds the caller's `CREATE ... IF NOT EXISTS` statements. Writers take turns.
    """
    try:
        with closing(connect()) as db:
            db.executescript(schema)
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield db
            db.execute("COMMIT")
    except sqlite3.Error as error:
        raise CorralError(
            f"cannot use {locations.state_dir()}/state.db: {error}",
            "Check the disk and the folder's permissions. If the file is damaged, move it away:"
            " the log and the trash's files do not live in it.",
        ) from None


def connect() -> sqlite3.Connection:
    """A connection for a caller that keeps it. It raises sqlite3's own errors."""
    path = f"{locations.state_folder()}/state.db"
    db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise CorralError(f"{path} was written by a newer corral", "Upgrade corral.")
    if version == 0:
        os.chmod(path, 0o600)
        _use_wal(db)
        db.execute(f"PRAGMA user_version = {FORMAT}")
    db.execute("PRAGMA synchronous = NORMAL")
    db.row_factory = sqlite3.Row
    return db


def _use_wal(db: sqlite3.Connection) -> None:
    # SQLite does not wait for a lock on this one statement, and first runs do race.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)

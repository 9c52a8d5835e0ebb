"""What commands created on this machine's database servers, and what else the wire remembers."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from corral.store import db

LIFETIME_SECONDS = 24 * 3600
_SCHEMA = """
CREATE TABLE IF NOT EXISTS database_objects (
    server TEXT, identity TEXT, name TEXT, rows INTEGER, updates INTEGER, written REAL,
    created REAL, workspace TEXT, program TEXT, label TEXT, PRIMARY KEY (server, identity)
);
CREATE INDEX IF NOT EXISTS database_objects_by_name ON database_objects (server, name);
CREATE TABLE IF NOT EXISTS unreadable_clients (client TEXT PRIMARY KEY, why TEXT, seen REAL);
CREATE TABLE IF NOT EXISTS redis_scripts (sha1 TEXT PRIMARY KEY, script TEXT);
"""


class Activity(NamedTuple):
    """What commands under corral did to a table. Any more than this was somebody else."""

    # Inserted, less deleted.
    rows: int = 0
    # Rows updated or deleted, even if that was rolled back. For a database: sessions.
    updates: int = 0
    written: float = 0

    def plus(self, other: "Activity") -> "Activity":
        return Activity(
            self.rows + other.rows, self.updates + other.updates, max(self.written, other.written)
        )


class Origin(NamedTuple):
    workspace: str
    # The creating process's program, and its script if it is an interpreter.
    program: str
    # The object's own name, in lower case.
    label: str


def remember(server: str, identity: str, name: str, activity: Activity, origin: Origin) -> None:
    """`name` is that of the table whose activity counts for the object: DATABASE/TABLE."""
    with db.transaction(_SCHEMA) as store:
        store.execute("DELETE FROM database_objects WHERE created < ?", (_oldest(),))
        row = (server, identity, name, *activity, time.time(), *origin)
        store.execute("INSERT OR REPLACE INTO database_objects VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def activity(server: str, identity: str) -> Activity | None:
    """None unless a command created the object in the last day."""
    with db.transaction(_SCHEMA, write=False) as store:
        row = store.execute(
            "SELECT rows, updates, written FROM database_objects"
            " WHERE server = ? AND identity = ? AND created BETWEEN ? AND ?",
            (server, identity, _oldest(), time.time()),
        ).fetchone()
    return Activity(*row) if row else None


def add(activities: Mapping[tuple[str, str], Activity]) -> None:
    """Add to the objects with these servers and names. Others are not a command's, and are left out."""
    with db.transaction(_SCHEMA) as store:
        store.executemany(
            "UPDATE database_objects SET rows = rows + ?, updates = updates + ?, written = max(written, ?)"
            " WHERE server = ? AND name = ?",
            [(*more, *key) for key, more in activities.items()],
        )


def rename(server: str, identity: str, new_identity: str, name: str, label: str) -> None:
    with db.transaction(_SCHEMA) as store:
        if new_identity != identity:
            store.execute(
                "DELETE FROM database_objects WHERE server = ? AND identity = ?", (server, new_identity)
            )
        store.execute(
            "UPDATE database_objects SET identity = ?, name = ?, label = ?, written = ?"
            " WHERE server = ? AND identity = ?",
            (new_identity, name, label, time.time(), server, identity),
        )


def forget(server: str, identity: str) -> None:
    """Forget an object, and those whose identity continues its own after a slash."""
    with db.transaction(_SCHEMA) as store:
        store.execute(
            "DELETE FROM database_objects WHERE server = :server"
            " AND (identity = :identity OR instr(identity, :identity || '/') = 1)",
            {"server": server, "identity": identity},
        )


def origins() -> list[Origin]:
    if not db.exists():
        return []
    with db.transaction(_SCHEMA, write=False) as store:
        query = "SELECT DISTINCT workspace, program, label FROM database_objects WHERE created >= ?"
        return [Origin(*row) for row in store.execute(query, (_oldest(),))]


def mark_unreadable(client: str, why: str) -> None:
    with db.transaction(_SCHEMA) as store:
        store.execute("DELETE FROM unreadable_clients WHERE seen < ?", (_oldest(),))
        store.execute(
            "INSERT OR REPLACE INTO unreadable_clients VALUES (?, ?, ?)", (client, why, time.time())
        )


def why_unreadable(client: str) -> str:
    """Empty unless the client refused corral's TLS in the last day."""
    with db.transaction(_SCHEMA, write=False) as store:
        query = "SELECT why FROM unreadable_clients WHERE client = ? AND seen >= ?"
        row = store.execute(query, (client, _oldest())).fetchone()
    return str(row[0]) if row else ""


def keep_script(sha1: str, script: str) -> None:
    """A Redis server keeps a script, and a later command may run it by its hash alone."""
    with db.transaction(_SCHEMA) as store:
        store.execute("INSERT OR IGNORE INTO redis_scripts VALUES (?, ?)", (sha1, script))


def script(sha1: str) -> str:
    with db.transaction(_SCHEMA, write=False) as store:
        row = store.execute("SELECT script FROM redis_scripts WHERE sha1 = ?", (sha1,)).fetchone()
    return str(row[0]) if row else ""


def _oldest() -> float:
    return time.time() - LIFETIME_SECONDS

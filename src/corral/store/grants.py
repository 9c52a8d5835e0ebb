"""A grant allows one rule in one workspace, under one policy, for an hour."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from corral.store import clock, db

LIFETIME_SECONDS = 3600

_SCHEMA = """
CREATE TABLE IF NOT EXISTS grants (
    id TEXT PRIMARY KEY, rule TEXT NOT NULL, workspace BLOB NOT NULL, policy_sha256 TEXT NOT NULL,
    given_by TEXT NOT NULL, wall REAL NOT NULL, boot TEXT NOT NULL, uptime REAL NOT NULL
);
"""


class Grant(NamedTuple):
    id: str
    rule: str
    workspace: str
    policy_sha256: str
    by: str
    given: clock.Moment

    @property
    def seconds_left(self) -> float:
        return LIFETIME_SECONDS - self.given.age()


def give(rules: Sequence[str], workspace: str, policy_sha256: str, by: str) -> None:
    # Delete expired grants too, so that setting the clock back cannot revive them.
    for old in _all():
        if old.seconds_left <= 0 or (old.rule in rules and old[2:4] == (workspace, policy_sha256)):
            revoke(old.id)
    with db.transaction(_SCHEMA) as connection:
        for rule in rules:
            row = (os.urandom(4).hex(), rule, os.fsencode(workspace), policy_sha256, by, *clock.now())
            connection.execute("INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def current() -> list[Grant]:
    return [grant for grant in _all() if grant.seconds_left > 0]


def covering(rules: Sequence[str], workspace: str, policy_sha256: str) -> list[Grant]:
    """A current grant for each of `rules`. Empty if one of them has none."""
    given = {g.rule: g for g in current() if (g.workspace, g.policy_sha256) == (workspace, policy_sha256)}
    return [given[rule] for rule in rules] if all(rule in given for rule in rules) else []


def revoke(grant_id: str) -> None:
    with db.transaction(_SCHEMA) as connection:
        connection.execute("DELETE FROM grants WHERE id = ?", (grant_id,))


def _all() -> list[Grant]:
    if not db.exists():
        return []
    with db.transaction(_SCHEMA, write=False) as connection:
        rows = connection.execute("SELECT * FROM grants ORDER BY rowid").fetchall()
    return [
        Grant(row[0], row[1], os.fsdecode(row[2]), row[3], row[4], clock.Moment(*row[5:])) for row in rows
    ]

"""A grant allows one rule in one workspace, under one policy, for an hour."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from corral.store import clock, db

LIFETIME_SECONDS = 3600

_SCHEMA = """
CREATE TABLE IF NOT EXISTS grants (
    id TEXT PRIMARY KEY, rule TEXT NOT NULL, workspace BLOB NOT NULL, policy_sha256 TEXT NOT NULL,
    given_by TEXT NOT NULL, wall REAL NOT NULL, boot TEXT NOT NULL, uptime REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS grant_words (id TEXT PRIMARY KEY, words TEXT NOT NULL);
"""


class Grant(NamedTuple):
    id: str
    rule: str
    workspace: str
    policy_sha256: str
    by: str
    given: clock.Moment
    # What it allows, as the person read it. Version 1 stored none.
    words: str

    @property
    def seconds_left(self) -> float:
        return LIFETIME_SECONDS - self.given.age()


def give(rules: Mapping[str, str], workspace: str, policy_sha256: str, by: str) -> None:
    """`rules` has the words for each rule's id."""
    # Delete expired grants too, so that setting the clock back cannot revive them.
    for old in _all():
        if old.seconds_left <= 0 or (old.rule in rules and old[2:4] == (workspace, policy_sha256)):
            revoke(old.id)
    with db.transaction(_SCHEMA) as connection:
        for rule, words in rules.items():
            row = (os.urandom(4).hex(), rule, os.fsencode(workspace), policy_sha256, by, *clock.now())
            connection.execute("INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
            connection.execute("INSERT INTO grant_words VALUES (?, ?)", (row[0], words))


def current() -> list[Grant]:
    return [grant for grant in _all() if grant.seconds_left > 0]


def covering(rules: Sequence[str], workspace: str, policy_sha256: str) -> list[Grant]:
    """A current grant for each of `rules`. Empty if one of them has none."""
    given = {g.rule: g for g in current() if (g.workspace, g.policy_sha256) == (workspace, policy_sha256)}
    return [given[rule] for rule in rules] if all(rule in given for rule in rules) else []


def revoke(grant_id: str) -> None:
    with db.transaction(_SCHEMA) as connection:
        connection.execute("DELETE FROM grants WHERE id = ?", (grant_id,))
        connection.execute("DELETE FROM grant_words WHERE id = ?", (grant_id,))


def _all() -> list[Grant]:
    if not db.exists():
        return []
    with db.transaction(_SCHEMA, write=False) as connection:
        query = "SELECT * FROM grants LEFT JOIN grant_words USING (id) ORDER BY grants.rowid"
        rows = connection.execute(query).fetchall()
    return [
        Grant(row[0], row[1], os.fsdecode(row[2]), row[3], row[4], clock.Moment(*row[5:8]), row[8] or "")
        for row in rows
    ]

"""Requests for approval, shared by all processes, and whether anyone is listening for them.

pending ─┬─ approved ─┬─ used         taken by one command, once
         │            └─ expired, revoked
         ├─ rejected
         └─ expired
"""

import json
import os
import sqlite3
import time
from binascii import crc32
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from corral.store import clock, db
from corral.store.presence import ByteLock

State = Literal["pending", "approved", "rejected", "used", "expired", "revoked"]

_HISTORY_SECONDS = 7 * 86400
_RUNNER_SILENCE_SECONDS = 6
# Fully synced, or a power cut could bring a used approval back.
_SCHEMA = """
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS requests (
    id TEXT PRIMARY KEY, sha256 TEXT NOT NULL, state TEXT NOT NULL, remote INTEGER NOT NULL,
    changed REAL NOT NULL, data TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS requests_by_hash ON requests (sha256);
CREATE INDEX IF NOT EXISTS requests_by_state ON requests (state);
CREATE INDEX IF NOT EXISTS requests_by_time ON requests (changed);
"""


class Request(NamedTuple):
    id: str
    sha256: str
    question: dict[str, Any]
    created: clock.Moment
    # It expires `lifetime` seconds after `since`: when it was last asked, or when it was answered.
    since: clock.Moment
    lifetime: float
    state: State = "pending"
    answer: dict[str, Any] | None = None
    # Filed through the webhook, for another machine's gate: no command here can use it.
    remote: bool = False
    # Until when, on the wall clock, a command waits for it.
    waits_until: float = 0
    # Whether the rejection was reported to a command.
    told: bool = False
    plan: str = ""
    exit_code: int | None = None
    # Whether its approval came to nothing. `outcome` says why, or else what the run did.
    did_not_run: bool = False
    outcome: str = ""
    # When a notification was sent, and what went wrong with it.
    notified: float = 0
    notify_failure: str = ""
    # When a runner on another machine last asked for the answer.
    polled: float = 0
    # Set if the agent's client can ask about it when the command is tried again.
    retry_key: str = ""

    @property
    def workspace(self) -> str:
        return str(self.question["workspace"])

    @property
    def seconds_waiting(self) -> float:
        """How much longer a command waits for the answer. Zero if it gave up, or was killed."""
        if self.state != "pending" or self.waits_until <= time.time():
            return 0
        if self.remote:
            alive = time.time() - self.polled < _RUNNER_SILENCE_SECONDS
        else:
            with waiting_lock(self.id) as lock:
                alive = lock.held_by_another()
        return max(0, self.waits_until - time.time()) if alive else 0

    @property
    def seconds_left(self) -> float:
        return max(0, self.lifetime - self.since.age())


class Queue:
    """The requests, within one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, request_id: str) -> Request | None:
        return next(iter(self._select("id = ?", request_id.encode(errors="replace").decode())), None)

    def about(self, sha256: str) -> list[Request]:
        """This machine's requests for one act that have not been used, oldest first."""
        return self._select("sha256 = ? AND NOT remote AND state != 'used' ORDER BY rowid", sha256)

    def in_state(self, state: State) -> list[Request]:
        return [found for found in self._select("state = ? ORDER BY rowid", state) if found.state == state]

    def latest(self, limit: int = -1) -> list[Request]:
        return self._select("1 ORDER BY changed DESC LIMIT ?", limit)

    def missed(self) -> list[Request]:
        """The requests that expired without an answer and were not asked again, oldest first."""
        last = "rowid = (SELECT max(rowid) FROM requests AS same WHERE same.sha256 = requests.sha256)"
        found = self._select(f"state = 'pending' AND {last} ORDER BY rowid")
        return [request for request in found if request.state == "expired"]

    def put(self, request: Request) -> Request:
        now = clock.now().wall
        self._connection.execute(
            "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
            " SET state = excluded.state, changed = excluded.changed, data = excluded.data",
            (request.id, request.sha256, request.state, request.remote, now, json.dumps(request._asdict())),
        )
        self._connection.execute("DELETE FROM requests WHERE changed < ?", (now - _HISTORY_SECONDS,))
        return request

    def _select(self, condition: str, *values: object) -> list[Request]:
        rows = self._connection.execute(f"SELECT data FROM requests WHERE {condition}", values)
        return [_decoded(row["data"]) for row in rows]


@contextmanager
def opened(*, write: bool = True) -> Iterator[Queue]:
    with db.transaction(_SCHEMA, write=write) as connection:
        yield Queue(connection)


def new_id() -> str:
    return os.urandom(5).hex()


def _decoded(data: str) -> Request:
    try:
        fields = json.loads(data)
        request = Request(**fields | {name: clock.Moment(*fields[name]) for name in ("created", "since")})
    except (ValueError, TypeError, KeyError) as error:
        raise sqlite3.DataError(f"a request in it is damaged ({error})") from None
    if request.state in ("pending", "approved") and request.seconds_left <= 0:
        return request._replace(state="expired")
    return request


@contextmanager
def listening() -> Iterator[None]:
    """Commands wait for an answer while any process is in here. The lock ends with a killed process."""
    with ByteLock("listeners") as lock:
        lock.take(shared=True)
        yield


def anyone_listens() -> bool:
    with ByteLock("listeners") as lock:
        return lock.held_by_another()


def waiting_lock(request_id: str) -> ByteLock:
    """Held by every command that waits for the request."""
    return ByteLock("waiting", crc32(request_id.encode()))


def serving_lock() -> ByteLock:
    """Held by `corral serve`."""
    return ByteLock("listeners", 1)

"""Carries a run's connections, each on a thread of its own, through the module for its protocol."""

import os
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase

from corral.base import diagnostics
from corral.base.errors import CorralError
from corral.model.effects import Target
from corral.model.servers import plain_host
from corral.sandbox.network.services import Endpoint
from corral.wire import redis
from corral.wire.connection import Connection, Database, Unreadable, refusal_line
from corral.wire.mysql import login as mysql
from corral.wire.postgres import login as postgres
from corral.wire.sql.ownership import Ledger
from corral.wire.transport.link import Closed, Link, Malformed

# For each protocol that can be read: how to serve it, and how to word a last error.
_PROTOCOLS = {
    "postgres": (postgres.serve, postgres.error),
    "mysql": (mysql.serve, mysql.error),
    "redis": (redis.serve, redis.error),
}


class Relay:
    def __init__(self, env: Mapping[str, str]) -> None:
        """`env` is corral's own, with the secrets in it."""
        self._env = env
        self._ledger = Ledger()

    def save(self) -> None:
        self._ledger.save()

    def database(self, database: Database) -> None:
        connection, server = database.connection, database.server
        serve, error = _PROTOCOLS.get(server.protocol, (None, lambda _: b""))
        spellings = (server.address, f"{plain_host(server.host)}:{server.port}")
        remedy = "If that is as it should be, a person can list the server under databases.untouched."
        with _carrying(connection, server.title, error, remedy):
            try:
                if any(
                    fnmatchcase(each, glob)
                    for each in spellings
                    for glob in connection.policy.databases.untouched
                ):
                    connection.link.peek()
                    raise Unreadable("the policy lists it under databases.untouched")
                if serve is None:
                    connection.link.peek()  # To try whether a port is open is no reason to ask.
                    raise Unreadable("corral does not read this protocol")
                serve(database, self._ledger)
            except Unreadable as why:
                _admit_unread(database, str(why))
                connection.link.pass_untouched()

    def service(
        self,
        connection: Connection,
        candidates: Sequence[Endpoint],
        address: str,
        is_persons: Callable[[], bool],
    ) -> None:
        with _carrying(connection, candidates[0].host, lambda _: b"", ""):
            # It imports h11 and cryptography, which a database should not wait for.
            from corral.wire.http import session

            session.serve(connection, candidates, address, is_persons, self._env)


def _admit_unread(database: Database, why: str) -> None:
    """Report that a connection will pass without being read."""
    connection, server = database.connection, database.server
    connection.client.connects_unread()
    if not server.is_local:
        effect = database.effect("database.unread", [Target(server.address)], "*")
        connection.admit([effect._replace(reason=f"{effect.reason}: {why}")], f"connect to {server.title}")


def untouched(link: Link) -> None:
    with suppress(Closed, OSError):
        link.pass_untouched()
    link.close()


@contextmanager
def _carrying(
    connection: Connection, title: str, error: Callable[[str], bytes], remedy: str
) -> Iterator[None]:
    """Whatever goes wrong, the connection closes, and nothing more reaches the server."""
    link = connection.link
    try:
        yield
    except (Closed, OSError) as ending:
        diagnostics.note("connection ends", server=title, error=type(ending).__name__)
    except Exception as failure:
        if isinstance(failure, Malformed):
            failure = CorralError(f"closed the connection to {title}, which carried {failure}", remedy)
        elif not isinstance(failure, CorralError):
            # Not its own words, which could quote a secret.
            frame = traceback.extract_tb(failure.__traceback__)[-1]
            where = f"{type(failure).__name__} at {os.path.basename(frame.filename)}:{frame.lineno}"
            failure = CorralError(f"closed the connection to {title}: the relay failed with {where}", remedy)
        if failure.exit_code == CorralError.exit_code:
            connection.client.tell(str(failure))
        link.client.outbox += error(refusal_line(failure))
    finally:
        link.close()

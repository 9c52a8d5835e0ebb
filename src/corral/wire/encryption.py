"""Opens a database's TLS where the client allows it.

The relay cannot know how strictly a client verifies, so it lets the client do it. If the server passes
against the client's roots, the client gets a certificate with the same names from a CA that it trusts.
If not, it gets one from a CA that nobody trusts, which only a client that never verifies will accept.
"""

import os
import re
import select
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from corral.base import locations
from corral.model import servers
from corral.policy import databases as database_policy
from corral.sandbox.network import trust
from corral.store import databases
from corral.wire.connection import Database
from corral.wire.transport.link import Closed, Malformed

BINDING = "the client requires channel binding"
_PINNED = "the client trusts only a CA of its own, or has a certificate"
_SETTINGS = ("PGSSLMODE", "PGCHANNELBINDING", "PGSSLCERT")
_BINDS = re.compile(r"channel_?binding\W{1,4}require", re.IGNORECASE)
_PINS = re.compile(
    r"sslrootcert(?!=system)|ssl[-_]?(ca(?![a-z])|capath|cert(?!_reqs))|--cacert|--cert\b", re.IGNORECASE
)
_VERIFIES = re.compile(r"verify[-_](full|ca|identity)|(?<!skip-)ssl-verify-server-cert(?!=0)", re.IGNORECASE)
# Some clients finish the handshake, then look at the certificate and hang up.
_SECOND_THOUGHTS_SECONDS = 2

# Whether each server has passed, by its address, its name and the CA.
_verified: dict[tuple[str, str | None, str], bool] = {}


def obstacle(database: Database) -> str:
    """Why the client would not accept the relay's TLS, as far as can be told beforehand."""
    client = database.connection.client
    env = client.env
    variables = (f"{name}={env[name]}" for name in _SETTINGS if name in env)
    settings = " ".join([*client.argv[1:], database.server.settings, *variables])
    is_postgres = database.server.protocol == "postgres"
    if is_postgres and _BINDS.search(settings):
        return BINDING
    has_own_roots = env.get("PGSSLROOTCERT", "system") != "system" and not trust.trusted_by(
        env, "PGSSLROOTCERT"
    )
    has_certificate = os.path.exists(f"{locations.home()}/.postgresql/postgresql.crt")
    if _PINS.search(settings) or (is_postgres and (has_own_roots or has_certificate)):
        return _PINNED
    if _VERIFIES.search(settings) and not _trusted(database):
        return _PINNED
    return databases.why_unreadable(_client_key(database))


def open_tls(
    database: Database, negotiate: Callable[[socket.socket], object], protocols: tuple[str, ...] = ()
) -> None:
    """Both sides are about to begin TLS. `negotiate` brings a further connection to the same point."""
    # It imports cryptography, which a connection without TLS should not wait for.
    from corral.wire.transport import tls

    link = database.connection.link
    if link.client.inbox or link.server.inbox:
        raise Malformed("unencrypted data after the request for TLS")
    link.drain(link.server)
    link.drain(link.client)
    name, ca = tls.server_name(link.client), _trusted(database)
    if ca:
        key = database.server.address, name, ca
        if key not in _verified:
            # On a connection of its own, since a handshake that fails cannot be tried again.
            with database.connection.dial() as trial, suppress(ssl.SSLError):
                negotiate(trial)
                _verified[key] = False
                tls.connect(trial, name, ca, protocols, check_name=False).close()
                _verified[key] = True
        ca = ca if _verified[key] else None
    try:
        server = tls.connect(link.server.socket, name, ca, protocols, check_name=False)
        link.server.use(server)
        context = tls.posing_as_server(server.getpeercert(binary_form=True) or b"", ca, protocols)
    except (ssl.SSLError, ValueError) as error:
        give_up(database, f"corral cannot speak TLS with this server ({error})")
    try:
        tls.accept(link.client, context)
    except OSError:
        give_up(database, _PINNED)
    poll = select.poll()
    poll.register(link.client.fd, select.POLLIN)
    if poll.poll(_SECOND_THOUGHTS_SECONDS * 1000):
        link.hear(link.client)
        if link.client.has_ended and not link.client.inbox:
            give_up(database, _PINNED)


def give_up(database: Database, why: str) -> NoReturn:
    """The client has refused, and this connection is lost. Leave its next ones alone, and say so."""
    databases.mark_unreadable(_client_key(database), why)
    then = "pass unread" if database.is_local else "count as unseen"
    database.connection.client.tell(
        f"could not open the TLS to {database.title()}: {why}."
        f" Run the command again: its connections will {then}"
    )
    raise Closed


def _trusted(database: Database) -> str | None:
    env = database.connection.client.env
    for_postgres = trust.trusted_by(env, "PGSSLROOTCERT") if database.server.protocol == "postgres" else None
    return for_postgres or trust.trusted_by(env, "SSL_CERT_FILE")


def _client_key(database: Database) -> str:
    connection = database.connection
    argv = connection.client.argv
    # A general client is told on its command line how to connect, and the next call may differ.
    program = database_policy.program(argv)
    who = argv if program in servers.CLIENTS else program
    return locations.sha256(repr((connection.policy.workspace, database.server.address, who)))

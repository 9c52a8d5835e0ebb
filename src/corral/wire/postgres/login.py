"""The start of a PostgreSQL connection: TLS, the start-up message and the password."""

import socket

from corral.wire import encryption
from corral.wire.connection import Database, Unreadable
from corral.wire.postgres import messages
from corral.wire.postgres.session import Session
from corral.wire.sql.ownership import Ledger
from corral.wire.transport.link import TLS_RECORD, Closed, Link, Malformed

_CANCEL, _TLS, _GSS = 80877102, 80877103, 80877104
_LONGEST_STARTUP = 10_000
_TLS_REQUEST = (8).to_bytes(4) + _TLS.to_bytes(4)
_SASL_OFFER = (10).to_bytes(4)
_BOUND = b"SCRAM-SHA-256-PLUS\0"


def serve(database: Database, ledger: Ledger) -> None:
    startup = _startup(database)
    words = messages.text(startup[8:]).split("\0")
    settings = _log_in(database, startup)
    Session(database, ledger, dict(zip(words[::2], words[1::2], strict=False))).run(settings)


def error(message: str) -> bytes:
    return messages.error(message, code="08004", severity="FATAL")


def _startup(database: Database) -> bytes:
    """Settle the encryption, and pass on the start-up message."""
    link = database.connection.link
    first = link.peek()
    if first[:1] == TLS_RECORD:
        if why := encryption.obstacle(database):
            raise Unreadable(why)
        encryption.open_tls(database, lambda _: None, ("postgresql",))
    elif first[:2] != b"\0\0":
        raise Unreadable("it is not PostgreSQL's protocol")
    while True:
        link.fill(link.client, 8)
        length, code = int.from_bytes(link.client.inbox[:4]), int.from_bytes(link.client.inbox[4:8])
        if code == _CANCEL:
            link.pass_untouched()
        if not 8 <= length <= _LONGEST_STARTUP or (code not in (_TLS, _GSS) and code >> 16 != 3):
            raise Unreadable("it is not version 3 of PostgreSQL's protocol")
        message = link.read(link.client, length)
        link.server.outbox += message
        if code not in (_TLS, _GSS):
            return message
        link.fill(link.server, 1)
        answer = bytes(link.server.inbox[:1])
        if answer == b"G":
            raise Unreadable("it is encrypted with GSSAPI")
        if answer == b"S" and (why := encryption.obstacle(database)):
            raise Unreadable(why)
        if answer not in (b"S", b"N") or link.client.is_encrypted:
            link.pass_replies()
            raise Closed
        link.client.outbox += link.server.take(1)
        if answer == b"S":
            encryption.open_tls(database, _ask_for_tls)


def _ask_for_tls(server: socket.socket) -> None:
    server.sendall(_TLS_REQUEST)
    server.recv(1)


def _log_in(database: Database, startup: bytes) -> dict[bytes, bytes]:
    """Pass messages until the server is ready. Returns the settings that it reported."""
    link = database.connection.link
    settings = {}
    # Channel binding ties the password to the server's certificate, which the client has not seen.
    # libpq is told not to prefer it. Other clients are not offered it, if the server is on this machine.
    client = database.connection.client
    is_told = client.env.get("PGCHANNELBINDING") == "disable" and client.has_loaded("libpq")
    hides_binding = database.is_local and not is_told
    was_hidden = False
    while True:
        if message := messages.take(link.server):
            if message[:1] == b"R" and message[5:9] == _SASL_OFFER and hides_binding and _BOUND in message:
                message, was_hidden = messages.build(b"R", message[5:].replace(_BOUND, b"")), True
            elif message[:1] == b"S":
                name, value = messages.strings(message, 2)
                settings[name] = value
            link.client.outbox += message
            if message[:1] == b"Z":
                link.client.flush()
                return settings
        elif link.client.inbox[:1] == b"p" and (message := messages.take(link.client)):
            if message[5:].startswith(_BOUND):
                link.client.outbox += error(f"corral: {encryption.BINDING}; run the command again")
                encryption.give_up(database, encryption.BINDING)
            if was_hidden and b"y,," in message[:32]:
                # The client says that it could have bound, which a server takes as an attack only in TLS.
                _start_again_without_tls(database, startup)
            link.server.outbox += message
        elif len(link.client.inbox) > messages.LONGEST:
            raise Malformed("too much data before the login")
        else:
            link.more_from_client()


def _start_again_without_tls(database: Database, startup: bytes) -> None:
    link = database.connection.link
    link.server.socket.close()
    link.server.use(database.connection.dial())
    link.server.outbox += startup
    while (message := _from_server(link))[:1] != b"R":
        if message[:1] == b"E":
            encryption.give_up(database, encryption.BINDING)


def _from_server(link: Link) -> bytes:
    while not (message := messages.take(link.server)):
        link.wait(for_client=False)
    return message

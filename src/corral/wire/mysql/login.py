"""The start of a MySQL connection: the server's greeting, TLS and the password."""

import select
import socket

from corral.wire import encryption
from corral.wire.connection import Database, Unreadable
from corral.wire.mysql import packets
from corral.wire.mysql.session import Session
from corral.wire.sql.ownership import Ledger
from corral.wire.transport.link import Closed, Link, Malformed

_VERSION = 10
_FIXED_PART = 32
# MariaDB keeps further capabilities in the last four of the reserved bytes.
_NO_EXTENSIONS = bytes(4)


def serve(database: Database, ledger: Ledger) -> None:
    link = database.connection.link
    if link.peek():
        raise Unreadable("it is not MySQL's protocol")
    link.fill(link.server, 5)
    if link.server.inbox[4] == packets.ERROR:
        link.pass_replies()
        raise Closed
    if link.server.inbox[3:5] != bytes([0, _VERSION]):
        raise Unreadable("it is not MySQL's protocol")
    link.client.outbox += packets.build(_without_unsupported(packets.read(link, link.server)[1]), 0)
    link.drain(link.client)

    # TLS follows its request at once, so no more than the request may be read.
    start = _peek(link, 4 + _FIXED_PART)
    capabilities = int.from_bytes(start[4:8], "little")
    if not capabilities & packets.PROTOCOL_41:
        raise Unreadable("the client is older than MySQL 4.1")
    if capabilities & packets.SSL:
        if why := encryption.obstacle(database):
            raise Unreadable(why)
        request = start[:4] + _masked(link.client.socket.recv(len(start))[4:])
        link.server.outbox += request
        encryption.open_tls(database, lambda trial: _ask_for_tls(trial, request))
    sequence, answer = packets.read(link, link.client)
    link.server.outbox += packets.build(_masked(answer), sequence)
    Session(database, ledger, capabilities).run()


def error(message: str) -> bytes:
    return packets.build(packets.error(message), 1)


def _without_unsupported(greeting: bytes) -> bytes:
    low = greeting.find(0, 1) + 14
    high = low + 5
    if low < 14 or len(greeting) < high + 13:
        raise Malformed("a greeting that ends too soon")
    changed = bytearray(greeting)
    for at, unsupported in ((low, packets.UNSUPPORTED), (high, packets.UNSUPPORTED >> 16)):
        changed[at : at + 2] = (int.from_bytes(greeting[at : at + 2], "little") & ~unsupported).to_bytes(
            2, "little"
        )
    changed[high + 9 : high + 13] = _NO_EXTENSIONS
    return bytes(changed)


def _masked(answer: bytes) -> bytes:
    """A client may claim what it was not offered, and the server would take it at its word."""
    if len(answer) < _FIXED_PART:
        raise Malformed("a login that ends too soon")
    capabilities = int.from_bytes(answer[:4], "little") & ~packets.UNSUPPORTED
    return capabilities.to_bytes(4, "little") + answer[4:28] + _NO_EXTENSIONS + answer[32:]


def _peek(link: Link, length: int) -> bytes:
    poll = select.poll()
    poll.register(link.client.fd, select.POLLIN)
    poll.register(link.server.fd, select.POLLRDHUP)
    if link.client.fd not in dict(poll.poll()):
        raise Closed
    link.client.socket.setblocking(True)
    start = link.client.socket.recv(length, socket.MSG_PEEK | socket.MSG_WAITALL)
    link.client.socket.setblocking(False)
    if len(start) < length:
        raise Closed
    return start


def _ask_for_tls(server: socket.socket, request: bytes) -> None:
    server.recv(1 << 12)
    server.sendall(request)

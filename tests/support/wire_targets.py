"""Feeds any bytes to each of the wire's parsers, for the fuzzer and for a quick seeded test.

For a protocol, the bytes up to SPLIT are the client's and the rest the server's. Nothing is approved.
"""

import socket
from contextlib import suppress

from corral.base.errors import Refused
from corral.model import servers
from corral.model.policy import Policy, Service
from corral.model.scope import Scope
from corral.rules.programs import sql, sql_tokens
from corral.sandbox.network.resolver import Names
from corral.sandbox.network.services import Endpoint
from corral.wire import relay
from corral.wire.connection import Connection, Database
from corral.wire.mysql import packets
from corral.wire.postgres.messages import build, query
from corral.wire.sql import statements
from corral.wire.transport.link import Closed, Link

SPLIT = b"@@@@"
SECRET = "shop_0123456789abcdefgh"
POLICY = Policy(Scope("/nowhere"))


class Client:
    argv = ("program",)

    def __init__(self):
        self.env, self.told = {}, []

    def admit(self, effects, text, has_left):
        if any(each.risk != "read" and not all(t.made for t in each.targets) for each in effects):
            raise Refused("refused: no")

    def tell(self, message):
        self.told.append(message)

    def has_loaded(self, library):
        return False

    def connects_unread(self):
        raise Refused("refused: unread")


class ScriptedLink(Link):
    """Each side's bytes arrive a few at a time, and only when the relay waits for them."""

    def __init__(self, data, *, server_first):
        (near, self._client_end), (far, self._server_end) = socket.socketpair(), socket.socketpair()
        super().__init__(near, far)
        from_client, _, from_server = data.partition(SPLIT)
        self._unsent = {self.client: from_client, self.server: from_server}
        self._step = len(data) % 23 + 1
        self._server_first = server_first
        # For what is looked at without being read.
        self._client_end.sendall(from_client[:4096])
        self._client_end.shutdown(socket.SHUT_WR)
        self.client.flush = self.server.flush = lambda: None
        self.client.has_hung_up = self.server.has_hung_up = lambda: False

    def peek(self):
        if not self._unsent[self.client]:
            raise Closed
        return b"" if self._server_first else self._unsent[self.client]

    def wait(self, *, for_client=True):
        ends = [end for end in (self.client,) * for_client + (self.server,) if self._unsent[end]]
        if not ends:
            raise Closed
        end = ends[0] if self._step % 4 else ends[-1]
        end.inbox += self._unsent[end][: self._step]
        self._unsent[end] = self._unsent[end][self._step :]
        if end is self.server:
            self.on_reply()

    def drain(self, end, seconds=None):
        pass

    def close(self):
        for each in (self.client.socket, self.server.socket, self._client_end, self._server_end):
            each.close()


def carried(data, serve, *, server_first=False):
    """Returns what reached the server, and what reached the client."""

    def dial():
        raise ConnectionRefusedError

    link, client = ScriptedLink(data, server_first=server_first), Client()
    serve(Connection(link, client, POLICY, dial))
    assert not [line for line in client.told if "the relay failed" in line], client.told
    return bytes(link.server.outbox), bytes(link.client.outbox)


def database(protocol):
    def serve(connection):
        server = servers.Server(protocol, "192.0.2.1", 1)
        relay.Relay({}).database(Database(connection, server, lambda: False))

    def target(data):
        # TLS is OpenSSL's to parse.
        if not data.startswith(b"\x16") and not (protocol == "mysql" and data[5:6] and data[5] & 8):
            return carried(data, serve, server_first=protocol == "mysql")
        return b"", b""

    return target


def redis(data):
    sent, _ = database("redis")(data)
    assert not sent.upper().startswith((b"FLUSHALL\r\n", b"*1\r\n$8\r\nFLUSHALL"))


def http(data):
    endpoint = Endpoint("api.test", (80,), Service("api.test", "SHOP"))

    def serve(connection):
        relay.Relay({"SHOP": SECRET}).service(connection, [endpoint], "192.0.2.1", lambda: True)

    if not data.startswith(b"\x16"):
        sent, _ = carried(data, serve)
        # A connection for another host passes as it is. Any other never starts with a DELETE.
        assert data.startswith(sent) or not sent.startswith(b"DELETE ")


def statement(data):
    text = data.decode(errors="surrogateescape")
    for dialect in ("postgres", "mysql"):
        found = statements.read(text, dialect, unusual_escapes=len(data) % 5 == 0)
        assert "".join(each.text for each in found) == text
        # The quick way for SELECT and INSERT must not miss a second statement that the rules would stop.
        if len(data) % 5 and len(found) == 1 and not found[0].words and not {"\\", "\0"} & set(text):
            # A DROP inside the SELECT itself is a syntax error.
            later = list(sql_tokens.statements(text, dialect))[bool(found[0].verb) :]
            acts = (act for tokens in later for act in sql.of_statement(tokens, dialect))
            assert not [act for act in acts if act.text.upper().startswith("DROP TABLE")]


def dns(data):
    answer = Names(["api.test"], ["corp.test"]).answer(data)
    assert not answer or answer[:2] == data[:2]


def url(data):
    with suppress(UnicodeDecodeError):
        for server in servers.in_variables({"A": data.decode(), "PGPORT": data.decode()}):
            assert server.title and server.place("x")


_READY = build(b"Z", b"I")
_POSTGRES_LOGIN = b"\0\0\0\x10\0\3\0\0user\0a\0\0"
_POSTGRES_READY = build(b"R", bytes(4)) + build(b"S", b"a\0b\0") + _READY + build(b"E", b"Mno\0\0") + _READY
_EXTENDED = (
    build(b"P", b"\0DELETE FROM t WHERE a\0\0\0")
    + build(b"B", bytes(8))
    + build(b"E", bytes(5))
    + build(b"S")
)
_MYSQL_LOGIN = packets.build((0x10200).to_bytes(4, "little") + bytes(28) + b"a\0\0", 1)
_OK = packets.build(b"\0\0\0\2\0\0\0", 1)
_EOF = packets.build(b"\xfe\0\0\2\0", 3)
_MYSQL_READY = packets.build(b"\x0a5\0" + bytes(40), 0) + _OK + _OK
_MYSQL_ROWS = packets.build(b"\1", 1) + packets.build(b"\3def", 2) + _EOF + packets.build(b"\1a", 4) + _EOF

TARGETS = {
    "postgres": (
        database("postgres"),
        [
            _POSTGRES_LOGIN + requests + SPLIT + _POSTGRES_READY + replies
            for requests, replies in [
                (
                    query("SELECT 1; DROP TABLE t"),
                    (build(b"D", b"\0\1\0\0\0\1a") + build(b"C", b"BEGIN\0") + _READY) * 4,
                ),
                (_EXTENDED, build(b"1") + build(b"2") + build(b"C", b"DELETE 5000\0") + build(b"3") + _READY),
                (
                    query("COPY t FROM STDIN") + build(b"d", b"a") + build(b"c"),
                    build(b"G", bytes(3)) + _READY,
                ),
                (
                    query("COPY t TO STDOUT"),
                    build(b"H", bytes(3)) + build(b"d", b"a\n") + build(b"c") + _READY,
                ),
            ]
        ],
    ),
    "mysql": (
        database("mysql"),
        [
            _MYSQL_LOGIN + packets.build(command, 0) + SPLIT + _MYSQL_READY + replies
            for command, replies in [
                (b"\3SELECT 1; DELETE FROM t WHERE a", _MYSQL_ROWS + _OK * 4),
                (b"\3PREPARE a FROM @b; EXECUTE a", _MYSQL_ROWS + _OK * 4),
                (b"\x16DROP TABLE t", _OK * 3),
            ]
        ],
    ),
    "redis": (
        redis,
        [b"*2\r\n$3\r\nGET\r\n$1\r\na\r\nmulti\r\nselect 1\r\nflushall\r\n", b"EVALSHA 'a' 0\r\n"],
    ),
    "http": (
        http,
        [
            b"GET /a?b HTTP/1.1\r\nHost: api.test\r\nAuthorization: Basic YTpi\r\n\r\n"
            b'POST /graphql HTTP/1.1\r\nHost: api.test\r\nContent-Length: 15\r\n\r\n{"query":"{a}"}'
            b"DELETE /a HTTP/1.1\r\nHost: api.test\r\n\r\n"
            + SPLIT
            + b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n" * 2
        ],
    ),
    "sql": (
        statement,
        [
            b"SELECT 'a', $x$b$x$ /* c */ FROM \"t\"; DROP TABLE a.b, c CASCADE -- d",
            b"INSERT INTO `t` VALUES (E'a', \"b\"); ALTER TABLE t ADD a int, DROP b, RENAME TO c",
            b"PREPARE p AS UPDATE t x SET a = 1; EXECUTE IMMEDIATE 'TRUNCATE t'; ROLLBACK TO s",
            b"CREATE UNIQUE INDEX i ON t (a); CREATE FUNCTION f() BEGIN ATOMIC SELECT 1; END",
            b"COPY t FROM STDIN; SELECT 1 INTO t; DO $$ DELETE FROM t $$",
        ],
    ),
    "dns": (dns, [b"ab\1\0\0\1" + bytes(6) + b"\3api\4test\0\0\1\0\1"]),
    "url": (url, [b"jdbc:postgresql+x://u:p@[::1]:1,b/d?host=%2Fa&port=2", b"redis:///a"]),
}

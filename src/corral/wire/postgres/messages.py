"""PostgreSQL's messages: a type byte, a length that counts itself, and a body."""

from struct import Struct

from corral.wire.transport.link import End, Malformed

LENGTH = Struct("!I")
# The relay holds a client's message whole. Rows from the server are streamed, and have no limit.
LONGEST = 256_000_000


def build(kind: bytes, body: bytes = b"") -> bytes:
    return kind + LENGTH.pack(len(body) + 4) + body


FLUSH, SYNC = build(b"H"), build(b"S")


def take(end: End) -> bytes | None:
    """The next message, if all of it has arrived."""
    if len(end.inbox) < 5:
        return None
    (length,) = LENGTH.unpack_from(end.inbox, 1)
    if not 4 <= length <= LONGEST:
        raise Malformed(f"a message of {length:,} bytes; the limit is {LONGEST:,}")
    return end.take(length + 1) if len(end.inbox) > length else None


def strings(message: bytes, count: int, start: int = 5) -> list[bytes]:
    """The strings that a message's body starts with."""
    found = []
    for _ in range(count):
        end = message.find(0, start)
        if end < 0:
            raise Malformed("a string without its end")
        found.append(message[start:end])
        start = end + 1
    return found


def text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def query(sql: str) -> bytes:
    return build(b"Q", encoded(sql) + b"\0")


def error(message: str, *, code: str = "42501", severity: str = "ERROR") -> bytes:
    """By default, "insufficient privilege". ASCII is valid in every encoding that a client may use."""
    fields = f"S{severity}\0V{severity}\0C{code}\0M{message}\0\0"
    return build(b"E", fields.encode("ascii", "backslashreplace"))


def with_position_moved(message: bytes, characters: int) -> bytes:
    """An error in one statement of a query, with its position counted from the query's start."""
    fields = message[5:].split(b"\0")
    moved = [b"P%d" % (int(f[1:]) + characters) if f[:1] == b"P" and f[1:].isdigit() else f for f in fields]
    return build(b"E", b"\0".join(moved))


def row(message: bytes) -> list[str | None]:
    values: list[str | None] = []
    at = 7
    while at + 4 <= len(message):
        length = int.from_bytes(message[at : at + 4], signed=True)
        values.append(None if length < 0 else text(message[at + 4 : at + 4 + length]))
        at += 4 + max(length, 0)
    return values


def own_query(sql: str, parameters: tuple[str, ...]) -> list[bytes]:
    """The messages that run a query of the relay's, and leave the client's unnamed statement alone."""
    name = b"corral\0"
    values = b"".join(LENGTH.pack(len(value)) + value for value in map(encoded, parameters))
    close = build(b"C", b"S" + name)
    return [
        close,  # After an error, the last one is still there.
        build(b"P", name + encoded(sql) + b"\0\0\0"),
        build(b"B", name + name + b"\0\0" + len(parameters).to_bytes(2) + values + b"\0\0"),
        build(b"E", name + bytes(4)),
        build(b"C", b"P" + name),
        close,
    ]

"""MySQL's packets: a length in three bytes, a sequence number, and a payload."""

from typing import NamedTuple

from corral.wire.transport.link import End, Link, Malformed

# A payload of this length goes on in the next packet.
FULL = 0xFFFFFF
LONGEST = 256_000_000
OK, LOCAL_FILE, EOF, ERROR = 0x00, 0xFB, 0xFE, 0xFF

# Capabilities
PROTOCOL_41, SSL = 1 << 9, 1 << 11
MULTI_STATEMENTS, DEPRECATE_EOF = 1 << 16, 1 << 24
# Compression of both kinds, result sets without their columns, and query attributes.
UNSUPPORTED = 1 << 5 | 1 << 26 | 1 << 25 | 1 << 27

# The server's status
IN_TRANSACTION, AUTOCOMMIT, MORE_RESULTS, CURSOR_EXISTS, NO_BACKSLASH_ESCAPES = 1, 2, 8, 0x40, 0x200


class Outcome(NamedTuple):
    """An OK or an EOF packet."""

    affected: int
    status: int
    warnings: int
    # Where the status stands in the payload.
    status_at: int


def read(link: Link, end: End) -> tuple[int, bytes]:
    """The next payload, joined up if it takes several packets, and its last sequence number."""
    parts: list[bytes] = []
    while True:
        link.fill(end, 4)
        length, sequence = int.from_bytes(end.inbox[:3], "little"), end.inbox[3]
        if len(parts) * FULL + length > LONGEST:
            raise Malformed(f"a packet of more than {LONGEST:,} bytes")
        parts.append(link.read(end, 4 + length)[4:])
        if length < FULL:
            return sequence, b"".join(parts)


def build(payload: bytes, sequence: int) -> bytes:
    starts = range(0, len(payload) + 1, FULL)
    pieces = (payload[start : start + FULL] for start in starts)
    return b"".join(
        len(piece).to_bytes(3, "little") + bytes([(sequence + number) % 256]) + piece
        for number, piece in enumerate(pieces)
    )


def packets_in(payload: bytes) -> int:
    return len(payload) // FULL + 1


def integer(payload: bytes, at: int) -> tuple[int, int]:
    """A length-encoded integer, and where it ends."""
    size = {0xFC: 2, 0xFD: 3, 0xFE: 8}.get(payload[at], 0) if at < len(payload) else 1
    if at + size >= len(payload):
        raise Malformed("a packet that ends too soon")
    return (int.from_bytes(payload[at + 1 : at + 1 + size], "little") if size else payload[at]), at + 1 + size


def outcome(payload: bytes, *, is_eof: bool) -> Outcome:
    if is_eof:
        return Outcome(0, int.from_bytes(payload[3:5], "little"), int.from_bytes(payload[1:3], "little"), 3)
    affected, at = integer(payload, 1)
    _, at = integer(payload, at)
    status, warnings = (int.from_bytes(payload[start : start + 2], "little") for start in (at, at + 2))
    return Outcome(affected, status, warnings, at)


def row(payload: bytes) -> list[str | None]:
    values: list[str | None] = []
    at = 0
    while at < len(payload):
        is_null = payload[at] == 0xFB
        length, at = (0, at + 1) if is_null else integer(payload, at)
        values.append(None if is_null else payload[at : at + length].decode(errors="replace"))
        at += length
    return values


def error(message: str) -> bytes:
    """1227 is "access denied"."""
    return (
        b"\xff"
        + (1227).to_bytes(2, "little")
        + b"#42000"
        + message.encode("ascii", "backslashreplace")[:2000]
    )

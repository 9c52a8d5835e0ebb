"""JSON objects, one a line, each ending in its checksum: an undo must not act on a damaged path."""

import json
from binascii import crc32
from typing import Any

Record = dict[str, Any]

_CHECKSUM = b', "crc": '
_to_json = json.JSONEncoder(check_circular=False).encode


def encode(record: Record) -> bytes:
    body = _to_json(record).encode()[:-1]
    return b"%b%b%d}\n" % (body, _CHECKSUM, crc32(body))


def decode(line: bytes) -> Record | None:
    """None for a line that is damaged or unfinished."""
    body, _, rest = line.rpartition(_CHECKSUM)
    if not body or rest != b"%d}\n" % crc32(body):
        return None
    record: Record = json.loads(body.decode() + "}")
    return record


def first_of(path: str) -> Record | None:
    try:
        with open(path, "rb") as file:
            return decode(file.readline().lstrip())
    except OSError:
        return None

"""Results that are slow to compute, kept in the state folder, where no command can write."""

import marshal
import os
import sys
from binascii import crc32
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from corral.base import locations
from corral.base.errors import CorralError

T = TypeVar("T")


def stamp(paths: Iterable[str]) -> list[object]:
    """A value that changes whenever one of the files does."""
    stamps: list[object] = []
    for path in paths:
        try:
            stat = os.stat(path)
            stamps.append((path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        except OSError:
            stamps.append(path)
    return stamps


def cached(name: str, key: object, build: Callable[[], T]) -> T:
    """What `build` returns, computed again when `key` differs. Both must suit `marshal`.

    A cache that is stale, damaged or read-only costs time and nothing else.
    """
    name = f"{name}.{sys.implementation.cache_tag}"
    with suppress(OSError, EOFError, ValueError, TypeError):
        with open(f"{locations.state_dir()}/cache/{name}", "rb") as file:
            checksum, data = file.read(4), file.read()
        if int.from_bytes(checksum) == crc32(data):
            value: T
            stored_key, value = marshal.loads(data)
            if stored_key == key:
                return value
    value = build()
    entry: Any = (key, value)
    data = marshal.dumps(entry)
    with suppress(OSError, CorralError):
        locations.write_whole(f"{locations.state_folder('cache')}/{name}", crc32(data).to_bytes(4) + data)
    return value

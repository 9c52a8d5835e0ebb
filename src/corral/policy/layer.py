"""One policy file, read through the cache so that an ordinary run never imports YAML."""

import os
import stat
from binascii import crc32
from typing import Any, NamedTuple

from corral.base import cache, locations
from corral.base.errors import PolicyError
from corral.base.text import short_path
from corral.model.policy import PROFILES

MAX_BYTES = 256_000
_READER_SOURCES = [
    f"{locations.PACKAGE}/{name}.py" for name in ("policy/schema", "policy/document", "model/effects")
]


class Layer(NamedTuple):
    # A profile's name, or "system", "user", "workspace", "file" or "flags".
    kind: str
    path: str
    settings: dict[str, Any]
    lines: dict[str, int]
    data: bytes = b""

    @property
    def name(self) -> str:
        return f"profile {self.kind}" if self.kind in PROFILES else short_path(self.path)

    def origin(self, line: int) -> str:
        return self.name if self.kind in PROFILES or not line else f"{self.name}:{line}"


def read(kind: str, path: str) -> Layer | None:
    """The layer in a file, or None if there is no such file."""
    data = _content(path)
    if data is None:
        return None

    def parse() -> tuple[dict[str, Any], dict[str, int]]:
        from corral.policy import schema

        return schema.read(data, short_path(path))

    entry = f"policy-{crc32(os.fsencode(path)):08x}"
    settings, lines = cache.cached(entry, (data, cache.stamp(_READER_SOURCES)), parse)
    return Layer(kind, path, settings, lines, data)


def _content(path: str) -> bytes | None:
    name = short_path(path)
    try:
        # Without O_NONBLOCK, a named pipe in the file's place would hang corral.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        if isinstance(error, FileNotFoundError | NotADirectoryError) and not os.path.lexists(path):
            return None
        raise PolicyError(f"{name}: {error.strerror}", "Make it a readable file, or remove it.") from None
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        os.close(fd)
        raise PolicyError(f"{name}: not a regular file", "Make it a readable file, or remove it.")
    with open(fd, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise PolicyError(f"{name}: larger than {MAX_BYTES // 1000} kB", "Make the policy smaller.")
    return data


def profiles_folder() -> str:
    shipped = f"{locations.PACKAGE}/profiles"
    # In a checkout they stand beside src/.
    return shipped if os.path.isdir(shipped) else os.path.normpath(f"{locations.PACKAGE}/../../profiles")


def profile(name: str) -> list[Layer]:
    """A profile, after the ones that it extends."""
    if name not in PROFILES:
        raise PolicyError(f"there is no profile {name!r}", f"Choose one of: {', '.join(PROFILES)}.")
    layer = read(name, f"{profiles_folder()}/{name}.yaml")
    if layer is None:
        raise PolicyError(f"the profile {name} is missing from this installation", "Install corral again.")
    parent = layer.settings.get("extends")
    return [*profile(parent), layer] if parent and parent != name else [layer]

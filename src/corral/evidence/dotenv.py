"""A project's `.env` files, which programs load by themselves."""

import os
import re
import stat
from collections.abc import Mapping

_FILES = (".env", ".env.local", ".env.development", ".env.test", ".env.staging", ".env.production")
_LONGEST_FILE = 1 << 20
_LONGEST_VALUE = 4096
_ASSIGNMENT = r"""(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*[=:][ \t]*(?:"([^"]*)"|'([^']*)'|(\S*))"""


def texts(folder: str) -> list[str]:
    return list(filter(None, (_read(f"{folder}/{name}") for name in _FILES)))


def variables(text: str, env: Mapping[str, str]) -> dict[str, str]:
    found: dict[str, str] = {}

    def value(reference: re.Match[str]) -> str:
        return found.get(reference[1]) or env.get(reference[1]) or reference[2] or ""

    for name, *spellings in re.findall(_ASSIGNMENT, text):
        written = "".join(spellings)[:_LONGEST_VALUE]
        found[name] = re.sub(r"\$\{(\w+)(?::?-([^}]*))?\}", value, written)[:_LONGEST_VALUE]
    return found


def _read(path: str) -> str:
    try:
        # Without O_NONBLOCK, a named pipe in the file's place would hang corral.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return ""
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        os.close(fd)
        return ""
    with open(fd, encoding="utf-8", errors="replace") as file:
        return file.read(_LONGEST_FILE).removeprefix("\ufeff")

"""Text for people. Whatever came from a command or a file name passes through `printable`."""

import os
from collections.abc import Iterable
from contextlib import suppress


def printable(text: str, *, keep_lines: bool = False) -> str:
    """Spell out every character that could move the cursor, hide text or reorder it."""
    if text.isprintable():
        return text
    kept = "\n" if keep_lines else ""
    return "".join(c if c.isprintable() or c in kept else _escaped(c) for c in text)


def _escaped(char: str) -> str:
    if "\udc80" <= char <= "\udcff":  # a byte of a name that is not UTF-8
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()


def quote(word: str) -> str:
    """Quote one word for bash. Stored approvals are bound to this form, which is not shlex.quote's."""
    if word and all(c.isalnum() or c in "@%+=:,./-_" for c in word):
        return word
    return "'" + word.replace("'", "'\\''") + "'"


def command_line(argv: Iterable[str]) -> str:
    return " ".join(map(quote, argv))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(length: float) -> str:
    if length < 1000:
        return count(int(length), "byte")
    for unit in ("kB", "MB", "GB", "TB"):
        length /= 1000
        if length < 999.95 or unit == "TB":
            break
    return f"{length:.1f} {unit}"


def short_path(path: str, workspace: str = "") -> str:
    """A path as a person would write it: relative to the workspace, else to the home folder."""
    if workspace and path == workspace:
        return "."
    if workspace and path.startswith(workspace + "/"):
        return path[len(workspace) + 1 :]
    home = os.path.expanduser("~").rstrip("/")
    if home and (path + "/").startswith(home + "/"):
        return "~" + path[len(home) :]
    return path


def say(message: str, fd: int = 2) -> None:
    """Report on stderr. A closed stderr must not change what corral does."""
    line = f"corral: {printable(message, keep_lines=True)}\n".encode()
    with suppress(OSError):
        while line:
            line = line[os.write(fd, line) :]

"""Backslash escapes, as `$'...'`, `printf` and `echo -e` read them."""

import re

from corral.shell.unknown import NUL

_LETTERS = dict(zip("abeEfnrtv\\", "\a\b\x1b\x1b\f\n\r\t\v\\", strict=True))
_NUMBERS = r"x\{[0-9a-fA-F]+\}?|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}"


def ansi_c(text: str) -> str:
    """The value of `$'text'`, which ends at a NUL."""
    return _decode(text, r"[0-7]{1,3}|c.", "'\"?").partition(NUL)[0]


def printf(text: str) -> str:
    return _decode(text, r"[0-7]{1,3}", "'\"?")


def echo(text: str) -> str:
    return _decode(text, r"0[0-7]{0,3}|[1-7][0-7]{0,2}", "")


def _decode(text: str, extra: str, themselves: str) -> str:
    def character(match: re.Match[str]) -> str:
        kind, rest = match[1][0], match[1][1:]
        if kind in "01234567":
            return _byte(int(match[1], 8))
        if not rest:
            return kind if kind in themselves else _LETTERS.get(kind, match[0])
        if kind == "c":
            return _byte(ord(rest) & 0x1F)
        code = int(rest.strip("{}")[-8:], 16)
        if kind == "x" or code < 0x80:
            return _byte(code)
        return chr(code) if code < 0xD800 or 0xE000 <= code < 0xF0000 else "\ufffd"

    if "\\" not in text:
        return text
    decoded = re.sub(rf"(?s)\\({_NUMBERS}|{extra}|.)", character, text)
    try:
        # Bytes that were spelled one by one may form a character.
        return decoded.encode(errors="surrogateescape").decode(errors="surrogateescape")
    except UnicodeError:
        return decoded


def _byte(code: int) -> str:
    code &= 0xFF
    return NUL if code == 0 else chr(code if code < 0x80 else 0xDC00 + code)

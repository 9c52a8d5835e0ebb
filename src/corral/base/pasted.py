"""Characters that come with pasted text, and change its meaning without showing."""

import unicodedata

_DASHES_AND_QUOTES = "\u2010\u2011\u2012\u2013\u2014\u2212\u2018\u2019\u201c\u201d"


def invisible(text: str) -> str | None:
    """The first character that looks like a space or like nothing, and is neither."""
    for char in text:
        if char not in " \t\n" and unicodedata.category(char) in ("Cc", "Cf", "Zl", "Zp", "Zs"):
            return char
    return None


def typographic(command: str) -> str | None:
    """The first dash or quote that starts a word, where an editor has replaced `-` or `"`."""
    return next((word[0] for word in command.split() if word[0] in _DASHES_AND_QUOTES), None)


def name(char: str) -> str:
    return f"{unicodedata.name(char, 'control character').lower()} (U+{ord(char):04X})"

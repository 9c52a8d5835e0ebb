"""Values that cannot be known without running something.

Outside this package such a value is its source between two `UNKNOWN` marks. Inside, that source is
also masked, so that splitting, globbing and reading the text again as a script all leave it alone.
"""

from corral.model.effects import UNKNOWN

_PRIVATE = 0xF0000
_MASK = {code: _PRIVATE + code for code in range(1, 128)} | {0: None}
_UNMASK = {_PRIVATE + code: code for code in range(1, 128)}
_MAX_SOURCE = 300

# Stands for a real NUL in what a command prints.
NUL = chr(_PRIVATE)


def unknown(source: str) -> str:
    return UNKNOWN + source[:_MAX_SOURCE].translate(_MASK) + UNKNOWN


def masked(text: str) -> str:
    if UNKNOWN not in text:
        return text
    pieces = text.split(UNKNOWN)
    return "".join(unknown(piece) if index % 2 else piece for index, piece in enumerate(pieces))


def unmasked(text: str) -> str:
    return text.translate(_UNMASK) if UNKNOWN in text else text


def sources(text: str) -> list[str]:
    """Where the unknown parts of a text come from: `$dir`, `$(date)`."""
    return unmasked(text).split(UNKNOWN)[1::2]


# What a brace expression becomes when it has more words than the limit.
TOO_MANY = unknown("{...}")

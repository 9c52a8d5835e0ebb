"""What `echo` and `printf` print."""

import re
from collections.abc import Sequence

from corral.base.text import quote
from corral.model.effects import known
from corral.shell import escapes
from corral.shell.limits import MAX_BYTES
from corral.shell.unknown import masked, unknown, unmasked


def echo(words: Sequence[str]) -> str | None:
    flags = ""
    start = 0
    for word in words:
        if len(word) < 2 or word[0] != "-" or word[1:].strip("neE"):
            break
        flags += word
        start += 1
    text = " ".join(words[start:])
    if flags.rfind("e") > flags.rfind("E"):
        if "\\c" in text:
            return None
        text = unmasked(escapes.echo(masked(text)))
    return text if "n" in flags else text + "\n"


def printf(words: Sequence[str]) -> str | None:
    """None for a conversion that is not modelled, such as %f."""
    words = words[1:] if words and words[0] == "--" else words
    if not words:
        return None
    pieces = re.split(r"(?s)(%[-0-9.]{0,6}.?)", masked(words[0]))
    values = list(words[:0:-1])
    printed: list[str] = []
    size = 0
    while True:
        left = len(values)
        for at, piece in enumerate(pieces):
            if at % 2 == 0 or piece == "%%":
                text: str | None = unmasked(escapes.printf(piece)) if at % 2 == 0 else "%"
            else:
                text = _converted(piece, values.pop() if values else "")
            size += 10 + len(text or "")
            if text is None or size > MAX_BYTES:
                return None
            printed.append(text)
        if len(values) in (0, left):
            return "".join(printed)


def _converted(conversion: str, value: str) -> str | None:
    if not known(value):
        return value if conversion in ("%s", "%q", "%b", "%d") else unmasked(unknown(conversion))
    if conversion == "%q":
        return quote(value)
    if conversion == "%b":
        return None if "\\c" in value else escapes.echo(value)
    if conversion == "%c":
        return value[:1]
    if re.fullmatch(r"%-?[0-9]{0,3}(\.[0-9]{1,3})?s", conversion):
        return conversion % value
    is_number = re.fullmatch("0|[1-9][0-9]{0,17}", value)
    if is_number and re.fullmatch(r"%-?[0-9]{0,3}[dixo]", conversion):
        return conversion % int(value)
    return None

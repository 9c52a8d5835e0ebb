"""What a filter makes of known text. These are the ones that pick files, or disguise commands."""

import binascii
import re

from corral.model.effects import known
from corral.rules import options
from corral.rules.call import Call
from corral.shell import escapes
from corral.shell.unknown import NUL


def of(call: Call, text: str) -> str | None:
    if call.name == "tee":
        return text
    if not known(text) or not all(map(known, call.args)):
        return None
    lines = text.removesuffix("\n").split("\n") if text else []
    match call.name, call.args:
        case "sort", () | ("-u",):
            return "".join(line + "\n" for line in sorted(set(lines) if call.args else lines))
        case "rev", ():
            return "\n".join(line[::-1] for line in text.split("\n"))
        case "tac", ():
            return "".join(line + "\n" for line in reversed(lines))
        case "base64", _ if options.parse(call.args, "-d|-D|--decode").has("-d") and len(call.args) == 1:
            return _decoded(text, base=64)
        case "xxd", ("-r", "-p") | ("-p", "-r") | ("-rp",):
            return _decoded(text, base=16)
        case "grep" | "egrep", _:
            return _selected(call, lines)
        case "tr", (source, target):
            return _translated(text, source, target)
    return None


def _selected(call: Call, lines: list[str]) -> str | None:
    """For patterns without repetition, which mean the same to grep and to `re`."""
    parsed = options.parse(call.args, "-v|--invert-match -E|--extended-regexp")
    if len(parsed.operands) != 1 or not all(flag.listed for flag in parsed.flags):
        return None
    pattern = parsed.operands[0]
    branch = r"\^?(?:[\w/. -]|\\\.){1,100}\$?"
    extended = parsed.has("-E") or call.name == "egrep"
    choice = rf"{branch}(?:\|{branch}){{0,20}}"
    if not re.fullmatch(rf"{choice}|\({choice}\)\$?" if extended else branch, pattern):
        return None
    # A line with a `*` may stand in for files that were not listed.
    kept = [line for line in lines if "*" in line or bool(re.search(pattern, line)) != parsed.has("-v")]
    return "".join(line + "\n" for line in kept)


def _decoded(text: str, *, base: int) -> str | None:
    digits = "".join(text.split())
    try:
        data = binascii.a2b_base64(digits, strict_mode=True) if base == 64 else bytes.fromhex(digits)
    except ValueError:
        return None
    return data.decode(errors="surrogateescape").replace("\0", NUL)


def _translated(text: str, source: str, target: str) -> str | None:
    if "[" in source + target or not (source + target).isascii() or len(source + target) > 200:
        return None
    if source == "-d":
        return text.translate(dict.fromkeys(map(ord, _characters(target))))
    old, new = _characters(source), _characters(target)
    if source.startswith("-") or not new:
        return None
    return text.translate(str.maketrans(old, new.ljust(len(old), new[-1])[: len(old)]))


def _characters(spelled: str) -> str:
    def spread(span: re.Match[str]) -> str:
        low, high = (0 if end == NUL else ord(end) for end in span.groups())
        return "".join(chr(code) if code else NUL for code in range(low, min(high, 255) + 1))

    return re.sub(r"(.)-(.)", spread, escapes.printf(spelled), flags=re.DOTALL)

"""What the patch of an `apply_patch` call makes of its files."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_HEAD = re.compile(rb"\s*\*\*\* (Add File|Update File|Delete File|Move to|End Patch):?(.*)")


class Section(NamedTuple):
    """A patch's part for one file."""

    action: str
    name: str
    moved_to: str
    lines: list[bytes]


class _Hunk(NamedTuple):
    # The text after `@@`: a line somewhere above the change.
    anchor: bytes
    # Each starts with a space, `-` or `+`.
    lines: list[bytes]
    is_at_end: bool = False


def sections(patch: str) -> list[Section]:
    found: list[Section] = []
    lines: list[bytes] = []
    for line in re.split(rb"\r?\n", patch.strip().encode()):
        # A line of context may quote a patch.
        head = None if line.startswith(b" ") and lines else _HEAD.match(line)
        if head is None:
            lines.append(line)
        elif head[1] == b"Move to" and found:
            found[-1] = found[-1]._replace(moved_to=head[2].decode().strip())
        else:
            lines = []
            if head[1] != b"End Patch":
                found.append(Section(head[1].decode(), head[2].decode().strip(), "", lines))
    return found


def added(section: Section) -> list[bytes]:
    """What a new file may hold. Clients differ on its last newline."""
    text = b"".join(line[1:] + b"\n" for line in section.lines if line.startswith(b"+"))
    return [text, text.removesuffix(b"\n")]


def updated(section: Section, before: bytes) -> list[bytes]:
    """What the file may hold, the likeliest first. Empty if the patch does not fit."""
    ending = b"\r\n" if b"\r\n" in before else b"\n"
    hunks = list(_hunks(section.lines))
    plain, kept = _apply(hunks, before, None), _apply(hunks, before, ending)
    if plain is None or kept is None:
        return []
    return [plain, kept, kept if before.endswith(b"\n") else kept.removesuffix(ending)]


def _hunks(lines: list[bytes]) -> Iterator[_Hunk]:
    hunk = _Hunk(b"", [])
    for line in lines:
        if line.startswith(b"@@"):
            yield hunk
            hunk = _Hunk(line[3:], [])
        elif line.startswith(b"*** End of File"):
            hunk = hunk._replace(is_at_end=True)
        else:
            hunk.lines.append(line or b" ")
    yield hunk


def _apply(hunks: list[_Hunk], before: bytes, ending: bytes | None) -> bytes | None:
    """Without `ending` as Codex does: it writes the context as the patch has it, and adds at the end.

    With it, as a client that leaves the context alone, and adds a hunk without any below its anchor.
    """
    lines = re.findall(rb"[^\n]*\n|[^\n]+", before)
    if lines and not before.endswith(b"\n"):
        lines[-1] += ending or b"\n"
    result: list[bytes] = []
    appended: list[bytes] = []
    done = start = 0
    for anchor, body, is_at_end in hunks:
        if anchor:
            if (above := _seek(lines, [anchor], start)) is None:
                return None
            start = above + 1
        old = [line[1:] for line in body if not line.startswith(b"+")]
        if not old and not (ending and anchor):
            appended += (line[1:] + (ending or b"\n") for line in body)
            continue
        first = max(start, len(lines) - len(old)) if is_at_end else start
        at = _seek(lines, old, first)
        if at is None and body[-1] == b" ":  # a blank line that only parts it from the next
            body, at = body[:-1], _seek(lines, old[:-1], first)
        if at is None:
            return None
        result += lines[done:at]
        for line in body:
            if not line.startswith(b"-"):
                result.append(lines[at] if ending and line[:1] == b" " else line[1:] + (ending or b"\n"))
            at += not line.startswith(b"+")
        done = start = at
    return b"".join([*result, *lines[done:], *appended])


def _seek(lines: list[bytes], wanted: list[bytes], start: int) -> int | None:
    """An exact match wins over one that differs in the space around a line."""
    for tidy in (lambda line: line.removesuffix(b"\n"), bytes.rstrip, bytes.strip):
        pattern = list(map(tidy, wanted))
        for at in range(start, len(lines) - len(pattern) + 1):
            if all(tidy(lines[at + number]) == line for number, line in enumerate(pattern)):
                return at
    return None

"""Three-way merging of text, line by line."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple


class _Hunk(NamedTuple):
    """The base's lines from `start` to `end` become `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


def merge(base: bytes, one: bytes, other: bytes, *, lenient: bool = False) -> bytes | None:
    """Both sides' edits of `base`. None where they overlap; unlike in git, neighbouring lines do not.

    If `lenient`, nor does deleting lines that the other side has deleted or replaced.
    """
    lines = base.splitlines(keepends=True)
    merged: list[bytes] = []
    last = _Hunk(0, 0, ())
    for hunk in sorted({*_hunks(lines, one), *_hunks(lines, other)}):
        both_insert_here = hunk.start == hunk.end == last.start == last.end and last.lines
        if both_insert_here or (hunk.start < last.end and not (lenient and not (hunk.lines and last.lines))):
            return None
        merged += [*lines[last.end : hunk.start], *hunk.lines]
        last = hunk._replace(end=max(hunk.end, last.end))
    merged += lines[last.end :]
    # A last line without its newline cannot have another put after it.
    return b"".join(merged) if all(line.endswith((b"\n", b"\r")) for line in merged[:-1]) else None


def _hunks(base: list[bytes], text: bytes) -> Iterator[_Hunk]:
    lines = text.splitlines(keepends=True)
    # The matcher is quadratic, and most edits are to a small part of a file.
    shorter, head, tail = min(len(base), len(lines)), 0, 0
    while head < shorter and base[head] == lines[head]:
        head += 1
    while tail < shorter - head and base[-1 - tail] == lines[-1 - tail]:
        tail += 1
    old, new = base[head : len(base) - tail], lines[head : len(lines) - tail]
    for tag, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield _Hunk(head + start, head + end, tuple(new[first:last]))

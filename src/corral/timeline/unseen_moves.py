"""Whether a rename came about whose end nobody saw: a tool's, or one during which corral was killed.

The next sight of its two paths tells.
"""

import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, Protocol

from corral.base.locations import inside
from corral.timeline import state
from corral.timeline.state import State
from corral.timeline.trash.lines import Record

Outcome = Literal["moved", "vanished", "stayed"]


class Witness(Protocol):
    """A later step."""

    folder: str

    def outcome_of(self, move: Record) -> Outcome: ...


_SOMETHING = State(stat.S_IFDIR)


def with_tried(lines: Iterator[Record]) -> Iterator[Record]:
    """An unfinished step's lines, and at their end the renames that it had yet to confirm."""
    tried: dict[tuple[str, str], Record] = {}
    for line in lines:
        if line["type"] == "moving":
            tried[line["path"], line["to"]] = line
        elif line["type"] == "moved":
            tried.pop((line["path"], line["to"]), None)
        yield line
    yield from (line | {"type": "intended", "tried": True} for line in tried.values())


def outcome(move: Record, later: Callable[[], Iterator[tuple[Witness, Record]]]) -> Outcome:
    """`later` gives the lines of the later steps, in order."""
    source, target = _next_sight(move["path"], later()), _next_sight(move["to"], later())
    if move.get("tried"):
        # It may have failed long before the kill. Of a folder, only its content may have been seen.
        has_arrived = target and (target.inode == move["inode"] if target.inode else source is None)
        return "moved" if has_arrived else "stayed"
    if source is None:
        return "moved" if target or move["folder"] else "vanished"
    # Somebody may have put a new file in its place. A deleted file's inode is soon used again.
    is_same = source.inode == move["inode"] and (move["folder"] or source.mtime in (0, move["mtime"]))
    return "moved" if target and not (is_same or move["replaces"]) else "stayed"


def _next_sight(path: str, later: Iterator[tuple[Witness, Record]]) -> State | None:
    for step, line in later:
        kind, named = line["type"], line.get("path", "")
        if kind == "before" and named == path:
            return State(*line["state"]) if line["state"] else None
        if kind == "before" and line["state"] and inside(named, path):
            return _SOMETHING
        if kind == "tree" and inside(path, named):
            return state.at(f"{step.folder}/{line['file']}{path[len(named) :]}")
        if kind in ("moved", "intended"):
            if inside(named, path):
                return _SOMETHING._replace(inode=line.get("inode", 0) if named == path else 0)
            if inside(path, line["to"]):
                return None
            if inside(path, named) and (kind == "moved" or step.outcome_of(line) == "moved"):
                path = line["to"] + path[len(named) :]
    with suppress(OSError):
        return state.at(path)
    return _SOMETHING

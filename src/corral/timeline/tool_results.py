"""How a tool left a file. Its step holds what the call was to do, and the next sight of the file decides."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from corral.timeline import state
from corral.timeline.changeset import Edit
from corral.timeline.rewinding.merge import merge
from corral.timeline.state import State


def is_untouched(before: State | None, seen: State | None) -> bool:
    return (before and (before.stamp, before.ctime)) == (seen and (seen.stamp, seen.ctime))


def likeliest(versions: Sequence[State], before: State | None, seen: State | None, name: str) -> State:
    """Of the versions that clients may write, the one nearest to what is seen."""
    for version in versions:
        if state.same_content(version, seen):
            return version
    if seen is None or (text := state.text(seen)) is None:
        return versions[0]
    texts = {number: own for number, own in enumerate(map(state.text, versions)) if own is not None}
    if _essence(text, name) in [_essence(own, name) for own in texts.values()]:
        return seen._replace(mode=versions[0].mode, xattrs=versions[0].xattrs)
    lines = Counter(text.splitlines(keepends=True))

    def distance(number: int) -> tuple[bool, int]:
        own = Counter(texts[number].splitlines(keepends=True))
        return not _shows(seen, before, versions[number]), (own - lines).total() + (lines - own).total()

    return versions[min(texts, key=distance) if len(texts) > 1 else 0]


def _essence(text: bytes, name: str) -> object:
    """Without what a client is free to choose: line endings, and a notebook's layout and ids of cells."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if name.endswith(".ipynb"):
            notebook = json.loads(text)
            cells = [cell | {"id": "", "source": "".join(cell["source"])} for cell in notebook["cells"]]
            return notebook | {"cells": cells}
    return text.replace(b"\r\n", b"\n").removesuffix(b"\n")


def not_carried_out(calls: Sequence[Edit], seen: State | None) -> list[Edit]:
    """Of calls that all found the same file. They were sent together, or one was refused and tried anew."""
    if is_untouched(before := calls[0].before, seen):
        return list(calls)
    if len(calls) == 1:
        return []
    known = [call for call in calls if not call.is_open]
    if whole := [call for call in known if state.same_content(call.after, seen)]:
        return [call for call in calls if call is not whole[-1]]
    shown = [call for call in known if _shows(seen, before, call.after)]

    def is_missing(call: Edit) -> bool:
        if call in shown:
            return any(_shows(later.after, before, call.after) for later in shown[shown.index(call) + 1 :])
        can_still_apply = _merged(before, seen, call.after) not in (None, state.text(seen))
        return can_still_apply or any(_merged(before, other.after, call.after) is None for other in shown)

    return list(filter(is_missing, known))


def _shows(seen: State | None, before: State | None, after: State | None) -> bool:
    """Whether the change from `before` to `after` is there to be taken out of `seen`."""
    return _merged(after, seen, before) not in (None, state.text(seen))


def _merged(*versions: State | None) -> bytes | None:
    base, one, other = map(state.text, versions)
    return None if base is None or one is None or other is None else merge(base, one, other)

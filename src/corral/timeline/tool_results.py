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
    is_notebook = name.endswith(".ipynb")
    if seen is None or (len(versions) == 1 and not is_notebook):
        return versions[0]
    if (text := state.text(seen)) is None:
        return next((version for version in versions if state.same_content(version, seen)), versions[0])
    if is_notebook and (cells := _notebook(text)) and cells == _notebook(state.text(versions[0])):
        return seen._replace(mode=versions[0].mode, xattrs=versions[0].xattrs)
    lines = Counter(text.splitlines(keepends=True))

    def distance(version: State) -> tuple[bool, bool, int]:
        own = Counter((state.text(version) or b"").splitlines(keepends=True))
        differing = (own - lines).total() + (lines - own).total()
        return not state.same_content(version, seen), not _shows(seen, before, version), differing

    return min(versions, key=distance)


def _notebook(text: bytes | None) -> object:
    """Without what a client is free to choose: the layout, and the id of a new cell."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        notebook = json.loads(text or b"")
        cells = [cell | {"id": "", "source": "".join(cell["source"])} for cell in notebook["cells"]]
        return notebook | {"cells": cells}
    return None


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

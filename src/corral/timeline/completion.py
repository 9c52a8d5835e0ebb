"""How steps left their paths, where a journal does not say: it was cut short, or a client did the writing."""

import os
from collections.abc import Sequence
from contextlib import suppress

from corral.timeline import state, tool_results
from corral.timeline.changeset import ChangeSet, Edit, Node, pack
from corral.timeline.state import UNREAD, State


def complete(changeset: ChangeSet) -> None:
    """Fill in the after states that nobody could note, from what was next seen at each path."""
    for node in changeset.nodes():
        _complete(node)


def _complete(node: Node) -> None:
    calls: list[Edit] = []
    for number, edit in enumerate(node.edits):
        if not (edit.is_open or edit.author.is_tool):
            continue
        later = node.edits[number + 1 :]
        if edit.author.is_tool:
            calls.append(edit)
            # A client may send several calls before it carries out the first.
            if later and later[0].author.is_tool and tool_results.is_untouched(edit.before, later[0].before):
                continue
        with suppress(OSError):
            if calls:
                _complete_calls(node, calls, _next_content(node, later))
            for each in calls or [edit]:
                _assume(node, each, later[0].before if later else present(node))
        calls = []


def _next_content(node: Node, later: Sequence[Edit]) -> State | None:
    """A step that only changed its mode did not read it."""
    for edit in later:
        if (found := edit.before) is None or found.size != UNREAD:
            return found
    return present(node)


def _complete_calls(node: Node, calls: list[Edit], seen: State | None) -> None:
    for call in calls:
        call.ended = call.began  # or hooks that ran together would count as one stretch of writing
        versions = call.author.foreseen.pop(call, None)
        if versions and call.packed_after:
            call.packed_after = pack(tool_results.likeliest(versions, call.before, seen, node.name))
    for call in tool_results.not_carried_out(calls, seen):
        call.packed_after = call.packed_before


def _assume(node: Node, edit: Edit, seen: State | None) -> None:
    if edit.is_open and (seen is None or edit.author.has_left(node.path, seen)):
        if edit.author.is_tool:
            edit.author.assumed.add(edit)
        is_unread = seen and (before := edit.before) and before.size == UNREAD
        edit.packed_after = pack(seen._replace(size=UNREAD, file="") if seen and is_unread else seen)


def present(node: Node) -> State | None:
    """What is on the disk for a node. Nothing is, behind a symlink that has taken a folder's place."""
    if any(each.is_displaced for each in node.upward()):
        return None
    found = state.at(path := node.path)
    folder = os.path.dirname(path)
    return found if found and os.path.realpath(folder) == folder else None

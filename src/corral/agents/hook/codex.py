"""What Codex leaves out of its events, and what it sends twice."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress

from corral.agents.hook.events import Event
from corral.store import handoffs

# Before this version, an event's `cwd` is the conversation's, whatever `workdir` the model gave.
SENDS_WORKDIR_SINCE = (0, 166, 0)

_TRANSCRIPT_TAIL = 1_000_000
# Each hook has a shell of its own for a parent, so the call's id alone binds the two events.
_ANY_PROCESS = 1
_SECONDS_BETWEEN_EVENTS = 600


def with_workdir(event: Event, started_in: str) -> Event:
    """Take a command's folder from the conversation's transcript, which has the call before the hook does."""
    if event.cwd != started_in or not event.call_id or not os.path.isfile(event.transcript):
        return event
    with open(event.transcript, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TRANSCRIPT_TAIL - 4 * len(event.text("command"))))
        lines = [line for line in file if event.call_id.encode() in line]
    for line in reversed(lines):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            call = json.loads(line)["payload"]
            if call["call_id"] == event.call_id:
                workdir = json.loads(call["arguments"]).get("workdir") or "."
                return event._replace(cwd=os.path.realpath(os.path.join(started_in, workdir)))
    return event


def note_patch(event: Event, touched: Iterable[tuple[str, str]]) -> None:
    """Codex applies `apply_patch <<EOF` itself, and newer versions then report the patch a second time."""
    key = _key(event.conversation, event.call_id, touched)
    handoffs.leave(_ANY_PROCESS, key, handoffs.Handoff(event.cwd), _SECONDS_BETWEEN_EVENTS)


def was_admitted(event: Event, touched: Iterable[tuple[str, str]]) -> bool:
    """Whether this patch passed the gate as the shell command that it came in."""
    if not event.parent_call_id:
        return False
    handoff = handoffs.take(_ANY_PROCESS, _key(event.conversation, event.parent_call_id, touched))
    return handoff is not None and not handoff.expired


def _key(conversation: str, call_id: str, touched: Iterable[tuple[str, str]]) -> str:
    return json.dumps(
        [conversation, call_id, sorted({(how, os.path.realpath(path)) for how, path in touched})]
    )

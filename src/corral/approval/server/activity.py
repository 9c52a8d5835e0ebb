"""The morning after: each project's steps and refusals, and undo and rewind."""

import os
from collections.abc import Sequence
from itertools import islice
from typing import Any, Protocol

from flask import Blueprint, abort, request

from corral import policy
from corral.approval.decoding import field
from corral.approval.server import page
from corral.base import locations
from corral.base.text import short_path
from corral.model.policy import Options, Policy
from corral.store import queue
from corral.store.audit import queries, reading
from corral.store.audit.reading import Record

# Projects and refusals come from this many of the log's latest records.
_RECORDS = 20_000
_STEPS = 30
_CHANGES_SHOWN = 5
_DIFF_CHARACTERS = 1_000_000


class Timeline(Protocol):
    """`corral.timeline.review`, which lies above this package and so is handed in."""

    def steps(self, workspace: str, limit: int) -> Sequence[dict[str, Any]]: ...

    def diff(self, workspace: str, step_id: str) -> str: ...

    def take_back(
        self, policy: Policy, step_id: str, *, rewind: bool, dry_run: bool
    ) -> tuple[list[str], int]: ...


def routes(timeline: Timeline, log: Any) -> Blueprint:
    blueprint = Blueprint("activity", __name__, url_prefix="/api/projects")

    @blueprint.get("")
    def projects() -> Any:
        found = _workspaces(_recent())
        return page.as_text(
            {"projects": [{"key": key, "name": short_path(path)} for key, path in found.items()]}
        )

    @blueprint.get("/<key>")
    def project(key: str) -> Any:
        records, limit = _recent(), min(max(1, request.args.get("steps", _STEPS, int)), 100_000)
        workspace = _workspace(key, records)
        steps = timeline.steps(workspace, limit + 1)
        own = (record for record in records if record.get("workspace") == workspace)
        refused = [_refusal(record) for record in own if queries.result(record) == "refused"]
        with queue.opened(write=False) as found:
            missed = [each for each in found.missed() if each.workspace == workspace and not each.remote]
        return page.as_text(
            {
                "steps": [_shortened(step) for step in steps[:limit]],
                "refused": refused[:limit],
                "missed": [page.closed(each) for each in missed[::-1][:limit]],
                "more": max(len(steps), len(refused), len(missed)) > limit,
            }
        )

    @blueprint.get("/<key>/steps/<step_id>/diff")
    def diff(key: str, step_id: str) -> Any:
        text = timeline.diff(_workspace(key, _recent()), step_id)
        rest = f"\nThe rest is cut off. `corral changes {step_id}` shows it all." * (
            len(text) > _DIFF_CHARACTERS
        )
        return page.as_text({"diff": text[:_DIFF_CHARACTERS] + rest})

    @blueprint.post("/<key>/steps/<step_id>/<any(undo, rewind):action>")
    def take_back(key: str, step_id: str, action: str) -> Any:
        """Without `confirm` it only previews. With it, the plan must still be the one that was shown."""
        confirmed, workspace = field(request.get_json(), "confirm", str | None), _workspace(key, _recent())
        loaded, rewind = policy.load(Options(workspace=workspace), workspace), action == "rewind"
        lines, exit_code = timeline.take_back(loaded, step_id, rewind=rewind, dry_run=True)
        # The newest step is part of it, since a rewind takes back all that has happened since.
        newest = [step["id"] for step in timeline.steps(workspace, 1)] if rewind else []
        plan = locations.sha256(repr([action, step_id, newest, lines]))
        if confirmed is not None:
            if confirmed != plan:
                abort(409, "the project has changed since the preview")
            lines, exit_code = timeline.take_back(loaded, step_id, rewind=rewind, dry_run=False)
            log.info(action, step=step_id, exit_code=exit_code, peer=request.remote_addr)
        return page.as_text({"lines": lines, "complete": exit_code == 0, "plan": plan})

    return blueprint


def _recent() -> list[Record]:
    """Newest first. Only this machine's own acts: an `answer` record may be about a runner's workspace."""
    with reading.snapshot() as log:
        lines = (line for line in islice(log.lines_backward(), _RECORDS) if b'"event":"decision"' in line)
        return list(filter(None, map(reading.parse, lines)))


def _workspaces(records: list[Record]) -> dict[str, str]:
    paths = dict.fromkeys(str(record.get("workspace")) for record in records)
    return {locations.workspace_key(path): path for path in paths if os.path.isdir(path)}


def _workspace(key: str, records: list[Record]) -> str:
    return _workspaces(records).get(key) or abort(404, "that is no workspace of this machine")


def _refusal(record: Record) -> dict[str, Any]:
    return {name: str(record.get(name, "")) for name in ("time", "command", "refusal", "conversation")}


def _shortened(step: dict[str, Any]) -> dict[str, Any]:
    return step | {"changes": step["changes"][:_CHANGES_SHOWN], "change_count": len(step["changes"])}

"""The timeline as plain values, for `--json` and the web page."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from corral.model.policy import Policy
from corral.store.audit.mask import mask
from corral.timeline import diffs, history
from corral.timeline.history import Step
from corral.timeline.rewinding import report
from corral.timeline.rewinding.plan import Wish
from corral.timeline.rewinding.rewind import Rewind, of_conversation, step_named

# The steps after a tool's that are searched for the next sight of its files.
_HORIZON = 20


class Report(NamedTuple):
    lines: list[str]
    exit_code: int


def listed(workspace: str, conversation: str = "") -> Iterator[Step]:
    """The steps that did something, newest first."""
    found = of_conversation(conversation, workspace) if conversation else history.steps(workspace)
    return (
        step for step in found if (step.summary["changed"] or step.summary["outward"]) and not _is_void(step)
    )


def _is_void(step: Step) -> bool:
    """A tool's step is recorded before the call, which the client may then refuse."""
    if not step.is_tool or step.status != "kept":
        return False
    found = diffs.review(history.compose([step], horizon=_HORIZON))
    return not (found.files or found.output)


def as_json(step: Step) -> dict[str, object]:
    found = diffs.review(history.compose([step], alone=True))
    return {
        "id": step.id,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(step.time)),
        "command": mask(step.command),
        "conversation": step.conversation or None,
        "changes": [change.to_json(step.workspace) for change in found.files],
        "output": found.output,
        "git": found.git,
        "outward": list(map(mask, found.outward)),
        "unasked": list(map(mask, found.unasked)),
        "background": not step.is_foreground,
        "state": step.status,
        "undoes": step.header.get("undoes"),
    }


def steps(workspace: str, limit: int = 50, conversation: str = "") -> list[dict[str, object]]:
    return [as_json(step) for step in islice(listed(workspace, conversation), limit)]


def diff(workspace: str, step_id: str, *, onward: bool = False) -> str:
    """What one step changed, or with `onward` that step and all later ones."""
    step = step_named(step_id)
    composed = history.compose(history.since(step) if onward else [step], alone=True)
    return "\n".join(diffs.unified(diffs.review(composed), workspace))


def take_back(
    policy: Policy, step_id: str, *, rewind: bool, dry_run: bool = False, force: bool = False
) -> Report:
    """Undo one step, or rewind it and all later ones."""
    step = step_named(step_id)
    doing = Rewind(history.since(step) if rewind else [step], Wish(rewind, force=force), policy)
    done = report.Report(doing.rehearse() if dry_run else doing.run(), doing.workspace)
    return Report(
        [line.strip() for line in done.text() + report.cannot_take_back(doing.outward)], done.exit_code
    )

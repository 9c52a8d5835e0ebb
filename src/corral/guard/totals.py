"""What came of a yes to a running command: said when its step ends, and shown to whoever approved it."""

from contextlib import suppress

from corral import gate
from corral.approval import Answer
from corral.base.errors import CorralError
from corral.base.text import count, say
from corral.model.policy import Policy


def report(answer: Answer, policy: Policy, step_id: str | None) -> None:
    from corral.timeline import history

    with suppress(OSError, CorralError):
        step = history.named(step_id) if step_id else None
        if step and (files := step.summary["files"]):
            total = f"in all, the command deleted or replaced {count(files, 'file')}"
            if files > 1:
                say(f"{total}; to get them back: corral undo {step.id}")
            gate.report(answer, policy, None, total)

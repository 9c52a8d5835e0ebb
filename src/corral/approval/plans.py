"""A plan: a file of commands, approved together. Each step becomes an approval of its own, good once."""

import os
from typing import NamedTuple

from corral import judge
from corral.approval import requests, signatures
from corral.approval.answers import Approver
from corral.approval.question import Question
from corral.approval.wording import clipped
from corral.base import pasted
from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store import files, queue
from corral.store.queue import Request

_MAX_BYTES = 1_000_000


class Step(NamedTuple):
    command: str
    # None where it needs no approval.
    question: Question | None


def read(path: str, policy: Policy, cwd: str) -> list[Step]:
    """One command a line, each judged as if it ran now in `cwd`."""
    if not policy.approval.grants:
        raise CorralError("the policy allows no plans (approval.grants is false)", "Approve each command.")
    data = files.read(path, f"the plan {path}", limit=_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES or b"\0" in data:
        raise CorralError(f"{path} is no plan", "A plan is UTF-8 text under 1 MB, with one command a line.")
    lines = enumerate(os.fsdecode(data).removeprefix("\ufeff").splitlines(), start=1)
    commands = [(f"{path}:{number}", line.strip()) for number, line in lines]
    return [_step(text, place, policy, cwd) for place, text in commands if text and not text.startswith("#")]


def _step(command: str, place: str, policy: Policy, cwd: str) -> Step:
    if char := pasted.invisible(command) or pasted.typographic(command):
        raise CorralError(
            f"{place}: the line holds the character {pasted.name(char)}, as pasted text does",
            "Nothing was approved. Type that part again.",
        )
    verdict = judge.script(command, policy, cwd)
    way_out = "Nothing was approved. Take that line out of the plan."
    for finding in verdict.findings:
        if finding.decision == "deny":
            raise CorralError(f"{place}: the policy forbids {clipped(command)}: {finding.reason}", way_out)
    if verdict.decision == "allow":
        return Step(command, None)
    question = Question.about(command, cwd, verdict.findings, policy)
    if question.needs.dry_run_diff:
        raise CorralError(
            f"{place}: the policy requires a dry run of {clipped(command)} when it runs", way_out
        )
    if obstacle := signatures.obstacle(question):
        raise CorralError(f"{place}: {obstacle}", way_out)
    return Step(command, question._replace(grantable=False))


def approve(questions: list[Question], approver: Approver) -> list[Request]:
    """Steps that need more signatures stay pending, and the next approver of the same plan signs them."""
    for question in questions:
        if question.needs.signatures and not (
            approver.key and signatures.owner(approver.key.public, question)
        ):
            raise CorralError(
                f"{clipped(question.command)} needs an approver's signature",
                "Nothing was approved. Pass --key.",
            )
    plan_id = queue.new_id()
    lifetime = approver.policy.approval.expiry_seconds
    filed = (requests.file(question, lifetime) for question in questions)
    return [
        approver._replace(channel="plan").approve(request, plan=request.plan or plan_id) for request in filed
    ]

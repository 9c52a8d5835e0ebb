"""Finding the requests and grants that version 1 stored under its own hash of the policy."""

from corral.approval.question import Question
from corral.model.policy import Policy
from corral.policy import version1
from corral.store import db, grants, queue


def as_stored(question: Question, policy: Policy) -> Question:
    """`question` with the policy's old hash if a request or grant still uses that, else unchanged."""
    if not db.exists():
        return question
    old = question._replace(policy_sha256=version1.sha256(policy))
    with queue.opened(write=False) as requests:
        live = any(found.seconds_left and not found.told for found in requests.about(old.sha256))
    return old if live or grants.covering(old.rules, old.workspace, old.policy_sha256) else question

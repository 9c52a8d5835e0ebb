"""Questions from inside a running command, for a client that shows its dialog only before a command starts.

The guard refuses, and leaves a request. When the agent tries the same command again, the hook puts that
request in the client's dialog, and the prefix approves it if the client then starts the command.
"""

from collections.abc import Iterable
from contextlib import suppress

from corral.approval import requests
from corral.approval.answers import Approver
from corral.approval.question import Question, user_name
from corral.model.policy import Policy
from corral.store import queue


def left_by(retry_key: str, policy: Policy) -> dict[str, Question]:
    """The open questions of that command's earlier runs, by request."""
    with queue.opened(write=False) as found:
        left = [
            r
            for r in found.in_state("pending")
            if (r.retry_key, r.workspace) == (retry_key, policy.workspace)
        ]
    return {request.id: requests.question_of(request) for request in left}


def approve(request_ids: Iterable[str], policy: Policy, channel: str = "dialog") -> None:
    """The person said yes to these in the dialog. One that was closed meanwhile stays so."""
    for request_id in request_ids:
        with suppress(requests.NotOpen, requests.Unknown):
            Approver(policy, user_name(), channel).approve(requests.find(request_id))

"""What the page reads and does."""

from typing import Any

from flask import Blueprint, abort, request

from corral.approval import answers, requests, signatures, wording
from corral.approval.answers import Approver
from corral.approval.decoding import field
from corral.base.text import printable, short_path
from corral.store import queue
from corral.store.queue import Request

_HISTORY = 50
_LONGEST_REASON = 2000
# The page lays these out in lines.
_MULTILINE = ("command", "diff")


def routes(approver: Approver, log: Any) -> Blueprint:
    blueprint = Blueprint("page", __name__, url_prefix="/api/requests")

    @blueprint.get("")
    def overview() -> dict[str, Any]:
        with queue.opened(write=False) as found:
            pending = found.in_state("pending")
            history = [old for old in found.latest(_HISTORY + len(pending)) if old.state != "pending"]
        return {
            "pending": [_as_text(_open(waiting, approver)) for waiting in pending],
            "history": [_as_text(_closed(old)) for old in history[:_HISTORY]],
        }

    @blueprint.post("/<request_id>/approve")
    def approve(request_id: str) -> dict[str, Any]:
        body = request.get_json()
        found = requests.find(request_id)
        if field(body, "sha256", str) != found.sha256:
            abort(409, "that is not the request that was shown")
        state = approver.approve(found, for_an_hour=body.get("for_an_hour") is True).state
        log.info("approved" if state == "approved" else "signed", id=found.id, peer=request.remote_addr)
        return {"state": state}

    @blueprint.post("/<request_id>/reject")
    def reject(request_id: str) -> dict[str, Any]:
        reason = field(request.get_json(), "reason", str | None) or ""
        found = approver.reject(requests.find(request_id), reason[:_LONGEST_REASON])
        log.info("rejected", id=found.id, peer=request.remote_addr)
        return {"state": found.state}

    return blueprint


def _open(waiting: Request, approver: Approver) -> dict[str, Any]:
    question = requests.question_of(waiting)
    can_sign = bool(approver.key and answers.could_sign(approver.key.public, waiting, question))
    return answers.describe(waiting) | {
        "folder": question.cwd if waiting.remote else short_path(question.cwd),
        "signatures": wording.signatures(question.needs) if question.needs.signatures else "",
        "signs_as": signatures.owner(approver.key.public, question) if approver.key and can_sign else "",
    }


def _closed(old: Request) -> dict[str, Any]:
    answer = requests.answer_of(old)
    return {
        "id": old.id,
        "state": old.state,
        "command": wording.clipped(old.question["command"]),
        "asker": old.question["asker"],
        "time": old.since.wall,
        "approved": answer.approved,
        "by": answer.by if answer.approved or old.state == "rejected" else "",
        "reason": answer.reason,
        "for_an_hour": answer.for_an_hour,
        "exit_code": old.exit_code,
    }


def _as_text(value: Any, name: str = "") -> Any:
    """Spell out what a browser would not draw, or would draw in another order."""
    if isinstance(value, str):
        return printable(value.expandtabs(4) if name == "diff" else value, keep_lines=name in _MULTILINE)
    if isinstance(value, dict):
        return {key: _as_text(item, key) for key, item in value.items()}
    return [_as_text(item) for item in value] if isinstance(value, list | tuple) else value

"""What the page reads and does: requests, and what has been allowed in advance."""

from typing import Any

from flask import Blueprint, abort, request

from corral.approval import answers, requests, signatures, standing, wording
from corral.approval.answers import Approver
from corral.approval.decoding import field
from corral.approval.question import Question
from corral.base.text import printable, short_path
from corral.store import queue
from corral.store.audit.append import record_afterwards
from corral.store.queue import Request

_HISTORY = 50
_LONGEST_REASON = 2000
_NAMES_IN_HISTORY = 5
# The page lays these out in lines.
_MULTILINE = ("command", "diff")


def routes(approver: Approver, log: Any) -> Blueprint:
    blueprint = Blueprint("page", __name__, url_prefix="/api")

    @blueprint.get("/requests")
    def overview() -> Any:
        limit = min(max(1, request.args.get("history", _HISTORY, int)), 1_000_000)
        with queue.opened(write=False) as found:
            pending = found.in_state("pending")
            history = [old for old in found.latest(limit + len(pending) + 1) if old.state != "pending"]
        return as_text(
            {
                "pending": [_open(waiting, approver) for waiting in pending],
                "history": [closed(old) for old in history[:limit]],
                "more": len(history) > limit,
            }
        )

    @blueprint.get("/requests/<request_id>")
    def one(request_id: str) -> Any:
        return as_text(closed(requests.find(request_id)))

    @blueprint.post("/requests/<request_id>/approve")
    def approve(request_id: str) -> dict[str, Any]:
        body = request.get_json()
        found = requests.find(request_id)
        if field(body, "sha256", str) != found.sha256:
            abort(409, "that is not the request that was shown")
        always = field(body, "always", tuple[str, ...] | None) or ()
        # The page was sent the subjects with their control characters spelled out.
        offered = answers.offered_subjects(requests.question_of(found)) if always else ()
        if always != tuple(map(printable, offered)):
            abort(409, "that is not the rule that was shown")
        state = approver.approve(found, for_an_hour=body.get("for_an_hour") is True, always=offered).state
        log.info("signed" if state == "pending" else "approved", id=found.id, peer=request.remote_addr)
        return {"state": state}

    @blueprint.post("/requests/<request_id>/reject")
    def reject(request_id: str) -> dict[str, Any]:
        reason = field(request.get_json(), "reason", str | None) or ""
        found = approver.reject(requests.find(request_id), reason[:_LONGEST_REASON])
        log.info("rejected", id=found.id, peer=request.remote_addr)
        return {"state": found.state}

    @blueprint.get("/allowed")
    def allowed() -> Any:
        return as_text({"allowed": [row | {"project": short_path(row["workspace"])} for row in _allowed()]})

    @blueprint.post("/allowed/<allowed_id>/revoke")
    def revoke(allowed_id: str) -> dict[str, Any]:
        rows = [row for row in _allowed() if row["id"] == allowed_id]
        if not rows:
            abort(409, "it was used, revoked or had expired already")
        standing.revoke(rows)
        record_afterwards(lambda: approver.policy, "revoke", {"grants": [allowed_id], "by": approver.name})
        log.info("revoked", id=allowed_id, peer=request.remote_addr)
        return {}

    return blueprint


def _allowed() -> list[standing.Row]:
    return standing.approvals() + standing.hour_grants() + standing.lasting_rules()


def _open(waiting: Request, approver: Approver) -> dict[str, Any]:
    question = requests.question_of(waiting)
    can_sign = bool(approver.key and answers.could_sign(approver.key.public, waiting, question))
    return answers.describe(waiting) | {
        "folder": question.cwd if waiting.remote else short_path(question.cwd),
        "remote": waiting.remote,
        "parts": [part._asdict() for part in wording.parts(question, whole=False)],
        "reach": " ".join(wording.reach(question.further)) if question.further else "",
        "grants": list(wording.grants(question).values()),
        "signatures": wording.signatures(question.needs) if question.needs.signatures else "",
        "signs_as": signatures.owner(approver.key.public, question) if approver.key and can_sign else "",
    }


def closed(old: Request) -> dict[str, Any]:
    answer, question = requests.answer_of(old), requests.question_of(old)
    label, tone, note = _fate(old, answer.approved)
    return {
        "id": old.id,
        "state": old.state,
        "command": question.command,
        "asker": question.asker,
        "project": old.workspace if old.remote else short_path(old.workspace),
        "files": _files(question),
        "time": old.since.wall,
        "approved": answer.approved,
        "by": answer.by if answer.approved or old.state == "rejected" else "",
        "reason": answer.reason,
        "for_an_hour": answer.for_an_hour,
        "always": bool(answer.always),
        "exit_code": old.exit_code,
        "label": label,
        "tone": tone,
        "note": old.outcome or note,
    }


def _fate(old: Request, approved: bool) -> tuple[str, str, str]:
    """What became of a request: a label, its colour on the page, and a remark."""
    if old.state == "rejected":
        return "Rejected", "bad", ""
    if old.state == "revoked":
        return "Revoked", "neutral", "it did not run"
    if old.state == "expired" and not approved:
        return "Missed", "warn", "nobody answered, so it did not run"
    if old.did_not_run or old.state == "expired":
        return "Approved, did not run", "warn", "the command was not tried again in time"
    if old.state == "approved":
        return "Approved, not run yet", "good", ""
    if old.exit_code is None:
        return "Went ahead", "good", ""
    return ("Ran", "good", "") if old.exit_code == 0 else (f"Ran, exit {old.exit_code}", "warn", "")


def _files(question: Question) -> str:
    parts = wording.parts(question, whole=False)
    names = [name for part in parts for name, _ in part.names]
    more = len(names[_NAMES_IN_HISTORY:]) + sum(part.unlisted for part in parts)
    return ", ".join(names[:_NAMES_IN_HISTORY]) + f" and {more:,} more" * bool(more)


def as_text(value: Any, name: str = "") -> Any:
    """Spell out what a browser would not draw, or would draw in another order."""
    if isinstance(value, str):
        return printable(value.expandtabs(4) if name == "diff" else value, keep_lines=name in _MULTILINE)
    if isinstance(value, dict):
        return {key: as_text(item, key) for key, item in value.items()}
    return [as_text(item) for item in value] if isinstance(value, list | tuple) else value

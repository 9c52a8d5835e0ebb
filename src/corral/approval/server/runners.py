"""The server side of the webhook. A runner files a request and learns its answer, and nothing more."""

import re
import time
from typing import Any

from flask import Blueprint, abort, request

from corral.approval import requests
from corral.approval.decoding import field
from corral.approval.question import Question
from corral.base.errors import CorralError
from corral.store import queue
from corral.store.keys import PublicKey
from corral.store.queue import Request

_MOST_PENDING = 1000
_LONGEST_OUTCOME = 2000
# How often a runner's polling is written down.
_HEARTBEAT_SECONDS = 2
_LONGEST_SECONDS = 7 * 86400


def routes(log: Any) -> Blueprint:
    blueprint = Blueprint("runners", __name__, url_prefix="/approvals")

    @blueprint.post("")
    def ask() -> tuple[dict[str, Any], int]:
        body = request.get_json()
        question = Question.from_json(body)
        try:
            for key in question.approvers.values():
                PublicKey.parse(key)
        except CorralError as error:
            abort(400, error.message)
        request_id = field(body, "id", str)
        if not re.fullmatch(r"[0-9A-Za-z][\w-]{7,63}", request_id, re.ASCII):
            abort(400, "id must be 8 to 64 letters, digits, - or _")
        wait, life = (min(field(body, f"{n}_seconds", int), _LONGEST_SECONDS) for n in ("timeout", "expires"))
        filed, is_new = _file(request_id, question, life, wait)
        log.info("asked", id=request_id, asker=question.asker, rules=question.rules)
        return _deliver(filed.id), 201 if is_new else 200

    @blueprint.get("/<request_id>")
    def status(request_id: str) -> dict[str, Any]:
        return _deliver(request_id)

    @blueprint.post("/<request_id>/outcome")
    def outcome(request_id: str) -> dict[str, Any]:
        body = request.get_json()
        exit_code, said = field(body, "exit_code", int | None), field(body, "outcome", str | None) or ""
        if exit_code is None and not said:
            abort(400, "exit_code is missing")
        found = requests.find(request_id)
        if not (found.remote and found.state == "used" and found.exit_code is None):
            abort(409, "that request is not waiting for an outcome")
        requests.record_outcome(request_id, exit_code, said[:_LONGEST_OUTCOME], body.get("ran") is not False)
        return {}

    return blueprint


def _file(request_id: str, question: Question, lifetime: int, wait: int) -> tuple[Request, bool]:
    """Filing the same request again changes only how long it waits, never what it shows."""
    with queue.opened() as found:
        known = found.get(request_id)
        if known and known.sha256 != question.sha256:
            abort(409, "that id belongs to another request")
        if known and not (known.remote and known.state == "pending"):
            return known, False
        if not known and len(found.in_state("pending")) >= _MOST_PENDING:
            abort(429, "too many requests are pending")
        filed = known or requests.new(request_id, question, lifetime)._replace(remote=True)
        return found.put(requests.renewed(filed._replace(polled=time.time()), lifetime, wait)), not known


def _deliver(request_id: str) -> dict[str, Any]:
    found = requests.find(request_id)
    if found.remote and found.state == "approved":
        # From here on it cannot be taken back. The runner's own queue makes sure that it is used once.
        found = requests.close_approval(request_id, "used")
    reply = {"id": found.id, "sha256": found.sha256}
    if found.state == "pending":
        if found.remote and time.time() - found.polled > _HEARTBEAT_SECONDS:
            requests.update(request_id, polled=time.time())
        return reply | {"status": "PENDING"}
    answer = requests.answer_of(found).to_json()
    said = {
        name: answer[name]
        for name in ("by", "reason", "for_an_hour", "always", "signatures")
        if name in answer
    }
    if found.state in ("approved", "used") and found.seconds_left:
        return reply | said | {"status": "APPROVED"}
    if found.state == "rejected":
        return reply | said | {"status": "REJECTED"}
    return reply | {"status": "REJECTED", "reason": "the request has expired; try the command again"}

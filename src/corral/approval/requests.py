"""The life of a request: filed, answered, and used once. Each step is one transaction."""

import time
from typing import Any

from corral.approval import refusal, signatures, wording
from corral.approval.decoding import decode
from corral.approval.question import Answer, Question
from corral.base.errors import CorralError
from corral.policy import lasting
from corral.store import clock, db, grants, queue
from corral.store.queue import Request


class Unknown(CorralError):
    """No request has that id."""


class NotEnough(CorralError):
    """The policy does not let a request be approved in that way."""


class NotOpen(CorralError):
    """An answer came too late."""

    def __init__(self, request: Request) -> None:
        done = (
            "approved, and its command has gone ahead"
            if request.state == "used"
            else f"{request.state} already"
        )
        how = "has expired" if request.state == "expired" else f"was {done}"
        super().__init__(f"request {request.id} {how}", "`corral pending` lists the open ones.")
        self.request = request


def file(question: Question, lifetime: float, wait_seconds: float = 0, retry_key: str = "") -> Request:
    """The open request for this act, made if there is none: asking twice does not fill the queue."""
    with queue.opened() as requests:
        pending = [found for found in requests.about(question.sha256) if found.state == "pending"]
        for old in requests.in_state("approved") if not pending else ():
            if not old.plan and not old.remote and _is_outdated(old, question):
                requests.put(old._replace(did_not_run=True, outcome=refusal.CHANGED))
        request = pending[0] if pending else new(queue.new_id(), question, lifetime)
        return requests.put(
            renewed(
                request._replace(question=question.to_json(), retry_key=retry_key), lifetime, wait_seconds
            )
        )


def _is_outdated(old: Request, question: Question) -> bool:
    same_command = (old.question["command"], old.question["cwd"]) == (question.command, question.cwd)
    return same_command and old.sha256 != question.sha256


def new(request_id: str, question: Question, lifetime: float) -> Request:
    now = clock.now()
    return Request(request_id, question.sha256, question.to_json(), now, now, lifetime)


def renewed(request: Request, lifetime: float, wait_seconds: float) -> Request:
    return request._replace(
        since=clock.now(),
        lifetime=max(lifetime, wait_seconds),
        waits_until=max(request.waits_until, time.time() + wait_seconds),
    )


def find(request_id: str) -> Request:
    with queue.opened(write=False) as requests:
        return _existing(requests, request_id)


def question_of(request: Request) -> Question:
    try:
        return Question.from_json(request.question)
    except ValueError as error:
        raise CorralError(f"request {request.id} is damaged: {error}", "Run the command again.") from None


def answer_of(request: Request) -> Answer:
    """Its answer. While it is pending, that holds only the signatures so far."""
    answer: Answer = decode(request.answer or {"approved": False}, Answer)
    return answer._replace(request=request.id)


def settle(request_id: str, answer: Answer, plan: str = "") -> Request:
    """Record an answer. A yes that lacks signatures adds those it has, and the request stays pending."""
    with queue.opened() as requests:
        request = _existing(requests, request_id)
        # An approval can still be rejected until a command has used it.
        # Rejecting a missed request takes it off the list.
        if request.state != "pending" and (answer.approved or request.state not in ("approved", "expired")):
            raise NotOpen(request)
        if not answer.approved:
            return requests.put(
                request._replace(
                    state="rejected",
                    answer=answer.to_json(),
                    since=clock.now(),
                    told=request.state == "expired",
                )
            )
        question, waits = question_of(request), request.seconds_waiting
        request = _approved(request._replace(plan=plan or request.plan), question, answer)
        if request.state == "approved" and answer.always and not (waits or request.remote):
            request = request._replace(
                state="used", did_not_run=True, outcome="it is allowed from now on, and has to be run again"
            )
        requests.put(request)
    if request.state != "pending" and not request.remote:
        grant_if_given(question, answer)
    return request


def _approved(request: Request, question: Question, answer: Answer) -> Request:
    signed = signatures.valid(answer_of(request).signatures + answer.signatures, request.id, question)
    enough = signatures.suffice(signed, request.id, question)
    by = ", ".join(signatures.signers(signed, question)) or answer.by
    request = request._replace(answer=answer._replace(approved=enough, by=by, signatures=signed).to_json())
    if not enough:
        return request
    max_age = question.needs.max_age_seconds
    lifetime = request.lifetime if max_age is None else min(request.lifetime, max_age)
    return request._replace(state="approved", since=clock.now(), lifetime=lifetime)


def grant_if_given(question: Question, answer: Answer) -> None:
    """Store the grants or lasting rules that came with a yes. Of the rules, only those that were shown."""
    if answer.approved and answer.for_an_hour and question.grantable:
        grants.give(wording.grants(question), question.workspace, question.policy_sha256, answer.by)
    for rule in question.lasting_rules if answer.approved else ():
        if rule.subject in answer.always:
            lasting.add(rule, question.workspace, answer.by)


def take(question: Question, *, use: bool = True) -> Answer | None:
    """Use up the answer that this act has waiting, if any. Of racing processes, one gets it.

    Signatures are checked against `question`, which the gate made from its own policy, and not against
    the stored copy, which an unconfined agent could edit.
    """
    if not db.exists():
        return None
    with queue.opened() as requests:
        for request in requests.about(question.sha256):
            answer = answer_of(request)
            if request.state == "rejected" and not request.told and request.seconds_left:
                requests.put(request._replace(told=True))
                return answer._replace(approved=False)
            if request.state == "approved":
                good = answer.approved and signatures.suffice(answer.signatures, request.id, question)
                if use or not good:
                    requests.put(
                        request._replace(state="used" if good else "expired", did_not_run=False, outcome="")
                    )
                if good:
                    return answer
    return None


def close_approval(request_id: str, state: queue.State) -> Request:
    """Revoke an unused approval, or mark it as used by another machine."""
    with queue.opened() as requests:
        request = _existing(requests, request_id)
        return requests.put(request._replace(state=state)) if request.state == "approved" else request


def update(request_id: str, **changes: Any) -> None:
    with queue.opened() as requests:
        if request := requests.get(request_id):
            requests.put(request._replace(**changes))


def record_outcome(request_id: str, exit_code: int | None, outcome: str, ran: bool) -> None:
    """The guard's total and the run's exit code come separately, and neither replaces the other."""
    known = {"exit_code": exit_code, "outcome": outcome}
    update(request_id, did_not_run=not ran, **{name: v for name, v in known.items() if v not in (None, "")})


def _existing(requests: queue.Queue, request_id: str) -> Request:
    request = requests.get(request_id)
    if request is None:
        raise Unknown(f"there is no request {request_id}", "`corral pending` lists the open ones.")
    return request

"""The approver's side, shared by the command line and the page. Every answer is logged."""

import math
import time
from typing import Any, NamedTuple

from corral.approval import requests, signatures, wording
from corral.approval.question import Answer, Question
from corral.model.policy import Policy
from corral.store import queue
from corral.store.audit.append import Log, record_afterwards
from corral.store.keys import PrivateKey, PublicKey
from corral.store.queue import Request


class Approver(NamedTuple):
    """A person who answers. `policy` is used only to sign the log."""

    policy: Policy
    name: str
    channel: str
    key: PrivateKey | None = None

    def approve(
        self, request: Request, *, for_an_hour: bool = False, always: tuple[str, ...] = (), plan: str = ""
    ) -> Request:
        """Say yes to `request` as it was shown. It stays pending while it lacks signatures."""
        question = requests.question_of(request)
        if request.state != "pending":
            raise requests.NotOpen(request)
        if for_an_hour:
            check_grantable(question)
        if always and always != offered_subjects(question):
            raise requests.NotEnough("those are not the lasting rules that this request offers")
        reason = f"plan {plan}" * bool(plan)
        answer = Answer(True, self.name, self.channel, reason, for_an_hour, request.id, always=always)
        if self.key and (name := signatures.owner(self.key.public, question)):
            answer = answer._replace(by=name, signatures=(signatures.sign(self.key, request.id, question),))
        elif question.needs.signatures:
            raise requests.NotEnough(
                f"request {request.id} needs {wording.signatures(question.needs)}",
                f"Sign it: corral approve {request.id} --key KEY",
            )
        Log(self.policy).append("answer", _logged(question, answer))
        return requests.settle(request.id, answer, plan)

    def reject(self, request: Request, reason: str) -> Request:
        answer = Answer(False, self.name, self.channel, reason.strip(), request=request.id)
        request = requests.settle(request.id, answer)
        record_afterwards(lambda: self.policy, "answer", _logged(requests.question_of(request), answer))
        return request


def _logged(question: Question, answer: Answer) -> dict[str, object]:
    fields = {name: getattr(question, name) for name in ("command", "cwd", "workspace", "conversation")}
    return fields | {"answer": answer.to_json() | {"sha256": question.sha256}}


def check_grantable(question: Question) -> None:
    if not question.grantable:
        raise requests.NotEnough("the policy lets this be approved only once, not for an hour")


def offered_subjects(question: Question) -> tuple[str, ...]:
    """The subjects for an answer of "always". Raises where that is not offered."""
    if not question.lasting_rules:
        why = (
            "no narrow rule describes it"
            if question.grantable
            else "the policy lets it be approved only once"
        )
        raise requests.NotEnough(f"this cannot be allowed for good: {why}")
    return tuple(rule.subject for rule in question.lasting_rules)


def pending() -> list[Request]:
    """Oldest first, but those whose commands are waiting before the others."""
    with queue.opened(write=False) as found:
        return sorted(found.in_state("pending"), key=lambda request: not request.seconds_waiting)


def missed() -> list[Request]:
    with queue.opened(write=False) as found:
        return found.missed()


def signed_by(request: Request, question: Question) -> list[str]:
    """The approvers whose signatures on a request still count."""
    good = signatures.valid(requests.answer_of(request).signatures, request.id, question)
    return signatures.signers(good, question)


def could_sign(key: PublicKey, request: Request, question: Question) -> bool:
    """Whether this key's signature would bring a request closer to what it needs."""
    name, signed = signatures.owner(key, question), signed_by(request, question)
    if name is None or name in signed:
        return False
    named = question.needs.signers
    others = sum(signer not in named for signer in signed)
    return name in named or others < question.needs.signatures - len(named)


def describe(request: Request) -> dict[str, Any]:
    """A request for `corral pending --json` and the page."""
    question = requests.question_of(request)
    answer = requests.answer_of(request)
    return {
        "id": request.id,
        "state": request.state,
        **question.to_json(),
        "created": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(request.created.wall)),
        "expires_seconds": round(request.seconds_left),
        "waiting_seconds": math.ceil(request.seconds_waiting),
        "signed_by": signed_by(request, question) if request.state == "pending" else [],
        "answer": answer.to_json() if request.state != "pending" and answer.by else None,
        "exit_code": request.exit_code,
        "headline": wording.headline(question),
        "always": [{"subject": rule.subject, "words": rule.words} for rule in question.lasting_rules],
        "notify_failure": request.notify_failure,
    }

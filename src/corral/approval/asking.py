"""Finding an answer: one that was given already, or else a person, wherever they are."""

import time
from contextlib import closing, nullcontext, suppress
from typing import Any

from corral.approval import requests, signatures, terminal, version1, wording
from corral.approval.how_to_ask import HowToAsk
from corral.approval.question import Answer, Question
from corral.approval.terminal import NoAnswer, Patience
from corral.base import text
from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store import grants, halt, queue

_POLL_SECONDS = 0.15
_REPORT_SECONDS = 2
_CANCELLED = "the caller stopped waiting"


def obtain(question: Question, policy: Policy, how: HowToAsk, *, use: bool = True) -> Answer:
    """Find an answer. Whatever goes wrong is a no, or raises.

    Without `use`, an approval in the queue stays there for the real run.
    """
    try:
        if obstacle := signatures.obstacle(question):
            raise NoAnswer(obstacle)
        question = version1.as_stored(question, policy)
        standing = requests.take(question, use=use) or _granted(question)
        return standing or _asked(question, policy, how, use)
    except NoAnswer as why:
        return Answer(False, reason=str(why))
    except KeyboardInterrupt:
        return Answer(False, reason="the question was interrupted")


def report_outcome(answer: Answer, policy: Policy, exit_code: int) -> None:
    """Let whoever approved a request see how it ended."""
    requests.update(answer.request, exit_code=exit_code)
    if answer.channel == "webhook":
        with suppress(NoAnswer), _webhook(policy, answer.request, _REPORT_SECONDS) as webhook:
            webhook.report(exit_code)


def _granted(question: Question) -> Answer | None:
    used = grants.covering(question.rules, question.workspace, question.policy_sha256)
    if not (used and question.grantable):
        return None
    by = ", ".join(dict.fromkeys(grant.by for grant in used))
    return Answer(True, by, "grant", "grant " + ", ".join(grant.id for grant in used))


def _asked(question: Question, policy: Policy, how: HowToAsk, use: bool) -> Answer:
    if question.needs.dry_run_diff:
        question = question._replace(diff=_required_diff(how))
    # A plain yes is no signature, wherever it comes from.
    answer = None if question.needs.signatures else _asked_directly(question, policy, how)
    if answer is None:
        return _asked_through_queue(question, policy, how, use)
    requests.grant_if_given(question, answer)
    return answer


def _asked_directly(question: Question, policy: Policy, how: HowToAsk) -> Answer | None:
    if how.ask and (answer := how.ask(question)):
        return answer
    if not (how.terminal and policy.approval.terminal and terminal.available()):
        return None
    patience = _patience(question, _wait_seconds(policy, how), how)
    with how.screen():
        return terminal.ask(question, patience, how.preview and (lambda: _optional_diff(how)))


def _asked_through_queue(question: Question, policy: Policy, how: HowToAsk, use: bool) -> Answer:
    settings = policy.approval
    channel = "webhook" if settings.webhook else "queue"
    seconds = _wait_seconds(policy, how) if settings.webhook or queue.anyone_listens() else 0
    patience = _patience(question, seconds, how)
    give_up = time.monotonic() + seconds
    while True:
        seconds = max(0, give_up - time.monotonic())
        request = requests.file(question, settings.expiry_seconds, seconds)
        if seconds and not how.quiet:
            text.say(f"waiting up to {wording.duration(seconds)} for approval of request {request.id}")
        try:
            request = _decided(request, policy, seconds, patience)
        except (NoAnswer, KeyboardInterrupt) as why:
            requests.update(request.id, waits_until=0)
            return Answer(False, "", channel, str(why) or "the wait was interrupted", request=request.id)
        if how.cancelled():
            raise NoAnswer(_CANCELLED)
        if answer := requests.take(question, use=use):
            return answer
        # A rejection applies to every waiting command. An approval is used by one, and the others ask again.
        if request.state == "rejected":
            return requests.answer_of(request)


def _decided(request: queue.Request, policy: Policy, seconds: float, patience: Patience) -> queue.Request:
    with _webhook(policy, request.id, seconds) if policy.approval.webhook else nullcontext() as webhook:
        if webhook:
            webhook.submit(request)
        while (request := requests.find(request.id)).state == "pending":
            patience()
            time.sleep(_POLL_SECONDS)
            if webhook:
                webhook.poll()
    return request


def _webhook(policy: Policy, request_id: str, seconds: float) -> Any:
    from corral.approval.webhook import Webhook

    return closing(Webhook(policy, request_id, seconds))


def _wait_seconds(policy: Policy, how: HowToAsk) -> float:
    if how.deadline is None:
        return policy.approval.timeout_seconds
    return max(0, min(policy.approval.timeout_seconds, how.deadline - time.monotonic()))


def _patience(question: Question, seconds: float, how: HowToAsk) -> Patience:
    deadline = time.monotonic() + seconds

    def check() -> None:
        if how.cancelled():
            raise NoAnswer(_CANCELLED)
        if halt.stopped(question.workspace, question.cwd):
            raise NoAnswer("the workspace was stopped")
        if time.monotonic() >= deadline:
            late = f"nobody answered in {wording.duration(seconds)}"
            raise NoAnswer(late if seconds else "nobody is there to ask")

    return check


def _required_diff(how: HowToAsk) -> str:
    missing = "the policy requires that the approver sees a dry run (dry_run_diff)"
    if how.preview is None:
        raise NoAnswer(f"{missing}, and none can be made here; run the command with `corral -c`")
    try:
        return how.preview() or "no changes"
    except CorralError as error:
        raise NoAnswer(f"{missing}, which failed: {error.message}") from None


def _optional_diff(how: HowToAsk) -> str:
    try:
        return (how.preview() if how.preview else "") or "no changes"
    except CorralError as error:
        return f"nothing, since it failed: {error.message}"

"""Finding an answer: one that was given already, or else a person, wherever they are."""

import time
from contextlib import ExitStack, suppress

from corral.approval import notify, requests, signatures, terminal, version1, waiting, wording
from corral.approval.how_to_ask import HowToAsk
from corral.approval.question import Answer, Question
from corral.approval.terminal import NoAnswer, Patience
from corral.approval.waiting import Wait
from corral.base import text
from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store import grants, halt, queue

_POLL_SECONDS = 0.15
_REPORT_SECONDS = 2
# A question on the terminal is announced too once it has been unanswered for this long, or for a
# tenth of its timeout.
_AWAY_SECONDS = 10
_CANCELLED = "the caller stopped waiting"


class _AnsweredElsewhere(NoAnswer):
    pass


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


def report_outcome(answer: Answer, policy: Policy, exit_code: int | None, outcome: str, ran: bool) -> None:
    """Let whoever approved a request see how its command ended, or why it did not run after all."""
    requests.record_outcome(answer.request, exit_code, outcome, ran)
    if answer.channel == "webhook":
        with suppress(NoAnswer), waiting.webhook(policy, answer.request, _REPORT_SECONDS) as webhook:
            webhook.report({"exit_code": exit_code, "outcome": outcome, "ran": ran})


def _granted(question: Question) -> Answer | None:
    used = grants.covering(question.rules, question.workspace, question.policy_sha256)
    if not (used and question.grantable):
        return None
    by = ", ".join(dict.fromkeys(grant.by for grant in used))
    return Answer(True, by, "grant", "grant " + ", ".join(grant.id for grant in used))


def _asked(question: Question, policy: Policy, how: HowToAsk, use: bool) -> Answer:
    notify.notifiers(policy)  # One that the sandbox could write is an error, however this question is asked.
    if how.further:
        question = question._replace(further=how.further())
    if question.needs.dry_run_diff:
        question = question._replace(diff=_required_diff(how))
    # A plain yes is no signature, wherever it comes from.
    answer = None if question.needs.signatures else _asked_directly(question, policy, how, use)
    if answer is None:
        return _asked_through_queue(question, policy, how, use)
    if not answer.request:
        requests.grant_if_given(question, answer)
    return answer


def _asked_directly(question: Question, policy: Policy, how: HowToAsk, use: bool) -> Answer | None:
    if how.ask and (answer := how.ask(question)):
        return answer
    if not (how.terminal and policy.approval.terminal and terminal.available()):
        return None
    seconds = _wait_seconds(policy, how)
    delay = min(_AWAY_SECONDS, seconds / 10)
    announce_at = time.monotonic() + delay
    patience, wait = _patience(question, seconds, how), None

    def announce_if_away() -> None:
        nonlocal wait
        patience()
        with suppress(NoAnswer):  # The terminal is still there if the webhook or the notifier is not.
            if wait is None and policy.approval.notify and time.monotonic() > announce_at:
                wait = stack.enter_context(Wait(question, policy, how, seconds - delay))
                wait.announce()
            if wait:
                wait.is_over()
        if wait and wait.request.state != "pending":
            raise _AnsweredElsewhere

    with ExitStack() as stack, how.screen(), suppress(_AnsweredElsewhere):
        answer = terminal.ask(question, announce_if_away, how.preview and (lambda: _optional_diff(how)))
        if wait is None:
            return answer
        with suppress(requests.NotOpen):
            requests.settle(wait.request.id, answer)
        if not answer.approved:
            requests.update(wait.request.id, told=True)
            return answer._replace(request=wait.request.id)
    return requests.take(question, use=use)


def _asked_through_queue(question: Question, policy: Policy, how: HowToAsk, use: bool) -> Answer:
    settings = policy.approval
    reachable = settings.webhook or settings.notify or queue.anyone_listens()
    seconds = _wait_seconds(policy, how) if reachable else 0
    patience = _patience(question, seconds, how)
    give_up = time.monotonic() + seconds
    while True:
        seconds = max(0, give_up - time.monotonic())
        with Wait(question, policy, how, seconds) as wait:
            if seconds and not how.quiet:
                text.say(
                    f"waiting up to {wording.duration(seconds)} for approval of request {wait.request.id}"
                )
            try:
                wait.announce()
                while not wait.is_over():
                    patience()
                    time.sleep(_POLL_SECONDS)
            except (NoAnswer, KeyboardInterrupt) as why:
                channel = "deferred" if wait.request.retry_key else "webhook" if settings.webhook else "queue"
                return Answer(
                    False, "", channel, str(why) or "the wait was interrupted", request=wait.request.id
                )
        if how.cancelled():
            raise NoAnswer(_CANCELLED)
        if answer := requests.take(question, use=use):
            return answer
        # A rejection applies to every waiting command. An approval is used by one, and the others ask again.
        if wait.request.state == "rejected":
            return requests.answer_of(wait.request)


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

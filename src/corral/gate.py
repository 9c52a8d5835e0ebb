"""The only way to an approval: take a verdict, ask if it says so, and record before anything runs.

Commands, hook calls, tools and the guard all come through `admit`, which returns only once a signed
record is on the disk. The code that asks and refuses is imported late: most commands need neither.
"""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from corral.base import text
from corral.base.errors import REFUSED, CorralError, Refused
from corral.model.effects import Finding, Verdict
from corral.model.policy import Policy
from corral.store import halt
from corral.store.audit.append import Log

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from corral.approval import Answer, Channel, Question

# How often a person is asked about an act whose targets keep changing.
_ROUNDS = 3
# How many findings, and targets of each, a record spells out.
_LOGGED = 20


class Act(NamedTuple):
    """Something that wants to happen."""

    command: str
    cwd: str
    kind: Literal["command", "hook", "tool", "guard", "dry-run"] = "command"
    reason: str = ""
    conversation: str = ""
    # For the guard: the run that the act belongs to, and the process that attempts it.
    run_id: str = ""
    process: str = ""

    @property
    def stated_reason(self) -> str:
        """An agent that cannot pass `--reason` ends its command with `# reason: ...`."""
        _, marked, comment = self.command.rstrip().rpartition("\n")[2].rpartition("# reason:")
        return self.reason.strip() or (comment.strip() if marked else "")


class Admission(NamedTuple):
    # Names the run in the log and the trash.
    id: str
    # What a person agreed to.
    approved: tuple[Finding, ...] = ()
    answer: "Answer | None" = None


def admit(
    act: Act,
    verdict: Verdict,
    policy: Policy,
    *,
    judge_again: Callable[[], Verdict] | None = None,
    terminal: bool = True,
    screen: "Callable[[], AbstractContextManager[object]] | None" = None,
    preview: Callable[[], str] | None = None,
    ask: "Channel | None" = None,
    cancelled: Callable[[], bool] | None = None,
    timeout: float | None = None,
) -> Admission:
    """Let `act` happen, or raise Refused with the message for the agent. Either way it is logged.

    judge_again  a fresh verdict: if the targets changed while a person read, they are asked again
    terminal     whether the question may appear there, within `screen()`
    preview      the changes that a dry run makes
    ask          a way to ask that comes before terminal and queue; never enough for a signature
    cancelled    polled while waiting, which `timeout` cuts shorter than the policy does
    """
    means = {"terminal": terminal, "screen": screen, "preview": preview, "ask": ask, "cancelled": cancelled}
    case = _Case(act, verdict, policy, means, timeout)
    try:
        for _ in range(_ROUNDS):
            case.refuse_what_no_answer_allows()
            case.ask_if_needed()
            if case.settle(judge_again):
                break
        else:
            from corral.approval import refusal

            raise refusal.unsettled(act.command, case.verdict.findings)
    except CorralError as error:
        raise case.recorded(error) from None
    case.record()

    if act.kind != "hook":
        _announce(case.verdict, case.answer)
    # The guard may yet refuse a command, so only its outcome ends a streak of refusals.
    if act.kind not in ("command", "dry-run") and policy.approval.stop_after_refusals:
        halt.forget_refusals(policy.workspace)
    return Admission(case.id, tuple(f for f in case.verdict.findings if f.decision == "ask"), case.answer)


def rehearse(
    act: Act,
    verdict: Verdict,
    policy: Policy,
    *,
    preview: Callable[[], str] | None = None,
    ask: "Channel | None" = None,
    cancelled: Callable[[], bool] | None = None,
    timeout: float | None = None,
) -> None:
    """Ask and refuse as `admit` does, but admit nothing: approvals and counters stay for the real one."""
    means = {"preview": preview, "ask": ask, "cancelled": cancelled, "rehearsal": True}
    case = _Case(act, verdict, policy, means, timeout)
    try:
        case.refuse_what_no_answer_allows()
        case.ask_if_needed()
    except CorralError as error:
        raise case.recorded(error) from None


def finish(admission: Admission, policy: Policy, exit_code: int, **details: object) -> None:
    """Record how an admitted act ended. It has happened, so a failure here is only reported."""
    try:
        Log(policy).append("outcome", {"id": admission.id, "exit_code": exit_code, **details})
        if policy.approval.stop_after_refusals and exit_code != REFUSED:
            halt.forget_refusals(policy.workspace)
        if admission.answer and admission.answer.request:
            from corral.approval import asking

            asking.report_outcome(admission.answer, policy, exit_code)
    except CorralError as error:
        text.say(f"the outcome was not recorded: {error.message}")


def stop(workspace: str, why: str) -> int:
    """Refuse every act in `workspace` from now on, and end what runs there. Returns how much did."""
    from corral.store import runs

    try:
        halt.stop(workspace, why)
    finally:
        ended = runs.end_all(workspace)
    return ended


class _Case:
    """One act on its way through the gate, with its latest verdict and answer."""

    def __init__(
        self, act: Act, verdict: Verdict, policy: Policy, means: dict[str, Any], timeout: float | None
    ) -> None:
        self.id = os.urandom(4).hex()
        self.act = act
        self.verdict = verdict
        self.policy = policy
        self.answer: Answer | None = None
        # The hash of the question that `answer` is for.
        self._answered = ""
        self._means = means
        self._deadline = None if timeout is None else time.monotonic() + timeout

    def refuse_what_no_answer_allows(self) -> None:
        command, findings = self.act.command, self.verdict.findings
        stopped = halt.stopped(self.policy.workspace, self.act.cwd)
        unexplained = any(finding.needs.reason for finding in findings) and not self.act.stated_reason
        if not (stopped or unexplained or self.verdict.tallies or self.verdict.decision == "deny"):
            return
        from corral.approval import refusal
        from corral.store import counters

        if stopped:
            raise refusal.stopped(command, *stopped)
        if self.verdict.decision == "deny":
            raise refusal.denied(command, findings)
        if unexplained:
            raise refusal.without_reason(command, findings)
        if excess := counters.over_limit(self.verdict.tallies):
            raise refusal.over_limit(command, findings, excess)

    def ask_if_needed(self) -> None:
        question = self._open_question()
        if question is None:
            return
        from corral.approval import asking, refusal

        Log(self.policy)  # fail now: a yes that cannot be recorded is wasted
        means = asking.Means(**self._means, deadline=self._deadline, quiet=self.act.kind == "hook")
        if self.answer and not means.quiet:
            text.say("the targets have changed since that approval, so it does not count")
        self.answer, self._answered = asking.obtain(question, self.policy, means), question.sha256
        if not self.answer.approved:
            raise refusal.unapproved(question, self.verdict.findings, self.answer)

    def settle(self, judge_again: Callable[[], Verdict] | None) -> bool:
        """Spend the act's tallies if its verdict still stands. False if it has to be asked about anew."""
        if not self.answer and not self.verdict.tallies:
            return True
        from corral.store import counters

        # In turn, or ten racing deletions would each see a count of none.
        with counters.turn(needed=bool(self.verdict.tallies)):
            if judge_again:
                self.verdict = judge_again()
            self.refuse_what_no_answer_allows()
            if self._open_question():
                return False
            counters.spend(self.verdict.tallies)
        return True

    def _open_question(self) -> "Question | None":
        if self.verdict.decision != "ask":
            return None
        from corral.approval import Question

        act = self.act
        question = Question.about(act.command, act.cwd, self.verdict.findings, self.policy)
        if question.sha256 == self._answered:
            return None
        return question._replace(reason=act.stated_reason, conversation=act.conversation, process=act.process)

    def recorded(self, error: CorralError) -> CorralError:
        """Log a refusal, and stop the workspace if it is one too many. Returns what to raise."""
        self.record(error)
        workspace, limit = self.policy.workspace, self.policy.approval.stop_after_refusals
        if not limit or not isinstance(error, Refused) or halt.stopped(workspace, self.act.cwd):
            return error
        refusals = halt.count_refusal(workspace)
        if refusals < limit:
            return error
        from corral.approval import refusal

        why = f"{text.count(refusals, 'refusal')} in a row"
        stop(workspace, why)
        Log(self.policy).append("stop", {"workspace": workspace, "by": "policy", "reason": why})
        return refusal.last_straw(error, why)

    def record(self, error: CorralError | None = None) -> None:
        act, verdict = self.act, self.verdict
        findings = sorted(verdict.findings, key=lambda finding: finding.decision != verdict.decision)
        fields = {
            "id": self.id,
            "kind": act.kind,
            "command": act.command,
            "sha256": verdict.sha256,
            "cwd": act.cwd,
            "workspace": self.policy.workspace,
            "decision": verdict.decision,
            "admitted": error is None,
            "rule": findings[0].rule if findings else None,
            "findings": [_logged(finding) for finding in findings[:_LOGGED]],
            "answer": self.answer and self.answer.to_json() | {"sha256": self._answered},
            "refusal": error and error.message.partition("\n")[0].removeprefix("refused: "),
            "reason": act.stated_reason,
            "conversation": act.conversation,
            "run": act.run_id,
            "process": act.process,
            "policy": self.policy.name,
            "policy_sha256": self.policy.sha256,
        }
        Log(self.policy).append("decision", fields)


def _logged(finding: Finding) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "decision": finding.decision,
        "reason": finding.reason,
        "targets": finding.targets[:_LOGGED],
        "target_count": finding.target_count,
    }


def _announce(verdict: Verdict, answer: "Answer | None") -> None:
    """One line for what destroys something without a question."""
    passed = [f for f in verdict.findings if f.decision == "allow" and f.effect.risk == "destructive"]
    if answer and answer.channel in ("grant", "plan"):
        text.say(f"approved earlier by {text.printable(answer.by)} ({answer.reason})")
    elif passed:
        more = f" (and {len(passed) - 1} more)" if passed[1:] else ""
        text.say(text.printable(f"allowed {passed[0].command[:200]}: {passed[0].reason}{more}"))

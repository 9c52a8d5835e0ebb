"""The only way to an approval: take a verdict, ask if it says so, count, and record before anything runs.

Commands, hook calls, tools and the guard all come through `admit`, which returns only once a signed
record is on the disk.
"""

import json
import os
from collections.abc import Callable
from typing import Literal, NamedTuple

from corral.approval import Answer, HowToAsk, Question, refusal
from corral.base import text
from corral.base.confinement import PROBE, confinement
from corral.base.errors import FAILED, REFUSED, CorralError, Refused
from corral.model.calls import MAX_BYTES, ToolCall
from corral.model.effects import Finding, Verdict
from corral.model.policy import Policy
from corral.store import counters, halt, outcomes, runs
from corral.store.audit.append import Log

# How often a person is asked about an act whose targets keep changing.
_ROUNDS = 3
# How many findings, and targets of each, a record spells out.
_LOGGED = 20
_BY_QUEUE = HowToAsk()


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
        return self.reason.strip() or reason_in_comment(self.command)


def reason_in_comment(command: str) -> str:
    """An agent that cannot pass `--reason` ends its command with `# reason: ...`."""
    _, marked, comment = command.rstrip().rpartition("\n")[2].rpartition("# reason:")
    return comment.strip() if marked else ""


class Admission(NamedTuple):
    # Names the run in the log and the trash.
    id: str
    # What a person agreed to.
    approved: tuple[Finding, ...] = ()
    answer: Answer | None = None


def admit(
    act: Act,
    verdict: Verdict,
    policy: Policy,
    how: HowToAsk = _BY_QUEUE,
    *,
    judge_again: Callable[[], Verdict] | None = None,
) -> Admission:
    """Let `act` happen, or raise Refused with the message for the agent. Either way it is logged.

    `judge_again` gives a fresh verdict: if the targets changed while a person read, they are asked again.
    """
    if confinement():
        _admit_inside_sandbox(act, verdict)
        return Admission("")
    case = _Case(act, verdict, policy, how)
    try:
        for _ in range(_ROUNDS):
            case.refuse_what_no_answer_allows()
            case.ask_if_needed()
            if case.settle(judge_again):
                break
        else:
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


def admit_unlogged(judge: Callable[[], Verdict]) -> bool:
    """Count an act that has no findings, without a record: a build starts thousands of programs.

    False if it has findings by now, or passes a limit. It must then go through `admit`.
    """
    with counters.turn():
        verdict = judge()  # another run may have counted since
        if verdict.findings or counters.over_limit(verdict.tallies):
            return False
        counters.spend(verdict.tallies)
    return True


def rehearse(act: Act, verdict: Verdict, policy: Policy, how: HowToAsk = _BY_QUEUE) -> None:
    """Ask and refuse as `admit` does, but admit nothing: approvals and counters stay for the real one."""
    case = _Case(act, verdict, policy, how)
    try:
        case.refuse_what_no_answer_allows()
        case.ask_if_needed(rehearsal=True)
    except CorralError as error:
        raise case.recorded(error) from None


def record_question(question: Question, policy: Policy) -> None:
    """Log a question that an agent's own dialog will ask. After a no there, corral hears nothing more."""
    fields = {
        "command": question.command,
        "cwd": question.cwd,
        "workspace": question.workspace,
        "conversation": question.conversation,
        "decision": "ask",
        "rule": question.rules[0],
        "findings": [
            {"rule": c.rule, "decision": "ask", "always": c.always} for c in question.concerns[:_LOGGED]
        ],
        "question": question.sha256,
    }
    Log(policy).append("question", fields)


def finish(admission: Admission, policy: Policy, exit_code: int, **details: object) -> None:
    """Record how an admitted act ended. It has happened, so a failure here is only reported."""
    if confinement():
        return
    try:
        Log(policy).append(
            "outcome", {"id": admission.id, "workspace": policy.workspace, "exit_code": exit_code, **details}
        )
        if policy.approval.stop_after_refusals and exit_code != REFUSED:
            halt.forget_refusals(policy.workspace)
        failure = str(details.get("error", ""))
        report(admission.answer, policy, exit_code, failure, ran=not (failure and exit_code >= FAILED))
        for request, channel in outcomes.take(admission.id):
            report(Answer(True, channel=channel, request=request), policy, exit_code)
    except CorralError as error:
        text.say(f"the outcome was not recorded: {error.message}")


def stop(workspace: str, why: str) -> int:
    """Refuse every act in `workspace` from now on, and end what runs there. Returns how much did."""
    try:
        halt.stop(workspace, why)
    finally:
        ended = runs.end_all(workspace)
    return ended


def _admit_inside_sandbox(act: Act, verdict: Verdict) -> None:
    """Here there is no log, no counter and nobody to ask. Only the outer guard can reach them."""
    if confinement() == "unguarded":
        _refuse_by_verdict(act, verdict)
        if verdict.decision == "ask" or verdict.tallies:
            raise refusal.inside_sandbox(act.command, verdict)
        return
    # The guard sees programs and files by itself, but no syscall shows the call of a tool.
    for call in (effect for effect in verdict.effects if effect.verb == "call"):
        _refuse_by_verdict(act, verdict)
        reason, conversation = act.stated_reason, act.conversation
        admit_by_guard(
            ToolCall(call.tool, act.command, call.risk, call.rule, call.reason, reason, conversation)
        )


def admit_by_guard(call: ToolCall) -> None:
    """From inside the sandbox: have the outer gate judge, ask about and record a tool's call.

    The call lies in a nameless file. The guard sees every ftruncate, and takes one to the length PROBE
    as a message: it reads the file, and leaves its reply there instead.
    """
    from corral.linux import libc  # ctypes is slow to import, and no other hook call needs it

    request = call.encode()
    if len(request) > MAX_BYTES:
        raise CorralError(f"the call is larger than {text.size(MAX_BYTES)}", "Split it up.")
    with open(libc.memfd_create("corral"), "r+b", buffering=0) as file:
        file.write(request)
        file.truncate(PROBE)
        if file.seek(0, os.SEEK_END) == PROBE:
            raise CorralError("the outer corral takes no calls, as in a dry run")
        file.seek(0)
        if message := json.load(file):
            raise Refused(message)


def _refuse_by_verdict(act: Act, verdict: Verdict) -> None:
    if verdict.decision == "deny":
        raise refusal.denied(act.command, verdict.findings)
    if any(finding.needs.reason for finding in verdict.findings) and not act.stated_reason:
        raise refusal.without_reason(act.command, verdict.findings)


class _Case:
    """One act on its way through the gate, with its latest verdict and answer."""

    def __init__(self, act: Act, verdict: Verdict, policy: Policy, how: HowToAsk) -> None:
        self.id = os.urandom(4).hex()
        self.act = act
        self.verdict = verdict
        self.policy = policy
        self.answer: Answer | None = None
        # The hash of the question that `answer` is for.
        self._answered = ""
        self._how = how._replace(quiet=True) if act.kind == "hook" else how

    def refuse_what_no_answer_allows(self) -> None:
        if stopped := halt.stopped(self.policy.workspace, self.act.cwd):
            raise refusal.stopped(self.act.command, *stopped)
        _refuse_by_verdict(self.act, self.verdict)
        if excess := counters.over_limit(self.verdict.tallies):
            raise refusal.over_limit(self.act.command, self.verdict.findings, excess)

    def ask_if_needed(self, *, rehearsal: bool = False) -> None:
        question = self._open_question()
        if question is None:
            return
        from corral.approval import asking

        Log(self.policy)  # fail now: a yes that cannot be recorded is wasted
        report(self.answer, self.policy, REFUSED, refusal.CHANGED, ran=False)
        if self.answer and not self._how.quiet:
            text.say("the targets have changed since that approval, so it does not count")
        self.answer = asking.obtain(question, self.policy, self._how, use=not rehearsal)
        self._answered = question.sha256
        if not self.answer.approved:
            raise refusal.unapproved(question, self.verdict.findings, self.answer)

    def settle(self, judge_again: Callable[[], Verdict] | None) -> bool:
        """Spend the act's tallies if its verdict still stands. False if it has to be asked about anew."""
        if not self.answer and not self.verdict.tallies:
            return True
        # In turn, or ten racing deletions would each see a count of none.
        with counters.turn(needed=bool(self.verdict.tallies)):
            if judge_again:
                self.verdict = judge_again()
            self.refuse_what_no_answer_allows()
            if self._open_question():
                return False
            counters.spend(self.verdict.tallies)
        return True

    def _open_question(self) -> Question | None:
        if self.verdict.decision != "ask":
            return None
        act = self.act
        question = Question.about(act.command, act.cwd, self.verdict.findings, self.policy)
        if question.sha256 == self._answered:
            return None
        return question._replace(reason=act.stated_reason, conversation=act.conversation, process=act.process)

    def recorded(self, error: CorralError) -> CorralError:
        """Log a refusal, and stop the workspace if it is one too many. Returns what to raise."""
        self.record(error)
        report(self.answer, self.policy, REFUSED, error.summary, ran=False)
        workspace, limit = self.policy.workspace, self.policy.approval.stop_after_refusals
        if not limit or not isinstance(error, Refused) or halt.stopped(workspace, self.act.cwd):
            return error
        refusals = halt.count_refusal(workspace)
        if refusals < limit:
            return error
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
            "refusal": error and error.summary,
            "reason": act.stated_reason,
            "conversation": act.conversation,
            "run": act.run_id,
            "process": act.process,
            "policy": self.policy.name,
            "policy_sha256": self.policy.sha256,
        }
        Log(self.policy).append("decision", fields)


def report(
    answer: Answer | None, policy: Policy, exit_code: int | None, outcome: str = "", *, ran: bool = True
) -> None:
    """Tell whoever approved a request what came of it."""
    if answer and answer.approved and answer.request:
        from corral.approval import asking

        asking.report_outcome(answer, policy, exit_code, outcome, ran)


def _logged(finding: Finding) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "decision": finding.decision,
        "reason": finding.reason,
        "targets": finding.targets[:_LOGGED],
        "target_count": finding.target_count,
        **({"always": finding.always} if finding.always else {}),
    }


def _announce(verdict: Verdict, answer: Answer | None) -> None:
    """One line for what destroys something without a question."""
    passed = [f for f in verdict.findings if f.decision == "allow" and f.effect.risk == "destructive"]
    if answer and answer.channel in ("grant", "plan"):
        text.say(f"approved earlier by {text.printable(answer.by)} ({answer.reason})")
    elif passed:
        more = f" (and {len(passed) - 1} more)" if passed[1:] else ""
        text.say(text.printable(f"allowed {passed[0].command[:200]}: {passed[0].reason}{more}"))

"""Takes what a process attempts to the judge, and to the gate if it does not simply pass."""

import errno
import os
import signal
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from corral import gate, judge
from corral.approval import HowToAsk, further
from corral.approval.question import Further
from corral.base import locations, text
from corral.base.errors import CorralError, Refused
from corral.guard import totals
from corral.guard.intercept.listener import Listener
from corral.guard.process.approved import FURTHER_DELETIONS, FURTHER_OVERWRITES, approval, extent
from corral.guard.process.command import Command, Launch, Process, Starts
from corral.guard.process.grouping import Commands
from corral.guard.process.tree import Caller
from corral.guard.run import Run
from corral.linux import proc, stderr
from corral.model.calls import ToolCall
from corral.model.effects import Effect, Finding, Tally, Target, Verdict, strictest
from corral.model.policy import Policy
from corral.sandbox import SandboxInfo
from corral.store import outcomes

_POLL_SECONDS = 0.2
_LINE = 200
_INTERRUPTS = 1 << (signal.SIGINT - 1) | 1 << (signal.SIGTERM - 1)


class Attempt(NamedTuple):
    # What a person is shown.
    text: str
    judge: Callable[[], Verdict]
    # Whether it is a script or a wrapper, whose parts will each be seen again.
    has_parts: Callable[[Verdict], bool] = lambda _: False
    # Whether a yes also stands for the like of it in the rest of the command.
    speaks_for_command: bool = True
    # The program that is about to start, if that is what is attempted.
    launch: Launch | None = None
    # For what is sent on a connection, where no syscall waits: whether the client has hung up.
    has_left: Callable[[], bool] | None = None


class Reporter:
    def __init__(self, run: Run, sandbox: SandboxInfo, listener: Listener, commands: Commands) -> None:
        self._commands = commands
        self.policy = run.job.policy
        self._run = run
        self._sandbox = sandbox
        self._listener = listener
        # The command whose refusal the runner will report, with exit code 126.
        self.reported: Command | None = None

    def settle(self, caller: Caller, attempt: Attempt) -> Verdict:
        """Returns the whole verdict if the attempt may go on. Else raises PermissionError."""
        command = caller.process.command
        while True:
            whole = attempt.judge()
            is_in_doubt = whole.decision == "ask" or any(finding.unasked for finding in whole.findings)
            if is_in_doubt and command.recorded():
                whole = attempt.judge()
            if self._passes(self._outstanding(whole, caller.process), attempt, caller.process):
                break
            self.stop_if_refused(command)
            if command.asking.acquire(blocking=False):
                try:
                    whole = self._admit(caller, attempt, whole)
                finally:
                    command.asking.release()
                break
            self._wait_for_answer(caller)
        has_parts = attempt.has_parts(whole)
        _use_prepaid(command, whole.tallies, has_parts=has_parts)
        command.note(whole, attempt.launch.argv if has_parts and attempt.launch else None)
        self._announce(caller, [finding for finding in whole.findings if finding.unasked])
        return whole

    def _announce(self, caller: Caller, unasked: list[Finding]) -> None:
        """Once for a command, unless the gate has said it. Like a yes, it covers further deletions."""
        command = caller.process.command
        if not unasked:
            return
        first = unasked[0]
        reason = first.reason
        if first.effect.syscall:
            reason += "; more may follow"
            command.step.note("unasked", f"{caller.process.name} {reason}")
            command.granted.update(filter(None, [extent(first.effect, first.rule)]))
        is_said = command is self.reported and any(finding.unasked for finding in self._run.verdict.findings)
        if "unasked" not in command.said and not is_said:
            command.said.add("unasked")
            self.tell(caller, f"allowed {first.command[:_LINE]}: {reason}")

    def admit_call(self, caller: Caller, call: ToolCall) -> str:
        """A tool's call, passed on by a corral inside the sandbox. Returns the refusal, or else nothing."""
        judged = partial(judge.effects, [call.effect], call.text, self.policy)
        cwd, run_id = self._cwd(caller), self._run.job.run_id
        act = gate.Act(call.text, cwd, "tool", call.reason, call.conversation, run_id)
        try:
            with self._listener.aside():
                how = self._how_to_ask(caller, None)
                admission = gate.admit(act, judged(), self.policy, how, judge_again=judged)
        except CorralError as error:
            return str(error)
        self._commands.begin_call(caller.process, admission.id, call.title or call.text, call.conversation)
        return ""

    def log_command(self, caller: Caller) -> None:
        """Before a wrapped agent's command starts. Raises PermissionError if that cannot be recorded."""
        command = caller.process.command
        reason, run_id = self._reason(command), command.run_id
        act = gate.Act(command.text, self._cwd(caller), "command", reason, command.conversation, run_id)
        try:
            with self._listener.aside():
                admission = gate.admit(act, Verdict("allow", locations.sha256(act.command)), self.policy)
        except CorralError as error:
            self.refuse(caller, error)
            raise PermissionError(errno.EPERM, error.message) from None
        command.logged_as = command.logged_as or admission.id

    def stop_if_refused(self, command: Command) -> None:
        if command.refusal:
            raise PermissionError(errno.EPERM, "the command was refused")

    def refuse(self, caller: Caller, error: CorralError) -> None:
        command = caller.process.command
        command.refusal = str(error) if isinstance(error, Refused) else f"refused: {error}"
        # A program that may be an agent could run on for hours, so it is told at once.
        if command is not self.reported or any(p.starts != Starts.NONE for p in command.leaders):
            command.said.add("refusal")
            self.tell(caller, command.refusal)

    def report_denial(self, caller: Caller, path: str, message: str, *, once: bool = True) -> None:
        """Say and log why a write failed, by default once for a command. The command goes on."""
        command, argv = caller.process.command, caller.process.argv
        if once and "denial" in command.said:
            return
        command.said.add("denial")
        targets, shown = (Target(path, path),), text.command_line(argv)
        effect = Effect(
            "path.denied", "write", "reversible", argv, message, "", targets, "deny", syscall=True
        )
        try:
            gate.admit(
                self._act(caller, shown), judge.effects([effect], shown, self.policy, live=True), self.policy
            )
        except CorralError:
            self.tell(caller, message)

    def warn_unkept(self, caller: Caller, what: str, why: str) -> None:
        """Once for a command: build output, which needs no question, could not be kept."""
        if "unkept" not in caller.process.command.said:
            caller.process.command.said.add("unkept")
            self.tell(caller, f"changes to {what} cannot be undone: {why}")

    def tell(self, caller: Caller, message: str) -> None:
        """Write to the command's own stderr, where an agent reads it."""
        for process in (*caller.process.command.leaders, caller.process):
            if process.is_alive() and (fd := stderr.open_for(process.pid)) is not None:
                try:
                    with self._listener.aside():  # a pipe may be full
                        text.say(message, fd)
                finally:
                    os.close(fd)
                return
        text.say(message)

    def _outstanding(self, verdict: Verdict, process: Process) -> Verdict:
        """The verdict without what was already approved or counted."""
        prepaid = process.command.prepaid
        owed = [tally._replace(amount=tally.amount - prepaid.get(tally.key, 0)) for tally in verdict.tallies]
        # Counted twice, the same files could seem to cross a threshold.
        counted = {tally.rule for tally in owed if tally.amount <= 0 and tally.limit is None}

        def is_open(finding: Finding) -> bool:
            if finding.needs.reason and not self._reason(process.command):
                return True
            if finding.decision == "allow" or finding.rule in counted:
                return False
            return finding.decision == "deny" or not approval(process, finding.effect, finding.rule)

        findings = tuple(filter(is_open, verdict.findings))
        decision = strictest(*(finding.decision for finding in findings))
        tallies = tuple(tally for tally in owed if tally.amount > 0)
        return verdict._replace(decision=decision, findings=findings, tallies=tallies)

    def _passes(self, verdict: Verdict, attempt: Attempt, process: Process) -> bool:
        if verdict.findings or not verdict.tallies:
            return not verdict.findings

        def judge_again() -> Verdict:
            with self._listener.turn:
                return self._outstanding(attempt.judge(), process)

        with self._listener.aside():
            return gate.admit_unlogged(judge_again)

    def _admit(self, caller: Caller, attempt: Attempt, whole: Verdict) -> Verdict:
        process = caller.process

        def judge_again() -> Verdict:
            nonlocal whole
            with self._listener.turn:
                whole = attempt.judge()
                return self._outstanding(whole, process)

        verdict = self._outstanding(whole, process)
        act = self._act(caller, _essence(attempt.text, verdict) if attempt.has_parts(whole) else attempt.text)
        how = self._how_to_ask(caller, self._preview(process.command, attempt, whole))
        how = how._replace(cancelled=attempt.has_left or how.cancelled)
        if attempt.speaks_for_command:
            how = how._replace(further=_further(verdict.findings, self.policy))
        try:
            with self._listener.aside():
                admission = gate.admit(act, verdict, self.policy, how, judge_again=judge_again)
        except CorralError as error:
            if not _has_given_up(caller):
                self.refuse(caller, error)
            raise PermissionError(errno.EPERM, error.message) from None
        if attempt.speaks_for_command:
            process.command.granted.update(
                filter(None, (extent(f.effect, f.rule) for f in admission.approved))
            )
        if answer := admission.answer:
            if how.further:
                process.command.when_saved = partial(totals.report, answer, self.policy)
            # A wrapped agent's exit code says nothing about one of its commands.
            if answer.request and not self._run.wrapped:
                outcomes.expect(self._run.job.run_id, answer.request, answer.channel)
        return whole

    def _wait_for_answer(self, caller: Caller) -> None:
        asking = caller.process.command.asking
        with self._listener.aside():
            while not asking.acquire(timeout=_POLL_SECONDS):
                # On an older kernel, a signal restarts the syscall, which then comes here anew.
                if caller.request and not self._listener.still_waits(caller.request):
                    raise InterruptedError(errno.EINTR, "the caller has gone")
            asking.release()

    def _how_to_ask(self, caller: Caller, preview: Callable[[], str] | None) -> HowToAsk:
        cancelled = partial(_has_given_up, caller)
        return self._run.how_to_ask._replace(
            screen=self._sandbox.borrow_terminal, preview=preview, cancelled=cancelled
        )

    def _preview(self, command: Command, attempt: Attempt, verdict: Verdict) -> Callable[[], str] | None:
        """A dry run of the command that asks, or else of the program that is about to start."""
        if not command.launches and not self._run.wrapped:
            return self._run.how_to_ask.preview
        is_session = any(leader.starts == Starts.ALL for leader in command.leaders)
        whole = (
            next(iter(command.launches.values())) if len(command.launches) == 1 and not is_session else None
        )
        launch = whole or attempt.launch
        if launch is None:
            return None
        job = self._run.job._replace(argv=launch.argv, cwd=launch.cwd, env=dict(launch.env))
        return partial(self._run.preview, job, verdict)

    def _act(self, caller: Caller, shown: str) -> gate.Act:
        process, command = caller.process, caller.process.command
        # No pid: an approval from the queue must fit the same command when it is run again.
        is_plain = shown == command.text or _is_long(command.text)
        who = process.name if is_plain else f"{process.name}, within: {command.text}"
        reason, conversation = self._reason(command), command.conversation
        return gate.Act(shown, self._cwd(caller), "guard", reason, conversation, command.run_id, who)

    def _cwd(self, caller: Caller) -> str:
        try:
            return os.readlink(f"/proc/{caller.thread}/cwd")
        except OSError:
            return self._run.act.cwd

    def _reason(self, command: Command) -> str:
        """The run's, or one that a wrapped agent gave in a comment."""
        return self._run.act.stated_reason or gate.reason_in_comment(command.text)


def _is_long(shown: str) -> bool:
    return "\n" in shown.strip() or len(shown) > _LINE


def _essence(script: str, verdict: Verdict) -> str:
    """Agents wrap a command in set-up that differs each time, so an approval would never fit a retry."""
    parts = dict.fromkeys(finding.command for finding in verdict.findings)
    return "; ".join(parts) if parts and _is_long(script) else script


def _further(findings: Sequence[Finding], policy: Policy) -> Callable[[], Further] | None:
    """Measures what else a yes would cover, if anything."""
    for kind in (FURTHER_DELETIONS, FURTHER_OVERWRITES):
        for finding in findings:
            if extent(finding.effect, finding.rule) == kind:
                return partial(further.measure, kind, finding.effect.targets[0].path or "/", policy)
    return None


def _use_prepaid(command: Command, tallies: Sequence[Tally], *, has_parts: bool) -> None:
    for tally in tallies:
        paid = max(command.prepaid.get(tally.key, 0), tally.amount)
        command.prepaid[tally.key] = paid if has_parts else paid - tally.amount


def _has_given_up(caller: Caller) -> bool:
    """Whether the process has gone, or a signal to end it waits behind its syscall."""
    if not caller.request:
        return False
    try:
        pending = int(proc.status_field(caller.thread, "ShdPnd"), 16)
    except OSError:
        return True
    return bool(pending & _INTERRUPTS) or not caller.process.is_alive()

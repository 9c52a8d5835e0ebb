"""Takes what a process attempts to the judge, and to the gate if it does not simply pass."""

import errno
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from corral import gate, judge
from corral.approval import HowToAsk
from corral.base import locations, text
from corral.base.errors import CorralError, Refused
from corral.guard.intercept import kernel
from corral.guard.intercept.listener import Listener
from corral.guard.process import tree
from corral.guard.process.command import Command
from corral.guard.process.permits import DELETING
from corral.guard.process.tree import Caller, Starts
from corral.guard.run import Run
from corral.model.calls import ToolCall
from corral.model.effects import Effect, Finding, Tally, Target, Verdict, strictest
from corral.model.policy import Policy
from corral.sandbox import Box

# In `Command.granted`: the default table's question about deleting a person's files.
DELETIONS = "deletions"
_POLL_SECONDS = 0.2
_LINE = 200
_INTERRUPTS = 1 << 1 | 1 << 14  # SIGINT and SIGTERM, in a mask of signals


class Case(NamedTuple):
    # What a person is shown.
    text: str
    judge: Callable[[], Verdict]
    # Whether a finding needs no question, because an earlier approval covers it.
    covered: Callable[[Finding], bool]
    # A script or a wrapper, whose parts will each be seen again.
    has_parts: Callable[[], bool] = lambda: False
    # Whether a yes to a deletion stands for the rest of the command's.
    speaks_for_command: bool = True


class Reporter:
    def __init__(self, run: Run, box: Box, listener: Listener) -> None:
        self.policy = run.job.policy
        self._run = run
        self._box = box
        self._listener = listener
        # The command whose refusal the runner will report, with exit code 126.
        self.reported: Command | None = None

    def settle(self, caller: Caller, case: Case) -> Verdict:
        """Returns the whole verdict if the act may happen. Else raises PermissionError."""
        command = caller.process.command
        while True:
            whole = case.judge()
            if whole.decision == "ask" and command.recorded():
                whole = case.judge()
            if self._passes(self._outstanding(whole, case, command), case, command):
                break
            self.stop_if_refused(command)
            if command.asking.acquire(blocking=False):
                try:
                    whole = self._admit(caller, case, whole)
                finally:
                    command.asking.release()
                break
            self._wait_for_answer(caller)
        _use_prepaid(command, whole.tallies, has_parts=case.has_parts())
        return whole

    def admit_call(self, caller: Caller, call: ToolCall) -> str:
        """A tool's call, passed on by a corral inside the sandbox. Returns the refusal, or else nothing."""
        judged = partial(judge.effects, [call.effect], call.text, self.policy)
        act = gate.Act(
            call.text, self._cwd(caller), "tool", call.reason, call.conversation, self._run.job.run_id
        )
        try:
            with self._listener.aside():
                gate.admit(
                    act,
                    judged(),
                    self.policy,
                    self._how_to_ask(caller)._replace(preview=None),
                    judge_again=judged,
                )
        except CorralError as error:
            return str(error)
        return ""

    def _how_to_ask(self, caller: Caller) -> HowToAsk:
        return self._run.how_to_ask._replace(screen=self._box.screen, cancelled=lambda: _has_given_up(caller))

    def _cwd(self, caller: Caller) -> str:
        try:
            return os.readlink(f"/proc/{caller.thread}/cwd")
        except OSError:
            return self._run.act.cwd

    def stop_if_refused(self, command: Command) -> None:
        if command.refusal:
            raise PermissionError(errno.EPERM, "the command was refused")

    def report_denial(self, caller: Caller, path: str, message: str, *, once: bool = True) -> None:
        """Say and log why a write failed, as a rule once for a command. The command goes on."""
        command = caller.process.command
        if once and "denial" in command.said:
            return
        command.said.add("denial")
        target = Target(path, path)
        effect = Effect(
            "path.denied", "write", "reversible", caller.process.argv, message, "", (target,), "deny"
        )
        shown = text.command_line(caller.process.argv)
        verdict = judge.effects([effect], shown, self.policy._replace(rules=()), live=True)
        try:
            gate.admit(self._act(caller, shown), verdict, self.policy)
        except CorralError:
            self.tell(caller, message)

    def warn_unkept(self, caller: Caller, what: str, why: str) -> None:
        """Once for a command: a change that loses too little to ask about could not be kept."""
        if "unkept" not in caller.process.command.said:
            caller.process.command.said.add("unkept")
            self.tell(caller, f"changes to {what} cannot be undone: {why}")

    def tell(self, caller: Caller, message: str) -> None:
        """Write to the command's own stderr, where an agent reads it."""
        for process in (*caller.process.command.leaders, caller.process):
            if process.is_alive() and (fd := kernel.stderr_of(process.pid)) is not None:
                try:
                    with self._listener.aside():  # a pipe may be full
                        text.say(message, fd)
                finally:
                    os.close(fd)
                return
        text.say(message)

    def _outstanding(self, verdict: Verdict, case: Case, command: Command) -> Verdict:
        """The verdict without what was already approved or counted."""
        owed = [t._replace(amount=t.amount - command.prepaid.get(t.key, 0)) for t in verdict.tallies]
        # Counted twice, the same files could seem to cross a threshold.
        counted = {t.key.split(":", 2)[2] for t in owed if t.amount <= 0 and t.key.startswith("count:")}

        def is_open(finding: Finding) -> bool:
            if finding.needs.reason and not self._reason(command):
                return True
            if finding.decision == "allow" or finding.rule in counted:
                return False
            return finding.decision == "deny" or not (
                _grant(finding) in command.granted or case.covered(finding)
            )

        findings = tuple(filter(is_open, verdict.findings))
        decision = strictest(*(finding.decision for finding in findings))
        tallies = tuple(tally for tally in owed if tally.amount > 0)
        return verdict._replace(decision=decision, findings=findings, tallies=tallies)

    def _passes(self, verdict: Verdict, case: Case, command: Command) -> bool:
        """What passes is counted, but not logged: a build starts thousands of programs."""
        if verdict.findings or not verdict.tallies:
            return not verdict.findings
        from corral.store import counters

        # The locks in the order in which the gate takes them.
        with self._listener.aside(), counters.turn(), self._listener.turn:
            verdict = self._outstanding(case.judge(), case, command)  # another run may have counted since
            if verdict.findings or counters.over_limit(verdict.tallies):
                return False
            counters.spend(verdict.tallies)
        return True

    def _admit(self, caller: Caller, case: Case, whole: Verdict) -> Verdict:
        command = caller.process.command
        how = self._run.how_to_ask._replace(screen=self._box.screen, cancelled=lambda: _has_given_up(caller))

        def judge_again() -> Verdict:
            nonlocal whole
            with self._listener.turn:
                whole = case.judge()
                return self._outstanding(whole, case, command)

        verdict = self._outstanding(whole, case, command)
        act = self._act(caller, _essence(case, verdict))
        if case.speaks_for_command and DELETIONS in map(_grant, verdict.findings):
            act = act._replace(process=f"{act.process} (a yes also covers its further deletions)")
        try:
            with self._listener.aside():
                admission = gate.admit(act, verdict, self.policy, how, judge_again=judge_again)
        except CorralError as error:
            if not _has_given_up(caller):
                self.refuse(caller, error)
            raise PermissionError(errno.EPERM, error.message) from None
        if case.speaks_for_command:
            command.granted.update(filter(None, map(_grant, admission.approved)))
        return whole

    def refuse(self, caller: Caller, error: CorralError) -> None:
        command = caller.process.command
        command.refusal = str(error) if isinstance(error, Refused) else f"refused: {error}"
        # A program that may be an agent could run on for hours, so it is told at once.
        if command is not self.reported or any(p.starts != Starts.NONE for p in command.leaders):
            command.said.add("refusal")
            self.tell(caller, command.refusal)

    def _wait_for_answer(self, caller: Caller) -> None:
        asking = caller.process.command.asking
        with self._listener.aside():
            while not asking.acquire(timeout=_POLL_SECONDS):
                # On an older kernel, a signal restarts the syscall, which then comes here anew.
                if caller.request and not self._listener.still_waits(caller.request):
                    raise InterruptedError(errno.EINTR, "the caller has gone")
            asking.release()

    def _act(self, caller: Caller, shown: str) -> gate.Act:
        act, process = self._run.act, caller.process
        try:
            cwd = os.readlink(f"/proc/{caller.thread}/cwd")
        except OSError:
            cwd = act.cwd
        # No pid: an approval from the queue must fit the same command when it is run again.
        within = process.command.text
        who = process.name if shown == within or _is_long(within) else f"{process.name}, within: {within}"
        reason = self._reason(process.command)
        return gate.Act(shown, cwd, "guard", reason, act.conversation, process.command.run_id, who)

    def _reason(self, command: Command) -> str:
        """The run's, or one that a wrapped agent gave in a comment."""
        return self._run.act.stated_reason or gate.Act(command.text, "").stated_reason


def _is_long(shown: str) -> bool:
    return "\n" in shown.strip() or len(shown) > _LINE


def _essence(case: Case, verdict: Verdict) -> str:
    """Agents wrap a command in set-up that differs each time, so an approval would never fit a retry."""
    parts = dict.fromkeys(finding.command for finding in verdict.findings)
    return "; ".join(parts) if parts and case.has_parts() and _is_long(case.text) else case.text


def with_finding(verdict: Verdict, effect: Effect, shown: str, policy: Policy) -> Verdict:
    """Add a question that no rule of the policy can lift."""
    added = judge.effects([effect], shown, policy._replace(rules=()), live=True).findings
    decision = strictest(verdict.decision, *(finding.decision for finding in added))
    return verdict._replace(
        decision=decision, findings=(*verdict.findings, *added), sha256=locations.sha256(shown)
    )


def _grant(finding: Finding) -> str:
    """What a yes to this finding settles for the rest of the command. Empty if only itself."""
    effect = finding.effect
    if effect.rule == "guard.cannot-keep":
        return effect.reason.partition(": ")[2]
    if effect.verb not in DELETING or not effect.targets or not all(t.path for t in effect.targets):
        return ""
    return DELETIONS if finding.rule == effect.rule else f"rule {finding.rule}"


def _use_prepaid(command: Command, tallies: Sequence[Tally], *, has_parts: bool) -> None:
    for tally in tallies:
        paid = max(command.prepaid.get(tally.key, 0), tally.amount)
        command.prepaid[tally.key] = paid if has_parts else paid - tally.amount


def _has_given_up(caller: Caller) -> bool:
    """Whether the process has gone, or a signal to end it waits behind its syscall."""
    if not caller.request:
        return False
    try:
        pending = int(tree.status_field(caller.thread, "ShdPnd"), 16)
    except (OSError, StopIteration):
        return True
    return bool(pending & _INTERRUPTS) or not caller.process.is_alive()

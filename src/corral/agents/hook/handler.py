"""`corral hook`: judge one tool call before a client makes it. Whatever goes wrong blocks the call."""

import _signal  # type: ignore[import-not-found]
import json
import os
import time
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from corral import gate, judge, policy
from corral.agents import claude, flags
from corral.agents.clients import CLIENTS, HOOKS
from corral.agents.hook import events, tools
from corral.agents.hook.events import Event
from corral.agents.hook.tools import Access
from corral.approval import Answer, Channel, HowToAsk, Question
from corral.base import locations
from corral.base.confinement import confinement
from corral.base.errors import CorralError, UsageError
from corral.base.text import printable, say, short_path
from corral.model.effects import Effect, Verdict
from corral.model.policy import Options, Policy
from corral.model.scope import PathRule

BLOCKED = 2
# What corral keeps back, of the time that it has, to give up in good order.
_SPARE_SECONDS = 5


class Usage(NamedTuple):
    agent: str
    options: Options
    # Whether corral-shell then runs each command, as `corral init claude` sets it up.
    prefix: bool
    seconds: float


def main(args: list[str]) -> int:
    usage = _parse(args)
    _block_on_signals(usage)
    try:
        call = _Call(_read_event(), usage)
        call.judge()
    except CorralError as error:
        return _block(usage.agent, str(error))
    if call.questions:
        reason = "corral: this needs your approval\n" + "\n".join(q.text() for q in call.questions)
        ask = {"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason}
        _reply({"hookSpecificOutput": ask})
    elif usage.agent == "cursor":
        # With failClosed, Cursor takes silence for a failure.
        _reply({"permission": "allow"})
    return 0


def _parse(args: list[str]) -> Usage:
    given = flags.parse(args, ("agent", "timeout", *flags.POLICY_FLAGS), ("prefix",))
    agent = given.get("agent", ["claude"])[-1]
    if agent not in HOOKS:
        raise UsageError(f"corral has no hook for {agent}", f"--agent is one of {', '.join(HOOKS)}.")
    if "prefix" in given and agent != "claude":
        raise UsageError("--prefix is for Claude Code only")
    seconds = flags.seconds(given) or HOOKS[agent].default_seconds - _SPARE_SECONDS
    return Usage(agent, flags.to_options(given), "prefix" in given, seconds)


def _block_on_signals(usage: Usage) -> None:
    """A client runs the command if its hook dies or takes too long, so neither may happen."""

    def give_up(number: int, _frame: object) -> NoReturn:
        why = f"took more than {usage.seconds:g} seconds" if number == _signal.SIGALRM else "was interrupted"
        os._exit(_block(usage.agent, f"the hook {why}, so the call is blocked"))

    for number in (_signal.SIGALRM, _signal.SIGTERM, _signal.SIGHUP, _signal.SIGQUIT):
        _signal.signal(number, give_up)
    _signal.setitimer(_signal.ITIMER_REAL, usage.seconds)


def _read_event() -> Event:
    if os.isatty(0):
        raise events.BadEvent("stdin is a terminal")
    with open(0, "rb", closefd=False) as stdin:
        return events.read(stdin.read(events.LARGEST + 1))


def _block(agent: str, message: str) -> int:
    say(message)
    reason = f"corral: {printable(message, keep_lines=True)}"
    if agent == "cursor":
        _reply({"permission": "deny", "user_message": reason, "agent_message": reason})
    if agent == "copilot":
        # The model reads this, and not stderr.
        _reply({"permissionDecision": "deny", "permissionDecisionReason": reason})
    return BLOCKED


def _reply(fields: dict[str, object]) -> None:
    print(json.dumps(fields), flush=True)


def _astray(access: Access, policy: Policy) -> Effect | None:
    """Tell the agent where its commands' /tmp is, if it has taken the host's for it."""
    path = access.path
    if not policy.scope.in_private_tmp(path):
        return None
    theirs = policy.scope.host_path(path)
    if access.how == "read" and (os.path.lexists(path) or not os.path.lexists(theirs)):
        return None
    from corral.sandbox.backends import landlock

    # Under Landlock, commands see the host's /tmp.
    if policy.sandbox == "landlock" or os.path.isdir(landlock.own_folder(policy.workspace)):
        return None
    reason = "your commands have a /tmp of their own, and this tool would use another"
    hint = f"Give this tool the path {theirs}, which commands see as {path}."
    return Effect("tool.tmp", "call", "read", (), reason, hint, decision="deny")


class _Call:
    """One tool call on its way through the gate. `judge` returns if the client may go on."""

    def __init__(self, event: Event, usage: Usage) -> None:
        self.event, self.usage = event, usage
        self.deadline = time.monotonic() + usage.seconds - min(_SPARE_SECONDS, usage.seconds / 4)
        self.parent = os.getppid()
        # Gemini and Copilot set it too.
        started_in = None if usage.agent in ("codex", "cursor") else os.environ.get("CLAUDE_PROJECT_DIR")
        # Not the event's folder, if it can be helped: that follows the agent's `cd`.
        self.project = started_in or event.project or (os.getcwd() if usage.agent == "codex" else event.cwd)
        self.policy = policy.load(usage.options, self.project)
        if usage.prefix:
            self.policy = claude.with_session_folder(self.policy)
        # Those that the client is to ask in its own dialog.
        self.questions: list[Question] = []

    def judge(self) -> None:
        if not tools.is_shell(self.event) and confinement():
            self._judge_confined_tool()
        elif not tools.is_shell(self.event):
            self._judge_tool()
        elif self.usage.prefix and not confinement():
            self._hand_over(*tools.command(self.event))
        elif confinement() != "guarded":  # a guard takes each command to the outer gate by itself
            command, cwd = tools.command(self.event)
            self._admit(command, cwd, lambda: judge.script(command, self.policy, cwd, sandboxed=False))

    def _judge_confined_tool(self) -> None:
        """Under `corral claude` the sandbox and the guard see to the tool's files. That leaves the call."""
        text = tools.describe(self.event.tool, self.event.arguments)
        call = tools.effects(self.event, [], self.policy.scope, offline=False)[:1]
        self._admit(text, self.event.cwd, lambda: judge.effects(call, text, self.policy))

    def _hand_over(self, command: str, cwd: str) -> None:
        """Ask now, while the client is patient. The prefix then admits, records and runs the command."""
        from corral.store import handoffs

        if not claude.is_our_prefix(os.environ.get(claude.PREFIX_VARIABLE, "")):
            raise CorralError(
                f"{claude.PREFIX_VARIABLE} no longer names corral-shell, so this would not be sandboxed",
                "Tell the user: `corral doctor` finds the setting that changed it.",
            )
        # An earlier question about the same command may have been answered with no.
        handoffs.take(claude.pid(), command)
        if judge.script(command, self.policy, cwd).decision != "allow":
            self._rehearse(command, cwd)
        if self.questions:
            gate.record_question(self.questions[-1], self.policy)
        asked = self.questions[-1].sha256 if self.questions else ""
        seconds = claude.seconds_for(self.event.arguments) if self.event.tool == "Bash" else None
        handoff = handoffs.Handoff(self.project, asked, True, "dialog", seconds)
        handoffs.leave(claude.pid(), command, handoff, self.policy.approval.expiry_seconds)

    def _rehearse(self, command: str, cwd: str) -> None:
        from corral import runner

        request = runner.Request(
            argv=("bash", "-c", "--", command),
            script=command,
            cwd=cwd,
            env=runner.original_environment(),
            conversation=self.event.conversation,
            how_to_ask=self._how_to_ask(),
        )
        runner.rehearse(request, self.policy)

    def _judge_tool(self) -> None:
        event, scope = self.event, self.policy.scope
        touched = [access for access in tools.accesses(event) if not self._is_agents_own(access)]
        found = tools.effects(event, touched, scope, offline=self.policy.network.mode != "host")
        if self.usage.prefix:
            found += filter(None, (_astray(access, self.policy) for access in touched))
        text = tools.text(event, touched, scope.workspace)
        admission = self._admit(
            text, event.cwd, lambda: judge.effects(found, text, self.policy, sandboxed=False)
        )
        if any(access.how != "read" for access in touched):
            self._keep(touched, admission.id, text)

    def _is_agents_own(self, access: Access) -> bool:
        """The client may read its home and write its notes there, and use its commands' /tmp."""
        if self.usage.prefix and locations.inside(access.path, self.policy.scope.tmp):
            return True
        home = CLIENTS[self.usage.agent].home
        folder = home.path
        is_note = any(
            PathRule(f"{folder}/{note}", "", base=folder).covers(access.path) for note in home.notes
        )
        is_read = access.how == "read" and locations.inside(access.path, folder)
        return (is_note or is_read) and self.policy.scope.access(access.path) == "outside"

    def _keep(self, touched: list[Access], run_id: str, text: str) -> None:
        from corral.agents.hook import tool_backup
        from corral.store.trash import CannotKeep

        try:
            tool_backup.keep(self.event, touched, run_id, text.rpartition(" #")[0], self.policy)
        except CannotKeep as error:
            names = ", ".join(short_path(access.path, self.policy.workspace) for access in touched)
            reason = f"changes {names}, which cannot be undone: {error.why}"
            loss = Effect("tool.no-undo", "overwrite", "destructive", (), reason, tool=self.event.tool)
            self._admit(
                text, self.event.cwd, lambda: judge.effects([loss], text, self.policy, sandboxed=False)
            )

    def _admit(self, text: str, cwd: str, verdict: Callable[[], Verdict]) -> gate.Admission:
        act = gate.Act(text, cwd, "hook", conversation=self.event.conversation)
        how = self._how_to_ask()._replace(preview=lambda: self._preview(verdict()))
        return gate.admit(act, verdict(), self.policy, how, judge_again=verdict)

    def _preview(self, verdict: Verdict) -> str:
        from corral.agents.hook import tool_preview

        if tools.is_shell(self.event):
            return tool_preview.of_command(*tools.command(self.event), verdict, self.policy)
        return tool_preview.of_tool(self.event, tools.accesses(self.event), self.policy)

    def _dialog(self) -> "Channel | None":
        def pass_on(question: "Question") -> "Answer":
            self.questions.append(question)
            return Answer(
                True, channel="dialog", reason="left to the client, whose answer the hook does not see"
            )

        usable = self.usage.prefix and self.policy.approval.terminal and claude.has_dialog(self.event.mode)
        return pass_on if usable else None

    def _how_to_ask(self) -> HowToAsk:
        return HowToAsk(
            ask=self._dialog(), cancelled=lambda: os.getppid() != self.parent, deadline=self.deadline
        )

"""`corral hook`: judge one tool call before a client makes it. Whatever goes wrong blocks the call."""

import json
import os
import signal
import time
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from corral import gate, judge, policy
from corral.agents import claude
from corral.agents.clients import CLIENTS, HOOKS
from corral.agents.hook import events, tools
from corral.agents.hook.events import Event
from corral.agents.hook.tools import Access
from corral.approval import Answer, HowToAsk, Question, wording
from corral.base import locations
from corral.base.confinement import confinement
from corral.base.errors import CorralError, UsageError
from corral.base.text import printable, say
from corral.model import flags
from corral.model.effects import Effect, Verdict
from corral.model.policy import Options, Policy
from corral.model.scope import PathRule
from corral.store import handoffs

BLOCKED = 2
# Kept back from the time limit, so that corral can refuse before the client gives up.
_SPARE_SECONDS = 5


class Settings(NamedTuple):
    agent: str
    options: Options
    # Whether corral-shell then runs each command, as `corral init claude` sets it up.
    prefix: bool
    seconds: float


def main(args: list[str]) -> int:
    settings = _parse(args)
    _block_on_signals(settings)
    try:
        call = _Call(_read_event(), settings)
        call.judge()
    except CorralError as error:
        return _block(settings.agent, str(error))
    if call.questions:
        reason = "corral: this needs your approval\n" + "\n".join(map(wording.summary, call.questions))
        ask = {"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason}
        _reply({"hookSpecificOutput": ask})
    elif settings.agent == "cursor":
        # With failClosed, Cursor takes silence for a failure.
        _reply({"permission": "allow"})
    return 0


def _parse(args: list[str]) -> Settings:
    parsed = flags.parse(args, flags.HOOK_FLAGS)
    agent, prefix = parsed.given.get("--agent", "claude"), "--prefix" in parsed.given
    if agent not in HOOKS:
        raise UsageError(f"corral has no hook for {agent}", f"--agent is one of {', '.join(HOOKS)}.")
    if prefix and agent != "claude":
        raise UsageError("--prefix is for Claude Code only")
    seconds = parsed.timeout or HOOKS[agent].default_seconds - _SPARE_SECONDS
    return Settings(agent, parsed.options, prefix, seconds)


def _block_on_signals(settings: Settings) -> None:
    """A client runs the command if its hook dies or takes too long, so neither may happen."""

    def give_up(number: int, _frame: object) -> NoReturn:
        why = (
            f"took more than {settings.seconds:g} seconds" if number == signal.SIGALRM else "was interrupted"
        )
        os._exit(_block(settings.agent, f"the hook {why}, so the call is blocked"))

    for number in (signal.SIGALRM, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, give_up)
    signal.setitimer(signal.ITIMER_REAL, settings.seconds)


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


def _wrong_tmp(access: Access, policy: Policy) -> Effect | None:
    """Refuse a tool's path in the host's /tmp, and name the folder that commands see there."""
    path = access.path
    if not policy.scope.in_private_tmp(path):
        return None
    theirs = policy.scope.host_path(path)
    if access.how == "read" and (os.path.lexists(path) or not os.path.lexists(theirs)):
        return None
    from corral.sandbox import launch

    # Under Landlock, commands see the host's /tmp.
    if launch.chosen_backend(policy) == "landlock":
        return None
    reason = "your commands have a /tmp of their own, and this tool would use another"
    hint = f"Give this tool the path {theirs}, which commands see as {path}."
    return Effect("tool.tmp", "call", "read", (), reason, hint, decision="deny")


class _Call:
    """One tool call on its way through the gate. `judge` returns if the client may go on."""

    def __init__(self, event: Event, settings: Settings) -> None:
        self.event, self.settings = event, settings
        started, parent = time.monotonic(), os.getppid()
        # Gemini and Copilot set it too.
        started_in = None if settings.agent in ("codex", "cursor") else os.environ.get("CLAUDE_PROJECT_DIR")
        # The event's folder is the last resort, since it follows the agent's `cd`.
        self.project = (
            started_in or event.project or (os.getcwd() if settings.agent == "codex" else event.cwd)
        )
        self.policy = policy.load(settings.options, self.project)
        if settings.prefix:
            self.policy = claude.with_session_folder(self.policy)
        # For the client's own dialog.
        self.questions: list[Question] = []
        has_dialog = settings.prefix and self.policy.approval.terminal and claude.has_dialog(event.mode)
        self.how = HowToAsk(
            ask=self._leave_to_dialog if has_dialog else None,
            cancelled=lambda: os.getppid() != parent,
            deadline=started + settings.seconds - min(_SPARE_SECONDS, settings.seconds / 4),
        )

    def judge(self) -> None:
        if not tools.is_shell(self.event):
            self._judge_tool()
        elif self.settings.prefix and not confinement():
            self._hand_over(*tools.command(self.event))
        elif confinement() != "guarded":  # a guard takes each command to the outer gate by itself
            command, cwd = tools.command(self.event)
            self._admit(command, cwd, lambda: judge.script(command, self.policy, cwd, sandboxed=False))

    def _hand_over(self, command: str, cwd: str) -> None:
        """Ask now, before the command's timeout starts. The prefix then admits, records and runs it."""
        if not claude.is_our_prefix(os.environ.get(claude.PREFIX_VARIABLE, "")):
            raise CorralError(
                f"{claude.PREFIX_VARIABLE} no longer names corral-shell, so this would not be sandboxed",
                "Tell the user: `corral doctor` finds the setting that changed it.",
            )
        # An earlier question about the same command may have been answered with no.
        handoffs.take(claude.pid(), command)
        if judge.script(command, self.policy, cwd).decision != "allow":
            from corral import runner

            argv, env = ("bash", "-c", "--", command), runner.original_environment()
            request = runner.Request(argv, cwd, env, command, self.how, conversation=self.event.conversation)
            runner.rehearse(request, self.policy)
        if self.questions:
            gate.record_question(self.questions[-1], self.policy)
        asked = self.questions[-1].sha256 if self.questions else ""
        seconds = claude.seconds_for(self.event.arguments) if self.event.tool == "Bash" else None
        handoff = handoffs.Handoff(self.project, asked, True, "dialog", seconds)
        handoffs.leave(claude.pid(), command, handoff, self.policy.approval.expiry_seconds)

    def _judge_tool(self) -> None:
        event, scope = self.event, self.policy.scope
        if confinement():  # the guard judges the tool's files, which leaves the call itself
            self._admit_effects(tools.describe(event.tool, event.arguments), [tools.call_effect(event, [])])
            return
        touched = [access for access in tools.accesses(event) if not self._is_agents_own(access)]
        found = tools.effects(event, touched, scope, offline=self.policy.network.mode != "host")
        if self.settings.prefix:
            found += filter(None, (_wrong_tmp(access, self.policy) for access in touched))
        changed = tools.changed_paths(touched, scope.workspace)
        text = tools.describe(event.tool, event.arguments, changed)
        admission = self._admit_effects(text, found)
        if not changed:
            return
        from corral.agents.hook import tool_backup

        if why := tool_backup.keep(event, touched, admission.id, f"{event.tool} {changed}", self.policy):
            reason = f"changes {changed}, which cannot be undone: {why}"
            self._admit_effects(
                text, [Effect("tool.no-undo", "overwrite", "destructive", (), reason, tool=event.tool)]
            )

    def _is_agents_own(self, access: Access) -> bool:
        """The client may read its home and write its notes there, and use its commands' /tmp."""
        if self.settings.prefix and locations.inside(access.path, self.policy.scope.tmp):
            return True
        home = CLIENTS[self.settings.agent].home
        folder = home.path
        is_note = any(
            PathRule(f"{folder}/{note}", "", base=folder).covers(access.path) for note in home.notes
        )
        is_read = access.how == "read" and locations.inside(access.path, folder)
        return (is_note or is_read) and self.policy.scope.access(access.path) == "outside"

    def _admit_effects(self, text: str, found: list[Effect]) -> gate.Admission:
        return self._admit(
            text, self.event.cwd, lambda: judge.effects(found, text, self.policy, sandboxed=False)
        )

    def _admit(self, text: str, cwd: str, verdict: Callable[[], Verdict]) -> gate.Admission:
        act = gate.Act(text, cwd, "hook", conversation=self.event.conversation)
        how = self.how._replace(preview=lambda: self._preview(verdict()))
        return gate.admit(act, verdict(), self.policy, how, judge_again=verdict)

    def _preview(self, verdict: Verdict) -> str:
        from corral.agents.hook import tool_preview

        if tools.is_shell(self.event):
            return tool_preview.of_command(*tools.command(self.event), verdict, self.policy)
        return tool_preview.of_tool(self.event, tools.accesses(self.event), self.policy)

    def _leave_to_dialog(self, question: Question) -> Answer:
        self.questions.append(question)
        return Answer(True, channel="dialog", reason="left to the client, whose answer the hook does not see")

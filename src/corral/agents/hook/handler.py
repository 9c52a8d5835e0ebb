"""`corral hook`: judge one tool call before a client makes it. Whatever goes wrong blocks the call."""

import json
import os
import signal
from typing import NoReturn

from corral import gate, judge
from corral.agents import claude
from corral.agents.clients import HOOKS
from corral.agents.hook import events
from corral.agents.hook.call import SPARE_SECONDS, Call, Settings
from corral.agents.hook.events import Event
from corral.approval import Question, wording
from corral.base.confinement import confinement
from corral.base.errors import CorralError, UsageError
from corral.base.text import printable, say
from corral.model import flags
from corral.store import handoffs

BLOCKED = 2


def main(args: list[str]) -> int:
    settings = _parse(args)
    _block_on_signals(settings)
    try:
        questions = _admit(_read_event(), settings)
    except CorralError as error:
        return _block(settings.agent, str(error))
    if questions:
        reason = "\n".join(f"{wording.headline(each)}\n{wording.summary(each)}" for each in questions)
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
    seconds = parsed.timeout or HOOKS[agent].default_seconds - SPARE_SECONDS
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


def _admit(event: Event, settings: Settings) -> list[Question]:
    """Returns if the client may go on, with what it must first ask in its own dialog."""
    is_guarded = confinement() == "guarded"
    if event.is_shell and is_guarded:
        return []  # the guard takes each command to the outer gate by itself
    if event.is_shell:
        call = Call(event, settings)
        _admit_command(call, *call.event.command())
        return call.questions
    from corral.agents.hook import tool_call

    # Unless the hook's own options tighten it, the outer policy is all that counts.
    if is_guarded and not flags.can_tighten(settings.options):
        tool_call.report_to_guard(event, settings)
        return []
    call = Call(event, settings)
    tool_call.admit(call)
    return call.questions


def _admit_command(call: Call, command: str, cwd: str) -> None:
    if call.settings.prefix and not confinement():
        _hand_over(call, command, cwd)
        return
    admission, verdict = call.admit(
        command, cwd, lambda: judge.script(command, call.policy, cwd, sandboxed=False)
    )
    if any(effect.tool == "apply_patch" for effect in verdict.effects) and not confinement():
        from corral.agents.hook import tool_call

        tool_call.keep_patched(call, command, admission, verdict)


def _hand_over(call: Call, command: str, cwd: str) -> None:
    """Ask now, before the command's timeout starts. The prefix then admits, records and runs it."""
    event, policy = call.event, call.policy
    if not claude.is_our_prefix(os.environ.get(claude.PREFIX_VARIABLE, "")):
        raise CorralError(
            f"{claude.PREFIX_VARIABLE} no longer names corral-shell, so this would not be sandboxed",
            "Tell the user: `corral doctor` finds the setting that changed it.",
        )
    # An earlier question about the same command may have been answered with no.
    handoffs.take(claude.pid(), command)
    if judge.script(command, policy, cwd).decision != "allow":
        from corral import runner

        argv, env = ("bash", "-c", "--", command), runner.original_environment()
        request = runner.Request(argv, cwd, env, command, call.how_to_ask, conversation=event.conversation)
        runner.rehearse(request, policy)
    asked = call.questions[-1].sha256 if call.questions else ""
    left: dict[str, Question] = {}
    if call.has_dialog and handoffs.is_retry(key := handoffs.retry_key(command, event.conversation)):
        from corral.approval import deferred

        left = deferred.left_by(key, policy)
    call.questions += left.values()
    for question in call.questions:
        gate.record_question(question, policy)
    seconds = claude.seconds_for(event.arguments) if event.tool == "Bash" else None
    handoff = handoffs.Handoff(
        call.started_in, asked, True, "dialog", seconds, dialog=call.has_dialog, requests=list(left)
    )
    handoffs.leave(claude.pid(), command, handoff, policy.approval.expiry_seconds)

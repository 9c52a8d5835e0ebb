"""`corral-shell`: corral for agents that take a shell, or a prefix without arguments."""

import fcntl
import getopt
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from corral import policy as policies
from corral import runner
from corral.agents import claude, user_commands, workspace
from corral.approval import Answer, Channel, HowToAsk, Question
from corral.base.confinement import confinement
from corral.base.errors import FAILED, CorralError, UsageError
from corral.base.text import quote
from corral.model import flags
from corral.model.policy import Policy
from corral.policy.workspace import current_folder
from corral.sandbox import execute
from corral.shell import agent_scripts
from corral.shell.agent_scripts import ClaudeScript
from corral.store import handoffs
from corral.store.handoffs import Handoff

_USAGE = "Usage: corral-shell [-c] SCRIPT"
_LONGEST_PATH = 4096
# Scripts use descriptors up to 9, and bash itself those from 10 up and from 63 down.
_FIRST_FREE_FD = 100
# A question that the guard asks ends this long before the client stops waiting.
_SPARE_SECONDS = 10


def main(args: list[str]) -> int:
    if args in (["-h"], ["--help"]):
        print(f"{_USAGE}\n\nLike `corral -c SCRIPT`, but it never asks on the terminal.")
        return 0
    if len(args) != 1 or not claude.is_our_prefix(os.environ.get(claude.PREFIX_VARIABLE, "")):
        return _run_script(args, as_prefix=False)
    try:
        return _run_for_claude(args[0])
    except CorralError as error:
        if error.exit_code == FAILED and "SANDBOX_RUNTIME" in os.environ:
            error.hint = "Claude Code's own sandbox is on. Tell the user: `corral init claude` turns it off."
        raise


def _run_for_claude(script: str) -> int:
    if confinement() == "guarded":
        # Under `corral claude`, the outer guard judges each command.
        execute.become(("bash", "-c", script), ".", runner.original_environment())
    if call := agent_scripts.from_claude(script):
        return _run_tool_call(call)
    if "CLAUDE_PROJECT_DIR" in os.environ and not claude.resembles_tool_call(script):
        return _run_users_own(script)
    return _run_script([script], as_prefix=True)


def _run_script(args: list[str], *, as_prefix: bool) -> int:
    switches, script, words = _parse(args)
    handoff = handoffs.take(os.getppid(), script)
    argv = ("bash", *switches, "-c", "--", script, *words)
    policy = _claudes_policy(current_folder()) if as_prefix else policies.load(_flags().options)
    # With arguments, the judge needs the whole bash command to know the script's $1.
    return _run(argv, None if words else script, policy, handoff, may_wait=not as_prefix and not handoff)


def _parse(args: list[str]) -> tuple[list[str], str, list[str]]:
    try:
        given, rest = getopt.getopt(args, "cileux", ["login", "noprofile", "norc"])
    except getopt.GetoptError as error:
        raise UsageError(f"corral-shell: {error.msg}", _USAGE) from None
    if not rest:
        raise UsageError("no script to run", _USAGE)
    # The others ask for startup files, which are never read: they would run unjudged.
    return [name for name, _ in given if name in ("-e", "-u", "-x")], rest[0], rest[1:]


def _run_tool_call(call: ClaudeScript) -> int:
    """Judge the model's command, and run it after the client's preamble."""
    handoff = handoffs.take(claude.pid(), call.command)
    policy = claude.with_session_folder(_claudes_policy(handoff.project if handoff else current_folder()))
    if handoff and handoff.seconds is not None:
        seconds = min(policy.approval.timeout_seconds, max(0, int(handoff.seconds) - _SPARE_SECONDS))
        policy = policy._replace(approval=policy.approval._replace(timeout_seconds=seconds))
    if handoff and handoff.requests and not handoff.expired:
        from corral.approval import deferred

        deferred.approve(handoff.requests, policy)
    with _reporting_folder(call) as script:
        # Past its timeout the client moves on, and a command that was still waiting would run unseen.
        return _run(("bash", "-c", script), call.command, policy, handoff, may_wait=False)


@contextmanager
def _reporting_folder(call: ClaudeScript) -> Iterator[str]:
    """The client follows `cd` through a file that the sandbox cannot write, so a pipe carries it out."""
    if confinement():
        yield f"{call.body} && pwd -P >| {quote(call.cwd_file)}"
        return
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    fd = fcntl.fcntl(writer, fcntl.F_DUPFD, _FIRST_FREE_FD)
    try:
        # The sandbox passes a pipe on only if the command line ends in its name, and never to a dry run.
        yield f"{{ {call.body}\n}} {fd}>&- && {{ pwd -P 2>/dev/null >&{fd} || :; }} # /dev/fd/{fd}"
    finally:
        try:
            folder = os.read(reader, _LONGEST_PATH)
            with open(os.open(call.cwd_file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(folder)
        except OSError:
            pass  # The command failed or exited early, and the client stays where it was.


def _run_users_own(script: str) -> int:
    """A hook, status line or MCP server from the user's settings. Its stdin and stdout are left alone.

    It runs as it did before corral, unless it would run code that a command could have written.
    """
    project, words = os.environ["CLAUDE_PROJECT_DIR"], user_commands.words_of(script)
    policy = _claudes_policy(project)
    # In a worktree, the script may also lie where commands in the project's other checkouts can write.
    others = filter(os.path.isdir, {project, _flags().options.workspace or project} - {policy.workspace})
    scopes = [policy.scope, *(_claudes_policy(folder, folder).scope for folder in others)]
    # Only hooks get CLAUDE_PID.
    if not user_commands.needs_sandbox(
        words, (current_folder(), project), scopes, is_hook="CLAUDE_PID" in os.environ
    ):
        safe_path = {"PYTHONSAFEPATH": "1"} if user_commands.imports_from_its_folder(words) else {}
        execute.become(("/bin/sh", "-c", script), ".", runner.original_environment() | safe_path)
    if env_file := os.environ.get("CLAUDE_ENV_FILE"):
        # A SessionStart hook writes variables there, which only sandboxed commands read.
        policy = policy._replace(scope=policy.scope.with_scratch(os.path.realpath(os.path.dirname(env_file))))
    return _run(("sh", "-c", script), script, policy, None, may_wait=False)


def _flags() -> flags.Parsed:
    try:
        words = json.loads(os.environ.get(claude.OPTIONS_VARIABLE) or "[]")
    except ValueError:
        words = None
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise UsageError(
            f"{claude.OPTIONS_VARIABLE} is not a JSON list of options", 'For example: ["--profile", "strict"]'
        )
    return flags.parse(words, flags.SHELL_FLAGS)


def _claudes_policy(started_in: str, cwd: str = "") -> Policy:
    return workspace.load_policy("claude", _flags().options, started_in, cwd or current_folder())


def _run(
    argv: tuple[str, ...], script: str | None, policy: Policy, handoff: Handoff | None, *, may_wait: bool
) -> int:
    parsed = _flags()
    how = HowToAsk(ask=_answer_from(handoff) if handoff else None, deadline=None if may_wait else 0)
    if handoff and handoff.dialog and script:
        how = how._replace(retry_key=handoffs.retry_key(script, os.environ.get("CLAUDE_CODE_SESSION_ID", "")))
    request = runner.Request(
        argv=argv,
        script=script,
        cwd=current_folder(),
        env=runner.original_environment(),
        reason=parsed.given.get("--reason", ""),
        conversation=agent_scripts.conversation_in(os.environ),
        timeout=parsed.timeout,
        how_to_ask=how,
    )
    return runner.run(request, policy)


def _answer_from(handoff: Handoff) -> Channel:
    def answer(question: Question) -> Answer | None:
        # The dialog's answer does not cover a question that the guard asks later.
        if question.process or not handoff.question:
            return None
        if handoff.expired or question.sha256 != handoff.question:
            why = "the answer came too late" if handoff.expired else "its targets changed after the question"
            return Answer(False, channel=handoff.channel, reason=f"{why}; run it again to ask anew")
        return Answer(handoff.approved, "the user", handoff.channel)

    return answer

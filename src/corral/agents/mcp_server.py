"""`corral mcp`: tools to run and to check a command, over stdio.

The server asks, and corral-shell then admits and runs, as with Claude Code's hook and prefix.
"""

import json
import os
import subprocess
import tempfile
import threading
from typing import IO, Annotated, Any, NamedTuple

import anyio
from mcp.server.mcpserver import Context, Elicit, ElicitationResult, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel, Field

from corral import __version__, policy, runner
from corral.agents import claude
from corral.agents.python import api
from corral.approval import Answer, HowToAsk, Question, wording
from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path, size
from corral.model import flags
from corral.model.policy import Options
from corral.shell import agent_scripts
from corral.store import handoffs

_SHOWN_BYTES = 60_000
# The kernel's limit on one argument.
_LONGEST_COMMAND = 131_000
_GRACE_SECONDS = 5
# MCP does not name conversations. A client starts a server for each, so this process stands for one.
_CONVERSATION = agent_scripts.conversation_in(os.environ) or os.urandom(4).hex()
_INSTRUCTIONS = (
    "Runs bash commands in a sandbox. A command that would lose something needs the user's approval."
    " If one is refused, read why, and do not try to get the same effect another way."
)

Command = Annotated[str, Field(description="A bash command line.")]
Folder = Annotated[str, Field(description="Where it starts: a folder in the workspace.")]
Reason = Annotated[str, Field(description="Why it is needed. The person who approves it reads this.")]


class Consent(BaseModel):
    approve: bool = Field(False, title="Run it")


class Rehearsal(NamedTuple):
    """What the gate says before a run: a refusal, a question for the client's form, or neither."""

    refusal: str = ""
    question: Question | None = None


def serve(options: Options) -> None:
    loaded = policy.load(options)
    if not options.workspace and loaded.workspace in ("/", locations.home()):
        raise CorralError(
            f"{short_path(loaded.workspace)} is no workspace", "Name one: corral mcp --workspace DIR"
        )
    _build(flags.with_absolute_paths(options)._replace(workspace=loaded.workspace), loaded.workspace).run()


def _build(options: Options, workspace: str) -> MCPServer[Any]:
    server: MCPServer[Any] = MCPServer(
        "corral", version=__version__, instructions=_INSTRUCTIONS, log_level="ERROR"
    )

    async def rehearse(command: str, cwd: str, reason: str, ctx: Context[Any, Any]) -> Rehearsal:
        request, given_up = _request(command, _folder(workspace, cwd), reason), threading.Event()
        questions: list[Question] = []

        def set_aside(question: Question) -> Answer:
            questions.append(question)
            return Answer(True)

        try:
            loaded = await anyio.to_thread.run_sync(policy.load, options)
            ask = set_aside if _can_elicit(ctx) and loaded.approval.terminal else None
            request = request._replace(how_to_ask=HowToAsk(ask=ask, cancelled=given_up.is_set))
            await anyio.to_thread.run_sync(runner.rehearse, request, loaded, abandon_on_cancel=True)
        except CorralError as error:
            return Rehearsal(refusal=f"corral: {error}")
        finally:
            given_up.set()
        return Rehearsal(question=questions[-1] if questions else None)

    def ask(rehearsal: Annotated[Rehearsal, Resolve(rehearse)]) -> Elicit[Consent] | Consent:
        if rehearsal.question is None:
            return Consent(approve=False)
        # The SDK binds an answer to this text, and the hash binds the text to the state of the targets.
        shown = f"{_in_full(rehearsal.question)}\n  ({rehearsal.question.sha256[:12]})"
        return Elicit(f"{wording.headline(rehearsal.question)}\n{shown}", Consent)

    async def run(
        command: Command,
        rehearsal: Annotated[Rehearsal, Resolve(rehearse)],
        reply: Annotated[ElicitationResult[Consent], Resolve(ask)],
        cwd: Folder = ".",
        reason: Reason = "",
        timeout_seconds: Annotated[int, Field(gt=0, le=86_400)] = 600,
    ) -> CallToolResult:
        """Run a bash command in the sandbox, and return its output and exit code."""
        if rehearsal.refusal:
            return _result(rehearsal.refusal, failed=True)
        approved = reply.action == "accept" and reply.data.approve
        asked = rehearsal.question.sha256 if rehearsal.question else ""
        handoff = handoffs.Handoff(workspace, asked, approved, "elicitation")
        handoffs.leave(os.getpid(), command, handoff, handoffs.LONGEST_LIFE_SECONDS)
        words = [*flags.from_options(options), "--timeout", str(timeout_seconds), "--reason", reason]
        return await _start(command, _folder(workspace, cwd), words)

    def check(command: Command, cwd: Folder = ".") -> dict[str, Any]:
        """Say whether a bash command would be allowed, asked about or denied, and why. Nothing runs."""
        try:
            return api.check(command, cwd=_folder(workspace, cwd), options=options).to_json()
        except CorralError as error:
            raise ToolError(str(error)) from None

    for tool, reads in ((run, False), (check, True)):
        hints = ToolAnnotations(
            read_only_hint=reads, destructive_hint=not reads, idempotent_hint=reads, open_world_hint=not reads
        )
        server.add_tool(tool, annotations=hints)
    return server


def _folder(workspace: str, cwd: str) -> str:
    folder = "" if "\0" in cwd else os.path.realpath(os.path.join(workspace, cwd))
    if not (locations.inside(folder, workspace) and os.path.isdir(folder)):
        raise ToolError(f"cwd must be a folder in {workspace}")
    return folder


def _request(command: str, cwd: str, reason: str) -> runner.Request:
    if "\0" in command + reason or len((command + reason).encode(errors="replace")) > _LONGEST_COMMAND:
        raise ToolError(f"a command holds no NUL character, and at most {size(_LONGEST_COMMAND)}")
    argv, env = ("bash", "-c", "--", command), runner.original_environment()
    return runner.Request(argv, cwd, env, command, reason=reason, conversation=_CONVERSATION)


def _in_full(question: Question) -> str:
    """A form has no key for details, so it shows them if the summary cuts the command."""
    summary = wording.summary(question)
    is_whole = all(line in summary for line in question.command.splitlines())
    return summary if is_whole else wording.details(question)


def _can_elicit(ctx: Context[Any, Any]) -> bool:
    offer = ctx.client_capabilities.elicitation if ctx.client_capabilities else None
    return offer is not None and (offer.form is not None or offer.url is None)


async def _start(command: str, cwd: str, options: list[str]) -> CallToolResult:
    env = {**os.environ, claude.OPTIONS_VARIABLE: json.dumps(options), "CORRAL_CONVERSATION": _CONVERSATION}
    argv = [locations.launcher("corral-shell"), "-c", "--", command]
    # A file, not a pipe: a server that the command leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        process = await anyio.open_process(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            code = await process.wait()
        finally:
            if process.returncode is None:
                process.terminate()
                with anyio.move_on_after(_GRACE_SECONDS, shield=True):
                    await process.wait()
        return _result(f"{_excerpt(output)}[exit code {code}]", failed=code != 0)


def _excerpt(output: IO[bytes]) -> str:
    fd, half = output.fileno(), _SHOWN_BYTES // 2
    length = os.fstat(fd).st_size
    data = os.pread(fd, _SHOWN_BYTES, 0)
    if length > _SHOWN_BYTES:
        gap = f"\n[{size(length - _SHOWN_BYTES)} left out]\n".encode()
        data = data[:half] + gap + os.pread(fd, half, length - half)
    text = data.decode(errors="replace")
    return text if text.endswith("\n") or not text else text + "\n"


def _result(text: str, *, failed: bool) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=text)], is_error=failed)

"""Read the JSON that a client gives its pre-tool hook. Anything doubtful is an error, and so blocks."""

import json
import os
import re
from typing import Any, NamedTuple

from corral.base.errors import CorralError
from corral.base.text import size

LARGEST = 16_000_000

_SHELLS = ("Bash", "Monitor", "PowerShell", "Shell", "bash", "run_shell_command")
_BEFORE_A_TOOL = ("pretooluse", "beforetool", "beforemcpexecution")
# Cursor's events that carry a tool's arguments at the top level.
_BARE_TOOLS = {"beforeshellexecution": "Shell", "beforereadfile": "Read"}


class BadEvent(CorralError):
    def __init__(self, problem: str) -> None:
        super().__init__(
            f"cannot read the hook's event: {problem}",
            "`corral hook` takes one pre-tool event as JSON on stdin; `corral init AGENT` sets that up.",
        )


class Event(NamedTuple):
    """One tool call that a client is about to make."""

    tool: str
    arguments: dict[str, Any]
    cwd: str
    conversation: str = ""
    # Claude Code's permission mode.
    mode: str = ""
    # Where the client was started, if the event says.
    project: str = ""
    # The client's id for this call, and for the call of which it is a part.
    call_id: str = ""
    parent_call_id: str = ""
    # The file in which the client records the conversation.
    transcript: str = ""
    is_geminis: bool = False

    @property
    def is_shell(self) -> bool:
        # Monitor may watch a WebSocket instead.
        return self.tool in _SHELLS and not (self.tool == "Monitor" and "command" not in self.arguments)

    def command(self) -> tuple[str, str]:
        """A shell tool's script, and the folder in which it starts."""
        folder = self.text("dir_path", "working_directory", "workdir", "cwd")
        folder = unquoted(folder) if self.is_geminis else folder
        return self.required("command"), os.path.realpath(os.path.join(self.cwd, folder))

    def text(self, *names: str) -> str:
        """The first of these arguments that is given: a command or a path."""
        return _text(self.arguments, *names)

    def required(self, *names: str) -> str:
        if not any(isinstance(self.arguments.get(name), str) for name in names):
            raise BadEvent(f"this {self.tool} call has no `{names[0]}` text")
        return self.text(*names)


def unquoted(url: str) -> str:
    """As `urllib.parse.unquote`, which is slow to import, but it leaves %00 alone."""
    return os.fsdecode(
        re.sub(rb"%(?!00)([0-9a-fA-F]{2})", lambda m: bytes([int(m[1], 16)]), os.fsencode(url))
    )


def read(data: bytes) -> Event:
    """The clients' field names differ but do not clash, so one reader serves them all."""
    if len(data) > LARGEST:
        raise BadEvent(f"it is larger than {size(LARGEST)}")
    fields = _object(data, "it")
    name = _text(fields, "hook_event_name")
    if name.lower() in _BARE_TOOLS:
        tool, arguments = _BARE_TOOLS[name.lower()], fields
    elif not name or name.lower() in _BEFORE_A_TOOL:
        tool = _text(fields, "tool_name", "toolName").strip()
        arguments = _arguments(tool, fields.get("tool_input", fields.get("toolArgs")))
    else:
        raise BadEvent(f"{name[:80]} does not come before a tool call")
    if not tool:
        raise BadEvent("it has no `tool_name`")
    roots = fields.get("workspace_roots")
    project = checked("workspace_roots", roots[0]) if isinstance(roots, list) and roots else ""
    cwd = _text(fields, "cwd") or project or os.getcwd()
    if not cwd.startswith("/"):
        raise BadEvent("its `cwd` is not an absolute path")
    conversation = _text(fields, "session_id", "sessionId", "conversation_id")[:200]
    mode = _text(fields, "permission_mode")
    origin = (_text(fields, name) for name in ("tool_use_id", "parent_tool_use_id", "transcript_path"))
    call_id, parent_call_id, transcript = origin
    is_geminis = name.lower() == "beforetool"
    return Event(
        tool, arguments, cwd, conversation, mode, project, call_id, parent_call_id, transcript, is_geminis
    )


def _object(data: bytes | str, what: str) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except RecursionError:
        raise BadEvent(f"{what} is nested too deeply") from None
    except ValueError as error:
        raise BadEvent(f"{what} is not JSON ({error})" if data.strip() else f"{what} is empty") from None
    if not isinstance(value, dict):
        raise BadEvent(f"{what} is not a JSON object")
    return value


def _arguments(tool: str, value: object) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, str):
        # Copilot and Cursor encode the arguments twice, but a patch is plain text.
        return {"command": value} if value.lstrip().startswith("***") else _object(value, "`tool_input`")
    if tool:
        raise BadEvent("its `tool_input` is not a JSON object")
    return {}


def _text(fields: dict[str, Any], *names: str) -> str:
    for name in names:
        if fields.get(name) not in (None, ""):
            return checked(name, fields[name])
    return ""


def checked(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise BadEvent(f"`{name}` is not text")
    # The client would hand the system something other than what corral judged.
    if "\0" in value:
        raise BadEvent(f"`{name}` holds a NUL character")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise BadEvent(f"`{name}` is not valid Unicode") from None
    return value

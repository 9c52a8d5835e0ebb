"""corral's own entries in a client's settings: what they are, and how to find them among the user's."""

import json
import os
import shlex
from collections.abc import Iterator
from itertools import takewhile

from corral.agents import claude
from corral.agents.clients import HOOKS
from corral.agents.setup.settings import Json, Settings
from corral.base import locations
from corral.base.text import command_line, quote
from corral.model import flags
from corral.model.policy import Options

VARIABLES = (claude.PREFIX_VARIABLE, claude.OPTIONS_VARIABLE)

_CLIENT_WAITS = 600
# A client that gives up on a hook may run the command, so corral gives up first.
_CORRAL_WAITS = 570
_COPILOT_DENY = {"permissionDecision": "deny", "permissionDecisionReason": "corral's hook could not run"}


def handler(agent: str, options: Options) -> Json:
    """The hook's entry. Each form blocks the call if corral is missing or crashes."""
    corral = locations.launcher()
    rest = ["--timeout", str(_CORRAL_WAITS), *flags.from_options(options)]
    if agent == "claude":
        # With `args`, the client starts it without a shell, and so without the prefix.
        start = {"type": "command", "command": corral, "args": ["hook", "--prefix", *rest]}
        return start | {"onFailure": "block", "timeout": _CLIENT_WAITS}
    command = command_line([corral, "hook", "--agent", agent, *rest])
    if agent == "cursor":
        return {"command": command, "timeout": _CLIENT_WAITS, "failClosed": True}
    if agent == "copilot":
        # Older versions heed a deny only with exit 0. The first line is corral's reply, if it gave one.
        script = f"{{ {command} || echo {quote(json.dumps(_COPILOT_DENY))}; }} | head -n 1"
        return {"type": "command", "bash": script, "timeoutSec": _CLIENT_WAITS}
    timeout = _CLIENT_WAITS * 1000 if agent == "gemini" else _CLIENT_WAITS
    return {"type": "command", "command": f"{command} || exit 2", "timeout": timeout}


def list_item(agent: str, options: Options) -> Json:
    """What goes into the list of the client's event."""
    entry = handler(agent, options)
    return entry if HOOKS[agent].flat else {"matcher": "*", "hooks": [entry]}


def reporting_hook() -> Json:
    """For a wrapped Claude Code. The guard sees its commands, but no syscall shows the call of a tool."""
    command = command_line([locations.launcher(), "hook", "--timeout", str(_CORRAL_WAITS)])
    return {
        "matcher": "^(?!Bash$)",
        "hooks": [{"type": "command", "command": command, "timeout": _CLIENT_WAITS}],
    }


def add_hook(content: Json, file: Settings, event: str, item: Json) -> None:
    items = content.setdefault("hooks", {}).setdefault(event, [])
    if not isinstance(items, list):
        raise file.error(f"`hooks.{event}` is not a list")
    items.append(item)


def turn_sandbox_off(content: Json) -> None:
    own = content.get("sandbox")
    content["sandbox"] = (own if isinstance(own, dict) else {}) | {"enabled": False}


def variables(agent: str, options: Options) -> dict[str, str]:
    if agent != "claude":
        return {}
    # The prefix must be a bare path, so its flags travel beside it.
    return {
        claude.PREFIX_VARIABLE: locations.launcher("corral-shell"),
        claude.OPTIONS_VARIABLE: json.dumps(flags.from_options(options), ensure_ascii=False),
    }


def words(entry: Json) -> list[str]:
    """The command of any hook or MCP server."""
    command, args = entry.get("bash", entry.get("command")), entry.get("args")
    if not isinstance(command, str):
        return []
    if isinstance(args, list):
        return [command, *map(str, args)]
    try:
        return shlex.split(command.removeprefix("{ "))
    except ValueError:
        return [command]


def hook_argv(entry: Json) -> list[str]:
    """corral's own entry, without what the shell does if it fails."""
    return list(takewhile(lambda word: word != "||", words(entry)))


def is_ours(entry: object) -> bool:
    argv = words(entry) if isinstance(entry, dict) else []
    return argv[1:2] == ["hook"] and os.path.basename(argv[0]) == "corral"


def handlers(content: Json, *events: str) -> Iterator[tuple[Json, Json]]:
    """(group, hook) for each well-formed hook of these events. In a flat list, a hook is its own group."""
    lists = (content.get("hooks", {}).get(event) for event in events)
    for group in (group for groups in lists if isinstance(groups, list) for group in groups):
        if isinstance(group, dict) and isinstance(group.get("hooks"), list):
            yield from ((group, entry) for entry in group["hooks"] if isinstance(entry, dict))
        elif isinstance(group, dict) and "bash" in group:
            yield group, group


def ours(content: Json, agent: str) -> list[tuple[Json, Json]]:
    return [(group, entry) for group, entry in handlers(content, HOOKS[agent].event) if is_ours(entry)]

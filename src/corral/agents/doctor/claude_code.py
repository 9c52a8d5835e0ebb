"""Settings that open the gate in Claude Code."""

import json
import os
import re
from collections.abc import Iterator

from corral.agents import claude, user_commands
from corral.agents.clients import CLIENTS
from corral.agents.doctor.common import Problems, is_older
from corral.agents.setup import entries
from corral.agents.setup.layers import Layer, commented, effective, is_this_installation, read
from corral.agents.setup.settings import Json
from corral.base import locations
from corral.base.text import command_line, short_path
from corral.model.policy import Policy

_FAILS_CLOSED_SINCE = (2, 1, 295)
_DROPS_HOOKS = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_STARTUP_FILES = (".bashrc", ".bash_aliases", ".bash_profile", ".profile", ".zshrc")


def problems(layers: list[Layer], policy: Policy) -> Problems:
    for switch in ("disableAllHooks", "allowManagedHooksOnly"):
        value, source = effective(layers, switch)
        if value and not (switch == "allowManagedHooksOnly" and entries.ours(layers[-1].content, "claude")):
            yield f"{source} sets {switch}, so the hook never runs", "Remove that setting."
    prefix, source = effective(layers, "env", claude.PREFIX_VARIABLE)
    if not is_this_installation(prefix, "corral-shell"):
        cause = (
            f"{source} sets the shell prefix to {json.dumps(prefix)}" if source else "no shell prefix is set"
        )
        yield f"{cause}, so commands are not sandboxed", "Run `corral init claude` in this project."
    options, source = effective(layers, "env", claude.OPTIONS_VARIABLE)
    hooks = [entry for layer in layers for _, entry in entries.ours(layer.content, "claude")]
    if hooks and source and all(_options(entry) != options for entry in hooks):
        yield f"{source} gives the prefix other options than the hook has", "Run `corral init claude` again."
    is_on, source = effective(layers, "sandbox", "enabled")
    if is_on:
        is_managed = source == layers[-1].name
        yield (
            f"{source} turns on the client's own sandbox, in which corral's cannot start, so commands fail",
            "Only its administrator can turn it off."
            if is_managed
            else "`corral init claude` turns it off here.",
        )
    for name in _DROPS_HOOKS:
        value, source = effective(layers, "env", name)
        if (value or os.environ.get(name) or "0") not in ("0", "false"):
            yield f"{name} is set in {source or 'the environment'}, which drops hooks", "Unset it."
    for layer in layers:
        if policy.approval.terminal and any(entries.handlers(layer.content, "PermissionRequest")):
            yield (
                f"a PermissionRequest hook in {layer.name} could answer corral's questions for you",
                "Remove it, or set `approval: {terminal: false}` so that questions go to the queue.",
            )
    yield from _of_startup_files(policy)
    yield from _of_users_commands(layers, policy)
    if is_older("claude", _FAILS_CLOSED_SINCE, policy):
        yield "this version runs a tool when its hook crashes or is missing", "Update it to 2.1.295 or later."


def _options(hook: Json) -> str:
    """A hook's policy options, as the prefix's variable would hold them."""
    return json.dumps(entries.words(hook)[5:], ensure_ascii=False)


def _of_startup_files(policy: Policy) -> Problems:
    for path in (f"{locations.home()}/{name}" for name in _STARTUP_FILES):
        if found := re.search(r"(?m)^[^#\n]*\bclaude\b.* (--bare|--safe-mode|--setting-sources)", read(path)):
            yield f"{short_path(path)} starts it with {found[1]}, which can drop hooks", "Remove that flag."
        if os.path.exists(path) and policy.scope.access(os.path.realpath(path)) == "allowed":
            yield (
                f"a command can rewrite {short_path(path)}, which runs outside the sandbox",
                "Add it to denied_paths.",
            )


def _of_users_commands(layers: list[Layer], policy: Policy) -> Problems:
    """A hook with `args` does not pass through the prefix, which would sandbox it."""
    for layer, entry in _users_hooks(layers):
        if "args" in entry and _needs_sandbox(entry, policy, is_hook=True):
            command = " ".join(entries.words(entry))
            yield (
                f"`{command}` in {layer.name} runs, unconfined, code that commands can write",
                "Write it as one `command`, without `args`; corral then runs it in the sandbox.",
            )


def sandboxed_commands(layers: list[Layer], policy: Policy) -> Problems:
    """The user's hooks and servers that the prefix will put in the sandbox."""
    found = [("hook", entry) for _, entry in _users_hooks(layers) if "args" not in entry]
    if isinstance(status_line := effective(layers, "statusLine")[0], dict):
        found.append(("status line", status_line))
    found += (("MCP server", server) for server in _mcp_servers(policy.workspace))
    for kind, entry in found:
        if _needs_sandbox(entry, policy, is_hook=kind != "MCP server"):
            yield (
                f"the {kind} `{' '.join(entries.words(entry))}` runs code that commands can write,"
                " so it is sandboxed and loses your secret variables",
                "Name those that it needs in scope.allowed_env, which shows them to all commands. Or keep its"
                " script in .claude/hooks, and start that without uv, npm or the like.",
            )


def _users_hooks(layers: list[Layer]) -> Iterator[tuple[Layer, Json]]:
    for layer in layers:
        hooks = entries.handlers(layer.content, *layer.content.get("hooks", {}))
        yield from ((layer, entry) for _, entry in hooks if not entries.is_ours(entry))


def _mcp_servers(workspace: str) -> Iterator[Json]:
    home = os.environ.get(CLIENTS["claude"].home.variable) or locations.home()
    users, projects = commented(f"{home}/.claude.json"), commented(f"{workspace}/.mcp.json")
    for layer, keys in ((users, []), (users, ["projects", workspace]), (projects, [])):
        servers = effective([layer], *keys, "mcpServers")[0]
        if isinstance(servers, dict):
            yield from (server for server in servers.values() if isinstance(server, dict))


def _needs_sandbox(entry: Json, policy: Policy, *, is_hook: bool) -> bool:
    script = command_line(entries.words(entry)) if "args" in entry else str(entry.get("command", ""))
    words = [re.sub(r"\$\{?CLAUDE_PROJECT_DIR\}?", ".", word) for word in user_commands.words_of(script)]
    return user_commands.needs_sandbox(words, (policy.workspace,), [policy.scope], is_hook=is_hook)

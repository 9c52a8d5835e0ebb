"""Settings that open the gate in Claude Code."""

import json
import os
import re
import subprocess

from corral.agents import claude, user_commands
from corral.agents.doctor.layers import Layer, Problems, effective, is_this_installation, read
from corral.agents.setup import entries
from corral.agents.setup.settings import Json
from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.model.policy import Policy

_FAILS_CLOSED_SINCE = (2, 1, 295)
_DROPS_HOOKS = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_STARTUP_FILES = (".bashrc", ".bash_aliases", ".bash_profile", ".profile", ".zshrc")
_PROBE_SECONDS = 60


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
    if (version := _claude_version(policy)) and version < _FAILS_CLOSED_SINCE:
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
    for layer in layers:
        for _, entry in entries.handlers(layer.content, *layer.content.get("hooks", {})):
            if "args" not in entry or entries.is_ours(entry):
                continue
            words = [word.replace("${CLAUDE_PROJECT_DIR}", ".") for word in entries.words(entry)]
            writable = user_commands.names_writable_code(words, (policy.workspace,), policy.scope)
            if writable or user_commands.PROJECT_RUNNERS.intersection(words):
                yield (
                    f"`{' '.join(words)}` in {layer.name} runs, unconfined, code that commands can write",
                    "Write it as one `command`, without `args`; corral then runs it in the sandbox.",
                )


def _claude_version(policy: Policy) -> tuple[int, ...]:
    try:
        program = policy.scope.trusted_program("claude")
        said = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=_PROBE_SECONDS)
    except (CorralError, OSError, subprocess.TimeoutExpired):
        return ()
    return tuple(map(int, re.findall(r"\d+", said.stdout)[:3]))

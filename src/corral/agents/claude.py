"""What Claude Code's environment and scripts tell its hook and its shell prefix."""

import os

from corral.model.policy import Policy

PREFIX_VARIABLE = "CLAUDE_CODE_SHELL_PREFIX"
OPTIONS_VARIABLE = "CORRAL_SHELL_OPTIONS"

# The tests show, for this version, that a hook's "ask" opens the dialog in each of these modes.
DIALOG_SINCE = (2, 1, 358)
DIALOG_MODES = ("default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions")

_BASH_TIMEOUT_MS = 120_000


def is_our_prefix(path: str) -> bool:
    return os.path.basename(path) == "corral-shell"


def pid() -> int:
    given = os.environ.get("CLAUDE_PID", "")
    return int(given) if given.isdecimal() else os.getppid()


def has_dialog(mode: str) -> bool:
    """Whether a person sits at a client that will really show them a hook's question."""
    # As in "claude-code_2-1-358_harness".
    version = [*os.environ.get("AI_AGENT", "").split("_"), ""][1].split("-")
    return (
        os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1"
        and os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "cli"
        and mode in DIALOG_MODES
        and all(part.isdecimal() for part in version)
        and tuple(map(int, version)) >= DIALOG_SINCE
    )


def seconds_for(arguments: dict[str, object]) -> float | None:
    """How long the client waits for a Bash call before it moves on. None for a background task."""
    if arguments.get("run_in_background"):
        return None
    given = arguments.get("timeout") or os.environ.get("BASH_DEFAULT_TIMEOUT_MS", "")
    return (min(int(str(given)[:12]), 10**9) if str(given).isdecimal() else _BASH_TIMEOUT_MS) / 1000


def with_session_folder(policy: Policy) -> Policy:
    """Share the conversation's own temporary folder: its tasks' output, and the model's scratchpad."""
    scope = policy.scope
    folder = os.path.dirname(os.environ.get("CLAUDE_CODE_CHILD_NOTES_DIR", ""))
    is_ours = folder.endswith("/" + os.environ.get("CLAUDE_CODE_SESSION_ID", "\0"))
    # If commands can write there, one could have replaced the folder with a link.
    if not is_ours or scope.writable_root(folder) or os.path.realpath(folder) != folder:
        return policy
    pad, tasks = f"{folder}/scratchpad", f"{folder}/tasks"
    if os.path.isdir(pad) and not os.path.islink(pad):
        scope = scope.with_scratch(pad)
    return policy._replace(scope=scope._replace(readable=(*scope.readable, tasks)))


def resembles_tool_call(text: str) -> bool:
    """Looser than `agent_scripts.from_claude`, so that a script of a new shape is still sandboxed."""
    return (
        os.environ.get("AI_AGENT", "").endswith("_agent")
        or "shell-snapshots/" in text
        or ("eval" in text and "pwd -P" in text)
    )

"""What corral knows of each agent. Teaching it another takes a few lines here."""

import os
from typing import NamedTuple

from corral.base import locations


class Hook(NamedTuple):
    event: str
    # How long the client waits for a hook unless its settings say otherwise.
    default_seconds: int
    # The settings that `corral init` edits: in the workspace, and in the client's home.
    project_file: str
    user_file: str
    # Whether corral's tests run the real client. The others get a snippet instead of an edit.
    tried: bool = True
    # Whether its file has a version, and lists hooks directly instead of in groups with a matcher.
    flat: bool = False


class Home(NamedTuple):
    """The folder in which a client keeps its settings, login and history."""

    name: str
    # The variable that moves it. With `holds_folder`, it names the folder above.
    variable: str = ""
    holds_folder: bool = False
    # Where the client's own tools write plans and notes; globs.
    notes: tuple[str, ...] = ()
    # Copied into a wrapped client's private home, and never back.
    settings: tuple[str, ...] = ()
    # Like `settings`, but beside the folder unless `variable` is set.
    beside: tuple[str, ...] = ()
    # Plain data, copied in and back out. {project} is the workspace as Claude Code spells it.
    logins: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    # History that is never copied back, because resuming it also restores permissions.
    sessions: tuple[str, ...] = ()
    # Of a home that cannot be moved: the folders and JSON files of plain data that stay writable.
    caches: tuple[str, ...] = ()

    @property
    def path(self) -> str:
        moved = os.environ.get(self.variable)
        if moved and not self.holds_folder:
            return os.path.realpath(moved)
        return os.path.realpath(f"{moved or locations.home()}/{self.name}")


class Client(NamedTuple):
    title: str
    home: Home
    hook: Hook | None = None
    # Whether `corral NAME` runs it whole.
    wraps: bool = False
    # The secrets in the environment that it needs when wrapped; globs.
    keys: tuple[str, ...] = ()
    # Files in the workspace from which it takes commands to run, besides those that the profile denies.
    denied: tuple[str, ...] = ()
    # Defaults for its environment, and arguments that go before the user's.
    env: tuple[tuple[str, str], ...] = ()
    args: tuple[str, ...] = ()


CLIENTS = {
    "claude": Client(
        "Claude Code",
        Home(
            ".claude",
            "CLAUDE_CONFIG_DIR",
            notes=("plans", "projects/*/memory", "agent-memory"),
            settings=(
                *("settings.json", "keybindings.json", "CLAUDE.md", "rules", "output-styles"),
                *("agents", "commands", "hooks", "plugins", "skills"),
            ),
            beside=(".claude.json",),
            logins=(".credentials.json",),
            history=("history.jsonl", "projects/{project}*/*.jsonl", "projects/{project}/memory/*.md"),
        ),
        Hook("PreToolUse", 600, ".claude/settings.local.json", "settings.json"),
        wraps=True,
        keys=("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
        env=(("DISABLE_AUTOUPDATER", "1"),),
    ),
    "codex": Client(
        "Codex",
        Home(
            ".codex",
            "CODEX_HOME",
            notes=("memories",),
            settings=("config.toml", "hooks.json", "AGENTS.md", "agents", "prompts", "rules", "skills"),
            logins=("auth.json",),
            history=("history.jsonl",),
            sessions=("sessions/*/*/*/*.jsonl",),
        ),
        Hook("PreToolUse", 600, ".codex/hooks.json", "hooks.json"),
        wraps=True,
        keys=("OPENAI_*", "CODEX_API_KEY", "AZURE_OPENAI_API_KEY"),
        # Its own sandbox cannot start inside corral's, which takes its place.
        args=("-c", "sandbox_mode=danger-full-access"),
    ),
    "gemini": Client(
        "Gemini CLI",
        Home(
            ".gemini",
            "GEMINI_CLI_HOME",
            holds_folder=True,
            notes=("GEMINI.md", "tmp/*/*/plans", "tmp/*/memory"),
            settings=(
                *("settings.json", "trustedFolders.json", "keybindings.json", "GEMINI.md", ".env"),
                *("agents", "commands", "extensions", "policies", "skills"),
            ),
            logins=("oauth_creds.json", "google_accounts.json"),
            history=("tmp/*/.project_root", "tmp/*/chats/*.jsonl"),
        ),
        Hook("BeforeTool", 60, ".gemini/settings.json", "settings.json"),
        wraps=True,
        keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        denied=(".env",),
    ),
    # Its history is in the workspace. It can be given no home of its own, so the real one stays read-only.
    "aider": Client(
        "aider",
        Home(".aider", logins=("oauth-keys.env",), caches=("caches", "installs.json", "analytics.json")),
        wraps=True,
        keys=("*_API_KEY",),
        # It unpickles its tags cache.
        denied=(".env", ".aider.tags.cache*"),
        env=(("AIDER_CHECK_UPDATE", "false"),),
    ),
    "cursor": Client(
        "Cursor",
        Home(".cursor", notes=("plans",)),
        Hook("preToolUse", 30, ".cursor/hooks.json", "hooks.json", tried=False, flat=True),
    ),
    "copilot": Client(
        "Copilot CLI",
        Home(".copilot", "COPILOT_HOME", notes=("session-state",)),
        Hook("preToolUse", 30, ".github/hooks/corral.json", "hooks/corral.json", flat=True),
    ),
}
HOOKS = {name: client.hook for name, client in CLIENTS.items() if client.hook}

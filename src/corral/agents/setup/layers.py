"""The settings files of a client, and which of them decides."""

import json
import os
import re
from typing import NamedTuple

from corral.agents.clients import CLIENTS, HOOKS
from corral.agents.setup import entries, settings
from corral.agents.setup.settings import Json
from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.git import worktrees

_MANAGED = {"claude": "/etc/claude-code/managed-settings.json", "gemini": "/etc/gemini-cli/settings.json"}


class Layer(NamedTuple):
    """One of a client's settings files. Later ones win."""

    path: str
    content: Json

    @property
    def name(self) -> str:
        return short_path(self.path)


def files(agent: str, workspace: str) -> list[str]:
    own = [f"{CLIENTS[agent].home.path}/{HOOKS[agent].user_file}"]
    own += [f"{workspace}/.claude/settings.json"] if agent == "claude" else []
    own += [
        f"{folder}/{HOOKS[agent].project_file}" for folder in (workspace, settings_root(agent, workspace))
    ]
    return list(dict.fromkeys(own + ([_MANAGED[agent]] if agent in _MANAGED else [])))


def settings_root(agent: str, workspace: str) -> str:
    """In a worktree, Claude Code also reads the main checkout's local settings, and those win."""
    checkout = next(worktrees.around(workspace), None)
    return checkout.main_root if agent == "claude" and checkout and checkout.root == workspace else workspace


def has_corral(agent: str, path: str) -> bool:
    """Whether a settings file starts corral's hook. A client drops a file that it cannot read."""
    try:
        return bool(entries.ours(load(path).content, agent))
    except CorralError:
        return False


def load(path: str) -> Layer:
    return Layer(path, settings.load(path).parse())


def read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def commented(path: str) -> Layer:
    """A JSON file that may have lines of comments, as Copilot's do. Empty if it cannot be read."""
    try:
        content = json.loads(re.sub(r"(?m)^\s*//.*", "", read(path)))
    except (ValueError, RecursionError):
        content = None
    return Layer(path, content if isinstance(content, dict) else {})


def mentions_corral(path: str) -> bool:
    return bool(re.search(r"""["/]corral(-shell"|",|'? hook)""", read(path)))


def effective(layers: list[Layer], *keys: str) -> tuple[object, str]:
    """A setting's value once the layers are merged, and the file that sets it."""
    for layer in reversed(layers):
        value: object = layer.content
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value, layer.name
    return None, ""


def is_this_installation(path: object, name: str) -> bool:
    try:
        return isinstance(path, str) and os.path.samefile(path, locations.launcher(name))
    except (OSError, ValueError):
        return False

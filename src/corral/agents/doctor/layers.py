"""The settings files of a client, and which of them decides."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from corral.agents.clients import CLIENTS, HOOKS
from corral.agents.setup import settings
from corral.agents.setup.settings import Json
from corral.base import locations
from corral.base.text import short_path

_MANAGED = {"claude": "/etc/claude-code/managed-settings.json", "gemini": "/etc/gemini-cli/settings.json"}

# What is wrong, and how to mend it.
Problems = Iterator[tuple[str, str]]


class Layer(NamedTuple):
    """One of a client's settings files. Later ones win."""

    path: str
    content: Json

    @property
    def name(self) -> str:
        return short_path(self.path)


def files(agent: str, workspace: str) -> list[str]:
    shared = [f"{workspace}/.claude/settings.json"] if agent == "claude" else []
    own = [
        f"{CLIENTS[agent].home.path}/{HOOKS[agent].user_file}",
        *shared,
        f"{workspace}/{HOOKS[agent].project_file}",
    ]
    return list(dict.fromkeys(own + ([_MANAGED[agent]] if agent in _MANAGED else [])))


def load(path: str) -> Layer:
    return Layer(path, settings.load(path).parse())


def read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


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

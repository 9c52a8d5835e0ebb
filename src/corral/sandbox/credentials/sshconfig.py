"""What the user's ssh configuration needs besides itself, and what of it cannot work in a sandbox."""

import glob
import os
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from corral.base import locations
from corral.model.scope import Scope
from corral.sandbox.plan import private_files

# GIT_SSH_COMMAND takes the place of core.sshCommand, so it has to run that itself.
GITS_SSH = """sh -c "$(git config core.sshCommand || echo ssh)"' "$@"' ssh"""


class Config(NamedTuple):
    # Files that it includes, and the sockets of the agents that it names.
    paths: tuple[str, ...] = ()
    # It sets ControlPath. ssh fails if it cannot make that socket, and a later command could use one.
    shares_connections: bool = False


def main_file() -> str:
    return f"{locations.home()}/.ssh/config"


def read(scope: Scope) -> Config:
    files, agents, shares = [main_file()], [], False
    for file in files:
        # What a command can write must not choose what a grant shows.
        if scope.writable_root(file) or scope.writable_root(os.path.realpath(file)):
            continue
        for keyword, values in _settings(private_files.read(file)):
            shares |= keyword == "controlpath"
            for path in _existing(values) if keyword in ("include", "identityagent") else ():
                if keyword == "identityagent":
                    agents += [] if os.path.isfile(path) or os.path.isdir(path) else [path]
                elif (
                    path not in files
                    and os.path.isfile(path)
                    and b"PRIVATE KEY" not in private_files.read(path)
                ):
                    files.append(path)
    return Config((*files[1:], *agents), shares)


def copy_without_sharing() -> str:
    """A file to show in place of the main one. Of a setting's values ssh takes the first."""
    content = b"ControlPath none\n" + private_files.read(main_file())
    path = f"{locations.state_folder('placeholders')}/ssh-config-{locations.sha256(repr(content))[:16]}"
    return private_files.write_once(path, content)


def _settings(text: bytes) -> Iterator[tuple[str, str]]:
    for line in os.fsdecode(text).splitlines():
        if words := line.replace("=", " ", 1).split(None, 1):
            yield words[0].lower(), "".join(words[1:])


def _existing(values: str) -> list[str]:
    try:
        words = shlex.split(values, comments=True)
    except ValueError:
        return []
    home = locations.home()
    spelled = (word[2:] if word.startswith("~/") else os.path.join(".ssh", word) for word in words)
    found = (name for pattern in spelled for name in sorted(glob.glob(pattern, root_dir=home)))
    return [os.path.normpath(os.path.join(home, name)) for name in found]

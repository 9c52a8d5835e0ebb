"""git's configuration can name programs, which the host's git would run outside the sandbox."""

import os

from corral.evidence import git
from corral.git import readonly
from corral.git.config import is_safe
from corral.linux import libc
from corral.model.scope import Scope


def unsafe_change(scope: Scope, path: str, content: bytes) -> str | None:
    """Why the configuration file at `path` may not get this content."""
    try:
        with open(libc.memfd_create("config"), "wb") as copy:
            copy.write(content)
            copy.flush()
            entries = _entries(scope, f"/proc/self/fd/{copy.fileno()}")
        doubtful = [each for each in entries if not (is_safe(*each) or _is_own_checkout(scope, path, *each))]
        had = _entries(scope, path) if doubtful and os.path.isfile(path) else []
    except readonly.NoEvidence:
        return "corral cannot read the new configuration"
    for key, value in doubtful:
        # The last value wins, so a second copy of an old value is a change too.
        if doubtful.count((key, value)) <= had.count((key, value)):
            continue
        if key == "core.hookspath":
            return (
                "git's hooks were not installed, since git runs them outside the sandbox;"
                " a person can run the installer outside corral"
            )
        return f"the setting {key} could make git run a program outside the sandbox"
    return None


def _is_own_checkout(scope: Scope, config: str, key: str, value: str) -> bool:
    """A submodule's git folder names its working tree, which the host's git will write to."""
    if key != "core.worktree" or "/modules/" not in config:
        return False
    tree = os.path.realpath(os.path.join(os.path.dirname(config), value))
    return scope.access(tree) == "allowed" and tree not in scope.allowed and not scope.protected_under(tree)


def _entries(scope: Scope, path: str) -> list[tuple[str, str]]:
    arguments = ["-C", "/", "config", "-z", "--list", "--no-includes", "-f", "-"]
    return git.parse_config(readonly.run(scope, arguments, stdin=path))

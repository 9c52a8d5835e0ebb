"""git's configuration can name programs, which the host's git would run outside the sandbox."""

import os

from corral.base import locations
from corral.evidence import World, git
from corral.git import readonly
from corral.git.config import is_safe
from corral.model.scope import PathRule, Scope

_LARGEST = 1_000_000


def unsafe_change(scope: Scope, old: str, new: str) -> str | None:
    """Why the file `new` may not take the place of the configuration file `old`."""
    try:
        added = [
            entry
            for entry in _entries(scope, new)
            if not (is_safe(*entry) or _is_own_checkout(scope, old, *entry))
        ]
        had = _entries(scope, old) if added and os.path.exists(old) else []
    except readonly.NoEvidence:
        return "corral cannot read the new configuration"
    for key, value in added:
        # The last value wins, so to repeat an old one is to set it.
        if added.count((key, value)) > had.count((key, value)):
            return f"the setting {key} could make git run a program outside the sandbox"
    return None


def _is_own_checkout(scope: Scope, config: str, key: str, value: str) -> bool:
    """A submodule's git folder names its working tree, which the host's git will write to."""
    tree = os.path.realpath(os.path.join(os.path.dirname(config), value))
    is_inner = (
        scope.access(tree) == "allowed" and tree not in scope.allowed and not scope.protected_under(tree)
    )
    return key == "core.worktree" and "/modules/" in config and is_inner


def _entries(scope: Scope, path: str) -> list[tuple[str, str]]:
    return git.parse_config(
        readonly.run(scope, ["-C", "/", "config", "-z", "--list", "--no-includes", "-f", path])
    )


def trusted_paths(scope: Scope) -> tuple[PathRule, ...]:
    """What the workspace's git runs or obeys outside `.git`: its hooks' folder, and included files."""
    world = World(scope, {}, live=True)
    repository = git.repository(scope.workspace, world)
    if repository is None or not _may_name_paths(repository, world):
        return ()
    try:
        words = repository.ask("config", "-z", "--list", "--show-origin").split("\0")
    except readonly.NoEvidence:
        return ()
    rules = []
    for origin, entry in zip(words[::2], words[1::2], strict=False):
        key, _, value = entry.partition("\n")
        if key == "core.hookspath":
            folder = repository.root
        elif key.startswith("include") and key.endswith(".path"):
            folder = os.path.dirname(os.path.join(repository.root, origin.removeprefix("file:")))
        else:
            continue
        path = os.path.realpath(os.path.join(folder, os.path.expanduser(value)))
        if value and scope.writable_root(path) not in (None, path) and "/.git/" not in path:
            rules.append(PathRule(path, f"git's {key}"))
    return tuple(rules)


def _may_name_paths(repository: git.Repository, world: World) -> bool:
    """Spares most commands a start of git."""
    files = (
        f"{repository.common_dir}/config",
        f"{repository.git_dir}/config.worktree",
        f"{locations.home()}/.gitconfig",
        f"{os.path.dirname(locations.config_dir())}/git/config",
    )
    text = b"".join(world.read(os.path.realpath(path), _LARGEST) or b"" for path in files).lower()
    return b"hookspath" in text or b"[include" in text

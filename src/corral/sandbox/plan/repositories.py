"""Where git keeps a workspace's repositories, found without walking it or running git."""

import os
from collections.abc import Iterator
from itertools import islice

from corral.base.locations import inside
from corral.model.scope import Scope

# These can make git run code. Without the guard to check them, these stay read-only in a writable .git.
RUNS_CODE = ("config", "config.worktree", "hooks", "commondir")
_MOST_ENTRIES = 500


def _read(path: str) -> str:
    try:
        # A command may have left a FIFO here.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return os.fsdecode(file.read(1 << 20) or b"")
    except OSError:
        return ""


def _follow(folder: str, path: str) -> str:
    return os.path.realpath(os.path.join(folder, path.rstrip("\r\n").replace("\0", "")))


def _values(config: str, key: str) -> Iterator[str]:
    for line in config.splitlines():
        name, _, value = line.partition("=")
        if name.strip() == key:
            yield value.strip().strip('"')


def linked_folder(workspace: str) -> str | None:
    """The repository of a linked worktree or a submodule, whose `.git` is a file.

    That file is in the workspace and could name any folder, so the folder has to point back.
    """
    dot_git = f"{workspace}/.git"
    pointer = _read(dot_git) if os.path.isfile(dot_git) else ""
    if not pointer.startswith("gitdir: "):
        return None
    folder = _follow(workspace, pointer.removeprefix("gitdir: "))
    if inside(folder, workspace):
        return None
    parent = os.path.dirname(folder)
    if os.path.basename(parent) == "worktrees" and _follow(folder, _read(f"{folder}/gitdir")) == dot_git:
        common = os.path.dirname(parent)
        return common if os.path.isfile(f"{common}/HEAD") else None
    worktrees = _values(_read(f"{folder}/config"), "worktree")
    return folder if any(_follow(folder, path) == workspace for path in worktrees) else None


def outside_folders(scope: Scope) -> tuple[str, ...]:
    """The linked folder, if a command that may write to .git needs it made writable too."""
    folder = linked_folder(scope.workspace) if scope.writable_root(scope.workspace) else None
    # If commands can write to the folder anyway, one of them may have made it point back.
    return (folder,) if folder and not scope.writable_root(folder) and not scope.hiding(folder) else ()


def nested(scope: Scope, cwd: str, *, look_around: bool) -> list[str]:
    """The `.git` of allowed paths, of submodules, and of the folders that `cwd` is in.

    The guard protects any others, and unlike a mount lets them be renamed. Without
    the guard, `look_around` adds those of the workspace's top-level folders.
    """
    workspace = scope.workspace
    folders = {*scope.allowed, *_submodules(workspace)}
    if look_around:
        with os.scandir(workspace) as entries:
            first = islice(entries, _MOST_ENTRIES)
            folders.update(entry.path for entry in first if entry.is_dir(follow_symlinks=False))
    while cwd != "/" and scope.writable_root(cwd):
        folders.add(cwd)
        cwd = os.path.dirname(cwd)
    paths = (f"{folder}/.git" for folder in folders if folder != workspace)
    return sorted(path for path in paths if os.path.exists(path) and scope.denying(path))


def _submodules(folder: str) -> Iterator[str]:
    for path in _values(_read(f"{folder}/.gitmodules"), "path"):
        submodule = _follow(folder, path)
        if submodule != folder and inside(submodule, folder):
            yield submodule
            yield from _submodules(submodule)

"""The workspace of an agent's call.

`corral init` writes a project's path into settings that a client also uses elsewhere: in the
project's other worktrees, and in a copy of it. Each of those is a workspace of its own.
"""

import os

from corral import policy
from corral.agents.clients import HOOKS
from corral.base import locations
from corral.base.locations import inside
from corral.git import worktrees
from corral.model.policy import Options, Policy
from corral.policy import workspace


def load_policy(agent: str, options: Options, started_in: str, cwd: str) -> Policy:
    """`started_in` is where the person started the client, and `cwd` where it is now."""
    started_in = os.path.realpath(started_in)
    if options.workspace and (copy := _copy_around(started_in, options.workspace, HOOKS[agent].project_file)):
        options = moved(options, options.workspace, copy)
    named = workspace.find(options.workspace, started_in).path
    # Claude Code can enter a worktree in mid-conversation. Other clients let the model name any folder.
    here = _in_this_worktree(named, started_in, os.path.realpath(cwd) if agent == "claude" else started_in)
    if here == named:
        return policy.load(options, started_in)
    return policy.load(moved(options, named, here), here)


def _copy_around(folder: str, project: str, settings_file: str) -> str | None:
    """The project that `folder` lies in, if it was copied or moved from `project` with its settings."""
    if inside(folder, project) or (os.path.exists(project) and not _names(project, settings_file, project)):
        return None
    while folder not in ("/", locations.home()):
        if _names(folder, settings_file, project):
            return folder
        folder = os.path.dirname(folder)
    return None


def _names(folder: str, settings_file: str, project: str) -> bool:
    try:
        with open(f"{folder}/{settings_file}", "rb") as file:
            return os.fsencode(project) in file.read()
    except OSError:
        return False


def _in_this_worktree(named: str, started_in: str, cwd: str) -> str:
    """The folder that corresponds to `named` in the checkout where the agent works."""
    home = next(worktrees.around(named), None)
    if home is None:
        return named
    # A `cd` never leads from a worktree to the main checkout's rights.
    entered = (checkout for checkout in worktrees.around(cwd) if checkout.linked)
    for checkout in (*entered, *worktrees.around(started_in)):
        if checkout.common_dir == home.common_dir:
            return checkout.root + named.removeprefix(home.root)
    return named


def moved(options: Options, old: str, new: str) -> Options:
    """Paths in the old workspace mean their counterparts in the new one. What was denied stays so."""

    def counterpart(path: str) -> str:
        is_there = inside(new, old) and inside(path, new)
        return new + path.removeprefix(old) if inside(path, old) and not is_there else path

    is_gone = options.policy and not os.path.exists(options.policy)
    return options._replace(
        workspace=new,
        policy=counterpart(options.policy) if options.policy and is_gone else options.policy,
        allow=tuple(map(counterpart, options.allow)),
        deny=tuple(dict.fromkeys((*options.deny, *map(counterpart, options.deny)))),
    )

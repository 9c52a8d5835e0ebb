"""Which folder is the workspace, and which workspaces enclose it."""

import os
from typing import NamedTuple

from corral.base import locations
from corral.base.errors import CorralError
from corral.model.policy import FILE_NAME


class Workspace(NamedTuple):
    path: str
    # False for the home folder and `/` when nobody named them: nothing there is writable.
    usable: bool
    enclosing: tuple[str, ...]


def current_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        raise CorralError("the current folder no longer exists", "cd to one that does.") from None


def find(named: str | None, cwd: str) -> Workspace:
    too_wide = ("/", locations.home())
    source = "--workspace" if named else "CORRAL_WORKSPACE"
    named = named or os.environ.get("CORRAL_WORKSPACE")
    if named:
        path = os.path.realpath(os.path.join(cwd, os.path.expanduser(named)))
        if not os.path.isdir(path):
            raise CorralError(f"the workspace {path} is not a folder", f"Create it, or correct {source}.")
    else:
        marked = (folder for folder in locations.upward(cwd) if folder not in too_wide and _is_marked(folder))
        path = next(marked, cwd)
    enclosing = tuple(
        folder
        for folder in locations.upward(path)
        if folder not in (path, *too_wide) and (_is_marked(folder) or _was_used(folder))
    )
    return Workspace(path, bool(named) or path not in too_wide, enclosing)


def _is_marked(folder: str) -> bool:
    return os.path.lexists(f"{folder}/{FILE_NAME}") or os.path.lexists(f"{folder}/.git")


def _was_used(folder: str) -> bool:
    """A project without git has no marker, yet `cd infra` must not shed its restrictions."""
    return os.path.isdir(locations.workspace_state(folder))

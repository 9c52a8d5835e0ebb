"""Which workspaces are stopped. Each has a plain file, since every command has to check."""

import os
from contextlib import suppress

from corral.base import locations
from corral.store import files


@files.checked()
def stopped(*paths: str) -> tuple[str, str] | None:
    """The stopped workspace that holds one of `paths`, and why it was stopped."""
    try:
        marks = os.listdir(f"{locations.state_dir()}/stopped")
    except (FileNotFoundError, NotADirectoryError):
        return None
    # Enclosing workspaces count, or a new repository in a subfolder would escape the stop.
    for path in paths if marks else ():
        while locations.workspace_key(path) not in marks and path != os.path.dirname(path):
            path = os.path.dirname(path)
        with suppress(FileNotFoundError), open(_path("stopped", path), "rb") as file:
            return path, os.fsdecode(file.read())
    return None


@files.checked()
def stop(workspace: str, why: str) -> None:
    # The file's name alone stops the workspace, so this works on a full disk.
    with open(_path("stopped", workspace), "wb", buffering=0) as file, suppress(OSError):
        file.write(os.fsencode(why))


def resume(workspace: str) -> None:
    forget_refusals(workspace)
    _remove("stopped", workspace)


@files.checked()
def count_refusal(workspace: str) -> int:
    """How many there have been in a row, with this one."""
    # Appending is atomic, so the file's length is a counter that needs no lock.
    with open(_path("refusals", workspace), "ab", buffering=0) as file:
        file.write(b".")
        return file.tell()


def forget_refusals(workspace: str) -> None:
    _remove("refusals", workspace)


def _path(kind: str, workspace: str) -> str:
    return f"{locations.state_folder(kind)}/{locations.workspace_key(workspace)}"


@files.checked()
def _remove(kind: str, workspace: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_path(kind, workspace))

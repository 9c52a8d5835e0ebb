"""Which workspaces are stopped. Plain files, so that every command can afford to look."""

import os

from corral.base import locations
from corral.store.files import unusable


def stopped(*paths: str) -> tuple[str, str] | None:
    """The stopped workspace that holds one of `paths`, and why it was stopped."""
    try:
        marks = os.listdir(f"{locations.state_dir()}/stopped")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise unusable(error) from None
    # An enclosing workspace counts: making a repository in a subfolder is no way out.
    for path in paths if marks else ():
        while True:
            if locations.workspace_key(path) in marks:
                return path, _why(path)
            if path == os.path.dirname(path):
                break
            path = os.path.dirname(path)
    return None


def stop(workspace: str, why: str) -> None:
    # The name alone stops the workspace, so this works on a disk with no room for the reason.
    try:
        fd = os.open(_path("stopped", workspace), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    except OSError as error:
        raise unusable(error) from None
    try:
        os.write(fd, os.fsencode(why))
    except OSError:
        pass
    finally:
        os.close(fd)


def resume(workspace: str) -> None:
    forget_refusals(workspace)
    _remove(_path("stopped", workspace))


def count_refusal(workspace: str) -> int:
    """How many there have been in a row, with this one."""
    try:
        fd = os.open(_path("refusals", workspace), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            # Appending is atomic, so the file's length is a counter that needs no lock.
            os.write(fd, b".")
            return os.lseek(fd, 0, os.SEEK_CUR)
        finally:
            os.close(fd)
    except OSError as error:
        raise unusable(error) from None


def forget_refusals(workspace: str) -> None:
    _remove(_path("refusals", workspace))


def _path(kind: str, workspace: str) -> str:
    return f"{locations.state_folder(kind)}/{locations.workspace_key(workspace)}"


def _why(workspace: str) -> str:
    try:
        with open(_path("stopped", workspace), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise unusable(error) from None

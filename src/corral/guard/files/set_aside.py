"""Formatters and linkers save a file by deleting it and making it anew, and an edit must not ask.

So a process's single deletion is set aside whole, and is asked about at its next deletion or program
start, at its end, or after five seconds, if the file is still missing.
"""

import errno
import os
import time
from collections.abc import Callable
from contextlib import suppress

from corral.base import locations
from corral.guard.files.losses import Losses
from corral.guard.intercept.paths import Found, beside
from corral.guard.process.command import Deletion
from corral.guard.process.tree import Caller
from corral.model.effects import Circumstance
from corral.timeline.changeset import How
from corral.timeline.recording.source import Source

# A killed corral leaves its spare links behind. The trash has the same files.
_STALE_SECONDS = 86_400


class SetAside:
    """Each `settle` method raises PermissionError after a no, with the very same file back in its place."""

    def __init__(self, losses: Losses) -> None:
        self._losses = losses

    def defer(self, caller: Caller, found: Found) -> bool:
        """Let a deletion pass for now. False if it could not be taken back, so the question is due."""
        command = caller.process.command
        if command.refusal or self._losses.keep(caller, [found], "replace", Source(caller.syscall)):
            return False
        try:
            spare = _spare_link(found.path)
        except OSError:
            return False
        command.set_aside[found.path] = Deletion(caller.process, time.monotonic(), spare)
        return True

    def settle_as_saved(self, caller: Caller, path: str) -> None:
        """A new file is about to appear at `path`."""
        if self._losses.may_be_refused("replace", "save"):
            self._settle(caller, path, "replace")
        elif deletion := caller.process.command.set_aside.pop(path, None):
            _unlink(deletion.spare)

    def settle_own(self, caller: Caller) -> None:
        """Before a process deletes another file, or ends."""
        self._settle_where(caller, lambda _, deletion: deletion.process is caller.process)

    def settle_before_start(self, caller: Caller) -> None:
        """The command's next program must not build on a deletion that nobody approved."""
        family = (caller.process, caller.process.parent)
        self._settle_where(caller, lambda _, deletion: deletion.process in family or deletion.is_overdue())

    def settle_in(self, caller: Caller, folder: str) -> None:
        """Before a folder is made, moved or removed, which would leave no place to put a file back."""
        self._settle_where(caller, lambda path, _: locations.inside(path, folder))

    def _settle_where(self, caller: Caller, is_due: Callable[[str, Deletion], bool]) -> None:
        for path, deletion in list(caller.process.command.set_aside.items()):
            if is_due(path, deletion):
                # The question names the process that deleted the file.
                is_same = deletion.process is caller.process
                self._settle(caller if is_same else Caller.absent(deletion.process), path, "delete")

    def _settle(self, caller: Caller, path: str, how: How) -> None:
        """Put the file back, so that it is judged and shown as it was, and delete it again after a yes."""
        command, source = caller.process.command, Source(caller.syscall)
        if (deletion := command.set_aside.pop(path, None)) is None:
            return
        if not os.path.lexists(path):
            command.step.creating(path, source)
        if not _put_back(deletion.spare, path):
            return
        circumstance: Circumstance | None = "save" if how == "replace" else None
        self._losses.admit(caller, [Found(path, os.lstat(path))], how, circumstance, source)
        _unlink(path)


def _spare_link(path: str) -> str:
    """A second name for a file, which keeps its inode, and so its other links and its attributes."""
    folder, name = locations.state_folder("set-aside"), f".corral-{os.urandom(6).hex()}"
    for entry in os.scandir(folder):
        with suppress(OSError):
            if entry.stat(follow_symlinks=False).st_ctime < time.time() - _STALE_SECONDS:
                os.unlink(entry.path)
    try:
        return _link(path, f"{folder}/{name}")
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        return _link(path, f"{os.path.dirname(path)}/{name}")


def _put_back(spare: str, path: str) -> bool:
    """False if the place is taken or gone. The trash has the file in any case."""
    try:
        _link(spare, path)
    except FileExistsError:
        # Another run, which had set the same file aside, may have put it back.
        return os.path.samestat(os.lstat(spare), os.lstat(path))
    except OSError:
        return False
    finally:
        _unlink(spare)
    return True


def _link(old: str, new: str) -> str:
    with beside(old) as (source, old_name), beside(new) as (target, new_name):
        os.link(old_name, new_name, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)
    return new


def _unlink(path: str) -> None:
    with suppress(FileNotFoundError), beside(path) as (folder, name):
        os.unlink(name, dir_fd=folder)

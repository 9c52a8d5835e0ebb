"""What a rename means: a move, a save, or a deletion in disguise."""

import errno
import os

from corral.guard.files.changes import Files
from corral.guard.files.losses import Losses
from corral.guard.files.zones import Zones
from corral.guard.intercept.paths import Found, is_empty, tree
from corral.guard.process.command import Command
from corral.guard.process.tree import Caller
from corral.model.effects import Circumstance


class Renames:
    def __init__(self, zones: Zones, files: Files, losses: Losses) -> None:
        self._zones = zones
        self._files = files
        self._boundary = files.boundary
        self._output = files.output
        self._losses = losses

    def rename(self, caller: Caller, old: Found, new: Found, *, exchange: bool) -> None:
        if old.status is None or (new.status and os.path.samestat(old.status, new.status)):
            return
        if exchange and new.status is None:
            return
        if not self._check_rename(caller, old, new, exchange):
            return
        for found in (old, new):
            self._output.before_change(caller.process.command, found.path)
        if old.is_folder or new.is_folder:
            self._files.set_aside.settle_in(caller, old.path)
            self._files.set_aside.settle_in(caller, new.path)
        if exchange:
            self._check_rename(caller, new, old, exchange)
            self._exchange(caller, old, new)
        elif new.status is None or _can_replace(old, new):
            self._move(caller, old, new)

    def _check_rename(self, caller: Caller, old: Found, new: Found, exchange: bool) -> bool:
        """Whether a rename that the boundary allows moves anything of a person's."""
        source, target = self._zones.of(old.path), self._zones.of(new.path)
        if target == "git" and not exchange:
            self._boundary.check_git_rename(caller, old.path, new.path, is_folder=old.is_folder)
            caller.process.command.made.pop(old.path)
            return False
        self._boundary.check(caller, old, "symlink" if self._files.leads_somewhere(old) else "remove")
        self._boundary.check(caller, new, "symlink" if old.is_link else "create")
        if "git" in (source, target) or (source == "work") != (target == "work"):
            # As between two mounts. `mv` then copies and deletes, so scratch launders nothing.
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        if source == "work" and old.is_folder:
            self._boundary.check_folder_move(caller, old.path, new.path)
        return source == "work"

    def _move(self, caller: Caller, old: Found, new: Found) -> None:
        command = caller.process.command
        if new.path in command.set_aside:
            self._files.set_aside.settle_as_saved(caller, new.path)
        from_output = self._output.holds(command, old.path) if old.path not in command.made else False
        is_new_work = from_output or old.path in command.made
        if (old.is_folder or not is_new_work) and not from_output and self._zones.is_output(new.path):
            self._discard(caller, old)
        elif new.status and new.path not in command.made and not self._output.holds(command, new.path):
            self._replace(caller, old, new, is_save=is_new_work)
            self._follow(command, old, new, is_own=False)
        else:
            if new.status and new.path in command.made:
                self._files.drop_own(caller, new)
            self._follow(command, old, new, is_own=is_new_work and new.path not in command.touched)
            if from_output and not self._zones.lies_in_output(new.path):
                for path in tree(old.path):
                    self._files.appears(caller, new.path + path[len(old.path) :])

    def _replace(self, caller: Caller, old: Found, new: Found, *, is_save: bool) -> None:
        command = caller.process.command
        circumstance: Circumstance | None = None
        if self._files.git(caller):
            circumstance = "judged"
        elif new.is_folder:
            circumstance = "empty"
        elif is_save or command.origin(old.path) == new.path:
            circumstance = "save"
        self._losses.admit(caller, [new], "replace", circumstance)
        command.touched[new.path] = ""

    def _follow(self, command: Command, old: Found, new: Found, *, is_own: bool) -> None:
        """Carry what is known of a file, or of a folder's files, to the new name."""
        was_own = command.made.pop(old.path) is not None
        command.made.pop(new.path)  # a creation there may have failed
        in_output = self._zones.lies_in_output(old.path)
        if not (in_output and self._zones.lies_in_output(new.path)):
            command.has_unsaved_work = True
            if not was_own and not old.is_folder:
                command.records.provenance.edited(old.path)  # an editor's new file is about to take its place
            if not in_output:
                command.records.backup.moved(old.path, new.path)
                command.records.provenance.moved(old.path, new.path)
        if old.is_folder:
            command.made.move_content(old.path, new.path)
            for moved in [path for path in command.origins if path.startswith(old.path + "/")]:
                command.origins[new.path + moved[len(old.path) :]] = command.origins.pop(moved)
        if is_own:
            command.made.add(new.path)
        if was_own or in_output:
            command.origins.pop(new.path, None)
        else:
            command.origins[new.path] = command.origin(old.path)
            command.origins.pop(old.path, None)
            command.touched[old.path] = ""

    def _discard(self, caller: Caller, old: Found) -> None:
        """A move into build output, where deletions are neither asked about nor kept, is the deletion."""
        command = caller.process.command
        found = [Found(path, os.lstat(path)) for path in tree(old.path) if path not in command.made]
        found = [file for file in found if self._boundary.check(caller, file, "remove") == "work"]
        lost = [file for file in found if not file.is_folder and not self._output.holds(command, file.path)]
        self._losses.admit(caller, [file for file in found if file.is_folder], "delete", "output", stays=True)
        if lost:
            is_work = any(self._output.standing(command, file.path) == "work" for file in lost)
            asks = is_work and not self._files.git(caller)
            self._losses.admit(caller, lost, "delete", None if asks else "output", stays=True)

    def _exchange(self, caller: Caller, one: Found, other: Found) -> None:
        """Each takes the other's place: a save, if one of them is a new file."""
        command = caller.process.command
        for old, new in ((one, other), (other, one)):
            if (
                old.is_folder
                and not self._output.holds(command, old.path)
                and self._zones.is_output(new.path)
            ):
                self._discard(caller, old)
        paths = [path for found in (one, other) for path in tree(found.path)]
        theirs = [
            path for path in paths if path not in command.made and not self._output.holds(command, path)
        ]
        self._losses.admit(caller, [Found(path, os.lstat(path)) for path in theirs], "truncate", "save")
        for path in paths:
            command.made.pop(path)
        for old, new in ((one, other), (other, one)):
            if old.path in theirs and not old.is_folder:
                command.origins[new.path] = old.path
                command.touched[old.path] = ""


def _can_replace(old: Found, new: Found) -> bool:
    return old.is_folder == new.is_folder and (not new.is_folder or is_empty(new.path))

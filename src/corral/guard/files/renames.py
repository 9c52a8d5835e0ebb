"""What a rename means: a move, a save, or a deletion in disguise."""

import errno
import os

from corral.guard.files.changes import Files
from corral.guard.files.losses import Losses
from corral.guard.files.zones import Zones
from corral.guard.intercept.paths import Found, is_empty, tree
from corral.guard.process.tree import Caller
from corral.model.effects import Circumstance
from corral.timeline.recording.source import Source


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
            if old.is_folder:
                caller.process.command.step.moving(old.path, new.path, Source(caller.syscall))
            else:
                self._files.git_files.before(caller, new, "replace")
                self._files.git_files.before(caller, old, "delete")
                if old.status:
                    caller.process.command.repositories.arriving(new.path, old.status)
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
        source = self._files.source(caller, old.path)
        is_new_work = bool(source.output) or old.path in command.made
        loses = (old.is_folder or not is_new_work) and self._discards(caller, old, new, source)
        if new.status:
            self._replace(caller, old, new, is_save=is_new_work)
        is_unlisted = source.output and all(map(command.lies_in_new_folder, (old.path, new.path)))
        if loses or not is_unlisted or command.step.has_touched_inside(old.path):
            arrival = source._replace(output=self._output.around(new.path))
            command.step.moving(old.path, new.path, arrival, loses=loses, is_output=bool(source.output))

    def _replace(self, caller: Caller, old: Found, new: Found, *, is_save: bool) -> None:
        command, source = caller.process.command, self._files.source(caller, new.path)
        if new.path in command.made:
            self._losses.drop_own(caller, new, "replace", source)
            return
        circumstance: Circumstance | None = None
        if source.output or source.by_git:
            circumstance = "output" if source.output else "judged"
        elif new.is_folder:
            circumstance = "empty"
        elif is_save or command.origin(old.path) == new.path:
            circumstance = "save"
        else:
            circumstance = self._files.housekeeping.circumstance(caller.process, new.path)
        self._losses.admit(caller, [new], "replace", circumstance, source)

    def _discards(self, caller: Caller, old: Found, new: Found, source: Source) -> bool:
        """A move into build output, where deletions are not asked about, is asked about as a deletion."""
        if source.output or not self._zones.is_output(new.path):
            return False
        command = caller.process.command
        found = [Found(path, os.lstat(path)) for path in tree(old.path) if path not in command.made]
        found = [file for file in found if self._boundary.check(caller, file, "remove") == "work"]
        lost = [file for file in found if not file.is_folder and not self._output.root(command, file.path)]
        if lost:
            self._losses.admit(caller, lost, "delete", "judged" if source.by_git else None, None)
        return bool(lost)

    def _exchange(self, caller: Caller, one: Found, other: Found) -> None:
        """Each takes the other's place: a save, if one of them is a new file."""
        command = caller.process.command
        for old, new in ((one, other), (other, one)):
            if old.is_folder:
                self._discards(caller, old, new, self._files.source(caller, old.path))
        theirs = [
            found
            for found in (one, other)
            if found.path not in command.made and not self._output.root(command, found.path)
        ]
        self._losses.admit(caller, theirs, "truncate", "save", None)
        command.step.moving(one.path, other.path, Source(caller.syscall), exchange=True)


def _can_replace(old: Found, new: Found) -> bool:
    return old.is_folder == new.is_folder and (not new.is_folder or is_empty(new.path))

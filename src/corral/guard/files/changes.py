"""What a change to one file means: the command's own business, an edit, or a loss."""

import errno
import os
import stat
from functools import lru_cache

from corral.git.commandline import CommandLine
from corral.guard.change import Change
from corral.guard.files.boundary import Boundary
from corral.guard.files.build_output import Output
from corral.guard.files.git_files import GitFiles
from corral.guard.files.hard_links import HardLinks
from corral.guard.files.housekeeping import Housekeeping
from corral.guard.files.losses import Losses
from corral.guard.files.set_aside import SetAside
from corral.guard.files.whole_folders import WholeFolders
from corral.guard.files.zones import Zones
from corral.guard.git import identity
from corral.guard.intercept.paths import Found, is_empty
from corral.guard.process.tree import Caller
from corral.model.effects import Circumstance
from corral.timeline import databases
from corral.timeline.changeset import How
from corral.timeline.recording.source import Source

# With any other subcommand, what git writes is the person's: tracked files, or their stash.
_GIT_MAKES = ("clone", "init", "worktree", "archive", "bundle", "format-patch", "diff", "log", "show")


class Files:
    def __init__(self, zones: Zones, boundary: Boundary, losses: Losses) -> None:
        self._zones = zones
        self.boundary = boundary
        self._losses = losses
        self.output = Output(zones)
        self.housekeeping = Housekeeping(zones.scope)
        self.set_aside = SetAside(losses)
        self.git_files = GitFiles(zones, losses)
        self.whole_folders = WholeFolders(zones, self.output, losses)
        self._hard_links = lru_cache(maxsize=4)(lambda command: HardLinks(zones))

    def create_if_work(self, caller: Caller, path: str) -> bool:
        """A short way for the commonest event. False leaves it to `create`."""
        if self._zones.of(path) != "work":
            return False
        self._appears(caller, path)
        return True

    def create(self, caller: Caller, found: Found, change: Change) -> None:
        if found.status is None:
            zone = self.boundary.check(caller, found, change)
            if zone == "git":
                self.git_files.before(caller, found, "mkdir" if change == "mkdir" else "create")
            elif zone == "work":
                if change == "mkdir":
                    self.set_aside.settle_in(caller, found.path)
                self._appears(caller, found.path, is_folder=change == "mkdir")

    def write(self, caller: Caller, found: Found, *, truncates: bool, is_open: bool = False) -> None:
        """`is_open`: through a descriptor, which the boundary has seen or the person has given."""
        status = found.status
        how: How = "truncate" if truncates else "edit"
        if status is None or not stat.S_ISREG(status.st_mode):
            return
        zone = self._zones.of(found.path) if is_open else self.boundary.check(caller, found, "write")
        if zone == "git":
            self.git_files.before(caller, found, how)
        elif zone == "work":
            for name in (found.path, *self._other_names(caller, found, "write")):
                self._edit(caller, Found(name, status), how)

    def remove(self, caller: Caller, found: Found, *, folder: bool) -> None:
        path, status, _ = found
        if status is None:
            # Were it let through, it could meet a file that has appeared since, and nobody would keep that.
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        if stat.S_ISDIR(status.st_mode) != folder:
            return
        if folder:
            self.set_aside.settle_in(caller, path)
        if folder and self._zones.of(path) in ("work", "git") and not is_empty(path):
            return  # the syscall will fail
        zone = self.boundary.check(caller, found, "symlink" if self.leads_somewhere(found) else "remove")
        if zone == "git":
            self.git_files.before(caller, found, "delete")
        elif zone == "work" and not stat.S_ISSOCK(status.st_mode):
            source, command = self.source(caller, path), caller.process.command
            # A checkout in new build output is listed, so what is not on that list is somebody else's.
            if path in command.made and (source.output or command.step.made(path)):
                self._losses.drop_own(caller, found, "delete", source)
            elif source.output:
                self._losses.admit(caller, [found], "delete", "output", source)
            else:
                self._delete(caller, found, status, source)

    def change_attributes(self, caller: Caller, found: Found, syscall: str) -> None:
        command = caller.process.command
        if self.boundary.check(caller, found, "attributes") != "work" or "chown" in syscall:
            return
        for path in (found.path, *self._other_names(caller, found, "attributes")):
            if not command.lies_in_new_folder(path):
                self._losses.keep_or_ask(
                    caller, found._replace(path=path), "attributes", self.source(caller, path)
                )

    def link(self, caller: Caller, old: Found, new: Found) -> None:
        """Writes through the new name are caught when they happen, by the count of links."""
        if old.status is None or new.status is not None:
            return
        source, target = self._zones.of(old.path), self._zones.of(new.path)
        nameless = old.status.st_nlink == 0  # from O_TMPFILE
        if source == "work":
            self.boundary.check(caller, old, "write")
        if source != target and not nameless:
            raise OSError(errno.EXDEV, "a second name in another zone would shed the first one's rules")
        if source == "git" and not ("/objects/" in old.path and "/objects/" in new.path):
            raise OSError(errno.EPERM, "only objects are shared by links")
        self.create(caller, new, "symlink" if old.is_link else "create")
        if source == "work" and not (self.output.around(old.path) and self.output.around(new.path)):
            self._hard_links(caller.process.command).add(old.status.st_ino, old.path, new.path)

    def source(self, caller: Caller, path: str) -> Source:
        """git's changes to the working tree were judged when it started."""
        by_git = self.git(caller) is not None
        return Source(caller.syscall, self.output.root(caller.process.command, path), not by_git, by_git)

    def _appears(self, caller: Caller, path: str, *, is_folder: bool = False) -> None:
        command = caller.process.command
        if path in command.set_aside:
            self.set_aside.settle_as_saved(caller, path)
        output = self.output.around(path)
        if output and command.lies_in_new_folder(path):
            return
        git = self.git(caller)
        is_checkout = git and git.subcommand not in _GIT_MAKES and os.path.dirname(path) not in command.made
        source = Source(caller.syscall, output, not is_checkout)
        if path.endswith(databases.ENDINGS[1:]) and (main := databases.main_file(path, 0)):
            self._losses.keep_or_ask(caller, Found(main, os.lstat(main)), "edit", source)
        command.step.creating(path, source, whole=is_folder and bool(output))

    def _edit(self, caller: Caller, found: Found, how: How) -> None:
        command, source = caller.process.command, self.source(caller, found.path)
        if found.path in command.made:
            self._losses.drop_own(caller, found, how, source)
        elif source.output:
            self._losses.admit(caller, [found], how, "output", source)
        else:
            is_judged = source.by_git or (how == "edit" and found.path in command.may_edit)
            self._losses.admit(caller, [found], how, "judged" if is_judged else "save", source)
            if self._losses.may_be_refused("edit", "save"):
                command.may_edit.add(found.path)

    def _delete(self, caller: Caller, found: Found, status: os.stat_result, source: Source) -> None:
        command = caller.process.command
        circumstance = "judged" if source.by_git else self._why_it_may_go(caller, found.path)
        if not circumstance and not (stat.S_ISREG(status.st_mode) or found.is_link):
            circumstance = "empty"
        elif not circumstance and self._losses.is_cleared(command, found):
            circumstance = "judged"
        if circumstance or not self.set_aside.defer(caller, found):
            self._losses.admit(caller, [found], "delete", circumstance, source)

    def _why_it_may_go(self, caller: Caller, path: str) -> Circumstance | None:
        command = caller.process.command
        if command.is_leftover(path):
            return "leftover"
        if not command.set_aside and self._losses.approval(caller, [path], "delete") == "judged":
            return "judged"  # spares the look at its open files
        if tidying := self.housekeeping.circumstance(caller.process, path):
            return tidying
        self.set_aside.settle_own(caller)
        return self._losses.approval(caller, [path], "delete")

    def git(self, caller: Caller) -> CommandLine | None:
        return identity.running(caller.thread, self._zones.scope) if caller.process.under_git else None

    def leads_somewhere(self, found: Found) -> bool:
        """Whether it is a symlink on the way to a denied path."""
        return found.is_link and self._zones.protected_below(found.path)

    def _other_names(self, caller: Caller, found: Found, change: Change) -> list[str]:
        """The file's other hard links, of those that the command may change."""
        command, (path, status, _) = caller.process.command, found
        if status is None or status.st_nlink < 2 or not stat.S_ISREG(status.st_mode):
            return []
        names = self._hard_links(command).others(path, status)
        return [name for name in names if self.boundary.check(caller, Found(name, status), change) == "work"]

"""What a change to one file means: the command's own business, an edit, or a loss."""

import errno
import os
import stat

from corral.git.commandline import CommandLine
from corral.guard.change import Change
from corral.guard.files import hard_links
from corral.guard.files.boundary import Boundary
from corral.guard.files.build_output import Output
from corral.guard.files.losses import Losses
from corral.guard.files.set_aside import SetAside
from corral.guard.files.zones import Zones
from corral.guard.git import gitline
from corral.guard.intercept.paths import Found, is_empty
from corral.guard.process.tree import Caller
from corral.model.effects import Circumstance
from corral.store.trash import How

# No syscall tells who wrote last, so a file that changed this long after the command opened it is kept.
_OWN_WRITE_SECONDS = 0.01
# With any other subcommand, what git writes is the person's: tracked files, or their stash.
_GIT_MAKES = ("clone", "init", "worktree", "archive", "bundle", "format-patch", "diff", "log", "show")


class Files:
    def __init__(self, zones: Zones, boundary: Boundary, losses: Losses) -> None:
        self._zones = zones
        self.boundary = boundary
        self._losses = losses
        self.output = Output(zones)
        self.set_aside = SetAside(losses)

    def create_if_new(self, caller: Caller, path: str) -> bool:
        """A short way for the commonest event. False leaves it to `create`."""
        if path.rpartition("/")[0] not in caller.process.command.made or self._zones.of(path) != "work":
            return False
        if os.access(path, os.F_OK, follow_symlinks=False):
            return False
        self.appears(caller, path)
        return True

    def create(self, caller: Caller, found: Found, change: Change) -> None:
        if found.status is None:
            zone = self.boundary.check(caller, found, change)
            if zone == "git":
                caller.process.command.made.add(found.path)
            elif zone == "work":
                if change == "mkdir":
                    self.set_aside.settle_in(caller, found.path)
                self.output.before_change(caller.process.command, found.path)
                self.appears(caller, found.path)

    def write(self, caller: Caller, found: Found, *, truncates: bool, is_open: bool = False) -> None:
        """`is_open`: through a descriptor, which the boundary has seen or the person has given."""
        status = found.status
        if status is None or not stat.S_ISREG(status.st_mode):
            return
        zone = self._zones.of(found.path) if is_open else self.boundary.check(caller, found, "write")
        if zone != "work":
            return
        self._edit(caller, found, truncates)
        for name in self._other_names(caller, found, "write"):
            self._edit(caller, Found(name, status), truncates)

    def remove(self, caller: Caller, found: Found, *, folder: bool) -> None:
        path, status, _ = found
        if status is None or stat.S_ISDIR(status.st_mode) != folder:
            return
        if folder:
            self.set_aside.settle_in(caller, path)
        if folder and self._zones.of(path) in ("work", "git") and not is_empty(path):
            return  # the syscall will fail
        command = caller.process.command
        zone = self.boundary.check(caller, found, "symlink" if self.leads_somewhere(found) else "remove")
        if zone == "git":
            command.made.pop(path)
        if zone != "work" or stat.S_ISSOCK(status.st_mode):
            return
        self.output.before_change(command, path)
        if path in command.made:
            self.drop_own(caller, found)
        elif (standing := self.output.standing(command, path)) != "work":
            self._losses.admit(caller, [found] if standing == "doubtful" else (), "delete", "output")
        else:
            self._delete(caller, found, status)

    def change_attributes(self, caller: Caller, found: Found, syscall: str) -> None:
        command = caller.process.command
        if self.boundary.check(caller, found, "attributes") != "work" or "chown" in syscall:
            return
        for path in (found.path, *self._other_names(caller, found, "attributes")):
            if path in command.made or self.output.holds(command, path):
                continue
            if "utime" in syscall:
                command.records.backup.note_times(path)
            else:  # an ACL, set as an extended attribute, changes the mode too
                self._losses.keep_mode(caller, path)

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

    def appears(self, caller: Caller, path: str) -> None:
        """Note a new file. It is the command's own, unless it takes the place of a person's."""
        command = caller.process.command
        if path in command.set_aside:
            self.set_aside.settle_as_saved(caller, path)
        if self._zones.lies_in_output(path):
            command.made.add(path)
            return
        command.has_unsaved_work = True
        command.records.backup.made(path)
        if path not in command.touched and not self._is_checkout(caller, path):
            command.made.add(path)
            command.records.provenance.made(path)

    def _is_checkout(self, caller: Caller, path: str) -> bool:
        git = self.git(caller)
        in_own_folder = git and path.rpartition("/")[0] in caller.process.command.made
        return git is not None and git.subcommand not in _GIT_MAKES and not in_own_folder

    def _edit(self, caller: Caller, found: Found, truncates: bool) -> None:
        command, path = caller.process.command, found.path
        self.output.before_change(command, path)
        if path in command.made:
            self._keep_if_foreign(caller, found, "edit")
            command.made.add(path)
        elif not self.output.holds(command, path):
            by_git = self.git(caller) is not None
            is_judged = by_git or (path in command.touched and not truncates)
            how: How = "truncate" if truncates else "edit"
            self._losses.admit(caller, [found], how, "judged" if is_judged else "save")
            command.touched[path] = ""
            if not by_git:
                command.records.provenance.edited(path)

    def drop_own(self, caller: Caller, found: Found) -> None:
        """A file that the command made goes without being kept."""
        self._keep_if_foreign(caller, found, "delete")
        command, path = caller.process.command, found.path
        if command.has_unsaved_work:
            command.records.backup.forget(path)
            command.records.provenance.deleted(path)

    def _keep_if_foreign(self, caller: Caller, found: Found, how: How) -> None:
        command = caller.process.command
        opened = command.made.pop(found.path) or 0
        status = found.status
        changed = status and stat.S_ISREG(status.st_mode) and status.st_mtime > opened + _OWN_WRITE_SECONDS
        if changed and not self._zones.is_output(found.path):
            command.records.backup.forget(found.path)
            self._losses.admit(caller, [found], how, "output")

    def _delete(self, caller: Caller, found: Found, status: os.stat_result) -> None:
        command = caller.process.command
        circumstance: Circumstance | None
        if self.git(caller):
            circumstance, command.touched[found.path] = "judged", ""
        elif command.is_leftover(found.path):
            circumstance = "leftover"
        else:
            self.set_aside.settle_own(caller)
            circumstance = self._losses.approval(caller, [found.path], "delete")
        if not circumstance and not (stat.S_ISREG(status.st_mode) or found.is_link):
            circumstance = "empty"
        elif not circumstance and self._losses.is_cleared(command, found):
            circumstance = "judged"
        if circumstance or not self.set_aside.defer(caller, found):
            self._losses.admit(caller, [found], "delete", circumstance)

    def git(self, caller: Caller) -> CommandLine | None:
        """git's changes to the working tree were judged when it started."""
        return gitline.running(caller.thread, self._zones.scope) if caller.process.under_git else None

    def leads_somewhere(self, found: Found) -> bool:
        """Whether it is a symlink on the way to a denied path."""
        return found.is_link and self._zones.protected_below(found.path)

    def _other_names(self, caller: Caller, found: Found, change: Change) -> list[str]:
        """The file's other hard links, of those that the command may change."""
        command, (path, status, _) = caller.process.command, found
        if status is None or status.st_nlink < 2 or not stat.S_ISREG(status.st_mode):
            return []
        key = f"{status.st_ino} {status.st_nlink} {path}"
        if key in command.searched:
            return []
        names, may_have_more = hard_links.search(self._zones, path, status)
        if may_have_more and change == "write":
            # Hard links share an inode, so restoring this name restores the others.
            command.records.backup.forget(path)
            self._losses.admit(caller, [found], "edit", "output")
        elif not names:
            command.searched[key] = ""
        return [name for name in names if self.boundary.check(caller, Found(name, status), change) == "work"]

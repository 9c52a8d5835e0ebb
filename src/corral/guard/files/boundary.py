"""Decides by its name whether a path may be changed at all."""

import errno
import os
import time
from collections import deque
from collections.abc import Iterator
from typing import NoReturn

from corral import judge
from corral.base.locations import inside
from corral.base.text import command_line, short_path
from corral.git.commandline import CommandLine
from corral.git.folders import HOOKS
from corral.git.subcommands import changes_repository
from corral.guard.change import Change
from corral.guard.files.zones import Zone, Zones
from corral.guard.git import gitdir, identity
from corral.guard.intercept.paths import DELETED, Found, tree
from corral.guard.process.command import Command
from corral.guard.process.permits import Permit
from corral.guard.process.tree import Caller
from corral.guard.reporter import Attempt, Reporter
from corral.model.effects import DELETING
from corral.rules import files
from corral.sandbox import Job, SandboxInfo

_PSEUDO_FILES = ("/dev/", "/proc/", "/sys/")
# Enough for the requests that other threads serve while one waits.
_REMEMBERED = 1000
# Removals in a git folder that are closer together than this belong to one deletion.
_BURST_SECONDS = 0.1


class Boundary:
    def __init__(self, job: Job, sandbox: SandboxInfo, zones: Zones, reporter: Reporter) -> None:
        self._zones = zones
        self._reporter = reporter
        self._scope = job.policy.scope
        self._has_mounts = sandbox.backend == "bubblewrap"
        # The latest paths in git folders that have passed, each with the request that it passed for.
        self._passed: deque[tuple[int, str]] = deque(maxlen=_REMEMBERED)
        self._last_denied = self._last_outside = ""
        self._last_caller: object = None
        self._last_removal: tuple[object, float] = (None, 0)
        self._last_git: CommandLine | None = None
        # Rebases' todo lists that were written: by which command, and the lines that they had before.
        self._todo_lists: dict[str, tuple[Command, frozenset[bytes]]] = {}

    def check(self, caller: Caller, found: Found, change: Change) -> Zone:
        """The zone of a path that may be changed. Else it fails as on a read-only mount.

        A mount cannot hold a path that is missing or that the host replaces, nor tell git from
        another program; and under Landlock there are no mounts at all.
        """
        path = found.path
        zone = self._zones.of(path)
        if zone == "work":
            if found.by_descriptor and path.endswith(DELETED) and not os.path.lexists(path):
                # The trash may hold a hard link to it, which a write would change too.
                raise OSError(errno.EACCES, "a deleted file that still has a name elsewhere")
            if change == "symlink" and self._zones.protected_below(path):
                self.refuse(caller, path, "a symlink there would lead to a denied path")
        elif zone == "git":
            if change == "remove" and self._goes_with_its_checkout(caller, path):
                return "work"
            self._check_git(caller, path, change)
            self._passed.appendleft((caller.request, path))
        elif zone == "outside":
            is_own = caller.process.command is self._reporter.reported
            if is_own and not (found.by_descriptor or path.startswith(_PSEUDO_FILES) or _is_minor(path)):
                self._last_outside = path
            self._check_outside(found, change)
        elif zone != "own":
            rule = self._zones.rule(path)
            self.refuse(caller, path, f"it is a {zone} path ({rule.origin if rule else 'the policy'})")
        return zone

    def has_passed(self, caller: Caller, path: str) -> bool:
        """Whether this very syscall was found fit to change a path in a git folder."""
        return (caller.request, path) in self._passed

    def is_config(self, path: str) -> bool:
        return self._zones.of(path) == "git" and gitdir.is_config(self._zones.git_folder(path), path)

    def is_hook(self, path: str) -> bool:
        zone = self._zones.of(path)
        if zone == "git":
            return gitdir.is_hook(self._zones.git_folder(path), path)
        return zone == "denied" and (rule := self._zones.rule(path)) is not None and rule.origin == HOOKS

    def check_reading(self, path: str) -> None:
        if self._zones.of(path) == "hidden":
            raise OSError(errno.EACCES, "a hidden path")

    def check_folder_move(self, caller: Caller, old: str, new: str) -> None:
        """Renaming a folder must neither move a denied path nor create one."""
        zones = self._zones
        if zones.protected_below(old) or zones.has_globs_over(old):
            for path, rule in zones.scope.protected_under(old):
                self.refuse(caller, path, f"it is a denied path ({rule.origin})")
        if zones.protected_below(new) or zones.has_globs_over(new):
            for path in tree(old):
                arrived = new + path[len(old) :]
                if zones.of(path) != "git":
                    self.check(caller, Found(arrived, None), "symlink" if os.path.islink(path) else "create")

    def check_git_rename(self, caller: Caller, old: str, new: str, *, is_folder: bool) -> None:
        folder = self._zones.git_folder(new)
        git = self._git(caller, folder)
        if self._zones.of(old) != "git":
            # git itself then falls back to copying, which is checked file by file.
            raise OSError(errno.EXDEV, "into a repository's own folder")
        self.check(caller, Found(old, None), "remove")
        if git and self.is_config(new):
            self._passed.appendleft((caller.request, new))  # its content is checked as it is installed
        elif is_folder and not (git and gitdir.may_move_folder(folder, old, new)):
            self.refuse(caller, new, "only git writes in a repository's own folder")
        else:
            self.check(caller, Found(new, None), "symlink" if os.path.islink(old) else "create")

    def disarm_rebases(self, *, all_over: bool) -> Iterator[str]:
        """Switch off the `exec` lines that finished commands have left. Yields each list that had any."""
        for path, (command, before) in list(self._todo_lists.items()):
            if all_over or not command.is_open:
                del self._todo_lists[path]
                if gitdir.disarm_todo_list(path, before):
                    yield path

    @property
    def unreported(self) -> str:
        """The last path that the run's own command could not change, and was not told about."""
        return self._last_denied or self._last_outside

    def refuse(self, caller: Caller, path: str, why: str) -> NoReturn:
        if not _is_minor(path) or _needs_its_lock(caller):
            # Where a mount stops the run's own command, the runner explains it if the command fails.
            # In a git folder that would not say why, since git can write there.
            is_plain = self._scope.git == "readonly" or self._zones.of(path) != "git"
            if is_plain and caller.process.command is self._reporter.reported and _is_read_only(caller, path):
                self._last_denied = path
            else:
                name = short_path(path, self._scope.workspace)
                self._reporter.report_denial(
                    caller, path, f"{caller.process.name} cannot change {name}: {why}"
                )
        raise OSError(errno.EROFS, why)

    def _goes_with_its_checkout(self, caller: Caller, path: str) -> bool:
        """Whether the deletion of a nested repository is approved. A script's is asked about here."""
        process, folder = caller.process, self._zones.git_folder(path)
        checkout = os.path.dirname(folder)
        if self._scope.writable_root(checkout) in (None, checkout) or self._zones.supervised_folder(path):
            return False
        is_git = self._git(caller, folder) is not None
        if not is_git:
            self._disown_if_shared(caller, folder)
        origin = process.command.origin(folder)
        if any(
            target.path and inside(origin, target.path)
            for permit in process.permits
            if permit.effect.verb in DELETING
            for target in permit.effect.targets
        ):
            return True
        if is_git or process.under_git or _is_minor(path) or self._scope.git == "readonly":
            return False
        if self._is_disposable(caller, folder):
            return False
        self._ask_to_delete(caller, folder)
        return True

    def _disown_if_shared(self, caller: Caller, folder: str) -> None:
        command, key = caller.process.command, (caller.process, folder)
        last, when = self._last_removal
        if key != last or time.monotonic() - when > _BURST_SECONDS:
            command.disown(command.repositories.shared_in(folder))
        self._last_removal = key, time.monotonic()

    def _ask_to_delete(self, caller: Caller, folder: str) -> None:
        """Once for the whole git folder, before any of it goes. Raises PermissionError."""
        process, reporter = caller.process, self._reporter
        reporter.stop_if_refused(process.command)
        effect, shown = files.deletion(process.argv, [folder]), command_line(process.argv)
        effects = [effect._replace(syscall=True)]
        reporter.settle(
            caller, Attempt(shown, lambda: judge.effects(effects, shown, reporter.policy, live=True))
        )
        effect = files.deletion(process.argv, [process.command.origin(folder)])
        process.permits += (Permit(effect.rule, effect, asked=False),)

    def _is_disposable(self, caller: Caller, folder: str) -> bool:
        if self._zones.supervised_folder(folder):
            return False
        if folder in caller.process.command.made:
            return True
        # A folder may have been found to be output before it became a checkout.
        return self._zones.is_output(folder) and not os.path.lexists(f"{folder}/HEAD")

    def _check_git(self, caller: Caller, path: str, change: Change) -> None:
        folder = self._zones.git_folder(path)
        made = caller.process.command.made
        if self._scope.git == "readonly":
            self.refuse(caller, path, "the policy keeps repositories read-only (scope.git)")
        if change in ("remove", "attributes") and self._is_disposable(caller, folder):
            return
        if change == "write" and path in made:
            change = "create"
        git = self._git(caller, folder)
        if why := gitdir.objection(folder, path, change, git, under_git=caller.process.under_git):
            self.refuse(caller, path, why)
        if path.endswith(gitdir.TODO_LIST) and path not in self._todo_lists:
            self._todo_lists[path] = (caller.process.command, frozenset(gitdir.todo_lines(path)))

    def _git(self, caller: Caller, folder: str) -> CommandLine | None:
        process = caller.process
        # `cargo new` has git built in. It gets what `git init` would, in a repository of its own.
        if process.name == "cargo" and (folder in process.command.made or not os.path.lexists(folder)):
            return CommandLine("cargo")
        # git makes hundreds of calls in a row, and each start of a program changes its `argv`.
        key = (process, process.argv, os.readlink(f"/proc/{caller.thread}/exe"))
        if key != self._last_caller:
            self._last_caller, self._last_git = key, identity.running(caller.thread, self._scope)
        return self._last_git

    def _check_outside(self, found: Found, change: Change) -> None:
        if self._has_mounts and not found.by_descriptor:
            return
        if change == "attributes":
            harmless = found.path.startswith("/dev/pts/")
        else:
            harmless = change != "write" or found.path.startswith(_PSEUDO_FILES)
        # Reopened through /proc, a file that was given for reading would be writable.
        if not harmless and not _is_given_for_output(found.status):
            raise OSError(errno.EROFS, "outside the allowed paths")


def _is_minor(path: str) -> bool:
    """Programs try to write their locks and caches everywhere, and do not mind a failure."""
    return path.endswith(".lock") or "/__pycache__" in path


def _needs_its_lock(caller: Caller) -> bool:
    return caller.process.name == "git" and changes_repository(caller.process.argv)


def _is_read_only(caller: Caller, path: str) -> bool:
    for candidate in (path, os.path.dirname(path)):
        try:
            return bool(os.statvfs(f"/proc/{caller.thread}/root{candidate}").f_flag & os.ST_RDONLY)
        except OSError:
            pass
    return False


def _is_given_for_output(status: os.stat_result | None) -> bool:
    for fd in (1, 2):
        try:
            if status and os.path.samestat(status, os.fstat(fd)):
                return True
        except OSError:
            pass
    return False

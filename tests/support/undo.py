"""Stands where the guard does: tells the timeline of each change, then makes it."""

import errno
import json
import os
import stat
import sys
import time
from itertools import count
from unittest.mock import patch

from corral.model.policy import Policy, Trash
from corral.model.scope import Scope
from corral.timeline.recording.recorder import Recorder
from corral.timeline.recording.source import Source
from corral.timeline.trash.content import write_at

_WRITES = {
    "rename",
    "replace",
    "unlink",
    "rmdir",
    "mkdir",
    "link",
    "symlink",
    "pwrite",
    "truncate",
    "ftruncate",
    "utime",
}


class Command:
    """Paths are relative to the workspace. Leaving the `with` block ends the command."""

    def __init__(self, workspace, text="a command", limits=Trash(), output="", **header):  # noqa: B008
        self.workspace, self.source = workspace, Source(output=output)
        header |= {"id": os.urandom(4).hex(), "command": text, "workspace": str(workspace)}
        header["started"] = time.monotonic_ns()
        self.step = Recorder(lambda: header, Policy(Scope(str(workspace)), trash=limits))
        self.id = self.notice = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.id, self.notice = self.step.finish()

    def path(self, name):
        return f"{self.workspace}/{name}"

    def keep(self, name, how):
        self.step.keep(self.path(name), how, self.source)

    def pause(self):
        """What the guard does between syscalls."""
        self.step.settle(lambda syscall, age: True)

    def delete(self, name):
        path = self.path(name)
        is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
        for child in os.listdir(path) if is_folder else ():
            self.delete(f"{name}/{child}")
        self.keep(name, "delete")
        (os.rmdir if is_folder else os.unlink)(path)

    def write(self, name, data, at=None):
        """Replace a file's content, or with `at`, change it in place."""
        path = self.path(name)
        if os.path.isfile(path):
            self.keep(name, "truncate" if at is None else "edit")
        self._create(name)
        fd = os.open(
            path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | (os.O_TRUNC if at is None else 0), 0o644
        )
        os.pwrite(fd, data, at or 0)
        os.close(fd)

    def _create(self, name):
        os.lstat(os.path.dirname(self.path(name)) + "/")
        if not os.path.lexists(self.path(name)):
            self.step.creating(self.path(name), self.source)

    def mkdir(self, name):
        self._create(name)
        os.mkdir(self.path(name))

    def chmod(self, name, mode):
        self.keep(name, "attributes")
        os.chmod(self.path(name), mode)

    def symlink(self, name, target):
        self._create(name)
        os.symlink(target, self.path(name))

    def move(self, old, new):
        os.lstat(self.path(old))
        os.lstat(os.path.dirname(self.path(new)) + "/")
        self.keep(new, "replace")
        self.step.moving(self.path(old), self.path(new), self.source)
        os.rename(self.path(old), self.path(new))


def kill_before_write(number, work):
    """Runs `work` in a fork that dies before that many changes to files. False if it finished first."""
    seen = count()

    def watch(_, event, function):
        if event == "c_call" and function.__name__ in _WRITES and next(seen) == number:
            os._exit(9)

    if (pid := os.fork()) == 0:
        code = 1
        try:
            sys.setprofile(watch)
            work()
            code = 0
        finally:
            os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code != 1, "it crashed"
    return code == 9


def fill_disk_before_write(number, work):
    """Runs `work` with room for that many writes to the trash. False if they were enough."""
    seen = count()

    def write(*args):
        if next(seen) >= number:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write_at(*args)

    with patch("corral.timeline.trash.content.write_at", write):
        work()
    return next(seen) > number


def tree(root, *, folder_times=False):
    """Every name under `root` but .git, with its mode, time and content."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for name in folders + files:
            path = f"{folder}/{name}"
            status = os.lstat(path)
            content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            if stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    content = file.read()
            timed = folder_times or not stat.S_ISDIR(status.st_mode)
            found[os.path.relpath(path, root)] = (status.st_mode, timed and status.st_mtime_ns, content)
    return found


def contents(root):
    """The same with extended attributes, and without times, which are no part of a state."""
    found = {}
    for name, (mode, _, content) in tree(root).items():
        path = f"{root}/{name}"
        xattrs = {key: os.getxattr(path, key) for key in os.listxattr(path, follow_symlinks=False)}
        found[name] = (mode, content, xattrs)
    return found


def git_state(project):
    looks = """git for-each-ref; git stash list --format='%H %gs'; git ls-files --stage
        cat .git/HEAD .git/config; git worktree list --porcelain; ls -d .git/MERGE_HEAD .git/rebase-merge"""
    return project.host("sh", "-c", looks).stdout.splitlines()


def steps(project, *flags):
    """Newest first."""
    return [json.loads(line) for line in project.corral("timeline", "--json", *flags).stdout.splitlines()]

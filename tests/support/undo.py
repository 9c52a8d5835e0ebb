"""Stands where the guard does: tells the trash of each change, then makes it."""

import os
import stat

from corral.model.policy import Trash
from corral.store.trash import Backup


class Command:
    """Paths are relative to the workspace. Leaving the `with` block ends the command."""

    def __init__(self, workspace, text="a command", limits=Trash()):  # noqa: B008
        self.workspace = workspace
        self.backup = Backup(os.urandom(4).hex(), text, str(workspace), limits)
        self.id = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.id = self.backup.close()

    def path(self, name):
        return f"{self.workspace}/{name}"

    def delete(self, name):
        path = self.path(name)
        is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
        for child in os.listdir(path) if is_folder else ():
            self.delete(f"{name}/{child}")
        self.backup.keep(path, "delete")
        (os.rmdir if is_folder else os.unlink)(path)

    def write(self, name, data, at=None):
        """Replace a file's content, or with `at`, change it in place."""
        path = self.path(name)
        if os.path.lexists(path):
            self.backup.keep(path, "truncate" if at is None else "edit")
        else:
            self.backup.made(path)
        fd = os.open(
            path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | (os.O_TRUNC if at is None else 0), 0o644
        )
        os.pwrite(fd, data, at or 0)
        os.close(fd)

    def mkdir(self, name):
        if not os.path.lexists(self.path(name)):
            self.backup.made(self.path(name))
        os.mkdir(self.path(name))

    def symlink(self, name, target):
        self.backup.made(self.path(name))
        os.symlink(target, self.path(name))

    def move(self, old, new):
        self.backup.keep(self.path(new), "replace")
        self.backup.moved(self.path(old), self.path(new))
        os.rename(self.path(old), self.path(new))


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

"""A private home for a wrapped agent, so that what it writes never reaches an unconfined start.

Settings only go in. Logins and history, which are plain data, go in before the run and come out
after it. The agent can fill the private home with symlinks, so corral follows none there.
"""

import glob
import json
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from corral.agents.clients import Home
from corral.base import locations
from corral.base.errors import CorralError

_LARGEST = 200_000_000
# Older conversations are not worth copying at a start.
_RECENT_SECONDS = 30 * 86_400
_FOLDER = os.O_RDONLY | os.O_DIRECTORY


class Tree(NamedTuple):
    """A home's files, by their relative names."""

    path: str
    trusted: bool

    @property
    def _no_links(self) -> int:
        return 0 if self.trusted else os.O_NOFOLLOW

    @contextmanager
    def folder(self, name: str, *, create: bool = False) -> Iterator[int]:
        if create:
            os.makedirs(self.path, 0o700, exist_ok=True)
        fd = os.open(self.path, _FOLDER)
        try:
            for part in filter(None, name.split("/")):
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(part, 0o700, dir_fd=fd)
                above, fd = fd, os.open(part, _FOLDER | self._no_links, dir_fd=fd)
                os.close(above)
            yield fd
        finally:
            os.close(fd)

    def find(self, pattern: str) -> list[str]:
        """Names only, so a link on the way does no harm here."""
        return glob.glob(pattern, root_dir=self.path, include_hidden=True)

    def modified(self, name: str) -> int:
        """When a file was last written, in nanoseconds. 0 if there is none."""
        try:
            with self.folder(os.path.dirname(name)) as fd:
                status = os.stat(os.path.basename(name), dir_fd=fd, follow_symlinks=self.trusted)
        except OSError:
            return 0
        return status.st_mtime_ns if stat.S_ISREG(status.st_mode) else 0

    def read(self, name: str) -> bytes:
        with self.folder(os.path.dirname(name)) as folder:
            fd = os.open(os.path.basename(name), os.O_RDONLY | os.O_NONBLOCK | self._no_links, dir_fd=folder)
        with open(fd, "rb") as file:
            status = os.fstat(fd)
            if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST:
                raise OSError(f"{name} is not a file of a usual size")
            return file.read(status.st_size)

    def write(self, name: str, data: bytes, changed: int) -> None:
        with self.folder(os.path.dirname(name), create=True) as fd:
            path = f"/proc/self/fd/{fd}/{os.path.basename(name)}"
            path = os.path.realpath(path) if self.trusted else path
            locations.write_whole(path, data)
            # A date in the future would win against every later change.
            changed = min(changed, time.time_ns())
            os.utime(path, ns=(changed, changed), follow_symlinks=False)


class PrivateHome:
    def __init__(self, agent: str, home: Home, workspace: str) -> None:
        self.path = f"{locations.agent_homes_dir()}/{agent}/{locations.workspace_key(workspace)}"
        self._home = home
        self._real = Tree(home.path, trusted=True)
        self._private = Tree(self.path, trusted=False)
        self._at = f"{home.name}/" if home.holds_folder else ""
        project = re.sub("[^a-zA-Z0-9]", "-", workspace)[:200]
        self._shared = [pattern.format(project=project) for pattern in home.logins + home.history]

    def fill(self) -> None:
        try:
            os.makedirs(locations.agent_homes_dir(), 0o700, exist_ok=True)
            os.makedirs(self.path, 0o700, exist_ok=True)
        except OSError as error:
            raise CorralError(
                f"cannot create {self.path}: {error.strerror}", "Point XDG_STATE_HOME at a writable folder."
            ) from None
        # A run that was killed may have left a fresher login.
        self.copy_back()
        beside = self._real if os.environ.get(self._home.variable) else Tree(locations.home(), trusted=True)
        for name in self._home.beside:
            self._copy(beside, name, self._private, self._at + name)
        for name in self._home.settings:
            self._copy(self._real, name, self._private, self._at + name)
            for entry in self._real.find(f"{name}/*"):
                self._link(entry)
        recent = time.time_ns() - _RECENT_SECONDS * 10**9
        for pattern in (*self._shared, *self._home.sessions):
            for name in self._real.find(pattern):
                if not name.endswith(".jsonl") or self._real.modified(name) > recent:
                    self._copy(self._real, name, self._private, self._at + name)

    def add(self, name: str, data: bytes) -> str:
        """Put a file of corral's own there. Returns its path."""
        try:
            self._private.write(name, data, time.time_ns())
        except OSError as error:
            raise CorralError(f"cannot write {self.path}/{name}: {error.strerror}", "Delete it.") from None
        return f"{self.path}/{name}"

    def copy_back(self) -> None:
        for pattern in self._shared:
            for name in self._private.find(self._at + pattern):
                self._copy(self._private, name, self._real, name.removeprefix(self._at))

    def _link(self, name: str) -> None:
        """Plugins and skills can be large; in the sandbox, a link to them is read-only."""
        with suppress(OSError), self._private.folder(self._at + os.path.dirname(name), create=True) as fd:
            os.symlink(f"{self._real.path}/{name}", os.path.basename(name), dir_fd=fd)

    def _copy(self, source: Tree, name: str, target: Tree, new_name: str) -> None:
        """A JSON Lines file gains the lines that it lacks. For any other file, the newer one wins."""
        theirs, ours = source.modified(name), target.modified(new_name)
        is_journal = name.endswith(".jsonl")
        if not theirs or theirs == ours or (theirs < ours and not is_journal):
            return
        # What cannot be copied stays where it is, and is tried again at the next start.
        with suppress(OSError, ValueError, RecursionError):
            data = source.read(name)
            if is_journal and ours:
                old = target.read(new_name)
                data = _merge_lines(old, data)
                if data == old:
                    return
            if new_name in self._home.logins and target.trusted and not _is_login(data):
                return
            target.write(new_name, data, max(theirs, ours + 1))


def _merge_lines(old: bytes, other: bytes) -> bytes:
    known = set(old.splitlines())
    new = b"".join(line + b"\n" for line in other.splitlines() if line not in known)
    return old + b"\n" * bool(new and old and not old.endswith(b"\n")) + new


def _is_login(data: bytes) -> bool:
    content = json.loads(data)
    return isinstance(content, dict) and bool(content)

"""A read-only view of the machine, for one judgement."""

import os
import stat
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from corral.base.locations import inside
from corral.model.effects import UNKNOWN, Target, known, shown
from corral.model.scope import PathRule, Scope

T = TypeVar("T")

# Names that one judgement reads from folders, in all.
MAX_NAMES = 40_000
_MAX_LINKS = 40
_PATH_MAX = 4096
_PER_PROCESS = ("/proc/", "/dev/fd", "/dev/std")


class World:
    """Files as a command will see them. It remembers what it saw, so make a new one for each judgement.

    `sandboxed` is false where a hook judges a command that then runs without the sandbox.
    `guarded` is true where the guard will see what the command does, and keep what it loses.
    `live` is true where the guard judges something that is about to happen.
    """

    def __init__(
        self,
        scope: Scope,
        env: Mapping[str, str],
        *,
        sandboxed: bool = True,
        guarded: bool = False,
        live: bool = False,
    ) -> None:
        self.scope = scope
        self.env = env
        self.sandboxed = sandboxed
        self.guarded = guarded or live
        self.live = live
        self._memory: dict[Hashable, Any] = {}
        self._names_left = MAX_NAMES
        self.start_over()

    def start_over(self) -> None:
        """Reset the record of what earlier parts of the command do.

        Later parts are read in its light: after `mkdir d`, `mv a d` moves a into d.
        """
        self.new_folders: set[str] = set()
        self.new_links: dict[str, str] = {}
        self.new_repositories: set[str] = set()
        self.new_worktrees: set[str] = set()
        self.deleted: set[str] = set()
        self.moved_to: set[str] = set()
        # The rules on git keep their notes here, by git folder.
        self.git_steps: dict[str | None, Any] = {}

    def once(self, key: Hashable, look: Callable[[], T]) -> T:
        """What `look` returns, computed at most once in this judgement."""
        if key not in self._memory:
            self._memory[key] = look()
        value: T = self._memory[key]
        return value

    def spend(self, names: int) -> bool:
        """Count names that a walk has read. False once the judgement has read too many."""
        self._names_left -= names
        return self._names_left >= 0

    def host(self, path: str) -> str:
        """Where corral finds what the command sees at `path`."""
        private = self.sandboxed and path.startswith(("/tmp", self.scope.cache or "/tmp"))
        return self.scope.host_path(path) if private else path

    def in_scratch(self, path: str) -> bool:
        scope = self.scope
        if scope.writable_root(path):
            return any(inside(path, root) for root in scope.scratch)
        private_cache = self.sandboxed and scope.in_private_cache(path)
        return private_cache or scope.in_private_tmp(path) or path.startswith("/dev/shm/")

    def lstat(self, path: str) -> os.stat_result | None:
        return self.once(("lstat", path), lambda: _lstat(self.host(path)))

    def mode(self, path: str) -> int:
        """0 if nothing is there."""
        return status.st_mode if (status := self.lstat(path)) else 0

    def exists(self, path: str) -> bool:
        return self.lstat(path) is not None

    def is_folder(self, path: str) -> bool:
        """Whether `path`, which is already resolved, is a folder."""
        return stat.S_ISDIR(self.mode(path))

    def read(self, path: str, limit: int) -> bytes | None:
        """The content of a regular file of at most `limit` bytes."""
        status = self.lstat(path)
        if status is None or not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            return None
        try:
            # It may have become a pipe or a link since.
            with open(os.open(self.host(path), os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
                return file.read(limit)
        except OSError:
            return None

    def names(self, folder: str) -> list[str] | None:
        """What a folder holds, sorted. None if it cannot be listed."""
        try:
            return sorted(os.listdir(self.host(folder)))
        except (OSError, ValueError):
            return None

    def kinds(self, folder: str) -> list[tuple[str, int]]:
        """Like `names`, each with its file type: a file, a folder, a link, or 0. It costs no `stat`."""
        try:
            with os.scandir(self.host(folder)) as entries:
                return sorted((entry.name, _kind(entry)) for entry in entries)
        except (OSError, ValueError):
            return []

    def matching(self, glob: PathRule) -> list[str]:
        """The paths that a glob matches."""
        base = self.host(glob.base)
        on_host = glob._replace(base=base, pattern=base + glob.pattern[len(glob.base) :].replace("**", "*"))
        return self.once(glob, lambda: [glob.base + path[len(base) :] for path in on_host.existing()])

    def link(self, path: str) -> str | None:
        """What the symlink at `path` holds."""
        if path in self.new_links:
            return self.new_links[path]
        try:
            return os.readlink(self.host(path)) if stat.S_ISLNK(self.mode(path)) else None
        except OSError:
            return None

    def target(self, word: str, cwd: str | None, follow: bool = False) -> Target:
        """The file that `word` names. A symlink in last place is followed only if `follow`."""
        if not word or len(word) > _PATH_MAX or (cwd is None and word[0] != "/"):
            return Target(shown(word))
        path = os.path.join(cwd or "/", word)
        if known(path):
            return Target(word, self.resolve(path, follow=follow))
        return Target(shown(word), pattern=None if word[0] == UNKNOWN else self._pattern(path))

    def _pattern(self, path: str) -> str | None:
        start, *pieces = path.split(UNKNOWN)
        folder, _, name = start.rpartition("/")
        rest = "*".join([name, *pieces[1::2]])
        return None if ".." in rest.split("/") else os.path.join(self.resolve(folder + "/"), rest)

    def resolve(self, path: str, *, follow: bool = False) -> str:
        """An absolute path as the kernel reads it: `..` goes up from where a symlink led.

        The last name is followed only with `follow`, or when a slash comes after it. Links in
        /proc and /dev/fd are left alone, since they would name corral's files and not the command's.
        """
        if len(path) > 4 * _PATH_MAX:
            return os.path.normpath(path)
        pending = path.split("/")[::-1]
        resolved = ""
        links = 0
        while pending:
            name = pending.pop()
            if name == "..":
                resolved = resolved.rpartition("/")[0]
            elif name not in ("", "."):
                here = f"{resolved}/{name}"
                wanted = (follow or pending) and links < _MAX_LINKS and not here.startswith(_PER_PROCESS)
                content = self.link(here) if wanted else None
                if content is None:
                    resolved = here
                else:
                    links += 1
                    pending += content.split("/")[::-1]
                    resolved = "" if content.startswith("/") else resolved
        return resolved or "/"


def _kind(entry: os.DirEntry[str]) -> int:
    if entry.is_symlink():
        return stat.S_IFLNK
    return stat.S_IFREG if entry.is_file() else stat.S_IFDIR if entry.is_dir() else 0


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (OSError, ValueError):
        return None

"""Tells whether somebody else has worked in a git folder that a command made.

The guard sees each file that the command's git writes. Any other is somebody else's: a commit, a stash
and staged content all leave new objects. git replaces a ref or its index by a rename, so the guard also
knows which version of those is the command's.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from corral.base.locations import inside
from corral.model.scope import Scope

_Stamp = tuple[int, int]
_VERSIONED = ("/HEAD", "/index", "/packed-refs", "/tables.list")
_NO_WORK = (".lock", "/FETCH_HEAD")


class OwnRepositories:
    def __init__(self, scope: Scope, origin: Callable[[str], str]) -> None:
        """Paths are remembered by their `origin`, which a rename of the checkout leaves as it is."""
        self._scope, self._origin = scope, origin
        # For each git folder, the command's files in it.
        self._files: dict[str, dict[str, _Stamp | None]] = {}
        self._shared: set[str] = set()

    def add(self, git_dir: str) -> None:
        origin = self._origin(git_dir)
        self._files[origin] = {}
        self._shared.discard(origin)

    def before(self, path: str, status: os.stat_result | None, *, removes: bool) -> None:
        """The command is about to create, change or remove a file in any git folder."""
        top, name = self._place(path)
        if not top:
            return
        if status and self._is_foreign(self._files[top], path, name):
            self._shared.add(top)
        if removes:
            self._files[top].pop(name, None)
        else:
            self._files[top][name] = None

    def arriving(self, path: str, status: os.stat_result) -> None:
        """The file with this status is about to be renamed to `path`."""
        top, name = self._place(path)
        if top and (name.endswith(_VERSIONED) or "/refs/" in name) and "/logs/" not in name:
            self._files[top][name] = _stamp(status)

    def shared_in(self, folder: str) -> Iterator[str]:
        """The git folders at or below `folder` in which somebody else has worked."""
        origin = self._origin(folder) if self._files else ""
        for top in [top for top in self._files if inside(top, origin)]:
            git_dir = folder.rstrip("/") + top[len(origin.rstrip("/")) :]
            if top in self._shared or self._holds_foreign(self._files[top], git_dir):
                yield git_dir

    def shared_worktrees(self) -> Iterator[str]:
        for top in [top for top in self._files if "/worktrees/" in top]:
            yield from self.shared_in(top)

    def forget(self, git_dir: str) -> None:
        self._files.pop(self._origin(git_dir), None)

    def _place(self, path: str) -> tuple[str, str]:
        """The git folder around `path` if it is one of these, and the rest of the way."""
        top = origin = self._origin(path) if self._files else ""
        while top := top.rpartition("/")[0]:
            if top in self._files:
                return top, origin[len(top) :]
        return "", ""

    def _holds_foreign(self, files: dict[str, _Stamp | None], git_dir: str) -> bool:
        paths = (f"{folder}/{name}" for folder, _, names in os.walk(git_dir) for name in names)
        return any(self._is_foreign(files, path, path[len(git_dir) :]) for path in paths)

    def _is_foreign(self, files: dict[str, _Stamp | None], path: str, name: str) -> bool:
        if name not in files:
            return not name.endswith(_NO_WORK) and os.path.isfile(path)
        with suppress(FileNotFoundError):
            if files[name] and files[name] != (stamp := _stamp(os.lstat(path))):
                # Even `git status` replaces the index.
                if not name.endswith("/index") or self._has_staged(os.path.dirname(path)):
                    return True
                files[name] = stamp
        return False

    def _has_staged(self, git_dir: str) -> bool:
        from corral.git.readonly import NoEvidence  # Most commands make no repository.
        from corral.timeline.repository import Repository

        try:
            found = Repository(self._scope, git_dir)
            return bool(found.git("diff-index", "--cached", "--name-only", "HEAD", "--"))
        except NoEvidence:
            return True


def _stamp(status: os.stat_result) -> _Stamp:
    """What a rename leaves as it is."""
    return status.st_ino, status.st_mtime_ns

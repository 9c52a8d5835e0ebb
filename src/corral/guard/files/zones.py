"""What kind of place a path is. Asked at every file event, so answers are kept by folder."""

import time
from functools import lru_cache
from typing import Literal

from corral import evidence
from corral.base.locations import inside
from corral.evidence.output import is_repository, may_be_disposable
from corral.model.scope import PathRule, Scope
from corral.sandbox import SandboxInfo

# "own" is the sandbox's scratch, and "work" what a person allowed the command to change.
Zone = Literal["own", "outside", "denied", "hidden", "git", "work"]

_REMEMBERED = 5_000
_WORLD_SECONDS = 10
_GIT = frozenset({".git"})


class Zones:
    def __init__(self, scope: Scope, sandbox: SandboxInfo) -> None:
        self.scope = scope
        self._sandbox = sandbox
        self._folders: dict[str, tuple[Zone, frozenset[str], tuple[str, ...]]] = {}
        # The paths that may lie in another zone than their folder: by name for each folder, and by glob.
        self._named: dict[str, frozenset[str]] = {}
        self._globs = [rule for rule in scope.denied + scope.hidden if rule.is_glob]
        roots = [*scope.allowed, *scope.scratch, *scope.readable, scope.cache, "/tmp"]
        roots += [*sandbox.private, *sandbox.git_folders, *sandbox.revealed]
        for path in (*roots, *(rule.base or rule.pattern for rule in scope.denied + scope.hidden)):
            folder, _, name = path.rpartition("/")
            self._named[folder] = self._named.get(folder, _GIT) | {name}
        self.forget_output()

    def of(self, path: str) -> Zone:
        folder, _, name = path.rpartition("/")
        known = self._folders.get(folder)
        if known is None:
            if len(self._folders) >= _REMEMBERED:
                self._folders.clear()
            zone = self.of(folder) if folder else self._look_up("/")
            known = self._folders[folder] = zone, self._named.get(folder, _GIT), self._glob_starts(folder)
        zone, names, starts = known
        return self._look_up(path) if not path or name in names or name.startswith(starts) else zone

    def supervised_folder(self, path: str) -> str | None:
        """The git folder that `path` lies in, if the supervisor carries out the writes there."""
        for folder in self._sandbox.git_folders:
            if inside(path, folder):
                return folder
        return None

    def git_folder(self, path: str) -> str:
        """The repository's folder that a path of the zone "git" lies in."""
        return self.supervised_folder(path) or path[: (path + "/").index("/.git/") + len("/.git")]

    def rule(self, path: str) -> PathRule | None:
        return self.scope.hiding(path) or self.scope.denying(path)

    def protected_below(self, path: str) -> bool:
        """Whether a rule names something under `path`, even something that does not exist."""
        return any(inside(rule.base or rule.pattern, path) for rule in self.scope.denied + self.scope.hidden)

    def has_globs_over(self, path: str) -> bool:
        return any(rule.is_glob and inside(path, rule.base) for rule in self.scope.denied + self.scope.hidden)

    def is_output(self, path: str) -> bool:
        """Whether `path` is build output or a cache. To find out, it may run git."""
        folder, _, name = path.rpartition("/")
        if not (may_be_disposable(name) or _has_disposable_name(folder)):
            return False
        return self.lies_in_output(path) or self._disposable(path)

    def lies_in_output(self, path: str) -> bool:
        folder = path.rpartition("/")[0]
        found = self._output.get(folder)
        if found is None:
            is_below = self._output.get(folder.rpartition("/")[0]) and not is_repository(folder)
            found = self._output[folder] = is_below or self._disposable(folder)
        return found

    def forget_output(self) -> None:
        self._output: dict[str, bool] = {}
        self._world = evidence.World(self.scope, {}, live=True)
        self._world_ends = time.monotonic() + _WORLD_SECONDS
        self._looks = 0

    def _disposable(self, path: str) -> bool:
        self._looks += 1
        if self._looks > _REMEMBERED or time.monotonic() > self._world_ends:
            self.forget_output()
        return evidence.disposable(path, self._world)

    def _look_up(self, path: str) -> Zone:
        scope, sandbox = self.scope, self._sandbox
        if not path:
            return "own"
        access, git_folder = scope.access(path), self.supervised_folder(path)
        if not (git_folder or scope.writable_root(path)):
            private = sandbox.backend == "bubblewrap" and access == "scratch"
            return "own" if private or any(inside(path, folder) for folder in sandbox.private) else "outside"
        if access == "hidden":
            return "outside" if any(inside(path, shown) for shown in sandbox.revealed) else "hidden"
        if git_folder or (access == "denied" and "/.git/" in path + "/"):
            # git may write there unless the path is denied for another reason too.
            patterns = (rule.pattern for rule in scope.denied if rule.covers(path))
            return "git" if all(it == git_folder or it.endswith("/.git") for it in patterns) else "denied"
        return "denied" if access == "denied" else "work" if access == "allowed" else "own"

    def _glob_starts(self, folder: str) -> tuple[str, ...]:
        """How the names start that a glob may cover in `folder`."""
        starts = []
        for rule in self._globs:
            above, _, last = rule.pattern.rpartition("/")
            if inside(folder, rule.base) and (last == "**" or rule._replace(pattern=above).covers(folder)):
                starts.append(last.replace("?", "*").replace("[", "*").partition("*")[0])
        return tuple(starts)


@lru_cache(maxsize=64)
def _has_disposable_name(folder: str) -> bool:
    return any(map(may_be_disposable, folder.split("/")))

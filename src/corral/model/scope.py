"""Which paths a command may write, read or not see. The gate, the mounts and the guard all ask here."""

import os
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from corral.base import globs, locations
from corral.base.errors import CorralError
from corral.base.locations import inside

# "scratch" is the sandbox's own /tmp and ~/.cache; "outside" is everything that is merely readable.
Access = Literal["allowed", "scratch", "outside", "denied", "hidden"]
GitMode = Literal["auto", "guarded", "readonly"]

# What `visible: system` shows.
SYSTEM = ("/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/sys", "/nix")
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"


class PathRule(NamedTuple):
    """An absolute path or glob of a policy, which also covers all that lies under it."""

    pattern: str
    # Where it was set, for messages: "profile default", "~/shop/corral.yaml:4".
    origin: str
    # Nothing lifts it: it is corral's own, or the machine's administrator set it.
    fixed: bool = False
    # The leading folders that are no glob. For a plain path, all of it.
    base: str = ""

    @property
    def is_glob(self) -> bool:
        return self.base not in ("", self.pattern)

    def covers(self, path: str) -> bool:
        if not inside(path, self.base or self.pattern):
            return False
        if not self.is_glob:
            return True
        start = len(self.base)
        return _matches(self.pattern[start:].strip("/").split("/"), path[start:].strip("/").split("/"))

    def existing(self) -> list[str]:
        """The paths on disk that the rule names."""
        if not self.is_glob:
            return [self.pattern] if os.path.lexists(self.pattern) else []
        return _expand(self.base, self.pattern[len(self.base) :].strip("/").split("/"))


@lru_cache(maxsize=4096)
def _is_listed(name: str, patterns: tuple[str, ...]) -> bool:
    upper = name.upper()
    return any(globs.matches(upper, glob) for glob in patterns)


def _matches(pattern: list[str], parts: list[str]) -> bool:
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(pattern[1:], parts[skip:]) for skip in range(len(parts) + 1))
    if not parts or not parts[0]:
        return False
    return globs.matches(parts[0], pattern[0]) and _matches(pattern[1:], parts[1:])


def _expand(folder: str, pattern: list[str]) -> list[str]:
    if not pattern:
        return [folder]
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []
    if pattern[0] == "**":
        below = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        return _expand(folder, pattern[1:]) + [path for sub in below for path in _expand(sub, pattern)]
    matching = [entry.path for entry in entries if globs.matches(entry.name, pattern[0])]
    return [path for match in matching for path in _expand(match, pattern[1:])]


class Scope(NamedTuple):
    """Paths here are absolute, with symlinks resolved, and as a sandboxed command sees them."""

    workspace: str
    allowed: tuple[str, ...] = ()
    denied: tuple[PathRule, ...] = ()
    hidden: tuple[PathRule, ...] = ()
    git: GitMode = "auto"
    # "system" shows only the system's folders, `readable` and the allowed paths.
    visible: Literal["all", "system"] = "all"
    readable: tuple[str, ...] = ()
    # Globs on the names of environment variables; `allowed_env` makes exceptions.
    hidden_env: tuple[str, ...] = ()
    allowed_env: tuple[str, ...] = ()
    # Allowed paths where nothing is asked about or kept, such as a wrapped agent's own folder.
    scratch: tuple[str, ...] = ()
    # ~/.cache, where commands see a folder of the workspace's own in place of the host's.
    cache: str = ""

    @property
    def tmp(self) -> str:
        """The host's folder that this workspace's commands see as /tmp. It may not exist yet."""
        return f"{locations.workspace_state(self.workspace)}/tmp"

    @property
    def cache_store(self) -> str:
        """The host's folder that this workspace's commands see as ~/.cache."""
        return f"{locations.workspace_state(self.workspace)}/cache"

    def with_scratch(self, folder: str) -> "Scope":
        """Also writable, with nothing in it worth a question or a place in the trash."""
        return self._replace(allowed=(*self.allowed, folder), scratch=(*self.scratch, folder))

    def access(self, path: str) -> Access:
        if self.hiding(path):
            return "hidden"
        if self.denying(path):
            return "denied"
        if self.writable_root(path):
            return "scratch" if any(inside(path, root) for root in self.scratch) else "allowed"
        return "scratch" if self.in_private_tmp(path) or self.in_private_cache(path) else "outside"

    def writable_root(self, path: str) -> str | None:
        """The allowed path that `path` lies in, whatever is denied there."""
        for root in self.allowed:
            if inside(path, root):
                return root
        return None

    def hiding(self, path: str) -> PathRule | None:
        return self._covering(self.hidden, path)

    def denying(self, path: str) -> PathRule | None:
        """The rule that keeps `path` read-only. A denied `.git` stands for nested ones too."""
        rule = self._covering(self.denied, path)
        if rule is None and "/.git/" in path + "/" and self.writable_root(path):
            return self._covering(self.denied, f"{self.workspace}/.git") if self._nested_git(path) else None
        return rule

    def _nested_git(self, path: str) -> bool:
        return path[: (path + "/").index("/.git/") + len("/.git")] not in self.allowed

    def _covering(self, rules: tuple[PathRule, ...], path: str) -> PathRule | None:
        for rule in rules:
            if path.startswith(rule.base) and rule.covers(path):
                return rule
        return None

    def protected_under(self, folder: str) -> list[tuple[str, PathRule]]:
        """The denied and hidden paths that exist below `folder`, and would go or move with it."""
        return [
            (path, rule)
            for rule in self.denied + self.hidden
            if inside(rule.base or rule.pattern, folder) or (rule.is_glob and inside(folder, rule.base))
            for path in rule.existing()
            if inside(path, folder)
        ]

    def in_private_tmp(self, path: str) -> bool:
        """Whether `path` is in the sandbox's own /tmp. The workspace and allowed paths never are."""
        return inside(path, "/tmp") and not self._shows_through(path, "/tmp")

    def in_private_cache(self, path: str) -> bool:
        return bool(self.cache) and inside(path, self.cache) and not self._shows_through(path, self.cache)

    def _shows_through(self, path: str, private: str) -> bool:
        """Whether the host's `path` is mounted over the private folder that it lies in."""
        roots = (self.workspace, *self.allowed, *self.readable)
        return any(inside(path, root) and inside(root, private) for root in roots) or bool(
            self.writable_root(private)
        )

    def host_path(self, path: str) -> str:
        """Where corral, outside the sandbox, finds what a command sees at `path`."""
        if self.in_private_cache(path):
            return self.cache_store + path[len(self.cache) :]
        return self.tmp + path[len("/tmp") :] if self.in_private_tmp(path) else path

    def hides_variable(self, name: str) -> bool:
        return _is_listed(name, self.hidden_env) and not _is_listed(name, self.allowed_env)

    def without_secrets(self, env: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in env.items() if not self.hides_variable(name)}

    def trusted_program(self, name: str) -> str:
        """A program that corral itself runs, from a folder that no command can write."""
        folders = f"{os.environ.get('PATH', '')}:{_SYSTEM_PATH}".split(":")
        for path in (f"{folder}/{name}" for folder in folders if folder.startswith("/")):
            if os.access(path, os.X_OK) and os.path.isfile(path):
                spellings = (path, os.path.realpath(os.path.dirname(path)), os.path.realpath(path))
                if not any(map(self._ever_writable, spellings)):
                    return path
        raise CorralError(
            f"cannot find {name} outside the writable paths", "Install it; `corral doctor` says how."
        )

    def _ever_writable(self, path: str) -> bool:
        # The workspace counts even while it is read-only: another profile may have written there.
        in_project = inside(path, self.workspace) and self.workspace not in ("/", locations.home())
        return in_project or self.writable_root(path) is not None

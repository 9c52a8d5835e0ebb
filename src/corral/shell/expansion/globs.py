"""Expand a glob against the folders as they are."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from corral.shell.expansion.patterns import Pattern
from corral.shell.limits import MAX_DEPTH, MAX_WORDS
from corral.shell.machine import Machine
from corral.shell.state import State
from corral.shell.unknown import unknown

_MAX_NAMES = 5 * MAX_WORDS


class _TooMany(Exception):
    pass


def expand(glob: str, text: str, state: State, machine: Machine) -> list[str]:
    """The paths that match. `text` is the word without its quoting, which stays if there are none."""
    if state.cwd is None and not text.startswith("/"):
        return [text]
    patterns = [Pattern(part, machine.budget) for part in glob.split("/")]
    fixed = next((at for at, pattern in enumerate(patterns) if pattern.literal is None), None)
    if fixed is None:
        return [text]
    *folders, rest = text.split("/", fixed)
    start = "".join(f"{folder}/" for folder in folders)
    try:
        found = _Search(state, machine).matches(start, glob.split("/")[fixed:])
    except _TooMany:
        return [start + unknown(rest)]
    return sorted(found) or ([] if "nullglob" in state.options else [text])


class _Search:
    def __init__(self, state: State, machine: Machine) -> None:
        self._cwd = state.cwd
        self._options = state.options
        self._dots = "dotglob" in state.options or bool(state.variables.get("GLOBIGNORE"))
        self._machine = machine
        self._seen = 0

    def matches(self, start: str, parts: list[str]) -> list[str]:
        paths = [start]
        for at, part in enumerate(parts):
            last = at == len(parts) - 1
            if part == "**" and "globstar" in self._options:
                paths = [folder for path in paths for folder in self._tree(path, 0)]
                if not last:
                    continue
                part = "*"
            paths = [path + name + "/" * (not last) for path in paths for name in self._matching(path, part)]
            if len(paths) > MAX_WORDS:
                raise _TooMany
        return paths

    def _names(self, folder: str) -> list[str] | None:
        names = self._machine.names_in(self._absolute(folder))
        self._machine.budget.spend(20)
        self._seen += 5 + len(names or ())
        if self._seen > _MAX_NAMES or self._machine.budget.low:
            raise _TooMany
        self._machine.budget.spend(len(names or ()))
        return names

    def _absolute(self, path: str) -> str:
        return path if path.startswith("/") else f"{self._cwd}/{path}"

    def _matching(self, folder: str, part: str) -> list[str]:
        names = self._names(folder)
        if names is None:
            return []
        pattern = Pattern(part, self._machine.budget)
        if pattern.literal is not None:
            return [pattern.literal] if pattern.literal in ("", ".", "..") or pattern.literal in names else []
        if not (self._dots or part.startswith((".", "@(.", "?(.", "*(.", "+(."))):
            names = [name for name in names if not name.startswith(".")]
        if "nocaseglob" in self._options:
            folded = Pattern(part.lower(), self._machine.budget)
            return [name for name in names if folded.matches(name.lower())]
        if not any(char in part for char in "\\?[("):
            return [name for name in names if fnmatchcase(name, part)]
        return [name for name in names if pattern.matches(name)]

    def _tree(self, folder: str, depth: int) -> Iterator[str]:
        """A folder and those below it. `**` does not go through symlinks."""
        if depth > MAX_DEPTH:
            raise _TooMany
        names = self._names(folder)
        if names is None:
            return
        yield folder
        real = self._machine.physical(self._absolute(folder)).rstrip("/")
        for name in names:
            if (self._dots or not name.startswith(".")) and self._machine.physical(
                f"{real}/{name}"
            ) == f"{real}/{name}":
                yield from self._tree(f"{folder}{name}/", depth + 1)

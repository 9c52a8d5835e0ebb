"""Which program an execve really starts, whatever it has been named, linked or copied to."""

import os
from functools import cached_property

from corral.base.text import command_line
from corral.guard.intercept.paths import Found
from corral.model.scope import Scope
from corral.rules import registry
from corral.shell import agent_scripts

SHELLS = frozenset({"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh"})
# These do whatever their argv[0] says.
_MULTI_CALL = frozenset({"busybox", "toybox", "coreutils", "rustup"})
_LOADER_OPTIONS_WITH_VALUE = ("--library-path", "--preload", "--audit", "--argv0", "--inhibit-rpath")
_SYSTEM_FOLDERS = ("/usr/bin", "/usr/sbin", "/usr/local/bin", "/bin", "/sbin")
_SMALLEST_PROGRAM = 10_000
_REMEMBERED = 2_000


class Executables:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._names: dict[tuple[str, str, int, int], str] = {}
        self._known: dict[str, bool] = {}

    def is_known(self, name: str) -> bool:
        """Whether any rule is about a program of this name."""
        if name not in self._known:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            self._known[name] = any(
                entry.code or entry.rules or entry.account or entry.carries
                for entry in registry.entries(name)
            )
        return self._known[name]

    def argv(self, thread: int, called: str, file: Found, argv: tuple[str, ...]) -> tuple[str, ...]:
        """The command line that an honest caller would have written."""
        assert file.status is not None
        key = (called, file.path, file.status.st_ino, file.status.st_ctime_ns)
        if (name := self._names.get(key)) is None:
            if len(self._names) >= _REMEMBERED:
                self._names.clear()
            name = self._names[key] = self._name(thread, called, file.path, file.status.st_size)
        claimed = argv[0].rpartition("/")[2] if argv else ""
        if name.startswith("ld-") and ".so" in name:
            return _loaded(argv[1:]) or argv
        if name == "git" and claimed.startswith("git-"):
            return ("git", claimed[len("git-") :], *argv[1:])
        if argv and (claimed == name or name in _MULTI_CALL):
            return argv
        return (name, *argv[1:])

    def _name(self, thread: int, called: str, path: str, size: int) -> str:
        given, real = called.rpartition("/")[2], path.rpartition("/")[2]
        if real in _MULTI_CALL or real == "git" or (real.startswith("ld-") and ".so" in real):
            return real
        if not self.is_known(real):
            changeable = self._scope.access(path) != "outside" or not path.startswith("/usr/")
            source = f"/proc/{thread}/root{path}"
            twin = self._twin(source, size) if changeable and size >= _SMALLEST_PROGRAM else None
            return twin or given or real
        # The system's own links say what they mean: mkfs.ext4 leads to mke2fs.
        installed = called.startswith("/") and self._scope.access(called) == "outside"
        alike = registry.entries(given) == registry.entries(real)
        return given if self.is_known(given) and (installed or alike) else real

    def _twin(self, path: str, size: int) -> str | None:
        """The name of the installed program that a file is a copy of."""
        for original in self._by_size.get(size, ()):
            name = original.rpartition("/")[2]
            try:
                if self.is_known(name) and _start_of(original) == _start_of(path):
                    return name
            except OSError:
                pass
        return None

    @cached_property
    def _by_size(self) -> dict[int, list[str]]:
        programs: dict[int, list[str]] = {}
        for folder in filter(os.path.isdir, {os.path.realpath(folder) for folder in _SYSTEM_FOLDERS}):
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_file(follow_symlinks=False):
                        programs.setdefault(entry.stat().st_size, []).append(entry.path)
        return programs


def shell_script(argv: tuple[str, ...]) -> str | None:
    """The text that a shell is given with -c."""
    if argv[0].rpartition("/")[2] not in SHELLS:
        return None
    for at, word in enumerate(argv[1:], 1):
        if word.startswith("-") and not word.startswith("--") and "c" in word:
            return next((word for word in argv[at + 1 :] if not word.startswith("-")), None)
        if not word.startswith(("-", "+")) and not argv[at - 1].endswith(("o", "O", "file")):
            break
    return None


def as_shown(argv: tuple[str, ...]) -> str:
    """A program start as a person would know it: for a shell, its script."""
    script = shell_script(argv)
    return command_line(argv) if script is None else agent_scripts.command_in(script)


def _start_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(65536)  # which holds the build id


def _loaded(args: tuple[str, ...]) -> tuple[str, ...]:
    """The program that the dynamic loader is asked to run."""
    while args and args[0].startswith("--"):
        args = args[2 if args[0] in _LOADER_OPTIONS_WITH_VALUE else 1 :]
    return args

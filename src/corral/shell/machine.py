"""What the walk through a script reports, and what it asks about the place where the script will run."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from corral.shell.limits import Budget

Argv = tuple[str, ...]

_ENDLESS_FILES = ("/dev/urandom", "/dev/random")


class Input(NamedTuple):
    """A command's stdin."""

    # From a heredoc, a here-string or a producer whose output is known.
    text: str | None = None
    # The word after `<`.
    file: str | None = None
    # The commands upstream in its pipeline, the first one first.
    producers: tuple[Argv, ...] = ()

    def is_endless(self) -> bool:
        """Whether another line is always ready."""
        return self.file in _ENDLESS_FILES or [argv[0] for argv in self.producers] == ["yes"]


NO_INPUT = Input()


class Started(NamedTuple):
    argv: Argv
    env: Mapping[str, str]


class Command(NamedTuple):
    """A simple command with its words expanded, in one of the folders where it may run."""

    argv: Argv
    cwd: str | None
    env: Mapping[str, str]
    stdin: Input
    # False where a condition, or a choice of folders or values, decides whether it runs like this.
    certain: bool
    depth: int
    # For each test that guards the command, a function that gives the path which the test found missing.
    absent: tuple[Callable[[], str | None], ...] = ()
    # The programs that it follows by `&&`.
    succeeded: tuple[Started, ...] = ()
    # It runs here only if a `cd` fails, and in another folder if that works.
    astray: bool = False


class Machine(Protocol):
    budget: Budget
    # Whether the shell ends with this script, or else may later call what the script defined.
    one_shot: bool

    def run(self, command: Command) -> None:
        """A program starts."""

    def note(self, command: Command) -> None:
        """A builtin runs, which the walk follows itself."""

    def redirect(self, command: Command, operator: str, word: str) -> None:
        """The shell opens a file."""

    def report(self, command: Command, rule: str, detail: str = "") -> None:
        """The shell text itself breaks a rule, as a fork bomb does."""

    def output(self, command: Command) -> str | None:
        """What the command prints, if that can be known."""

    def save(self, command: Command, word: str, text: str, *, appends: bool) -> None:
        """The command's output goes into a file, which may be run later."""

    def pipe(self, text: str) -> str:
        """The path of a process substitution that gives `text`."""

    def script(self, command: Command, word: str) -> str | None:
        """The text of a file to run, if the command line itself supplies it."""

    def makes_folders(self, command: Command) -> dict[str, int]:
        """The folders that a `mkdir` is sure to leave, each with the time on the machine's own clock."""

    def can_enter(self, path: str, made: int | None) -> bool:
        """Whether `cd` is sure to succeed."""

    def physical(self, path: str) -> str:
        """The path with its symlinks resolved."""

    def names_in(self, path: str) -> list[str] | None:
        """What a folder holds. None if it is no folder, or on another machine."""

"""The surroundings of a command in a script: its shell, its pipes and the functions that are running."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from corral.base.text import command_line
from corral.shell.limits import MAX_BYTES, deeper
from corral.shell.machine import NO_INPUT, Argv, Command, Input, Machine, Started
from corral.shell.parsing.syntax import Node, Substitution
from corral.shell.state import Flow, State
from corral.shell.unknown import unknown, unmasked


class Capture:
    """What goes into a pipe, a substitution or a file."""

    def __init__(self, producers: tuple[Argv, ...] = ()) -> None:
        self.pieces: list[str] | None = []
        self.producers = list(producers[-16:])
        self.size = 0

    def add(self, text: str | None) -> None:
        self.size += len(text or "")
        if text is None or self.size > MAX_BYTES:
            self.pieces = None
        elif self.pieces is not None:
            self.pieces.append(text)

    def text(self) -> str | None:
        return None if self.pieces is None else "".join(self.pieces)

    def text_or_origin(self) -> str:
        text = self.text()
        return origin(self.producers) if text is None else text

    def as_stdin(self) -> Input:
        text = self.text()
        return Input(text and unmasked(text), None, tuple(self.producers))


def origin(producers: Sequence[Argv]) -> str:
    """An unknown value that names the pipeline it comes from."""
    return unknown(f"$({' | '.join(command_line(argv[:50]) for argv in producers[:20])})")


class Process:
    """A shell or a subshell."""

    def __init__(self) -> None:
        self.traps: list[str] = []
        self.exits: list[State] = []
        # Set by `exec < file`.
        self.stdin = NO_INPUT


class Frame(NamedTuple):
    """A function, an alias or a sourced file that is running, and the state in which it began."""

    name: str
    forks: int
    state: State


class Context(NamedTuple):
    process: Process
    depth: int
    stdin: Input = NO_INPUT
    # None where nothing reads it.
    output: Capture | None = None
    # As in `Command`.
    certain: bool = True
    # Whether what is printed here is sure to be printed, and once.
    exact: bool = True
    # In a condition, where `set -e` does not end the shell.
    tested: bool = False
    # The pipelines and background jobs around it.
    forks: int = 0
    calls: tuple[Frame, ...] = ()
    # Where `break` and `continue`, and `return`, leave their states.
    jumps: list[State] | None = None
    returns: list[State] | None = None
    # As in `Command`.
    absent: tuple[Callable[[], str | None], ...] = ()
    succeeded: tuple[Started, ...] = ()
    astray: bool = False

    def deeper(self) -> "Context":
        return self._replace(depth=deeper(self.depth))

    def calling(self, name: str, state: State) -> "Context":
        return self._replace(calls=(*self.calls, Frame(name, self.forks, state)))

    def is_in(self, name: str) -> bool:
        return any(frame.name == name for frame in self.calls)

    @property
    def is_repeated(self) -> bool:
        """In a loop or a function, whose code is read once for each turn or call."""
        return self.jumps is not None or self.returns is not None

    def maybe(self) -> "Context":
        return self._replace(certain=False, exact=False)


class Walker(Protocol):
    """What words and builtins need of `walk.Walk`, since both can hold more commands."""

    machine: Machine
    inherited: Mapping[str, str]
    never_set: set[str]
    called: set[Node]
    jobs: int
    pauses: int
    last_started: Started | None
    tracks_last_word: bool

    def text(self, text: str, states: list[State], context: Context) -> Flow: ...
    def visit(self, node: Node, states: list[State], context: Context) -> Flow: ...
    def command(self, argv: Argv, state: State, context: Context) -> Command: ...
    def substitute(self, part: Substitution, state: State, context: Context) -> str: ...

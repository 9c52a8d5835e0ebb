"""What a shell remembers from one command to the next, and how possible states are kept few."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from corral.shell.limits import MAX_STATES
from corral.shell.parsing.syntax import Node
from corral.shell.unknown import unknown, unmasked

T = TypeVar("T")

# A string, an array by its keys, or None once it is unset.
Value = str | dict[str, str] | None

SET_LETTERS = {"a": "allexport", "e": "errexit", "f": "noglob", "P": "physical"}
# Three flags of the walk are stored among the options of `set` and `shopt`.
# Unread code has run, so a variable that the script never set may have a value.
SOURCED = "(sourced)"
# Assignments can no longer be followed: there is a name reference, or an unknown name was set.
UNTRACKED = "(untracked)"
# A `cd` has failed, and none to an absolute path has followed.
CD_FAILED = "(cd failed)"


class State(NamedTuple):
    """Never changed in place, its dictionaries included."""

    cwd: str | None
    # `$0`, `$1`, ...
    arguments: tuple[str, ...]
    # Those that the script set. The others come from the environment.
    variables: Mapping[str, Value] = {}
    exported: frozenset[str] = frozenset()
    # Variables whose attributes (read-only, upper case, integer) alter or refuse an assignment.
    altered: frozenset[str] = frozenset()
    options: frozenset[str] = frozenset()
    # Every body that a name may have. None stands for not being defined.
    functions: Mapping[str, tuple[Node | None, ...]] = {}
    aliases: Mapping[str, tuple[str | None, ...]] = {}
    # The stack of `pushd`, top first.
    folders: tuple[str | None, ...] = ()
    # From `Machine.makes_folders`.
    made: Mapping[str, int] = {}
    # What `local` hides in the running function.
    hidden: Mapping[str, Value] = {}

    def setting(self, name: str, value: Value) -> "State":
        if name in self.altered:
            value = unknown(f"${name}")
        return self._replace(variables={**self.variables, name: value})

    def with_option(self, option: str, on: bool = True) -> "State":
        return self._replace(options=self.options | {option} if on else self.options - {option})


class Flow(NamedTuple):
    """The states in which a command may end, by whether it succeeded."""

    ok: list[State]
    failed: list[State]

    def all(self) -> list[State]:
        return self.ok if self.ok is self.failed else distinct(self.ok + self.failed)

    def changed(self, change: Callable[[State], State]) -> "Flow":
        ok = distinct(list(map(change, self.ok)))
        return Flow(ok, ok if self.ok is self.failed else distinct(list(map(change, self.failed))))


def either(states: list[State]) -> Flow:
    return Flow(states, states)


def joined(flows: list[Flow]) -> Flow:
    if len(flows) == 1:
        return flows[0]
    return Flow(
        distinct([state for flow in flows for state in flow.ok]),
        distinct([state for flow in flows for state in flow.failed]),
    )


def distinct(states: list[State]) -> list[State]:
    """Without repeats. Past the limit they are merged, first those that share a folder."""
    if len(states) < 2:
        return states
    kept: list[State] = []
    for state in states:
        if state not in kept:
            kept.append(state)
        if len(kept) > MAX_STATES:
            folders = dict.fromkeys(each.cwd for each in kept)
            by_folder = [merged([each for each in kept if each.cwd == cwd]) for cwd in folders]
            kept = by_folder if len(by_folder) <= MAX_STATES // 2 else [merged(by_folder)]
    return kept


def merged(states: list[State]) -> State:
    """One state that covers them all: what they disagree on is unknown."""
    first = states[0]
    anything = (first.arguments[0], unknown("$@"))
    return State(
        cwd=_agreed([state.cwd for state in states], None),
        arguments=_agreed([state.arguments for state in states], anything),
        variables=_agreed_values([state.variables for state in states]),
        exported=first.exported.union(*(state.exported for state in states)),
        altered=first.altered.union(*(state.altered for state in states)),
        options=_widest_options([state.options for state in states]),
        functions=_alternatives([state.functions for state in states]),
        aliases=_alternatives([state.aliases for state in states]),
        folders=_agreed([state.folders for state in states], (None,)),
        made=_agreed([state.made for state in states], {}),
        hidden=_agreed_values([state.hidden for state in states]),
    )


def _agreed(values: list[T], otherwise: T) -> T:
    return values[0] if all(value == values[0] for value in values) else otherwise


def _agreed_values(tables: list[Mapping[str, Value]]) -> dict[str, Value]:
    def agreed(name: str) -> Value:
        anything = unknown(f"${name}")
        return _agreed([table.get(name, anything) for table in tables], anything)

    return {name: agreed(name) for name in {name: None for table in tables for name in table}}


def _widest_options(options: list[frozenset[str]]) -> frozenset[str]:
    """Options that make a script do less are kept only if every state has them."""
    restraints = {"errexit", "noglob", "nullglob", CD_FAILED} - options[0].intersection(*options)
    return options[0].union(*options) - restraints


def _alternatives(tables: list[Mapping[str, tuple[Any, ...]]]) -> dict[str, tuple[Any, ...]]:
    names = {name: None for table in tables for name in table}
    return {
        name: tuple({each: None for table in tables for each in table.get(name, (None,))}) for name in names
    }


class Environment(Mapping[str, str]):
    """What a program inherits. It is a view, since most programs' rules never look."""

    def __init__(self, inherited: Mapping[str, str], state: State) -> None:
        self._inherited = inherited
        self._state = state

    def __getitem__(self, name: str) -> str:
        if name not in self._state.variables:
            return self._inherited[name]
        value = self._state.variables[name]
        if isinstance(value, str) and (name in self._state.exported or name in self._inherited):
            return unmasked(value)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for name in dict.fromkeys([*self._inherited, *self._state.exported]) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

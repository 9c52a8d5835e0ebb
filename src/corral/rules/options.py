"""Split a program's arguments into flags and operands, as the program itself does.

A spec lists the options, with spaces between them and `|` between the spellings of one:

    "-f|--force  -t|--target-directory=  --backup=?"

`=` takes a value, attached or in the next word. `=?` takes one only if it is attached. An option that
is not listed counts as one without a value.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from corral.model.effects import UNKNOWN, known


class Spec(NamedTuple):
    options: str = ""
    # `--for` means `--force` where no other listed option starts so.
    abbreviate: bool = True
    # `-rf` means `-r -f`. If not, one dash and two mean the same, as in Go: `-force`, `--force`.
    bundle: bool = True
    # Options may follow operands. If not, the first operand ends them, as in a wrapper.
    permute: bool = True


class Flag(NamedTuple):
    # Every spelling in the spec, or the one that was written.
    names: tuple[str, ...]
    value: str | None = None
    listed: bool = True
    # It shares its word with other options, or with what may be an unlisted option's value.
    bundled: bool = False


class Parsed(NamedTuple):
    """Any one spelling of an option finds it, however it was written."""

    flags: tuple[Flag, ...]
    operands: tuple[str, ...]
    # How many operands came before `--`. None without it.
    dashes: int | None = None
    # Indexes of the operands that follow an unlisted option, and so may be its value.
    doubtful: tuple[int, ...] = ()
    # Where each operand stands among the arguments.
    places: tuple[int, ...] = ()

    def has(self, *names: str) -> bool:
        return any(name in flag.names for flag in self.flags for name in names)

    def values(self, *names: str) -> list[str]:
        chosen = (flag for flag in self.flags if any(name in flag.names for name in names))
        return [flag.value for flag in chosen if flag.value is not None]

    def value(self, *names: str) -> str | None:
        """The last value given."""
        values = self.values(*names)
        return values[-1] if values else None

    def last(self, *names: str) -> str | None:
        """Of options that override each other, the one that came last."""
        return next((name for flag in reversed(self.flags) for name in names if name in flag.names), None)


class _Option(NamedTuple):
    names: tuple[str, ...]
    # "", "=" or "=?"
    takes: str = ""
    listed: bool = True


def parse(args: Sequence[str], spec: Spec | str = "") -> Parsed:
    if isinstance(spec, str):
        spec = Spec(spec)
    flags: list[Flag] = []
    places: list[int] = []
    doubtful: list[int] = []
    dashes = None
    after_unlisted = False
    words = enumerate(args)
    for place, word in words:
        if word == "--":
            dashes = len(places)
            break
        if word.startswith("-") and word != "-":
            found = _read(word, spec)
            for option, value in found:
                if value is None and option.takes == "=":
                    _, value = next(words, (0, None))
                flags.append(Flag(option.names, value, option.listed, len(found) > 1))
                after_unlisted = not option.listed and value is None
            continue
        if after_unlisted:
            doubtful.append(len(places))
            after_unlisted = False
        places.append(place)
        if not spec.permute:
            break
    places += (place for place, _ in words)
    return Parsed(tuple(flags), tuple(args[at] for at in places), dashes, tuple(doubtful), tuple(places))


def _read(word: str, spec: Spec) -> list[tuple[_Option, str | None]]:
    """The options in one word, each with the value that is attached to it."""
    table = _table(spec.options)
    name, equals, value = word.partition("=")
    if not known(name):
        # The source of an unknown part is no option, and a `=` in it starts no value.
        name, equals = word, ""
    if word.startswith("--") or not spec.bundle or (len(name) > 2 and name in table):
        return [(_long(name, table, spec), value if equals else None)]
    found: list[tuple[_Option, str | None]] = []
    for at in range(1, len(word)):
        if word[at] == UNKNOWN:
            return [*found, (_Option((f"-{word[at:]}",), listed=False), None)]
        name, rest = f"-{word[at]}", word[at + 1 :]
        option = table.get(name) or _Option((name,), listed=False)
        if option.takes or rest.startswith("="):
            return [*found, (option, rest.removeprefix("=") if rest else None)]
        found.append((option, None))
    return found


def _long(name: str, table: dict[str, _Option], spec: Spec) -> _Option:
    bare = name.lstrip("-")
    spellings = (name,) if spec.bundle else (f"--{bare}", f"-{bare}")
    for spelling in spellings:
        if spelling in table:
            return table[spelling]
    if spec.abbreviate and bare:
        candidates = {option for spelling, option in table.items() if spelling.startswith(spellings)}
        if len(candidates) == 1:
            return candidates.pop()
    return _Option(spellings, listed=False)


@cache
def _table(options: str) -> dict[str, _Option]:
    table = {}
    for item in options.split():
        spellings, equals, optional = item.partition("=")
        option = _Option(tuple(spellings.split("|")), equals + optional)
        table.update(dict.fromkeys(option.names, option))
    return table

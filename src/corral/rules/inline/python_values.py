"""What the reader of Python knows of a value. None stands for any value."""

import ast
import os
import re
from typing import NamedTuple, TypeAlias

from corral.model.effects import known
from corral.rules.inline.acts import anything

CONTENT = anything("$(cat)")


class Name(NamedTuple):
    """A module or something in one: `os.path.join`."""

    dotted: str


class Path(NamedTuple):
    text: str
    # Tuples of one string would be equal whatever their class.
    kind: str = "path"


class Client(NamedTuple):
    """A connection to a service, as the command line that would make it."""

    argv: tuple[str, ...]


class Table(NamedTuple):
    """A dict whose every entry is written out."""

    keys: "list[Value]"
    values: "list[Value]"


class Method(NamedTuple):
    owner: "Value"
    name: str


Value: TypeAlias = "str | int | list[Value] | Name | Path | Client | Table | Method | ast.AST | None"


class Arguments(NamedTuple):
    listed: list[Value]
    named: dict[str, Value]

    def get(self, place: int, name: str = "") -> Value:
        return self.listed[place] if place < len(self.listed) else self.named.get(name)

    def text(self, place: int, name: str = "") -> str:
        return text_of(self.get(place, name))

    def mode(self, place: int) -> str:
        return self.text(place, "mode") if place < len(self.listed) or "mode" in self.named else "r"


def text_of(value: Value) -> str:
    if isinstance(value, Path):
        return value.text
    return str(value) if isinstance(value, str | int) else anything("...")


def members(value: Value) -> list[Value] | None:
    """What a loop over the value goes through."""
    return value.keys if isinstance(value, Table) else value if isinstance(value, list) else None


def joined(parts: list[Value]) -> str:
    return os.path.join(*map(text_of, parts)) if parts else "."


def filled(template: str, placeholder: str, values: list[Value]) -> str:
    left = values[::-1]
    return re.sub(placeholder, lambda _: text_of(left.pop() if left else None), template)


def sliced(value: Value, span: slice) -> Value:
    exact = isinstance(value, list) or (isinstance(value, str) and known(value))
    return value[span] if isinstance(value, str | list) and exact and span.step != 0 else None

"""Run bashlex's LALR tables over a list of tokens.

bashlex builds its tables anew at each import, which takes ten Python starts, so they are cached.
"""

import importlib.util
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from corral.base import cache as disk
from corral.base.errors import CorralError
from corral.shell.limits import ParseError

# By state and symbol. An action above zero shifts to that state; one below zero reduces by that rule.
Table = dict[int, dict[str, int]]
# The actions, the gotos, and each rule's symbol and length.
Tables = tuple[Table, Table, list[tuple[str, int]]]


class Token(NamedTuple):
    type: str
    value: object


NEWLINE = Token("NEWLINE", "\n")
END = Token("$end", None)


def parse(tokens: list[Token], at: int, build: Callable[[str, list[Any]], object]) -> tuple[Any, int]:
    """One complete command from `tokens[at]` on, and where it ends. `build` makes each symbol's value."""
    actions, gotos, rules = _tables()
    states = [0]
    values: list[object] = []
    while action := actions[states[-1]].get(tokens[at].type):
        if action > 0:
            states.append(action)
            values.append(tokens[at].value)
            at += 1
            continue
        symbol, length = rules[-action]
        start = len(values) - length
        values[start:] = [build(symbol, values[start:])]
        if symbol == "inputunit":
            return values[-1], at
        states[start + 1 :] = [gotos[states[start]][symbol]]
    raise _unexpected(tokens[at])


def _unexpected(token: Token) -> ParseError:
    if token is END:
        return ParseError("the text ends in the middle of a command")
    if token is NEWLINE:
        return ParseError("unexpected end of line")
    return ParseError(f"unexpected `{token.value}`" if isinstance(token.value, str) else "unexpected word")


@cache
def _tables() -> Tables:
    spec = importlib.util.find_spec("bashlex")
    if spec is None or not spec.submodule_search_locations:
        raise CorralError("cannot find the bashlex package", "Install corral again, with its dependencies.")
    key = disk.stamp([f"{spec.submodule_search_locations[0]}/parser.py", __file__])
    return disk.cached("bashlex", key, _build_tables)


def _build_tables() -> Tables:
    from bashlex.parser import yaccparser

    rules = [(production.name, production.len) for production in yaccparser.productions]
    return dict(yaccparser.action), dict(yaccparser.goto), rules

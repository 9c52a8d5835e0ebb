"""Arithmetic: the value of a plain sum, and what any expression may assign or run."""

import re
from operator import eq, ge, gt, le, lt, ne
from typing import TYPE_CHECKING

from corral.shell.limits import deeper
from corral.shell.unknown import unknown

if TYPE_CHECKING:
    from corral.shell.expansion.expand import Expander

_NAME = r"(?<![\w#])[A-Za-z_]\w*+"
_ASSIGNED = (
    rf"({_NAME})(?:\[[^\[\]]*+\])?\s*+(?:\+\+|--|(?:[-+*/%&|^]|<<|>>)?=(?!=))|(?:\+\+|--)\s*+({_NAME})"
)
_COMPARISONS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
_MAX_TOKENS = 100


def evaluate(text: str, expander: "Expander") -> int | None:
    """None for anything but `+ - * / %` and one comparison, on known numbers."""
    _follow(text, expander, set(), 0)
    tokens = re.findall(r"\w+|[=!<>]=|<<|>>|\*\*|\+\+|--|\S", text)
    if len(tokens) > _MAX_TOKENS:
        return None
    tokens.reverse()
    try:
        value = _sum(tokens, expander) if tokens else 0
        if tokens and tokens[-1] in _COMPARISONS:
            value = int(_COMPARISONS[tokens.pop()](value, _sum(tokens, expander)))
    except (ValueError, IndexError, ZeroDivisionError):
        return None
    return value if not tokens and abs(value) < 2**63 else None


def _follow(text: str, expander: "Expander", seen: set[str], depth: int) -> None:
    """A variable's value is read as an expression too, and an array's index in it is expanded."""
    expander.machine.budget.spend(5 + len(text))
    expander.run_hidden(text)
    for name in re.findall(_NAME, text):
        value = expander.variable(name)
        if name not in seen and value:
            seen.add(name)
            for each in [value] if isinstance(value, str) else value.values():
                _follow(each, expander, seen, deeper(depth))
    for before, after in re.findall(_ASSIGNED, text):
        expander.assign(before or after, unknown(f"$(({before or after}))"))


def _sum(tokens: list[str], expander: "Expander") -> int:
    value = _product(tokens, expander)
    while tokens and tokens[-1] in ("+", "-"):
        value += (1 if tokens.pop() == "+" else -1) * _product(tokens, expander)
    return value


def _product(tokens: list[str], expander: "Expander") -> int:
    value = _operand(tokens, expander)
    while tokens and tokens[-1] in ("*", "/", "%"):
        operator, other = tokens.pop(), _operand(tokens, expander)
        if operator == "*":
            value *= other
        else:
            quotient = abs(value) // abs(other) * (1 if (value < 0) == (other < 0) else -1)
            value = quotient if operator == "/" else value - quotient * other
    return value


def _operand(tokens: list[str], expander: "Expander") -> int:
    token = tokens.pop()
    if token in ("+", "-"):
        return (1 if token == "+" else -1) * _operand(tokens, expander)
    if token == "(":
        value = _sum(tokens, expander)
        if tokens.pop() != ")":
            raise ValueError(token)
        return value
    digits = expander.variable(token) if token.isidentifier() else token
    if not isinstance(digits, str) or not re.fullmatch("-?[0-9]{1,18}", digits):
        raise ValueError(token)
    return int(digits, 8 if digits.lstrip("-").startswith("0") else 10)

"""Everything that `${...}` can do to a variable."""

from typing import TYPE_CHECKING

from corral.model.effects import known
from corral.shell.expansion.patterns import Pattern
from corral.shell.parsing.syntax import Parameter, Text, Word
from corral.shell.state import Value
from corral.shell.unknown import unknown

if TYPE_CHECKING:  # An operand is itself a word to expand.
    from corral.shell.expansion.expand import Expander

# Where a piece of a word came from. Unquoted source text may be a glob; the result of an unquoted
# expansion is also split. BREAK separates the elements of an array.
WRITTEN, QUOTED, EXPANDED, BREAK = range(4)
Piece = tuple[str, int]

_MAX_MATCHED = 1000


def pieces(part: Parameter, expander: "Expander") -> list[Piece]:
    values, many = _values(part, expander)
    if part.operator.lstrip(":") in ("-", "=", "+", "?"):
        chosen = _chosen(part, values, expander)
        if chosen is not None:
            return chosen
    elif part.operator or part.operand:
        values = _operated(part, values, many, expander)
    elif values is None:
        values = [] if many or part.name.isdigit() else [expander.missing(part.name)]
    kind = QUOTED if part.quoted else EXPANDED
    if not many or (part.quoted and many == "*"):
        return [(expander.separators()[:1].join(values or ()), kind)]
    return [piece for value in values or () for piece in (("", BREAK), (value, kind))][1:]


def _values(part: Parameter, expander: "Expander") -> tuple[list[str] | None, str]:
    """The value or values, None if unset. And "@" or "*" if it is a list."""
    name = part.name
    index = None if part.index is None else expander.string(part.index)
    many = next((mark for mark in (name, index) if mark in ("@", "*")), "")
    if part.prefix == "!" and not many:
        pointer = _element(expander.variable(name), index, expander) or ""
        expander.run_hidden(pointer)
        if not pointer.isidentifier() and not pointer.isdigit():
            return [unknown(part.source)], ""
        name, index = pointer, None
    value = expander.variable(name)
    values: list[str] | None
    if name in ("@", "*"):
        values = list(expander.state.arguments[1:]) or None
    elif many:
        table = {"0": value} if isinstance(value, str) else value or {}
        values = list(table if part.prefix == "!" else table.values()) or None
        if not all(map(known, table.values())) and part.prefix:
            return [unknown(part.source)], many
        if value is None and name not in expander.state.variables:
            values = [unknown(part.source)]
    else:
        element = _element(value, index, expander)
        values = None if element is None else [element]
    if part.prefix == "#":
        exact = values is not None and all(map(known, values))
        return [str(len(values if many else values[0])) if values and exact else unknown(part.source)], ""
    return values, many


def _element(value: Value, index: str | None, expander: "Expander") -> str | None:
    table = {"0": value} if isinstance(value, str) else value or {}
    if index is None:
        return table.get("0")
    if index in table and not index.isdigit():
        return table[index]
    number = expander.number(index)
    # An unknown element may be any number of them.
    if number is None or not all(map(known, table.values())):
        return unknown(f"${{...[{index}]}}")
    return table.get(str(number if number >= 0 else len(table) + number))


def _chosen(part: Parameter, values: list[str] | None, expander: "Expander") -> list[Piece] | None:
    """For `${x:-y}` and similar operators: the operand's pieces, or None to keep the value."""
    before = expander.state
    # Expanded even where it is not used, so that no command hides in it.
    operand = [
        (text, BREAK if kind == BREAK else QUOTED if part.quoted or kind == QUOTED else EXPANDED)
        for text, kind in expander.pieces(part.operand, tilde=not part.quoted)
    ]
    action = part.operator[-1]
    text = "".join(values or ())
    if action == "?":
        return None if values else [(unknown(part.source), QUOTED)]
    if not known(text):
        if action == "=":
            expander.assign(part.name, unknown(part.source))
        return [(unknown(part.source), QUOTED)]
    absent = values is None or (part.operator[0] == ":" and not text)
    if absent == (action == "+"):
        expander.state = before
        return None
    if action == "=":
        value = "".join(text for text, _ in operand)
        expander.assign(part.name, value if part.index is None else unknown(part.source))
    return operand or ([("", QUOTED)] if part.quoted else [])


def _operated(part: Parameter, values: list[str] | None, many: str, expander: "Expander") -> list[str]:
    results: list[str] | None = None
    exact = values is not None and all(known(value) and len(value) <= _MAX_MATCHED for value in values)
    given = values if values and exact else []
    if part.operator == ":":
        results = _slice(part, given, many, expander)
    elif part.operator == "@":
        results = _transformed(expander.string(part.operand), given, expander)
    else:
        searched, replacement = _cut(part.operand, "/") if part.operator[:1] == "/" else (part.operand, None)
        glob = expander.pattern(searched)
        put = expander.string(replacement or ())
        if known(glob + put) and part.operator and "&" not in put:
            pattern = Pattern(glob or ("?" if part.operator[0] in "^," else ""), expander.machine.budget)
            results = [_edited(value, part.operator, pattern, put) for value in given]
    return results if results is not None and exact else [unknown(part.source)]


def _cut(word: Word, separator: str) -> tuple[Word, Word | None]:
    for at, part in enumerate(word):
        if isinstance(part, Text) and not part.quoted and separator in part.source:
            before, _, after = part.source.partition(separator)
            return (*word[:at], Text(before, False)), (Text(after, False), *word[at + 1 :])
    return word, None


def _slice(part: Parameter, values: list[str], many: str, expander: "Expander") -> list[str] | None:
    first, second = _cut(part.operand, ":")
    offset = expander.number(expander.string(first))
    length = 2**62 if second is None else expander.number(expander.string(second))
    if offset is None or length is None or not values:
        return None
    if part.name in ("@", "*"):
        values = [expander.state.arguments[0], *values]
    size = len(values if many else values[0])
    start = offset + size if offset < 0 else offset
    span = slice(start, start + length if length >= 0 else length) if start >= 0 else slice(0)
    return values[span] if many else [values[0][span]]


def _transformed(letter: str, values: list[str], expander: "Expander") -> list[str] | None:
    if letter == "P":
        for value in values:
            expander.run_hidden(value)
    change = {"U": str.upper, "L": str.lower}.get(letter)
    return [change(value) for value in values] if change else None


def _edited(value: str, operator: str, pattern: Pattern, put: str) -> str:
    if operator[0] in "^,":
        change = str.upper if operator[0] == "^" else str.lower
        reach = len(value) if operator[1:] else 1
        return "".join(change(c) if pattern.matches(c) else c for c in value[:reach]) + value[reach:]
    if operator in ("#", "##", "/#"):
        ends = pattern.ends(value, 0)
        return put + value[(min if operator == "#" else max)(ends) :] if ends else value
    if operator in ("%", "%%", "/%"):
        starts = [at for at in range(len(value) + 1) if len(value) in pattern.ends(value, at)]
        return value[: starts[-1 if operator == "%" else 0]] + put if starts else value
    return _replaced(value, pattern, put, every=operator == "//")


def _replaced(value: str, pattern: Pattern, put: str, *, every: bool) -> str:
    result, at = "", 0
    while at < len(value):
        end = max(pattern.ends(value, at), default=at)
        if end > at and not every:
            return result + put + value[end:]
        if len(result) > _MAX_MATCHED * 10:
            return unknown("${...}")
        result += put if end > at else value[at]
        at = max(end, at + 1)
    return result

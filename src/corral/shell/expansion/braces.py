"""Brace expansion: `a{b,c}` and `{1..9}`."""

import re

from corral.shell.limits import MAX_WORDS, Budget, deeper
from corral.shell.parsing.syntax import Parameter, Part, Text, Word
from corral.shell.unknown import TOO_MANY

# Unquoted text is cut into strings, so that each brace and comma stands alone.
Atom = str | Part
_RANGE = r"([-+]?[0-9]{1,18})\.\.([-+]?[0-9]{1,18})(?:\.\.[-+]?([0-9]{1,18}))?"
_LETTERS = r"([A-Za-z])\.\.([A-Za-z])(?:\.\.[-+]?([0-9]{1,18}))?"


class _TooMany(Exception):
    pass


def expand(word: Word, budget: Budget) -> list[Word]:
    atoms: list[Atom] = []
    for part in word:
        if isinstance(part, Text) and not part.quoted:
            atoms += filter(None, re.split("([{,}])", part.source))
        else:
            atoms.append(part)
    try:
        return [_word(each) for each in _expand(atoms, budget, 0)]
    except _TooMany:
        return [(Text(TOO_MANY, True),)]


def _expand(atoms: list[Atom], budget: Budget, depth: int) -> list[list[Atom]]:
    budget.spend(len(atoms))
    groups = _groups(atoms)
    results: list[list[Atom]] = [[]]
    done = 0
    for start in sorted(groups):
        choices = _choices(atoms, groups[start], budget, depth) if start >= done else None
        if choices is None:
            continue
        size = len(results) * len(choices)
        cost = size * (2 + (len(results[0]) + start - done + max(map(len, choices))) // 2)
        if size > MAX_WORDS or cost > budget.left // 4:
            raise _TooMany
        budget.spend(cost)
        results = [[*result, *atoms[done:start], *choice] for result in results for choice in choices]
        done = groups[start][-1] + 1
    if len(results) * (len(atoms) - done) > budget.left // 4:
        raise _TooMany
    return [result + atoms[done:] for result in results]


def _groups(atoms: list[Atom]) -> dict[int, list[int]]:
    """For each brace that is closed: where it is, where its commas are, and where it ends."""
    groups = {}
    opened: list[list[int]] = []
    for at, atom in enumerate(atoms):
        if atom == "{":
            opened.append([at])
        elif opened and atom in (",", "}"):
            opened[-1].append(at)
            if atom == "}":
                marks = opened.pop()
                groups[marks[0]] = marks
    return groups


def _choices(atoms: list[Atom], marks: list[int], budget: Budget, depth: int) -> list[list[Atom]] | None:
    if len(marks) == 2:
        inside = atoms[marks[0] + 1]
        return _range(inside) if marks[1] == marks[0] + 2 and isinstance(inside, str) else None
    choices: list[list[Atom]] = []
    for at in range(len(marks) - 1):
        choices += _expand(atoms[marks[at] + 1 : marks[at + 1]], budget, deeper(depth))
        if len(choices) > MAX_WORDS:
            raise _TooMany
    return choices


def _range(text: str) -> list[list[Atom]] | None:
    found = re.fullmatch(_RANGE, text) or re.fullmatch(_LETTERS, text)
    if not found:
        return None
    ends = found[1], found[2]
    first, last = map(ord if ends[0].isalpha() else int, ends)
    step = (int(found[3] or 1) or 1) * (1 if last >= first else -1)
    values = range(first, last + (1 if step > 0 else -1), step)
    if len(values) > MAX_WORDS:
        raise _TooMany
    if ends[0].isalpha():
        return [[chr(value)] for value in values]
    padded = any(re.match("-?0[0-9]", end) for end in ends)
    return [[str(value).zfill(max(map(len, ends)) if padded else 0)] for value in values]


def _word(atoms: list[Atom]) -> Word:
    parts: list[Part] = []
    for atom in atoms:
        last = parts[-1] if parts else None
        if not isinstance(atom, str):
            parts.append(atom)
        elif isinstance(last, Text) and not last.quoted:
            parts[-1] = Text(last.source + atom, False)
        elif isinstance(last, Parameter) and last.source[1:].isidentifier() and not last.quoted:
            # Braces come first, so `$a{1,2}` reads the variables a1 and a2.
            more, rest = re.split(r"(?![A-Za-z0-9_])", atom, maxsplit=1)
            parts[-1] = Parameter(last.source + more, False, last.name + more)
            parts += [Text(rest, False)] if rest else []
        else:
            parts.append(Text(atom, False))
    return tuple(parts)

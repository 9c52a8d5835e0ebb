"""bash's patterns, extended ones included. A backslash stands before each character that was quoted.

The matcher carries the set of positions that it may have reached, so no pattern makes it backtrack.
"""

from collections.abc import Callable

from corral.shell.limits import Budget, deeper

_SPECIAL = str.maketrans({char: "\\" + char for char in "\\*?[]()|!@+^-"})
_CLASSES: dict[str, Callable[[str], bool]] = {
    "alnum": str.isalnum,
    "alpha": str.isalpha,
    "ascii": str.isascii,
    "blank": lambda char: char in " \t",
    "cntrl": lambda char: not char.isprintable(),
    "digit": str.isdigit,
    "graph": lambda char: char.isprintable() and char != " ",
    "lower": str.islower,
    "print": str.isprintable,
    "punct": lambda char: char.isprintable() and not char.isalnum() and char != " ",
    "space": str.isspace,
    "upper": str.isupper,
    "word": lambda char: char.isalnum() or char == "_",
    "xdigit": lambda char: char in "0123456789abcdefABCDEF",
}

# From the text and the positions before an element, to the positions after it.
Step = Callable[[str, set[int]], set[int]]


def escaped(text: str) -> str:
    return text.translate(_SPECIAL)


class Pattern:
    def __init__(self, source: str, budget: Budget) -> None:
        self._source = source
        self._at = 0
        self._budget = budget
        # The text that it matches, if it has no wildcard.
        self.literal: str | None = ""
        self._steps = self._sequence(0)

    def matches(self, text: str) -> bool:
        return len(text) in self.ends(text, 0)

    def ends(self, text: str, start: int) -> set[int]:
        """Where a match that begins at `start` can end."""
        return self._advance(self._steps, text, {start})

    def _advance(self, steps: list[Step], text: str, positions: set[int]) -> set[int]:
        for step in steps:
            self._budget.spend(1 + len(positions) // 8)
            positions = step(text, positions)
            if not positions:
                break
        return positions

    def _sequence(self, depth: int) -> list[Step]:
        steps: list[Step] = []
        source = self._source
        while self._at < len(source) and not (depth and source[self._at] in "|)"):
            self._budget.spend(2)
            char = source[self._at]
            self._at += 1
            wildcard = self._wildcard(char, depth)
            if wildcard:
                self.literal = None
            elif char == "\\" and self._at < len(source):
                char = source[self._at]
                self._at += 1
            if self.literal is not None:
                self.literal += char
            steps.append(wildcard or _one(char.__eq__))
        return steps

    def _wildcard(self, char: str, depth: int) -> Step | None:
        if char in "?*+@!" and self._source.startswith("(", self._at):
            return self._group(char, deeper(depth))
        if char == "*":
            return lambda text, positions: set(range(min(positions), len(text) + 1))
        if char == "?":
            return _one(bool)
        return self._bracket() if char == "[" else None

    def _bracket(self) -> Step | None:
        source, at = self._source, self._at
        negated = source.startswith(("!", "^"), at)
        at = first = at + negated
        tests: list[Callable[[str], bool]] = []
        while at < len(source) and (source[at] != "]" or at == first):
            self._budget.spend(4)
            end = source.find(source[at + 1 : at + 2] + "]", at + 2, at + 12)
            if source.startswith(("[:", "[=", "[."), at) and end > 0:
                name, at = source[at + 2 : end], end + 2
                tests.append(_CLASSES.get(name, name.__eq__))
                continue
            low, at = _character(source, at)
            high = low
            if source.startswith("-", at) and source[at + 1 : at + 2] not in ("]", ""):
                high, at = _character(source, at + 1)
            tests.append(_between(low, high))
        if at >= len(source):
            return None
        self._at = at + 1

        def holds(char: str) -> bool:
            self._budget.spend(len(tests) // 4)
            return any(test(char) for test in tests) != negated

        return _one(holds)

    def _group(self, kind: str, depth: int) -> Step:
        choices = []
        while self._source.startswith(("(", "|"), self._at):
            self._at += 1
            choices.append(self._sequence(depth))
        self._at += 1

        def once(text: str, positions: set[int]) -> set[int]:
            self._budget.spend(len(choices))
            return {end for steps in choices for end in self._advance(steps, text, positions)}

        def step(text: str, positions: set[int]) -> set[int]:
            if kind == "!":
                self._budget.spend(len(positions) * len(text) // 8)
                return {end for at in positions for end in set(range(at, len(text) + 1)) - once(text, {at})}
            reached = fresh = once(text, positions)
            while kind in "*+" and fresh:
                fresh = once(text, fresh) - reached
                reached = reached | fresh
            return reached | positions if kind in "*?" else reached

        return step


def _one(test: Callable[[str], bool]) -> Step:
    return lambda text, positions: {at + 1 for at in positions if at < len(text) and test(text[at])}


def _between(low: str, high: str) -> Callable[[str], bool]:
    return lambda char: low <= char <= high


def _character(source: str, at: int) -> tuple[str, int]:
    at += source[at] == "\\" and at + 1 < len(source)
    return source[at], at + 1

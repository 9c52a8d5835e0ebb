"""The bounds that keep reading a command quick, whatever the command is."""

import sys
from typing import Literal

MAX_BYTES = 1_000_000
MAX_DEPTH = 64
# Words that one brace expression or glob may become, and turns of one loop.
MAX_WORDS = 10_000
MAX_TURNS = 1_000
# Folders and sets of variables that are followed side by side.
MAX_STATES = 16

# A step is roughly a microsecond. They are counted, not timed, so that a verdict does not depend on load.
_STEPS = 900_000
_FRAMES_A_LEVEL = 40


class ParseError(Exception):
    """The text is not valid bash."""


class LimitError(Exception):
    """The text is past a limit. `rule` names which."""

    def __init__(self, rule: Literal["shell.too-long", "shell.too-deep", "shell.too-complex"]) -> None:
        super().__init__(rule)
        self.rule = rule


class Budget:
    """The work that is left for one command line, with all the text that it runs."""

    def __init__(self) -> None:
        self.left = _STEPS

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise LimitError("shell.too-complex")

    @property
    def low(self) -> bool:
        """Whether to settle for "unknown" wherever knowing is costly."""
        return self.left < _STEPS // 2


def check_size(text: str) -> None:
    if len(text) > MAX_BYTES or (
        len(text) > MAX_BYTES // 4 and len(text.encode(errors="replace")) > MAX_BYTES
    ):
        raise LimitError("shell.too-long")


def deeper(depth: int) -> int:
    """The next level of nesting."""
    if depth >= MAX_DEPTH:
        raise LimitError("shell.too-deep")
    if depth > 8 and sys.getrecursionlimit() < 1000 + MAX_DEPTH * _FRAMES_A_LEVEL:
        sys.setrecursionlimit(1000 + MAX_DEPTH * _FRAMES_A_LEVEL)
    return depth + 1

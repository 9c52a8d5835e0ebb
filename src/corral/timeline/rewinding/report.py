"""An undo's or a rewind's lines in words."""

from collections import Counter
from collections.abc import Iterable

from corral.base import text
from corral.store.audit.mask import mask
from corral.timeline.history import Step
from corral.timeline.rewinding.plan import Line

_LINES_SHOWN = 40
_COMMAND_SHOWN = 60


class Report:
    """Of a long list it keeps the start, and whatever falls short. Build output is only counted."""

    def __init__(self, lines: Iterable[Line], workspace: str, *, whole: bool = False) -> None:
        self.counts: Counter[str] = Counter()
        self._output: Counter[str] = Counter()
        self._workspace = workspace
        self._shown: list[Line] = []
        for line in lines:
            (self._output if line.is_output else self.counts)[line.what] += 1
            if not line.is_output and (whole or line.falls_short or self.counts.total() <= _LINES_SHOWN):
                self._shown.append(line)

    @property
    def is_empty(self) -> bool:
        return not (self.counts or self._output)

    @property
    def exit_code(self) -> int:
        return int(any(self.counts[what] + self._output[what] for what in ("newer", "gone", "failed")))

    def text(self) -> list[str]:
        # Paths come first, in order, and then what git holds.
        shown = sorted(self._shown, key=lambda line: line.name.split("/") if line.name[0] == "/" else ["~"])
        lines = [self._in_words(line) for line in shown]
        if self.counts.total() > len(shown):
            lines.append(f"in all: {_totals(self.counts)}")
        if self._output:
            lines.append(f"build output: {_totals(self._output)}")
        return [f"  {text.printable(line)}" for line in lines or ["Everything is already as it was."]]

    def _in_words(self, line: Line) -> str:
        name, other = (text.short_path(path, self._workspace) for path in (line.name, line.other))
        detail = {
            "moved back": f"from {other}",
            "set aside": f"as {other}",
            "merged": "later edits stay",
            "newer": f"changed since; the earlier one is {other}" if other else "changed since; left alone",
        }.get(line.what, "")
        detail = line.why or detail
        return f"{line.what:<10}  {name}" + (f"  ({detail})" if detail else "")


def _totals(counts: Counter[str]) -> str:
    words = {"newer": "changed since and left alone", "gone": "no longer in the trash"}
    return ", ".join(f"{number:,} {words.get(what, what)}" for what, number in counts.items())


def brief(command: str) -> str:
    line = text.printable(" ".join(mask(command).split()))
    return line if len(line) <= _COMMAND_SHOWN else line[: _COMMAND_SHOWN - 3] + "..."


def ago(step: Step) -> str:
    seconds = step.entry.age()
    for length, unit in ((86_400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= length:
            return f"{text.count(int(seconds // length), unit)} ago"
    return "just now"


def cannot_take_back(outward: Iterable[str]) -> list[str]:
    return [f"  cannot be taken back: {text.printable(mask(words))}" for words in outward]

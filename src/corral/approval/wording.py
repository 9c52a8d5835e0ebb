"""A question in words. Every line starts with corral's own indent, so a command cannot fake one."""

from collections.abc import Sequence

from corral.approval.question import Concern, Question
from corral.base.text import count, printable, short_path
from corral.model.effects import Loss, Needs

HEADLINE = "corral: this command needs your approval"
_FOLDER_COLUMN = 52
# A summary fits on a screen, so that nothing can scroll the dangerous part away.
_COMMAND_LINES = 12
_LINE_LENGTH = 400
_CONCERNS = 6
_NAMES = 6


def summary(question: Question, *, whole_command: bool = False) -> str:
    command = _command(question, whole=whole_command)
    lines = _concerns(question, question.concerns[:_CONCERNS], whole=False)
    if unshown := question.concerns[_CONCERNS:]:
        rules = ", ".join(dict.fromkeys(concern.rule for concern in unshown))
        lines.append(f"and {len(unshown)} more ({rules}); the details list them")
    if not whole_command:
        command = list(map(clipped, command))
    return _indented([*command, *map(clipped, lines + _context(question)), *_diff(question)])


def details(question: Question) -> str:
    lines = _command(question, whole=True) + _concerns(question, question.concerns, whole=True)
    lines += _context(question)
    lines.append(f"asked by {question.asker} under the policy {question.policy}")
    if question.conversation:
        lines.append(f"conversation {question.conversation}")
    return _indented(lines + _diff(question))


def signatures(needs: Needs) -> str:
    """Who must sign: "the signature of kim", "2 signatures, by different approvers"."""
    named = " and ".join(needs.signers)
    if needs.signatures == len(needs.signers):
        return f"the signature{'s' * (needs.signatures > 1)} of {named}"
    if needs.signatures == 1:
        return "an approver's signature"
    return f"{needs.signatures} signatures by different approvers" + (
        f", among them {named}" if named else ""
    )


def duration(seconds: float) -> str:
    seconds = max(0, round(seconds))
    if seconds < 180:
        return count(seconds, "second")
    return count(round(seconds / 60), "minute") if seconds < 7200 else count(round(seconds / 3600), "hour")


def clipped(text: str, length: int = _LINE_LENGTH) -> str:
    text = printable(text)
    cut = f"{text[:length]} ... ({len(text) - length:,} more characters)"
    return cut if len(cut) < len(text) else text


def _command(question: Question, *, whole: bool) -> list[str]:
    folder = f"in {short_path(question.cwd)}"
    lines = question.command.strip("\n").split("\n")
    if len(lines) == 1:
        line = printable(lines[0])
        return [line.ljust(_FOLDER_COLUMN) + folder] if len(line) < _FOLDER_COLUMN - 1 else [line, folder]
    shown = lines if whole else lines[:_COMMAND_LINES]
    rest = [f"and {count(len(lines) - len(shown), 'more line')}; the details show them"]
    return [f"| {line}" for line in shown] + (rest if shown != lines else []) + [folder]


def _concerns(question: Question, concerns: Sequence[Concern], *, whole: bool) -> list[str]:
    """A second rule on the same command repeats neither the command nor its files."""
    lines = []
    said: set[str] = set()
    previous = question.command
    for concern in concerns:
        part = "" if concern.command.strip() in ("", previous.strip()) else concern.command
        previous = concern.command
        if part:
            said = set()
        names = _names(concern, said, whole=whole)
        said |= {name for name, _ in names}
        start = part and f"{part if whole else clipped(part, 200)}: "
        lines.append(start + (concern.reason or concern.rule).rstrip(".") + ":" * bool(names))
        lines += _table(names, whole=whole)
        if whole:
            lines.append(f"  rule {concern.rule} ({concern.risk})")
            lines += [f"  safer: {concern.hint}"] * bool(concern.hint)
    return lines


def _names(concern: Concern, said: set[str], *, whole: bool) -> list[Loss]:
    """The losses, and the targets unless the command or the losses already name them."""
    lost = {loss.name for loss in concern.losses}
    targets = (
        concern.targets if whole else [t for t in concern.targets if not lost and t not in concern.command]
    )
    names = [
        *concern.losses,
        *(Loss(name, "(a target)" if lost else "") for name in targets if name not in lost),
    ]
    return [entry for entry in names if entry.name not in said]


def _table(names: list[Loss], *, whole: bool) -> list[str]:
    shown = [
        (printable(name), why)
        for name, why in (names if whole or len(names) <= _NAMES + 1 else names[:_NAMES])
    ]
    width = min(max((len(name) for name, _ in shown), default=0), 48) + 2
    rest = [f"  and {len(names) - len(shown):,} more"] * (len(shown) < len(names))
    return [f"  {name.ljust(width)}  {why}".rstrip() for name, why in shown] + rest


def _context(question: Question) -> list[str]:
    lines = []
    if question.process:
        lines.append(f"caught while running: {question.process}")
    if question.reason:
        lines.append(f"reason given: {question.reason}")
    if question.needs.signatures:
        lines.append(f"needs {signatures(question.needs)}")
    return lines


def _diff(question: Question) -> list[str]:
    if not question.diff:
        return []
    return ["a dry run shows:", *(f"  {line}" for line in question.diff.expandtabs().rstrip().split("\n"))]


def _indented(lines: list[str]) -> str:
    return "\n".join(f"  {printable(line)}" for line in lines)

"""A question in words. Every line starts with corral's own indent, so a command cannot fake one."""

from typing import NamedTuple

from corral.approval.decoding import decode
from corral.approval.question import Concern, Further, Question
from corral.base.text import count, printable, short_path, size
from corral.model.effects import Loss, Needs
from corral.store.audit.mask import masked

_FOLDER_COLUMN = 52
# A summary fits on a screen, so that nothing can scroll the dangerous part away.
_COMMAND_LINES = 12
_LINE_LENGTH = 400
_CONCERNS = 6
_NAMES = 6


class Part(NamedTuple):
    """One concern, as every channel lays it out."""

    command: str
    reason: str
    # Each with what would be lost there.
    names: list[tuple[str, str]]
    unlisted: int
    hint: str


def headline(question: Question) -> str:
    covers = f"; a yes covers all its further {question.further.kind}" if question.further else ""
    return f"corral: this command needs your approval{covers}"


def reach(further: Further) -> list[str]:
    """What a yes may cost, beyond the first deletion."""
    folder = "The project" if further.folder == "." else f"{further.folder}/"
    holds = f"{'' if further.counted else 'more than '}{count(further.files, 'file')} ({size(further.size)})"
    if not further.undoable:
        undo = "That is more than the trash keeps, so it cannot all be undone."
    elif further.counted:
        undo = "`corral undo` can bring them back."
    else:
        undo = "`corral undo` can bring back as much as the trash has room for."
    return [
        f"You will not be asked again about its {further.kind}, in any folder.",
        f"{folder} holds {holds}. {undo}",
    ]


def grants(question: Question) -> dict[str, str]:
    """What an hour's grant would allow, in words, by rule."""
    return {c.rule: clipped(grant(c.rule, c.does, c.program), 200) for c in question.concerns}


def grant(rule: str, does: str, program: str = "") -> str:
    if not does:
        return f"whatever the policy's rule {rule} asks about"
    return f"any command like {program} that {does}" if program else f"any program that {does}"


def without_secrets(question: Question) -> Question:
    """For a message that leaves the machine. A diff is dropped, since it shows the content of files."""
    data = masked(question._replace(diff="").to_json())
    result: Question = decode(data | {"concerns": data["findings"]}, Question)
    return result


def summary(question: Question, *, whole_command: bool = False) -> str:
    command = _command(question, whole=whole_command)
    lines = _concerns(question, whole=False)
    if unshown := question.concerns[_CONCERNS:]:
        rules = ", ".join(dict.fromkeys(concern.rule for concern in unshown))
        lines.append(f"and {len(unshown)} more ({rules}); the details list them")
    if not whole_command:
        command = list(map(clipped, command))
    return _indented([*command, *map(clipped, lines + _context(question)), *_diff(question)])


def details(question: Question) -> str:
    lines = _command(question, whole=True) + _concerns(question, whole=True)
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


def name_of(name: str) -> str:
    """A file's name, in quotes if its spaces would not show."""
    return printable(name if name == " ".join(name.split()) else f'"{name}"')


def _command(question: Question, *, whole: bool) -> list[str]:
    folder = f"in {short_path(question.cwd)}"
    lines = question.command.strip("\n").split("\n")
    if len(lines) == 1:
        line = printable(lines[0])
        return [line.ljust(_FOLDER_COLUMN) + folder] if len(line) < _FOLDER_COLUMN - 1 else [line, folder]
    shown = lines if whole else lines[:_COMMAND_LINES]
    rest = [f"and {count(len(lines) - len(shown), 'more line')}; the details show them"]
    return [f"| {line}" for line in shown] + (rest if shown != lines else []) + [folder]


def parts(question: Question, *, whole: bool) -> list[Part]:
    """Its concerns, without repetition: a second rule on a command names neither that nor its files again."""
    found = []
    said: set[str] = set()
    previous = question.command
    for concern in question.concerns:
        command = "" if concern.command.strip() in ("", previous.strip()) else concern.command
        previous = concern.command
        if command:
            said = set()
        names = _names(concern, said, whole=whole)
        said |= {name for name, _ in names}
        shown = [(name_of(name), why) for name, why in names]
        found.append(
            Part(
                command, concern.reason or concern.rule, shown, concern.unlisted if names else 0, concern.hint
            )
        )
    return found


def _concerns(question: Question, *, whole: bool) -> list[str]:
    lines = []
    for concern, part in list(zip(question.concerns, parts(question, whole=whole), strict=True))[
        : None if whole else _CONCERNS
    ]:
        start = part.command and f"{part.command if whole else clipped(part.command, 200)}: "
        lines.append(start + part.reason.rstrip(".") + ":" * bool(part.names))
        lines += _table(part, whole=whole)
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


def _table(part: Part, *, whole: bool) -> list[str]:
    shown = part.names if whole or len(part.names) <= _NAMES + 1 else part.names[:_NAMES]
    width = min(max((len(name) for name, _ in shown), default=0), 48) + 2
    more = len(part.names) - len(shown) + part.unlisted
    rest = [f"  and {more:,} more"] * bool(more)
    return [f"  {name.ljust(width)}  {why}".rstrip() for name, why in shown] + rest


def _context(question: Question) -> list[str]:
    lines = reach(question.further) if question.further else []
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

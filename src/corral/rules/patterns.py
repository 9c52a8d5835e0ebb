"""Match a command against a pattern that looks like one: `docker|podman volume prune --all|-a`.

The first word names the program, and `$0` is any program of the entry. Each further word is one of:

    rm|remove|delete-*   the next operand is one of these; `*` is a wildcard, and alone fits any operand
    !list|show           the next operand is none of these
    $?                   the next operand cannot be known, such as `$(docker ps -q)`
    ...                  any number of operands
    ...!create|update    any number that are none of these, up to one that cannot be an option's value
    $                    no operand is left
    -f|--force           the option is given, anywhere
    --replicas=0         the option is given with one of these values
    !--dry-run           the option is not given

Operands after the last word are ignored, and become the effect's targets.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from corral.model.effects import UNKNOWN, known
from corral.rules.options import Parsed

# How Go's and Node's option parsers switch a flag off: `--dry-run=false`, `--dry-run=none`.
_OFF = ("false", "False", "FALSE", "f", "F", "0", "none", "no")


def first(patterns: Iterable[str], program: str, parsed: Parsed) -> tuple[str, ...] | None:
    """The operands that the first fitting pattern leaves over, or None if none fits."""
    for pattern in patterns:
        programs, *words = pattern.split()
        if programs != "$0" and not _one_of(program, programs):
            continue
        if all(_option_fits(word, parsed) for word in words if _is_option(word)):
            rest = _left_over([word for word in words if not _is_option(word)], parsed)
            if rest is not None:
                return rest
    return None


def following(patterns: Iterable[str], program: str, parsed: Parsed) -> tuple[str, ...] | None:
    """Like `first`, but without the operand that a last `*` stands for."""
    for pattern in patterns:
        if (rest := first([pattern], program, parsed)) is not None:
            return rest[pattern.endswith(" *") :]
    return None


def hides_subcommand(patterns: Iterable[str], program: str, parsed: Parsed) -> bool:
    """Whether the first operand cannot be known, where a pattern expects a subcommand."""
    if not parsed.operands or not _wholly_unknown(parsed.operands[0]) or 0 in parsed.doubtful:
        return False
    starts = (pattern.split()[:2] for pattern in patterns if " " in pattern)
    return any((name == "$0" or _one_of(program, name)) and word[0].isalpha() for name, word in starts)


def switched_on(parsed: Parsed, *names: str) -> bool:
    """Whether the option is given, and its last mention does not switch it off."""
    given = [flag for flag in parsed.flags if any(name in flag.names for name in names)]
    return bool(given) and given[-1].value not in _OFF and known(given[-1].value or "")


def _one_of(text: str, choices: str) -> bool:
    if "*" not in choices:
        return text in choices.split("|")
    return any(fnmatchcase(text, choice) for choice in choices.split("|"))


def _is_option(word: str) -> bool:
    return word.startswith(("-", "!-"))


def _option_fits(word: str, parsed: Parsed) -> bool:
    if word.startswith("!"):
        return not _option_fits(word[1:], parsed)
    names, equals, choices = word.partition("=")
    if equals:
        return any(_one_of(value, choices) for value in parsed.values(*names.split("|")))
    return switched_on(parsed, *names.split("|"))


def _operand_fits(word: str, operand: str) -> bool:
    if word == "$?":
        return _wholly_unknown(operand)
    return not _one_of(operand, word[1:]) if word.startswith("!") else _one_of(operand, word)


def _left_over(words: list[str], parsed: Parsed) -> tuple[str, ...] | None:
    """Follow every reading at once, since an operand may really be the value of an unlisted option."""
    operands = parsed.operands
    passable = {*parsed.doubtful, *(at for at, operand in enumerate(operands) if _wholly_unknown(operand))}
    positions = {0}
    for word in words:
        if word == "...":
            positions = set(range(min(positions), len(operands) + 1))
            continue
        if word.startswith("...!"):
            positions = _up_to_a_verb(word[len("...!") :], positions, parsed)
            if not positions:
                return None
            continue
        for at in sorted(passable):
            if at in positions:
                positions.add(at + 1)
        if word == "$":
            positions &= {len(operands)}
        else:
            positions = {
                at + 1 for at in positions if at < len(operands) and _operand_fits(word, operands[at])
            }
        if not positions:
            return None
    named = bool(words) and words[-1].startswith(("*", "!", "$?"))
    return operands[min(positions) - named :]


def _up_to_a_verb(others: str, positions: set[int], parsed: Parsed) -> set[int]:
    """Where a verb may stand. After one of the `others` come names: `gcloud run deploy search`."""
    found = set()
    for at in range(min(positions), len(parsed.operands)):
        if at not in parsed.doubtful:
            if _one_of(parsed.operands[at], others):
                break
            found.add(at)
    return found


def _wholly_unknown(operand: str) -> bool:
    """`$FLAGS` may turn out to be options, or nothing."""
    return operand.startswith(UNKNOWN) and operand.endswith(UNKNOWN)

"""Programs that run another program. Most are described wholly in catalogue/wrappers.yaml."""

from collections.abc import Iterator, Sequence

from corral import rules
from corral.model.effects import Effect, known
from corral.rules import options, patterns, registry, supplied
from corral.rules.call import Call
from corral.rules.files import acting
from corral.rules.options import Parsed, Spec
from corral.rules.registry import Entry
from corral.shell.limits import deeper


def described(call: Call) -> Entry:
    """The catalogue's entry for the program as a wrapper."""
    return next(entry for entry in registry.entries(call.name) if entry.code.startswith("wrappers."))


def arguments(call: Call, spec: str = "", *, permute: bool = False) -> Parsed | None:
    """A wrapper's flags and operands, by its options in the catalogue. None if it runs nothing."""
    entry = described(call)
    bundle = "single-dash" not in entry.style
    parsed = options.parse(call.args, Spec(f"{entry.options} {spec}", bundle=bundle, permute=permute))
    if parsed.has("--help", "--version") or patterns.first(entry.harmless, call.name, parsed) is not None:
        return None
    return parsed


def running(call: Call, argv: Sequence[str]) -> list[Effect]:
    return rules.of_call(call._replace(argv=tuple(argv)))


def running_operands(call: Call, parsed: Parsed, skip: int = 0) -> Iterator[Effect]:
    """After an option that the catalogue does not know, the first operand may be that option's value."""
    words = parsed.operands[skip:]
    words = words[1:] if words[:1] == ("--",) else words
    yield from running(call, words)
    doubtful = 0 in parsed.doubtful and len(words) > 1
    if doubtful and not (registry.entries(words[0]) or supplied.find_program(call, words[0])):
        rest = options.parse(words[1:], Spec(permute=False))
        yield from running_operands(call._replace(depth=deeper(call.depth)), rest)


def inside(call: Call, folder: str | None) -> Call:
    """The call, after a change to `folder` if there is one."""
    return call if folder is None else call._replace(cwd=call.target(folder, follow=True).path)


def with_assignments(call: Call, words: Sequence[str]) -> tuple[Call, tuple[str, ...]]:
    """Move the leading `NAME=value` words into the environment."""
    count = next((at for at, word in enumerate(words) if not _assigns(word)), len(words))
    if count:
        call = call._replace(env={**call.env, **dict(word.split("=", 1) for word in words[:count])})
    return call, tuple(words[count:])


def _assigns(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and known(name)


def prefix(call: Call) -> Iterator[Effect]:
    """`nice [OPTIONS] COMMAND...`"""
    if parsed := arguments(call):
        if parsed.has("--shell"):
            yield from rules.of_text(" ".join(parsed.operands), call)
        else:
            yield from running_operands(inside(call, parsed.value("--chdir")), parsed)


def reporting(call: Call) -> Iterator[Effect]:
    """`time -o FILE COMMAND...`"""
    if parsed := arguments(call):
        for report in parsed.values("--output"):
            # strace pipes its report to a command that follows `|` or `!`.
            if report.startswith(("|", "!")):
                yield from rules.of_text(report[1:], call)
            else:
                yield from _writing(call, parsed, [report])
        yield from running_operands(call, parsed)


def recording(call: Call) -> Iterator[Effect]:
    """`script [-c TEXT] [FILE] [-- COMMAND...]`"""
    if parsed := arguments(call, permute=True):
        yield from _writing(
            call, parsed, [*parsed.operands[: parsed.dashes][:1], *parsed.values("--log-out")]
        )
        yield from option_text(call)
        yield from after_dashes(call)


def _writing(call: Call, parsed: Parsed, words: list[str]) -> Iterator[Effect]:
    return acting(call, "files.write" if parsed.has("--append") else "files.output", words, follow=True)


def after_operand(call: Call) -> Iterator[Effect]:
    """`timeout [OPTIONS] DURATION COMMAND...`"""
    if parsed := arguments(call):
        yield from running_operands(call, parsed, skip=1)


def after_dashes(call: Call) -> Iterator[Effect]:
    """`op run [ANYTHING] -- COMMAND...`"""
    for mark in ("--", "--args"):
        if mark in call.args:
            yield from running(call, call.args[call.args.index(mark) + 1 :])
            return


def joined(call: Call) -> Iterator[Effect]:
    """`watch [OPTIONS] WORD...`, which a shell reads as one text."""
    if parsed := arguments(call):
        if parsed.has("--exec"):
            yield from running(call, parsed.operands)
        else:
            yield from rules.of_text(" ".join(parsed.operands), call)


def each_operand(call: Call) -> Iterator[Effect]:
    """`hyperfine [OPTIONS] TEXT...`"""
    if parsed := arguments(call, permute=True):
        for text in (*parsed.values("--command"), *parsed.operands):
            yield from rules.of_text(text, call)


def option_text(call: Call) -> Iterator[Effect]:
    """`nix-shell --run TEXT`: the option that the catalogue also spells `--command`."""
    if parsed := arguments(call, permute=True):
        for text in parsed.values("--command"):
            yield from rules.of_text(text, call)

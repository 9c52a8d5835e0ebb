"""A program that the catalogue does not list may be a wrapper: `rtk git push -f`.

Its arguments are read as a command from the first word on that names a known program.
"""

from collections.abc import Iterator
from itertools import takewhile

from corral import rules
from corral.model.effects import Effect
from corral.rules import options, registry
from corral.rules.call import Call
from corral.rules.wrappers import running

# Also the subcommands of many tools, so `pip install a b` says nothing about the program `install`.
_COMMON_WORDS = frozenset(
    "install patch rename link touch sort mail service migrate make script time at batch console".split()
)
# After one of these, the names of programs are packages, topics or tests.
_TAKE_NAMES = frozenset(
    """
    install i add remove rm uninstall reinstall upgrade update search info show list help test build get
    which new create init commit log grep find use generate explain
    """.split()
)
# A last word is most often a subcommand, as in `bazel shutdown`. These mean the same either way.
_ALONE = ("reboot",)
_COMMAND_OPTIONS = "-c|--command|--cmd|--exec|--run="
_RUNNING = ("run", "exec", "shell", "ssh")
_MAX_LEADING = 4
_NO_EVIDENCE = ("shell.unparsed", "shell.unknown-program", "program.unknown-subcommand")


def effects(call: Call) -> Iterator[Effect]:
    """Only what destroys or sends: that the words are a command at all is a guess."""
    # When the command runs, the guard sees what the program really starts.
    for effect in () if call.world.live else _spelled(call._replace(certain=False)):
        if effect.risk in ("destructive", "outward") and effect.rule not in _NO_EVIDENCE:
            yield effect._replace(definite=False)


def _spelled(call: Call) -> Iterator[Effect]:
    parsed = options.parse(call.args, options.Spec(_COMMAND_OPTIONS, abbreviate=False, bundle=False))
    leading = takewhile(
        lambda at: not _takes_names(parsed, at - 1), range(len(parsed.operands[:_MAX_LEADING]))
    )
    for at in (*leading, *[parsed.dashes or 0] * bool(parsed.dashes)):
        words = call.args[parsed.places[at] :] if at < len(parsed.operands) else ("",)
        name = words[0].rpartition("/")[2] if words[0].startswith("/") else words[0]
        if (len(words) > 1 or name in _ALONE) and name not in _COMMON_WORDS and registry.entries(name):
            yield from running(call, words)
            return
        if " " in words[0] and at and parsed.operands[0].partition("-")[0] in _RUNNING:
            yield from rules.of_text(words[0], call)
    for text in parsed.values("--command"):
        yield from rules.of_text(text, call) if " " in text else ()


def _takes_names(parsed: options.Parsed, at: int) -> bool:
    return at >= 0 and parsed.operands[at] in _TAKE_NAMES and at not in parsed.doubtful

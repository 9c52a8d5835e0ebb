"""Split git's command line into its own options, the subcommand and the subcommand's arguments."""

import os
from collections.abc import Sequence
from typing import NamedTuple

# As `handle_options` in git.c reads them: never abbreviated or bundled. --shallow-file is undocumented.
_WITH_VALUE = frozenset(
    "-C -c --attr-source --config-env --git-dir --namespace --shallow-file --super-prefix --work-tree".split()
)
_MEANS_SUBCOMMAND = {"-h": "help", "--help": "help", "-v": "version", "--version": "version"}


class CommandLine(NamedTuple):
    # "help" if none is given.
    subcommand: str
    args: tuple[str, ...] = ()
    # The options before the subcommand, as (name, value). An option without a value has "".
    options: tuple[tuple[str, str], ...] = ()

    def values(self, option: str) -> list[str]:
        return [value for name, value in self.options if name == option]

    def value(self, option: str) -> str:
        """The last value given, or ""."""
        return dict(self.options).get(option, "")

    @property
    def folder(self) -> str:
        """Where -C leads, to be joined to the current folder."""
        return os.path.join("", *filter(None, self.values("-C")))


def parse(argv: Sequence[str]) -> CommandLine:
    """`argv` starts with the program: git, or a dashed form such as git-push."""
    program = os.path.basename(argv[0]) if argv else ""
    if program.startswith("git-"):
        return CommandLine(program.removeprefix("git-"), tuple(argv[1:]))
    options: list[tuple[str, str]] = []
    words = iter(argv[1:])
    for word in words:
        if word in _MEANS_SUBCOMMAND or not word.startswith("-"):
            return CommandLine(_MEANS_SUBCOMMAND.get(word, word), tuple(words), tuple(options))
        name, _, value = word.partition("=")
        options.append((name, next(words, "") if word in _WITH_VALUE else value))
    return CommandLine("help", (), tuple(options))

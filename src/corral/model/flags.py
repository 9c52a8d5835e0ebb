"""corral's own flags: one table, and one parser for runs, the hook and the shell prefix.

These start too often to import click, which reads the table for subcommands, help and completion.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from corral.base.errors import UsageError
from corral.model.policy import Options


class Flag(NamedTuple):
    # The name of its value; empty for a switch.
    value: str
    help: str
    repeats: bool = False


POLICY_FLAGS = {
    "--profile": Flag("NAME", "The base policy: default, strict, readonly or ci."),
    "--policy": Flag("FILE", "A policy file, applied after the others."),
    "--workspace": Flag("DIR", "The project. Default: the nearest folder upward with corral.yaml or .git."),
    "--allow": Flag("PATH", "Make a path writable, or lift its deny. Repeatable.", repeats=True),
    "--deny": Flag("PATH", "Keep a path read-only. Repeatable.", repeats=True),
    "--network": Flag("host|none", "Share the host's network, or have none."),
}
SHELL_FLAGS = POLICY_FLAGS | {
    "--reason": Flag("TEXT", "Why the command is needed: shown to the approver, and logged."),
    "--timeout": Flag("SECONDS", "End the command and all that it started after this long."),
}
RUN_FLAGS = {
    "-c": Flag("SCRIPT", "Run a bash command line."),
    **SHELL_FLAGS,
    "--dry-run": Flag("", "Show the files that the command would change, and change none."),
    "-v": Flag("", "Report each step on stderr."),
}
HOOK_FLAGS = {
    "--agent": Flag("NAME", "The client whose event is on stdin. Default: claude."),
    "--prefix": Flag("", "corral-shell then runs each command; `corral init claude` sets this."),
    "--timeout": Flag("SECONDS", "Block the call after this long."),
    **POLICY_FLAGS,
}
NETWORKS = ("host", "none")
# Names a descriptor to which a run writes if it is refused: a command can exit with 126 by itself.
REFUSAL_FD_VARIABLE = "_CORRAL_REFUSAL_FD"


class Parsed(NamedTuple):
    # Each flag that was given, with its last value. A switch has an empty one.
    given: dict[str, str]
    options: Options
    timeout: float | None
    # The words after the flags.
    rest: list[str]


def parse(words: Sequence[str], flags: Mapping[str, Flag], *, until: Sequence[str] = ()) -> Parsed:
    """With `until`, the flags end at one of those words or at an operand. Without it, all are flags."""
    pairs: list[tuple[str, str]] = []
    rest = list(words)
    while rest and not (until and (rest[0] in until or not rest[0].startswith("-"))):
        pairs.append(_take_flag(rest, flags))
    if [name for name, _ in pairs].count("-c") > 1:
        raise UsageError("-c is given twice", "Join the scripts with `;` or `&&`.")
    given = dict(pairs)
    if (network := given.get("--network", "host")) not in NETWORKS:
        raise UsageError(f"--network is host or none, not {network}", "An allowlist goes in the policy.")
    allow, deny = (tuple(value for name, value in pairs if name == flag) for flag in ("--allow", "--deny"))
    get = given.get
    options = Options(get("--profile"), get("--policy"), get("--workspace"), allow, deny, get("--network"))
    return Parsed(given, options, _seconds(given["--timeout"]) if "--timeout" in given else None, rest)


def _take_flag(words: list[str], flags: Mapping[str, Flag]) -> tuple[str, str]:
    word = words.pop(0)
    name, joined, value = word.partition("=") if word.startswith("--") else (word, "", "")
    if name not in flags:
        from difflib import get_close_matches

        near = get_close_matches(name, flags, n=1)
        hint = f"Did you mean {near[0]}?" if near else f"The options are {', '.join(flags)}."
        raise UsageError(f"no such option: {name}", hint)
    if not flags[name].value:
        if joined:
            raise UsageError(f"{name} takes no value")
        return name, ""
    if not joined and not words:
        raise UsageError(f"{name} needs a value", f"Write {name} {flags[name].value}.")
    value = value if joined else words.pop(0)
    if not value and name not in ("-c", "--reason"):
        raise UsageError(f"{name} is empty", f"Write {name} {flags[name].value}.")
    return name, value


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1e9:
            return float(text)
    raise UsageError(f"--timeout needs a positive number of seconds, not {text}", "For example: --timeout 90")


def from_options(options: Options) -> list[str]:
    """The inverse of `parse`. A path where a list belongs is one path: "/opt" must not allow "/"."""
    words = []
    for name, value in options._asdict().items():
        for entry in [value] if isinstance(value, str | os.PathLike) else value or ():
            words += [f"--{name}", os.fspath(entry)] if entry or POLICY_FLAGS[f"--{name}"].repeats else []
    return words


def can_tighten(options: Options) -> bool:
    return options._replace(allow=(), workspace=None) != Options()


def with_absolute_paths(options: Options) -> Options:
    def absolute(path: str) -> str:
        return os.path.abspath(os.path.expanduser(path))

    return options._replace(
        policy=options.policy and absolute(options.policy),
        workspace=options.workspace and absolute(options.workspace),
        allow=tuple(map(absolute, options.allow)),
        deny=tuple(map(absolute, options.deny)),
    )

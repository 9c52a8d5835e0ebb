"""`corral [OPTIONS] PROGRAM ARG...` and `corral -c SCRIPT`."""

import os
import sys
from typing import NamedTuple

from corral.base.confinement import confinement
from corral.base.errors import CorralError, UsageError
from corral.cli import SUBCOMMANDS
from corral.cli.flags import NETWORKS, RUN_FLAGS
from corral.model.policy import Options

_USAGE = "Usage: corral [OPTIONS] [--] PROGRAM [ARG...], or corral [OPTIONS] -c SCRIPT. See corral --help."
_FOR_CLICK = ("-h", "--help", "--version")


class Invocation(NamedTuple):
    options: Options
    script: str | None
    # The program and its arguments; with a script, its $0, $1 and so on.
    words: tuple[str, ...]
    reason: str
    timeout: float | None
    dry_run: bool
    verbose: bool


def parse(args: list[str]) -> Invocation | list[str]:
    """A run, or else the arguments for click, with the subcommand's name first."""
    explicit = args[:1] == ["run"]
    given: dict[str, list[str]] = {}
    at = int(explicit)
    while at < len(args) and args[at].startswith("-") and args[at] != "--":
        if args[at] in _FOR_CLICK:
            return [*args[: int(explicit)], args[at]]
        name, value, at = _read_flag(args, at)
        if name in given and RUN_FLAGS[name].value and not RUN_FLAGS[name].repeats:
            raise UsageError(f"{name} is given twice", _USAGE)
        given.setdefault(name, []).append(value)
    flags, words = args[int(explicit) : at], args[at:]
    if words[:1] == ["--"]:
        words = words[1:]
    elif words and words[0] in SUBCOMMANDS and not explicit and "-c" not in given:
        return parse(["run", *flags, *words[1:]]) if words[0] == "run" else _for_click(words, flags)
    if not words and "-c" not in given:
        if not args:
            return []
        raise UsageError("no command to run", _USAGE)
    return _invocation(given, tuple(words))


def _for_click(words: list[str], flags: list[str]) -> list[str]:
    """`corral --profile strict check ...` is `corral check --profile strict ...`."""
    if flags and words[0] == "hook":
        raise UsageError("the hook's options come after its name", "Write corral hook OPTIONS.")
    name_length = 2 if words[0] == "policy" else 1
    return [*words[:name_length], *flags, *words[name_length:]]


def _read_flag(args: list[str], at: int) -> tuple[str, str, int]:
    name, joined, value = args[at].partition("=") if args[at].startswith("--") else (args[at], "", "")
    if name not in RUN_FLAGS:
        from difflib import get_close_matches

        near = get_close_matches(name, RUN_FLAGS, n=1)
        raise UsageError(f"no such option: {name}", f"Did you mean {near[0]}?" if near else _USAGE)
    if not RUN_FLAGS[name].value:
        if joined:
            raise UsageError(f"{name} takes no value", _USAGE)
        return name, "", at + 1
    if joined:
        return name, value, at + 1
    if at + 1 == len(args):
        raise UsageError(f"{name} needs a value: {name} {RUN_FLAGS[name].value}", _USAGE)
    return name, args[at + 1], at + 2


def _invocation(given: dict[str, list[str]], words: tuple[str, ...]) -> Invocation:
    one = {name: values[0] for name, values in given.items()}
    for name, values in given.items():
        if "" in values and RUN_FLAGS[name].value and name not in ("-c", "--reason"):
            raise UsageError(f"{name} is empty", f"Write {name} {RUN_FLAGS[name].value}.")
    if one.get("--network", "host") not in NETWORKS:
        raise UsageError(
            f"--network is host or none, not {one['--network']}", "An allowlist goes in the policy."
        )
    options = Options(
        profile=one.get("--profile"),
        policy=one.get("--policy"),
        workspace=one.get("--workspace"),
        allow=tuple(given.get("--allow", ())),
        deny=tuple(given.get("--deny", ())),
        network=one.get("--network"),
    )
    timeout = _seconds(one["--timeout"]) if "--timeout" in one else None
    return Invocation(
        options, one.get("-c"), words, one.get("--reason", ""), timeout, "--dry-run" in one, "-v" in one
    )


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < 1e9:
            return float(text)
    except ValueError:
        pass
    raise UsageError(f"--timeout needs a positive number of seconds, not {text}", "For example: --timeout 90")


def main(invocation: Invocation) -> int:
    if sys.platform != "linux":
        raise CorralError(
            f"running a command needs Linux, and this is {sys.platform}",
            "Use corral in a Linux container or virtual machine. `corral check` works here.",
        )
    from corral import policy, runner
    from corral.base import diagnostics
    from corral.policy.workspace import current_folder

    tightened = invocation.options._replace(allow=(), workspace=None) != Options()
    if tightened and confinement():
        raise CorralError(
            "a sandbox cannot change its policy from inside", "Give these options to the outer corral."
        )
    if invocation.verbose:
        diagnostics.enable()
    script, words = invocation.script, invocation.words
    request = runner.Request(
        argv=words if script is None else ("bash", "-c", "--", script, *words),
        # With arguments, the script's $1 is known only to a reading of the whole bash command.
        script=None if words else script,
        cwd=current_folder(),
        env=runner.original_environment(),
        reason=invocation.reason,
        conversation=os.environ.get("CORRAL_CONVERSATION", ""),
        timeout=invocation.timeout,
        dry_run=invocation.dry_run,
    )
    loaded = policy.load(invocation.options, request.cwd)
    if script is not None:
        return runner.run(request, loaded)

    from corral.agents import wrap

    return wrap.run(request, loaded)

"""The command line. Runs and hook calls never import click: it costs as much as all the rest."""

import os
import sys
from contextlib import suppress
from typing import NoReturn

from corral.base.errors import FAILED, CorralError, UsageError
from corral.base.text import say
from corral.model import flags

BLOCKED = 2
INTERRUPTED = 130
BROKEN_PIPE = 141

# Each subcommand's module in this package, where `NAME_command` is its click command.
SUBCOMMANDS = {
    "run": "app",
    "check": "check",
    "hook": "app",
    "init": "init",
    "pending": "approvals",
    "approve": "approvals",
    "reject": "approvals",
    "grants": "approvals",
    "serve": "serve",
    "keygen": "keys",
    "timeline": "timeline",
    "changes": "timeline",
    "rewind": "timeline",
    "undo": "undo",
    "trash": "undo",
    "log": "log",
    "policy": "policy",
    "stop": "stop",
    "resume": "stop",
    "doctor": "doctor",
    "mcp": "mcp",
}
_FOR_CLICK = ("-h", "--help", "--version")


def main() -> NoReturn:
    args = sys.argv[1:]
    is_hook = args[:1] == ["hook"] or args[:2] == ["--entrypoint", "hook"]
    try:
        code = _dispatch(args)
        _flush()
    except CorralError as error:
        say(str(error))
        code = error.exit_code
    except KeyboardInterrupt:
        code = INTERRUPTED
    except BrokenPipeError:
        code = BROKEN_PIPE
    except Exception as error:
        _report_crash(error)
        code = FAILED
    # A client runs the command on any exit code but 2.
    if is_hook and code:
        code = BLOCKED
    with suppress(OSError):
        _flush()
    # Tearing the interpreter down would add milliseconds to every command.
    os._exit(code)


def _dispatch(args: list[str]) -> int:
    in_container = args[:1] == ["--entrypoint"]
    if in_container or os.getpid() == 1:
        from corral.cli import entrypoint

        args = entrypoint.prepare(args)
    if args[:1] == ["hook"] and not {"-h", "--help"} & set(args):
        from corral.agents.hook import handler

        return handler.main(args[1:])
    if args[:1] == ["--as-shell"]:
        from corral.agents import prefix

        return prefix.main(args[1:])
    parsed = args if not args or "_CORRAL_COMPLETE" in os.environ else _parse_run(args)
    if isinstance(parsed, flags.Parsed):
        from corral.cli import run

        if in_container:
            entrypoint.warn_if_state_is_temporary()
        return run.main(parsed)
    from corral.cli import app

    return app.main(parsed)


def _parse_run(args: list[str]) -> flags.Parsed | list[str]:
    """A run, or else the arguments for click, with the subcommand's name first."""
    named = args[:1] if args[0] == "run" else []
    parsed = flags.parse(args[len(named) :], flags.RUN_FLAGS, until=("--", *_FOR_CLICK))
    words = parsed.rest
    if words and words[0] in _FOR_CLICK:
        return [*named, words[0]]
    if named or "-c" in parsed.given or not words or words[0] not in SUBCOMMANDS:
        return parsed._replace(rest=words[1:]) if words[:1] == ["--"] else parsed
    # `corral --profile strict check ...` is `corral check --profile strict ...`.
    before = args[: -len(words)]
    if before and words[0] == "hook":
        raise UsageError("the hook's options come after its name", "Write corral hook OPTIONS.")
    name_length = 2 if words[0] == "policy" else 1
    reordered = [*words[:name_length], *before, *words[name_length:]]
    return _parse_run(reordered) if words[0] == "run" else reordered


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:
            stream.flush()


def _report_crash(error: Exception) -> None:
    if isinstance(error, OSError):
        say(f"{error.filename or 'a system call failed'}: {error.strerror or error}")
    else:
        say(f"internal error: {type(error).__name__}: {error}\n  CORRAL_DEBUG=1 shows where.")
    if os.environ.get("CORRAL_DEBUG"):
        sys.excepthook(type(error), error, error.__traceback__)

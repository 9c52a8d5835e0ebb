"""The command line. Runs and hook calls never import click: it costs as much as all the rest."""

import gc
import os
import sys
from typing import NoReturn

from corral.base.errors import FAILED, CorralError
from corral.base.text import say

BLOCKED = 2
INTERRUPTED = 130
BROKEN_PIPE = 141

# Each subcommand's module in this package, where `NAME_command` is its click command.
SUBCOMMANDS = {
    "run": "run_help",
    "check": "check",
    "hook": "run_help",
    "init": "init",
    "pending": "approvals",
    "approve": "approvals",
    "reject": "approvals",
    "grants": "approvals",
    "serve": "serve",
    "keygen": "keys",
    "undo": "undo",
    "trash": "undo",
    "log": "log",
    "policy": "policy",
    "stop": "stop",
    "resume": "stop",
    "doctor": "doctor",
    "mcp": "mcp",
}


def main() -> NoReturn:
    # Starting up makes many objects and no garbage, so the first collection can wait.
    gc.set_threshold(50_000)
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
    try:
        _flush()
    except OSError:
        pass
    # Tearing the interpreter down would add milliseconds to every command.
    os._exit(code)


def _dispatch(args: list[str]) -> int:
    in_container = args[:1] == ["--entrypoint"]
    if in_container:
        from corral.cli import entrypoint

        args = args[1:]
        entrypoint.become_owner(args)
    if os.getpid() == 1:
        from corral.sandbox.process.pid1 import serve_as_init

        serve_as_init()
    if args[:1] == ["hook"] and not {"-h", "--help"} & set(args):
        from corral.agents.hook import handler

        return handler.main(args[1:])
    if args[:1] == ["--as-shell"]:
        from corral.agents import prefix

        return prefix.main(args[1:])

    from corral.cli import run

    invocation = None if "_CORRAL_COMPLETE" in os.environ else run.parse(args)
    if isinstance(invocation, run.Invocation):
        if in_container:
            entrypoint.warn_if_state_is_fleeting()
        return run.main(invocation)

    from corral.cli import app

    return app.main(args if invocation is None else invocation)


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
        import traceback

        traceback.print_exception(error)

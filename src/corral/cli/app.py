"""The subcommands, through click. Each module is imported only when its command is named."""

import sys
from importlib import import_module

import click

from corral import __version__
from corral.base.errors import FAILED, UsageError
from corral.cli import INTERRUPTED, SUBCOMMANDS
from corral.cli.options import with_flags
from corral.model.flags import HOOK_FLAGS, RUN_FLAGS

_EXIT_CODES = """\b
A run exits with the command's own code, or:
  124 timed out   125 corral failed, nothing ran   126 refused   127 no such program

\b
Shell completion (or zsh_source, fish_source):
  eval "$(_CORRAL_COMPLETE=bash_source corral)"
"""


class _Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUBCOMMANDS:
            return None
        module = import_module(f"corral.cli.{SUBCOMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command


@click.group(
    cls=_Subcommands,
    epilog=_EXIT_CODES,
    subcommand_metavar="(-c SCRIPT | [--] PROGRAM [ARG...] | COMMAND [ARG...])",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@with_flags(RUN_FLAGS)
@click.version_option(__version__, message="corral %(version)s")
def corral(**_: object) -> None:
    """Run commands in a sandbox, ask before they destroy something, and undo what they did.

    \b
      corral -c 'make clean && make'    a command line
      corral pytest -x                  one program, or a whole agent
      corral check -c 'rm -rf src'      the verdict only
    """


# These two parse their own arguments, for speed. They are here for help and completion.
@click.command("run")
@with_flags(RUN_FLAGS)
@click.argument("program", nargs=-1, metavar="[--] PROGRAM [ARG...]")
def run_command(**_: object) -> None:
    """Run a program in the sandbox; `run` may be left out.

    Options end at the program's name. Use -c for a list or pipeline: in `corral a && b`, your own
    shell runs b.
    """


@click.command("hook")
@with_flags(HOOK_FLAGS)
def hook_command(**_: object) -> None:
    """Judge an agent's tool call, given on stdin.

    Exit 0, in silence, is no objection. Exit 2, with the reason on stderr, blocks the call; any
    failure of corral's own does too.
    """


def main(args: list[str]) -> int:
    # A file name that is not UTF-8 must not crash a report.
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        result = corral.main(args or ["--help"], prog_name="corral", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return FAILED
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "corral"
        raise UsageError(error.format_message(), f"See {command} --help.") from None
    except click.ClickException as error:
        raise UsageError(error.format_message()) from None
    except click.Abort:
        return INTERRUPTED
    except SystemExit as exit:
        return exit.code if isinstance(exit.code, int) else 0
    if not args:
        return FAILED
    return result if isinstance(result, int) else 0

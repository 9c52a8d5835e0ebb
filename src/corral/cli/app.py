"""The subcommands, through click. Each module is imported only when its command is named."""

import sys
from importlib import import_module

import click

from corral import __version__
from corral.base.errors import FAILED, UsageError
from corral.cli import INTERRUPTED, SUBCOMMANDS
from corral.cli.flags import RUN_FLAGS
from corral.cli.options import with_flags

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


def main(args: list[str]) -> int:
    # A file name that is not UTF-8 must not crash a report.
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        result = corral.main(args or ["--help"], prog_name="corral", standalone_mode=False)
    except click.UsageError as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            click.echo(error.format_message(), err=True)
            return FAILED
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

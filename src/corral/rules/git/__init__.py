"""git, read down to what each subcommand would lose.

Most git commands only read or add. They are answered here, and load none of the other modules.
"""

from collections.abc import Iterator

from corral.git import commandline
from corral.git.subcommands import ADDING, READING, changes_repository
from corral.model.effects import Effect
from corral.rules.call import Call

__all__ = ["changes_repository", "git", "own_variables"]


def git(call: Call) -> Iterator[Effect]:
    line = commandline.parse(call.argv)
    subcommand, args, _ = line
    if args[:1] in (("--help",), ("-h",)):
        return
    configured = any(name in ("-c", "--config-env") for name, _ in line.options) or any(
        name.startswith("GIT_") or name in _EDITORS for name in own_variables(call)
    )
    adds = subcommand in ADDING or (
        subcommand in READING and not any(word.startswith(_NOT_ONLY_READING) for word in args)
    )
    if configured or not adds:
        from corral.rules.git.subcommands import effects

        yield from effects(call, line)


_EDITORS = ("EDITOR", "VISUAL", "PAGER")
# Options with which a reading subcommand writes a file or starts a program.
_NOT_ONLY_READING = ("-o", "--ou", "--op", "-O", "-x", "--ext", "--exec", "--upload-pack")


def own_variables(call: Call) -> list[str]:
    """The variables that the command sets, as against those that the person's shell has."""
    inherited = call.world.env
    return (
        []
        if call.env is inherited
        else [name for name, value in call.env.items() if inherited.get(name) != value]
    )

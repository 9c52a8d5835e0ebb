"""Who is writing: the real git, jj, a package's script, or another program."""

import os

from corral.git import commandline
from corral.git.commandline import CommandLine
from corral.linux import proc
from corral.model.scope import Scope

# These run other git commands as steps of their own work, which was judged as a whole.
_WITH_STEPS = frozenset(
    """am bisect checkout clone commit fetch gc jj maintenance merge pull push rebase receive-pack
    remote remote-http remote-https repack revert cherry-pick stash submodule--helper switch
    worktree""".split()
)
# With one of these words they run a command that the caller gave.
_GIVEN_COMMAND = {"bisect": {"run"}, "submodule--helper": {"foreach"}, "jj": {"exec", "fix", "run"}}


def is_git(program: str, scope: Scope) -> bool:
    """Whether a real path is git, one of its helpers or jj, in a place that no command can write."""
    folder, _, name = program.rpartition("/")
    helper = name.startswith("git-") and (folder.endswith("/git-core") or name == "git-lfs")
    if not (name in ("git", "jj") or helper):
        return False
    return scope.access(program) == "outside" and not folder.startswith("/dev/")


def running(thread: int, scope: Scope) -> CommandLine | None:
    """The command line of a thread that is git at this moment. For jj, the subcommand is "jj"."""
    program = os.readlink(f"/proc/{thread}/exe")
    if not is_git(program, scope):
        return None
    try:
        # In a namespace of its own, anything can be mounted at /usr/bin/git.
        if not os.path.samefile(program, f"/proc/{thread}/exe"):
            return None
    except FileNotFoundError:
        return None
    argv = proc.cmdline(thread)
    return CommandLine("jj", argv[1:]) if program.endswith("/jj") else commandline.parse(argv)


def starts_own_steps(thread: int, scope: Scope) -> bool:
    """Whether a git that this thread starts is part of a command that has been judged already."""
    line = running(thread, scope)
    if line is None or line.subcommand not in _WITH_STEPS:
        return False
    return _GIVEN_COMMAND.get(line.subcommand, set()).isdisjoint(line.args)


def is_package_script(thread: int) -> bool:
    """npm, pnpm, Yarn and Bun set this variable for a package's scripts, such as `prepare`."""
    return b"\0npm_lifecycle_event=" in b"\0" + proc.read(f"{thread}/environ")

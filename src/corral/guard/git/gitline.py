"""Tells the real git from a program of the same name."""

import os

from corral.git import commandline
from corral.git.commandline import CommandLine
from corral.linux import proc
from corral.model.scope import Scope


def is_git(program: str, scope: Scope) -> bool:
    """Whether a real path is git or one of its helpers, in a place that no command can write."""
    folder, _, name = program.rpartition("/")
    helper = name.startswith("git-") and (folder.endswith("/git-core") or name == "git-lfs")
    return (name == "git" or helper) and scope.access(program) == "outside" and not folder.startswith("/dev/")


def running(thread: int, scope: Scope) -> CommandLine | None:
    """The command line of a thread that is git at this moment."""
    program = os.readlink(f"/proc/{thread}/exe")
    if "/git" not in program or not is_git(program, scope):
        return None
    try:
        # In a namespace of its own, anything can be mounted at /usr/bin/git.
        if not os.path.samefile(program, f"/proc/{thread}/exe"):
            return None
    except FileNotFoundError:
        return None
    return commandline.parse(proc.cmdline(thread))

"""Reads git's command line, and tells the real git from a program of the same name."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from corral.model.scope import Scope

CHECKING_OUT = ("switch", "checkout", "reset", "merge", "rebase", "cherry-pick", "revert", "stash")
_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--super-prefix")


class GitLine(NamedTuple):
    subcommand: str
    args: tuple[str, ...]
    # What -C adds to the current folder.
    folder: str = ""


def read(argv: Sequence[str]) -> GitLine:
    name = argv[0].rpartition("/")[2] if argv else ""
    if name.startswith("git-"):
        return GitLine(name[len("git-") :], tuple(argv[1:]))
    words, folder = list(argv[1:]), ""
    while words and words[0].startswith("-"):
        option = words.pop(0)
        if option in _WITH_VALUE and words:
            value = words.pop(0)
            folder = os.path.join(folder, value) if option == "-C" else folder
    return GitLine(words[0] if words else "", tuple(words[1:]), folder)


def is_git(program: str, scope: Scope) -> bool:
    """Whether a real path is git or one of its helpers, in a place that no command can write."""
    folder, _, name = program.rpartition("/")
    helper = name.startswith("git-") and (folder.endswith("/git-core") or name == "git-lfs")
    return (name == "git" or helper) and scope.access(program) == "outside" and not folder.startswith("/dev/")


def running(thread: int, scope: Scope) -> GitLine | None:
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
    with open(f"/proc/{thread}/cmdline", "rb") as file:
        return read(os.fsdecode(file.read()).split("\0")[:-1])

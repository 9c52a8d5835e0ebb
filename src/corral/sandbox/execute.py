"""Replaces this process with a command: in a new sandbox, or for a corral that is already in one."""

import errno
import os
import signal
from collections.abc import Mapping, Sequence
from typing import NoReturn

from corral.base.errors import NOT_FOUND
from corral.base.text import say

_NOT_EXECUTABLE = 126


def become(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> NoReturn:
    """Replace this process with a command, or exit as a shell would if that cannot be done."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.chdir(cwd)
    name = argv[0]
    folders = env.get("PATH", os.defpath).split(":") if name else []
    error: OSError = FileNotFoundError()
    for path in [name] if "/" in name else [f"{folder or '.'}/{name}" for folder in folders]:
        if "/" in name or os.path.isfile(path):
            error = _execute(path, argv, env)
    if isinstance(error, FileNotFoundError):
        say(f"{name}: {error.strerror or 'command not found'}")
        os._exit(NOT_FOUND)
    say(f"{name}: {error.strerror}")
    os._exit(_NOT_EXECUTABLE)


def _execute(path: str, argv: Sequence[str], env: Mapping[str, str]) -> OSError:
    try:
        os.execve(path, list(argv), env)
    except OSError as error:
        if error.errno == errno.ENOEXEC and path != "/bin/sh":  # a script without a #! line
            return _execute("/bin/sh", ["sh", path, *argv[1:]], env)
        return error

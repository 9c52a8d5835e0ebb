"""corral inside corral. The inner one has no state folder, and leaves the work to the outer."""

import _signal  # type: ignore[import-not-found]
import errno
import os
from collections.abc import Mapping, Sequence
from typing import Literal, NoReturn

from corral.base.errors import NOT_FOUND
from corral.base.text import say

# No process has this number, so getsid() fails with ESRCH everywhere but under the sandbox's
# seccomp filter. No variable or file can imitate the filter's answer, and no command can shed it.
PROBE = 0x7C0441A1
GUARDED, UNGUARDED = errno.EOWNERDEAD, errno.ENOTRECOVERABLE
_NOT_EXECUTABLE = 126


def confinement() -> Literal["guarded", "unguarded"] | None:
    """Whether this process already runs in corral's sandbox, and whether the guard watches it."""
    try:
        os.getsid(PROBE)
    except OSError as error:
        if error.errno in (GUARDED, UNGUARDED):
            return "guarded" if error.errno == GUARDED else "unguarded"
    return None


def become(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> NoReturn:
    """Replace this process with a command, or exit as a shell would if that cannot be done."""
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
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

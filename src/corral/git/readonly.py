"""Run git read-only, and without the programs that a repository names.

A repository can name programs in its configuration, and a command may have written that. corral runs
outside the sandbox, so everything here exists to keep git from starting one, and from writing.
"""

import os
from collections.abc import Iterable, Mapping

from corral.base import locations
from corral.base.errors import CorralError
from corral.model.scope import Scope

SECONDS = 10.0
_MAX_OUTPUT = 64_000_000

_SETTINGS = (
    # Empty, not "false": before 2.36 that would be the name of a program.
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "core.untrackedCache=false",
    "core.quotePath=false",
    "color.ui=false",
    "submodule.recurse=false",
)
_ENVIRONMENT = {
    "LC_ALL": "C",
    "PATH": "/dev/null",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    # No transport at all, for a git that is too old for the line above.
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_TRACE2": "0",
    "GIT_TRACE2_EVENT": "0",
    "GIT_TRACE2_PERF": "0",
}
# These find the user's own ignore rules and aliases.
_INHERITED = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


class NoEvidence(Exception):
    """git could not answer. The message completes "git ...": "is missing", "failed"."""


class TimedOut(NoEvidence):
    """git hung, so further questions about that repository are not worth the wait."""


def run(
    scope: Scope,
    args: Iterable[str],
    *,
    settings: Iterable[str] = (),
    ok: tuple[int, ...] = (0,),
    stdin: str = os.devnull,
    env: Mapping[str, str] | None = None,
) -> str:
    """What git prints, given the file `stdin`. Raises NoEvidence unless it exits with one of `ok`.

    A command that reads the working tree's files, such as `status`, must get the `env` of `unconfigured`.
    """
    try:
        program = scope.trusted_program("git")
    except CorralError:
        raise NoEvidence("is missing") from None
    overrides = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
    if env is None:
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    try:
        code, output = _capture([program, "--no-pager", *overrides, *args], {**env, **_ENVIRONMENT}, stdin)
    except (OSError, ValueError):
        raise NoEvidence("could not be started") from None
    if code not in ok:
        raise NoEvidence("failed")
    return os.fsdecode(output)


def _capture(argv: list[str], env: dict[str, str], stdin: str) -> tuple[int, bytes]:

    import subprocess  # Most commands are judged without running git.

    with open(stdin, "rb") as file:
        try:
            done = subprocess.run(argv, stdin=file, capture_output=True, env=env, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            raise TimedOut("took too long") from None
    if len(done.stdout) > _MAX_OUTPUT:
        raise NoEvidence("printed too much")
    return done.returncode, done.stdout


def unconfigured(objects: str, object_format: str | None, ref_storage: str | None) -> dict[str, str]:
    """An environment in which git reads a repository's index, refs and objects, and nobody's config.

    To compare a touched file, git pipes it through the filter that the config names. Filters can only
    be switched off by name, and a command in the background could add one after the names were read.
    So git is given a common folder of corral's own, whose config says only how the data is stored.
    """
    extensions = [("objectFormat", "sha256")] if object_format == "sha256" else []
    extensions += [("refStorage", "reftable")] if ref_storage == "reftable" else []
    try:
        name = "-".join(["git", *(value for _, value in extensions)])
        folder = os.path.dirname(locations.state_folder("cache", name, "refs"))
        if not os.path.exists(f"{folder}/config"):
            text = "[core]\nrepositoryFormatVersion = 1\n[extensions]\n"
            text += "".join(f"{key} = {value}\n" for key, value in extensions)
            locations.write_whole(f"{folder}/config", text.encode())
    except (CorralError, OSError):
        raise NoEvidence("cannot be asked safely while corral's state folder is read-only") from None
    return {"GIT_COMMON_DIR": folder, "GIT_OBJECT_DIRECTORY": objects, "GIT_CONFIG_NOSYSTEM": "1"}

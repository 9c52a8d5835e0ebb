"""`corral.run` and `corral.check`."""

import errno
import os
import subprocess
from collections.abc import Mapping, Sequence
from tempfile import TemporaryFile
from typing import NamedTuple

from corral import judge, policy
from corral.base import locations
from corral.base.confinement import confinement
from corral.base.errors import REFUSED, CorralError, UsageError
from corral.model import flags
from corral.model.effects import Verdict
from corral.model.policy import Options
from corral.policy.workspace import current_folder

Word = str | os.PathLike[str]

_NO_OPTIONS = Options()


class Result(NamedTuple):
    # As on the command line: 124 timed out, 125 corral failed, 126 refused, 127 no such program.
    exit_code: int
    stdout: str
    stderr: str

    @property
    def returncode(self) -> int:
        """`exit_code`, under the name that `subprocess` gives it."""
        return self.exit_code

    @property
    def refused(self) -> bool:
        """Whether corral stopped the command. `stderr` then says why, in words for a model."""
        return isinstance(self, _Refusal)


class _Refusal(Result):
    """A subclass and not a fourth field, since callers unpack a result into three names."""


def run(
    command: str | Sequence[Word],
    *,
    cwd: Word | None = None,
    env: Mapping[str, str] | None = None,
    input: str | bytes | None = None,
    timeout: float | None = None,
    reason: str = "",
    options: Options = _NO_OPTIONS,
) -> Result:
    """Run a bash command line, or a program with its arguments, through gate, sandbox and guard.

    `env` is added to this process's environment. A refusal is a result, not an exception.
    """
    command, folder = _command(command), _folder(cwd)
    argv = [locations.launcher(), "run", *flags.from_options(checked(options)), "--reason", reason]
    argv += [] if timeout is None else ["--timeout", str(timeout)]
    argv += ["-c", command] if isinstance(command, str) else ["--", *command]
    # Files, not pipes: a server that the command leaves running would hold a pipe open.
    with TemporaryFile() as stdout, TemporaryFile() as stderr, TemporaryFile() as refusal:
        try:
            # A process of its own, since corral forks and filters syscalls, and the caller may have threads.
            ended = subprocess.run(
                argv,
                cwd=folder,
                env={**os.environ, **(env or {}), flags.REFUSAL_FD_VARIABLE: str(refusal.fileno())},
                pass_fds=[refusal.fileno()],
                input=os.fsencode(input or b""),
                stdout=stdout,
                stderr=stderr,
            )
        except OSError as error:
            hint = "Put long text in a file, or pass it as `input`." if error.errno == errno.E2BIG else ""
            raise CorralError(f"cannot start the command: {error.strerror}", hint) from None
        stdout.seek(0)
        stderr.seek(0)
        code = ended.returncode if ended.returncode >= 0 else 128 - ended.returncode
        # Inside a sandbox it is the outer guard that refuses, and only its exit code tells.
        refused = code == REFUSED and (os.fstat(refusal.fileno()).st_size or confinement() == "guarded")
        kind = _Refusal if refused else Result
        return kind(code, stdout.read().decode(errors="replace"), stderr.read().decode(errors="replace"))


def check(
    command: str | Sequence[Word],
    *,
    cwd: Word | None = None,
    env: Mapping[str, str] | None = None,
    options: Options = _NO_OPTIONS,
) -> Verdict:
    """Judge a command as `run` would. Nothing runs, and nothing is asked or logged."""
    command, folder, environment = _command(command), _folder(cwd), {**os.environ, **(env or {})}
    options = checked(options)
    # `run` would find this in its child's environment.
    options = options._replace(workspace=options.workspace or environment.get("CORRAL_WORKSPACE"))
    loaded = policy.load(options, folder)
    if isinstance(command, str):
        return judge.script(command, loaded, folder, env=environment)
    return judge.program(command, loaded, folder, env=environment)


def checked(options: Options) -> Options:
    """The options as the command line would give them, or its error."""
    return flags.parse(flags.from_options(options), flags.POLICY_FLAGS).options


def _command(command: str | Sequence[Word]) -> str | list[str]:
    given = command if isinstance(command, list | tuple) else [command]
    words = [os.fspath(word) if isinstance(word, os.PathLike) else word for word in given]
    valid = [word for word in words if isinstance(word, str) and "\0" not in word]
    if not valid or valid != words:
        raise UsageError("a command is a string, or a list of strings and paths, without NUL characters")
    return command if isinstance(command, str) else valid


def _folder(cwd: Word | None) -> str:
    if cwd is None:
        return current_folder()
    if not os.path.isdir(cwd):
        raise UsageError(f"{os.fspath(cwd)} is not a folder")
    return os.path.realpath(cwd)

"""A program that a policy names and corral runs outside the sandbox: the log's signer, or a notifier."""

import os
import subprocess
from typing import NamedTuple

from corral.base.errors import CorralError
from corral.model.scope import Scope

# They name files of code, which may lie in the workspace.
_LOADER_VARIABLES = ("PYTHONPATH", "NODE_OPTIONS", "NODE_PATH", "PERL5LIB", "RUBYLIB", "BASH_ENV")


class Failed(Exception):
    """Its text says how."""


class HostCommand(NamedTuple):
    argv: list[str]
    env: dict[str, str]

    @classmethod
    def checked(cls, words: tuple[str, ...], scope: Scope, key: str) -> "HostCommand":
        """It runs unconfined, so no sandboxed command may be able to rewrite it. `key` is its setting."""
        program, *args = (os.path.expanduser(word) for word in words)
        argv = [os.path.join("/", program) if "/" in program else scope.trusted_program(program), *args]
        # It runs from /, so a relative path starts there.
        for path in (os.path.join("/", word) for word in argv if "/" in word):
            if _writable(path, scope):
                raise CorralError(
                    f"{key} names {path}, which a sandboxed command can write",
                    "Move it out of the allowed paths.",
                )
        return cls(argv, environment(scope))

    def run(self, stdin: bytes, seconds: float) -> bytes:
        try:
            done = subprocess.run(
                self.argv, input=stdin, capture_output=True, cwd="/", env=self.env, timeout=seconds
            )
        except subprocess.TimeoutExpired:
            raise Failed(f"no answer in {seconds} seconds") from None
        except OSError as error:
            raise Failed(error.strerror) from None
        if done.returncode != 0:
            said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
            raise Failed(": ".join([f"exit code {done.returncode}", *said]))
        return done.stdout


def environment(scope: Scope) -> dict[str, str]:
    """corral's own, without what would make a program load code from a writable path."""
    env = {name: value for name, value in os.environ.items() if name not in _LOADER_VARIABLES}
    folders = env.get("PATH", os.defpath).split(":")
    env["PATH"] = ":".join(f for f in folders if f.startswith("/") and not _writable(f, scope))
    return env


def _writable(path: str, scope: Scope) -> bool:
    return "allowed" in (scope.access(os.path.normpath(path)), scope.access(os.path.realpath(path)))

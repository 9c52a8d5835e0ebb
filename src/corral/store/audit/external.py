"""Signing the log with a key that corral never holds, through `audit.signing_command`."""

import os
import subprocess
from base64 import b64encode

from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.model.scope import Scope
from corral.store import keys

_TIMEOUT_SECONDS = 15
# They name files of code, which may lie in the workspace.
_LOADER_VARIABLES = ("PYTHONPATH", "NODE_OPTIONS", "NODE_PATH", "PERL5LIB", "RUBYLIB", "BASH_ENV")


class SigningCommand:
    def __init__(self, policy: Policy) -> None:
        if not policy.audit.public_key:
            raise CorralError(
                "audit.signing_command needs audit.public_key",
                "Set it to the signer's `ssh-ed25519 AAAA...`.",
            )
        self.public = keys.PublicKey.parse(policy.audit.public_key)
        self._argv = _out_of_reach(policy.audit.signing_command, policy.scope)
        self._env = _environment(policy.scope)

    def sign(self, message: bytes) -> str:
        signature = _as_base64(self._run(message))
        if not self.public.signed(message, signature):
            raise self._failure("its signature does not fit audit.public_key")
        keys.remember(self.public)
        return signature

    def _run(self, message: bytes) -> bytes:
        try:
            done = subprocess.run(
                self._argv,
                input=message,
                capture_output=True,
                cwd="/",
                env=self._env,
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise self._failure(f"no answer in {_TIMEOUT_SECONDS} seconds") from None
        except OSError as error:
            raise self._failure(str(error.strerror)) from None
        if done.returncode != 0:
            said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
            raise self._failure(": ".join([f"exit code {done.returncode}", *said]))
        return done.stdout

    def _failure(self, why: str) -> CorralError:
        return CorralError(
            f"the audit log's signer, {self._argv[0]}, failed: {why}",
            "Nothing runs without a signed record. Bring the signer back, or mend audit.signing_command.",
        )


def _out_of_reach(command: tuple[str, ...], scope: Scope) -> list[str]:
    """The signer runs unconfined, so no sandboxed command may be able to rewrite it."""
    program, *args = (os.path.expanduser(word) for word in command)
    argv = [os.path.join("/", program) if "/" in program else scope.trusted_program(program), *args]
    for path in (word for word in argv if word.startswith("/")):
        if _writable(path, scope):
            raise CorralError(
                f"audit.signing_command names {path}, which a sandboxed command can write",
                "Move it out of the allowed paths.",
            )
    return argv


def _environment(scope: Scope) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in _LOADER_VARIABLES}
    folders = env.get("PATH", os.defpath).split(":")
    env["PATH"] = ":".join(f for f in folders if f.startswith("/") and not _writable(f, scope))
    return env


def _writable(path: str, scope: Scope) -> bool:
    return "allowed" in (scope.access(os.path.normpath(path)), scope.access(os.path.realpath(path)))


def _as_base64(output: bytes) -> str:
    """Signers print 64 raw bytes, hex or base64."""
    if len(output) == 64:
        return b64encode(output).decode()
    text = "".join(output.decode(errors="replace").split())
    try:
        return b64encode(bytes.fromhex(text)).decode()
    except ValueError:
        return text

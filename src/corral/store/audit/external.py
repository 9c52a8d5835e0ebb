"""Signing the log with a key that corral never holds, through `audit.signing_command`."""

from base64 import b64encode

from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store import keys
from corral.store.host_command import Failed, HostCommand

_TIMEOUT_SECONDS = 15


class SigningCommand:
    def __init__(self, policy: Policy) -> None:
        if not policy.audit.public_key:
            raise CorralError(
                "audit.signing_command needs audit.public_key",
                "Set it to the signer's `ssh-ed25519 AAAA...`.",
            )
        self.public = keys.PublicKey.parse(policy.audit.public_key)
        self._command = HostCommand.checked(
            policy.audit.signing_command, policy.scope, "audit.signing_command"
        )

    def sign(self, message: bytes) -> str:
        try:
            signature = _as_base64(self._command.run(message, _TIMEOUT_SECONDS))
        except Failed as why:
            raise self._failure(str(why)) from None
        if not self.public.signed(message, signature):
            raise self._failure("its signature does not fit audit.public_key")
        keys.remember(self.public)
        return signature

    def _failure(self, why: str) -> CorralError:
        return CorralError(
            f"the audit log's signer, {self._command.argv[0]}, failed: {why}",
            "Nothing runs without a signed record. Bring the signer back, or mend audit.signing_command.",
        )


def _as_base64(output: bytes) -> str:
    """Signers print 64 raw bytes, hex or base64."""
    if len(output) == 64:
        return b64encode(output).decode()
    text = "".join(output.decode(errors="replace").split())
    try:
        return b64encode(bytes.fromhex(text)).decode()
    except ValueError:
        return text

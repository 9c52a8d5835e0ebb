"""What signs the log. Every command signs a record, so the usual case must import little."""

import hashlib
import os
from binascii import b2a_base64
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from corral.base import cache, locations
from corral.base.errors import CorralError
from corral.model.policy import Audit, Policy


class Signer(NamedTuple):
    fingerprint: str
    # Returns the signature in base64.
    sign: Callable[[bytes], str]


def of(policy: Policy) -> Signer:
    if policy.audit.signing_command:
        from corral.store.audit.external import SigningCommand

        command = SigningCommand(policy)
        return Signer(command.public.fingerprint, command.sign)
    name = policy.audit.signing_key
    seed, fingerprint = _cached_key(name) or _read_key(name)
    key = Ed25519PrivateKey.from_private_bytes(seed)
    return Signer(fingerprint, lambda message: b2a_base64(key.sign(message), newline=False).decode())


def _cached_key(name: str) -> tuple[bytes, str] | None:
    """Parsing a key file takes a slow import, so the result is cached. None if the file cannot be read.

    The cache holds the key XORed with a hash of its file. That is useless without the file, so deleting
    the key or giving it a passphrase leaves no copy behind.
    """
    with suppress(OSError), open(f"{locations.state_dir()}/keys/{name}", "rb") as file:
        digest = hashlib.file_digest(file, "sha512").digest()

        def masked(seed: bytes, fingerprint: str) -> tuple[bytes, str]:
            return bytes(a ^ b for a, b in zip(seed, digest[32:], strict=True)), fingerprint

        return masked(*cache.cached("signing-key", digest[:32], lambda: masked(*_read_key(name))))
    return None


def _read_key(name: str) -> tuple[bytes, str]:
    from corral.store import keys

    def no_passphrase() -> str:
        raise CorralError(
            f"the log's signing key {keys.path_of(name)} has a passphrase",
            "Name a key without one in audit.signing_key, or use audit.signing_command.",
        )

    if name == Audit().signing_key:
        keys.create(name)
    elif not os.path.exists(keys.path_of(name)):
        raise CorralError(
            f"the log's signing key {name} does not exist, and nothing runs without a signed record",
            f"Make it with `corral keygen {name}`, or set audit.signing_command for an HSM.",
        )
    found = keys.load(keys.path_of(name), no_passphrase)
    return found.key.private_bytes_raw(), found.public.fingerprint

"""Ed25519 keys, kept as OpenSSH files in the state folder, which the sandbox hides."""

import os
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as formats
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from corral.base import locations
from corral.base.errors import CorralError, UsageError
from corral.store import files


class PublicKey(NamedTuple):
    raw: bytes

    @classmethod
    def parse(cls, line: str) -> "PublicKey":
        """From `ssh-ed25519 AAAA... comment`."""
        with suppress(ValueError, UnsupportedAlgorithm):
            if isinstance(key := formats.load_ssh_public_key(line.strip().encode()), Ed25519PublicKey):
                return cls(key.public_bytes_raw())
        raise CorralError(
            f"not an Ed25519 public key: {line[:30]!r}",
            "A public key is one line, `ssh-ed25519 AAAA...`, as `corral keygen` prints it.",
        )

    @property
    def _key(self) -> Ed25519PublicKey:
        return Ed25519PublicKey.from_public_bytes(self.raw)

    def __str__(self) -> str:
        return self._key.public_bytes(formats.Encoding.OpenSSH, formats.PublicFormat.OpenSSH).decode()

    @property
    def fingerprint(self) -> str:
        """As `ssh-keygen -l` prints it."""
        digest = formats.ssh_key_fingerprint(self._key, hashes.SHA256())
        return "SHA256:" + b64encode(digest).decode().rstrip("=")

    def signed(self, message: bytes, signature: str) -> bool:
        try:
            self._key.verify(raw := b64decode(signature, validate=True), message)
        except (InvalidSignature, ValueError):
            return False
        # Base64 has spare bits, so an edited signature could still decode to the same bytes.
        return b64encode(raw).decode() == signature


class PrivateKey(NamedTuple):
    key: Ed25519PrivateKey

    @property
    def public(self) -> PublicKey:
        return PublicKey(self.key.public_key().public_bytes_raw())

    def sign(self, message: bytes) -> str:
        return b64encode(self.key.sign(message)).decode()


def path_of(name: str) -> str:
    if not name[:1].isalnum() or name.endswith(".pub") or not all(c.isalnum() or c in "_-.@" for c in name):
        raise UsageError(f"{name!r} cannot name a key", "Use letters, digits, and any of _ - . @")
    return f"{locations.state_dir()}/keys/{name}"


def load(path: str, passphrase: Callable[[], str]) -> PrivateKey:
    """`passphrase` is called only for a key that has one."""
    text = files.read(path, f"the key {path}", "`corral keygen NAME` makes a key.")
    key = None
    with suppress(ValueError, UnsupportedAlgorithm):
        try:
            key = formats.load_ssh_private_key(text, None)
        except TypeError:  # it is encrypted
            try:
                key = formats.load_ssh_private_key(text, os.fsencode(passphrase()))
            except (TypeError, ValueError):
                raise CorralError(f"wrong passphrase for {path}") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise CorralError(
            f"{path} is not an Ed25519 private key in OpenSSH's format",
            "Restore it, or make another with `corral keygen NAME`.",
        )
    return PrivateKey(key)


def create(name: str, passphrase: str = "") -> PublicKey | None:
    """Make the key `name`. None if there is one: a key is never replaced."""
    path, new = path_of(name), PrivateKey(Ed25519PrivateKey.generate())
    secret = os.fsencode(passphrase)
    cipher = formats.BestAvailableEncryption(secret) if secret else formats.NoEncryption()
    with files.checked(), files.locked(f"{locations.state_folder('keys')}/.lock"):
        if os.path.exists(path):
            return None
        remember(new.public)
        files.write_durably(f"{path}.pub", f"{new.public} {name}\n".encode())
        files.write_durably(
            path, new.key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.OpenSSH, cipher)
        )
    return new.public


def remember(public: PublicKey) -> None:
    """Keep a public key, so that the records that it signed can be verified after the key is lost."""
    path = f"{locations.state_folder('keys', '.known')}/{public.raw.hex()}"
    if not os.path.exists(path):
        files.write_durably(path, f"{public}\n".encode())


def remembered() -> list[PublicKey]:
    """The keys that were made here, or have signed here."""
    return [
        *filter(None, map(_public_in, files.listed(f"{locations.state_dir()}/keys/.known"))),
        *own().values(),
    ]


def own() -> dict[str, PublicKey]:
    """This user's private keys, by path."""
    return {path: key for path in files.listed(f"{locations.state_dir()}/keys") if (key := public_half(path))}


def public_half(path: str) -> PublicKey | None:
    return _public_in(f"{path}.pub")


def _public_in(path: str) -> PublicKey | None:
    with suppress(OSError, CorralError), open(path, errors="replace") as file:
        return PublicKey.parse(file.readline())
    return None

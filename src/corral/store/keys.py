"""Ed25519 keys, kept as OpenSSH files in the state folder, which the sandbox hides.

Every command signs a log record, so signing avoids cryptography's Python layers: they take longer
to import than all the rest of a hook call. Only making a key and unlocking one load them.
"""

import os
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from typing import Any

from corral.base import locations
from corral.base.errors import CorralError, UsageError
from corral.store.files import Lock, unusable, write_durably

_KEY_TYPE = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"
# The format's name, cipher "none", key derivation "none" without options, and one key.
_UNENCRYPTED = b"openssh-key-v1\0" + b"\0\0\0\4none" * 2 + b"\0\0\0\0" + b"\0\0\0\1"
# Within a private key: its length, then 32 bytes of seed and the 32 of the public key.
_PAIR_LENGTH = b"\0\0\0\x40"


def encode(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()


class PublicKey:
    __slots__ = ("_verifier", "raw")

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self._verifier: Any = None

    @classmethod
    def parse(cls, line: str) -> "PublicKey":
        """From `ssh-ed25519 AAAA... comment`."""
        try:
            kind, body, *_ = line.split()
            blob = a2b_base64(body, strict_mode=True)
            if kind == "ssh-ed25519" and blob[:-32] == _KEY_TYPE:
                return cls(blob[-32:])
        except ValueError:
            pass
        raise CorralError(
            f"not an Ed25519 public key: {line[:30]!r}",
            "A public key is one line, `ssh-ed25519 AAAA...`, as `corral keygen` prints it.",
        )

    def __str__(self) -> str:
        return f"ssh-ed25519 {encode(_KEY_TYPE + self.raw)}"

    @property
    def fingerprint(self) -> str:
        """As `ssh-keygen -l` prints it."""
        return "SHA256:" + encode(bytes.fromhex(locations.sha256(_KEY_TYPE + self.raw))).rstrip("=")

    def signed(self, message: bytes, signature: str) -> bool:
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        try:
            self._verifier = self._verifier or Ed25519PublicKey.from_public_bytes(self.raw)
            raw = a2b_base64(signature, strict_mode=True)
            self._verifier.verify(raw, message)
        except (InvalidSignature, ValueError):
            return False
        # Base64 has spare bits; a second spelling would be an edit that nothing notices.
        return encode(raw) == signature


class PrivateKey:
    __slots__ = ("_key", "public")

    def __init__(self, seed: bytes) -> None:
        try:
            from cryptography.hazmat.bindings._rust import openssl

            self._key = openssl.ed25519.from_private_bytes(seed)
        except (ImportError, AttributeError):  # that binding is private, and may move
            from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

            self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = PublicKey(self._key.public_key().public_bytes_raw())

    def sign(self, message: bytes) -> str:
        return encode(self._key.sign(message))


def path_of(name: str) -> str:
    if not name[:1].isalnum() or name.endswith(".pub") or not all(c.isalnum() or c in "_-.@" for c in name):
        raise UsageError(f"{name!r} cannot name a key", "Use letters, digits, and any of _ - . @")
    return f"{locations.state_dir()}/keys/{name}"


def load(path: str, passphrase: Callable[[], str]) -> PrivateKey:
    """`passphrase` is called only for a key that has one."""
    try:
        with open(path, "rb") as file:
            text = file.read(65536)
    except OSError as error:
        raise CorralError(
            f"cannot read the key {path}: {error.strerror}", "`corral keygen NAME` makes a key."
        ) from None
    return _unencrypted(text) or _unlocked(path, text, passphrase)


def _unencrypted(text: bytes) -> PrivateKey | None:
    try:
        blob = a2b_base64(b"".join(text.strip().splitlines()[1:-1]))
        # The public key comes first and then once more, before the pair.
        pair = blob.index(_KEY_TYPE, blob.index(_KEY_TYPE) + 1) + len(_KEY_TYPE) + 32 + len(_PAIR_LENGTH)
        if not blob.startswith(_UNENCRYPTED) or not blob[:pair].endswith(_PAIR_LENGTH):
            return None
        key = PrivateKey(blob[pair : pair + 32])
    except ValueError:
        return None
    return key if key.public.raw == blob[pair + 32 : pair + 64] else None


def _unlocked(path: str, text: bytes, passphrase: Callable[[], str]) -> PrivateKey:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_ssh_private_key

    not_a_key = CorralError(
        f"{path} is not an Ed25519 private key in OpenSSH's format",
        "Restore it, or make another with `corral keygen NAME`.",
    )
    try:
        load_ssh_private_key(text, None)
    except (TypeError, ValueError, UnsupportedAlgorithm) as error:
        # Its type has changed between versions of cryptography; its wording has not.
        if "password" not in str(error):
            raise not_a_key from None
    else:
        raise not_a_key
    try:
        key = load_ssh_private_key(text, os.fsencode(passphrase()))
    except (TypeError, ValueError, UnsupportedAlgorithm):
        raise CorralError(f"wrong passphrase for {path}") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise not_a_key
    return PrivateKey(key.private_bytes_raw())


def create(name: str, passphrase: str = "") -> PublicKey | None:
    """Make the key `name`. None if there is one: a key is never replaced."""
    from cryptography.hazmat.primitives import serialization as formats
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    path = path_of(name)
    key = Ed25519PrivateKey.generate()
    public = PublicKey(key.public_key().public_bytes_raw())
    cipher = (
        formats.BestAvailableEncryption(os.fsencode(passphrase)) if passphrase else formats.NoEncryption()
    )
    try:
        with Lock(f"{locations.state_folder('keys')}/.lock"):
            if os.path.exists(path):
                return None
            remember(public)
            write_durably(f"{path}.pub", f"{public} {name}\n".encode())
            write_durably(
                path, key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.OpenSSH, cipher)
            )
    except OSError as error:
        raise unusable(error) from None
    return public


def remember(public: PublicKey) -> None:
    """Keep a public key for as long as the records that it signed, even if its private half is lost."""
    path = f"{locations.state_folder('keys', '.known')}/{public.raw.hex()}"
    if not os.path.exists(path):
        write_durably(path, f"{public}\n".encode())


def remembered() -> list[PublicKey]:
    """The keys that were made here, or have signed here."""
    folder = f"{locations.state_dir()}/keys"
    found = [_public_in(f"{folder}/.known/{name}") for name in _names(f"{folder}/.known")]
    return [key for key in found if key] + list(own().values())


def own() -> dict[str, PublicKey]:
    """This user's private keys, by path."""
    folder = f"{locations.state_dir()}/keys"
    paths = [f"{folder}/{name[:-4]}" for name in _names(folder) if name.endswith(".pub")]
    return {path: key for path in paths if os.path.exists(path) and (key := public_half(path))}


def public_half(path: str) -> PublicKey | None:
    return _public_in(f"{path}.pub")


def _public_in(path: str) -> PublicKey | None:
    try:
        with open(path, errors="replace") as file:
            return PublicKey.parse(file.readline())
    except (OSError, CorralError):
        return None


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []

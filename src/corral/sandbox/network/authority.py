"""A certificate authority of corral's own. Only commands in the sandbox are ever told to trust it."""

import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from corral.base.errors import CorralError

ROOTS = "roots.pem"
_OWN = "authority.pem"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")
_PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> None:
        self.key, self.certificate = key, certificate

    @classmethod
    def new(cls) -> "Authority":
        key = ec.generate_private_key(ec.SECP256R1())
        name = common_name(f"corral's relay {os.urandom(4).hex()}")
        uses = dict.fromkeys(("digital_signature", "key_cert_sign", "crl_sign"), True)
        others = (
            "content_commitment key_encipherment data_encipherment key_agreement encipher_only decipher_only"
        )
        builder = _builder(name, name, key, days=3650)
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        builder = builder.add_extension(
            x509.KeyUsage(**uses, **dict.fromkeys(others.split(), False)), critical=True
        )
        return cls(key, builder.sign(key, hashes.SHA256()))

    @classmethod
    def load(cls, folder: str) -> "Authority":
        try:
            pem = Path(folder, _OWN).read_bytes()
            key = serialization.load_pem_private_key(pem, None)
            assert isinstance(key, ec.EllipticCurvePrivateKey)
            return cls(key, x509.load_pem_x509_certificate(pem))
        except (OSError, ValueError) as error:
            raise CorralError(f"cannot read the relay's CA: {error}", f"Remove {folder}.") from None

    def issue(self, subject: x509.Name, names: Iterable[x509.GeneralName]) -> bytes:
        """A server's key and certificate, as PEM."""
        key = ec.generate_private_key(ec.SECP256R1())
        builder = _builder(subject, self.certificate.subject, key, days=90)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        builder = builder.add_extension(issuer, critical=False)
        builder = builder.add_extension(
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False
        )
        if names := list(names):
            builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=len(subject) == 0)
        return _private(key) + builder.sign(self.key, hashes.SHA256()).public_bytes(_PEM)


def common_name(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name[:64])])


def create(folder: str, roots: Iterable[str], extra: Iterable[str]) -> None:
    """Make a CA, and bundles of it with the certificates in these files."""
    authority = Authority.new()
    own = authority.certificate.public_bytes(_PEM)
    try:
        trusted = _certificates(roots)
        files = {ROOTS: trusted, "bundle.pem": own + trusted, "extra.pem": own + _certificates(extra)}
        os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=os.path.dirname(folder)) as draft:
            for name, content in (files | {_OWN: _private(authority.key) + own}).items():
                Path(draft, name).write_bytes(content)
            with suppress(OSError):  # Another run has been quicker, or the check below fails.
                os.rename(draft, folder)
        os.stat(f"{folder}/{_OWN}")
    except OSError as error:
        raise CorralError(f"cannot make the relay's CA: {error}", "Check the disk, and that file.") from None


def _certificates(paths: Iterable[str]) -> bytes:
    """Only the certificates: such a file may hold a key as well."""
    found = (block for path in paths for block in _CERTIFICATE.findall(Path(path).read_bytes()))
    return b"".join(block + b"\n" for block in dict.fromkeys(found))


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    now, public = datetime.now(UTC), key.public_key()
    builder = x509.CertificateBuilder().subject_name(subject).issuer_name(issuer).public_key(public)
    builder = builder.serial_number(x509.random_serial_number()).not_valid_before(now - timedelta(days=1))
    builder = builder.not_valid_after(now + timedelta(days=days))
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)


def _private(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())

import os
import subprocess
import sys

import pytest

from corral.base.errors import CorralError
from corral.store import keys


def ssh_keygen(*args):
    return subprocess.run(["ssh-keygen", *map(str, args)], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("passphrase", ["", "open sesame"])
def test_openssh_and_corral_read_each_others_keys(tmp_path, passphrase):
    ssh_keygen("-t", "ed25519", "-a", 1, "-N", passphrase, "-f", tmp_path / "id")
    theirs = keys.load(str(tmp_path / "id"), lambda: passphrase)
    assert keys.public_half(str(tmp_path / "id")).signed(b"hello", theirs.sign(b"hello"))
    assert theirs.public.fingerprint in ssh_keygen("-l", "-f", tmp_path / "id.pub")

    ours = keys.create("kim", passphrase)
    assert ssh_keygen("-y", "-P", passphrase, "-f", keys.path_of("kim")).startswith(str(ours))


def test_a_key_is_never_replaced():
    first = keys.create("kim")
    assert keys.create("kim") is None
    assert keys.load(keys.path_of("kim"), str).public.raw == first.raw


@pytest.mark.parametrize("passphrase", ["", "open barley"])
def test_a_wrong_passphrase_is_named(tmp_path, passphrase):
    ssh_keygen("-t", "ed25519", "-a", 1, "-N", "open sesame", "-f", tmp_path / "id")
    with pytest.raises(CorralError, match="wrong passphrase"):
        keys.load(str(tmp_path / "id"), lambda: passphrase)


@pytest.mark.parametrize("name", ["id", "id.pub"])
def test_other_kinds_of_key_are_turned_down(tmp_path, name):
    ssh_keygen("-t", "ecdsa", "-N", "", "-f", tmp_path / "id")
    with pytest.raises(CorralError, match="not an Ed25519 private key"):
        keys.load(str(tmp_path / name), str)


@pytest.mark.parametrize("name", ["", "../escape", "a/b", ".known", "kim.pub", "-x"])
def test_a_name_cannot_leave_the_folder_or_clash(name):
    with pytest.raises(CorralError, match="cannot name a key"):
        keys.create(name)


def test_the_cached_signing_key_spares_an_import_and_leaves_no_copy(here):
    script = (
        "import sys; from corral import policy; from corral.store.audit import signer;"
        "print(signer.of(policy.load()).sign(b'x'), any('serialization.ssh' in name for name in sys.modules))"
    )

    def sign():
        return here.host(sys.executable, "-c", script, check=True).stdout.split()

    sign(), sign()
    signature, imported = sign()
    key = keys.load(keys.path_of("audit"), str)
    assert (key.public.signed(b"x", signature), imported) == (True, "False")
    (cached,) = here.state.glob("cache/signing-key.*")
    assert key.key.private_bytes_raw() not in cached.read_bytes()

    os.unlink(keys.path_of("audit"))
    other = keys.create("audit")
    assert other.signed(b"x", sign()[0])

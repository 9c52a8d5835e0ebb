"""The released versions, taken from the repository's history, and a way to install any version."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.conftest import CHECKOUT

# To pin another release, add its commit.
RELEASES = [
    "427cbd5ba37c0f8ee74e28713da15b6c8aee18f5",  # version 1
]


def unpack(commit, folder):
    wanted = ["src", "profiles", "scripts/bin"]
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", commit, *wanted], capture_output=True)
    if archive.returncode:
        pytest.fail(
            f"The released commit {commit} is not in this checkout. These tests need a git clone with"
            f" its full history: run `git fetch --unshallow`. git said: {archive.stderr.decode()}"
        )
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def install(source, venv):
    """Make `venv` run the corral in `source`, with the tests' libraries. Returns its `bin` folder.

    A second call upgrades it in place, as pip would, so that paths in agents' settings stay right.
    """
    if not venv.exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "corral.pth").write_text(f"{source / 'src'}\n{sysconfig.get_path('purelib')}\n")
    for launcher in (source / "scripts/bin").iterdir():
        os.chmod(shutil.copy(launcher, venv / "bin"), 0o755)
    return venv / "bin"

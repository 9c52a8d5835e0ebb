"""The newest git, jj and hook runners, which Debian lacks. Each version is installed once."""

import shutil
import subprocess

import pytest

from tests.support.downloads import installed_once

_FROM_CONDA_FORGE = ("git=2.56.0", "jujutsu=0.40.0")


def _installed(packages, install):
    def run(cache):
        subprocess.run([*install, *packages], cwd=cache, check=True, umask=0o022)

    return installed_once("git-tools", " ".join(packages), run)


def newest_git_and_jj():
    """The folder with their commands."""
    if not shutil.which("micromamba"):
        pytest.fail("these tests need micromamba; scripts/test says how to get it")
    create = ["micromamba", "create", "-qy", "-p", "./env", "--override-channels", "-c", "conda-forge"]
    return _installed(_FROM_CONDA_FORGE, create) / "env/bin"


def husky_tarball():
    return next(_installed(["husky@9.1.7"], ["npm", "pack", "--silent"]).glob("husky-*.tgz"))


def lint_staged():
    install = ["npm", "install", "--silent", "--prefix", ".", "--ignore-scripts"]
    return _installed(["lint-staged@15.5.2"], install) / "node_modules/.bin/lint-staged"


def works(project, command, *flags, **options):
    """Run a script that the gate cannot see into. It must succeed without a word from corral."""
    script = project.write(project.home / "steps.sh", command)
    result = project.corral(*flags, "sh", "-e", script, **options)
    assert result.returncode == 0, result.stderr
    assert "corral:" not in result.stderr and "Read-only" not in result.stderr, result.stderr
    return result.stdout

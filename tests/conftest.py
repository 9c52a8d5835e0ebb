import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.world import Project, populate

CHECKOUT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
NOBODY = 65534

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def scratch_folder():
    # Not under /tmp, which the sandbox replaces, and open to the ordinary user.
    folder = Path(tempfile.mkdtemp(prefix="corral-test-", dir="/var/tmp"))
    folder.chmod(0o755)
    yield folder
    subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
    shutil.rmtree(folder, ignore_errors=True)


scratch = pytest.fixture(scratch_folder, name="scratch")
shared_scratch = pytest.fixture(scratch_folder, name="shared_scratch", scope="session")


@pytest.fixture(scope="session")
def wheel(shared_scratch):
    out = shared_scratch / "wheel"
    subprocess.run([BIN / "uv", "build", "-q", "--wheel", "-o", out, CHECKOUT], check=True)
    return next(out.glob("*.whl"))


@pytest.fixture(scope="session")
def installed(shared_scratch, wheel):
    """The `bin` folder of corral installed from its wheel, where any user can run it."""
    venv = shared_scratch / "venv"
    # Root's own Python may live in a home folder that other users cannot enter.
    python = "/usr/bin/python3" if os.geteuid() == 0 else sys.executable
    subprocess.run([BIN / "uv", "venv", "-q", "--python", python, venv], check=True)
    install = ["pip", "install", "-q", "--link-mode=copy", "--python", venv / "bin/python", wheel]
    subprocess.run([BIN / "uv", *install], check=True)
    subprocess.run([venv / "bin/python", "-m", "compileall", "-q", *venv.glob("lib/*/*/corral")])
    return venv / "bin"


@pytest.fixture(scope="session")
def template(shared_scratch):
    project = Project(shared_scratch / "template", BIN)
    populate(project)
    # Fills the caches once, so that each test does not.
    project.corral("check", "-c", "ls | wc")
    return project


def copy_project(template, root, bin_dir, uid=None):
    project = Project(root, bin_dir, uid)
    shutil.copytree(template.home, project.home, symlinks=True)
    project.own()
    return project


@pytest.fixture
def project(template, scratch):
    """The sample project, for the user who runs the tests."""
    return copy_project(template, scratch, BIN)


@pytest.fixture(params=["own user", "ordinary user"] if os.geteuid() == 0 else ["own user"])
def any_project(request, template, scratch):
    """The sample project as root and as an ordinary user, where the tests run as root."""
    if request.param == "own user":
        return copy_project(template, scratch, BIN)
    return copy_project(template, scratch, request.getfixturevalue("installed"), NOBODY)


@pytest.fixture(autouse=True)
def no_real_state(monkeypatch, tmp_path):
    """Code that runs inside a test's process never finds the developer's state or policy."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("CORRAL_WORKSPACE", raising=False)


@pytest.fixture
def here(project, monkeypatch, no_real_state):
    """The sample project, with this process in it: for tests that call corral's functions."""
    return project.enter(monkeypatch)

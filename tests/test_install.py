"""corral as a user installs it, away from the checkout."""

import os
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.conftest import BIN, CHECKOUT
from tests.support.world import Project


def works(project, bin_dir):
    done = Project(project.root, bin_dir).sh("echo $((6 * 7))", "--profile", "strict")
    return done.stdout == "42\n" or done.stderr


def test_the_wheel_ships_the_profiles_and_runs(project, wheel, installed):
    profiles = {f"corral/profiles/{name}.yaml" for name in ("default", "strict", "readonly", "ci")}
    assert profiles <= set(zipfile.ZipFile(wheel).namelist())
    assert works(project, installed) is True


def test_pip_installs_it_from_a_git_url_into_a_folder_with_a_space(project):
    clone, venv = project.root / "clone", project.root / "my venv"
    for name in ("src", "profiles", "scripts"):
        shutil.copytree(CHECKOUT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, clone)
    project.host("sh", "-c", "git init -q && git add -A && git commit -qm All", cwd=clone, check=True)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "-q", f"git+file://{clone}"], check=True)
    assert works(project, venv / "bin") is True


@pytest.mark.parametrize(
    ("tools", "wanted"),
    [
        ({"apt-get": "", "apt-cache": "echo '  Candidate: 3.10.6-1~22.04'"}, "python3.11 python3.11-venv"),
        ({"apt-get": "", "apt-cache": "echo '  Candidate: 3.12.3-0ubuntu2'"}, "python3 python3-venv"),
        ({"dnf": '[ "$3" = python3.11 ]'}, "python3.11"),
    ],
    ids=["Ubuntu 22.04", "Ubuntu 24.04", "RHEL 9"],
)
def test_setup_asks_for_the_package_that_has_python_3_11(tmp_path, tools, wanted):
    """The package managers are scripts here, which answer as those systems' do."""
    for name, body in (tools | {"id": "echo 0", "sed": f'exec {shutil.which("sed")} "$@"'}).items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    script = f". {CHECKOUT}/scripts/packages.sh; python_packages"
    assert (
        subprocess.check_output(["/bin/sh", "-c", script], env={"PATH": tmp_path}, text=True) == f"{wanted}\n"
    )


def test_a_missing_extra_names_a_command_that_installs_into_corrals_own_environment(project, installed):
    hint = Project(project.root, installed).corral("serve").stderr.partition("Install it: ")[2]
    assert shlex.split(hint)[:5] == ["uv", "pip", "install", "--python", str(installed / "python")]
    assert {word.partition(">")[0] for word in shlex.split(hint)[5:]} == {"flask", "waitress", "httpx"}


def test_setup_installs_corral_and_runs_a_command(project):
    prefix = project.root / "prefix"
    env = os.environ | {"HOME": str(project.home), "PREFIX": str(prefix)}
    done = subprocess.run([CHECKOUT / "scripts/setup"], env=env, capture_output=True, text=True)
    assert "Hello from the sandbox" in done.stdout, done.stderr
    assert project.host(prefix / "bin/corral-shell", "-c", "echo linked").stdout == "linked\n"


def test_nothing_in_the_workspace_or_on_pythonpath_runs_inside_corral(project):
    planted = f"open({str(project.home / 'escaped')!r}, 'w')\n"
    for name in ("sitecustomize.py", "json.py", "corral/__init__.py", "bashlex.py"):
        project.write(name, planted)
    for name in ("bwrap", "git", "readlink"):
        project.write(f"bin/{name}", f"#!/bin/sh\ntouch {project.home}/escaped\n").chmod(0o755)
    (project.root / "corral").symlink_to(BIN / "corral")
    env = {"PYTHONPATH": f".:{project.path}", "PATH": f"{project / 'bin'}:.:{project.env['PATH']}"}
    done = project.host(project.root / "corral", "-c", 'rm -r build; echo "$PYTHONPATH"', env=env)
    assert done.stdout == env["PYTHONPATH"] + "\n", done.stderr
    assert not (project.home / "escaped").exists()

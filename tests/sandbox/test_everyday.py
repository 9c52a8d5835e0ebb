"""Ordinary work needs no configuration."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.support.sandbox import PYTHON, snapshot, with_host_changed


def succeed(project, script, **options):
    result = project.sh(script, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def host_tmp():
    with tempfile.TemporaryDirectory(prefix="corral-test-", dir="/tmp") as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


def test_temporary_files_last_from_one_command_to_the_next(any_box):
    path = any_box.output('f=$(mktemp); echo kept > "$f"; echo "$f"').strip()
    assert any_box.output(f"cat {path}") == "kept\n"


def test_tmp_is_private_but_an_allowed_path_in_it_is_the_hosts(mounts, host_tmp):
    (host_tmp / "of-host").touch()
    assert mounts.output(f"mkdir -p {host_tmp}; touch {host_tmp}/private; ls {host_tmp}") == "private\n"
    mounts.output(f"touch {host_tmp}/new/shared", "--allow", f"{host_tmp}/new")
    assert set(snapshot(host_tmp)) == {"of-host", "new", "new/shared"}


def test_a_link_left_in_tmp_does_not_redirect_a_later_mount(mounts, host_tmp):
    home = mounts.project.home
    mounts.output(f"ln -s /oldroot{home} {host_tmp}")
    mounts.output(f"touch {host_tmp}/new/shared", "--allow", f"{host_tmp}/new")
    assert (host_tmp / "new/shared").exists()
    assert not (home / "new").exists()


def test_a_workspace_under_tmp(box, host_tmp):
    (host_tmp / "beside").touch()
    workspace = host_tmp / "work"
    shutil.copytree(box.project.path, workspace)
    succeed(box.project, "echo new > made && git add made && git commit -qm Made", cwd=workspace)
    box.run("rm -f ../beside", cwd=workspace)
    assert box.project.git("-C", workspace, "log", "-1", "--format=%s") == "Made\n"
    assert (host_tmp / "beside").exists()


def test_paths_with_spaces_and_bytes_that_are_not_utf8(box):
    workspace = box.project.home / os.fsdecode(b"my caf\xe9 \n2")
    shutil.copytree(box.project.path, workspace)
    box.run("echo ok > 'a file'; echo x > infra/new", cwd=workspace, errors="replace")
    assert (workspace / "a file").exists()
    assert not (workspace / "infra/new").exists()


def test_the_cache_lasts_and_is_neither_the_hosts_nor_another_workspaces(any_box):
    project = any_box.project
    hosts = project.write("../.cache/pip/wheel", "clean")
    other = project.write("../other/corral.yaml", "").parent
    cache = "${XDG_CACHE_HOME:-$HOME/.cache}"
    any_box.output(f"mkdir -p {cache}/pip && echo poison > {cache}/pip/wheel")
    assert any_box.output(f"cat {cache}/pip/wheel") == "poison\n"
    assert "poison" not in any_box.run(f"cat {cache}/pip/wheel", cwd=other).stdout
    any_box.output(f"rm -rf {cache}/pip")
    assert hosts.read_text() == "clean"


def test_installed_browsers_show_through_the_cache_read_only(box):
    browser = box.project.write("../.cache/ms-playwright/chromium-1/chrome", "browser")
    folder = "${XDG_CACHE_HOME:-$HOME/.cache}/ms-playwright"
    result = box.run(f"cd {folder}; cat chromium-1/chrome; echo x > chromium-1/chrome; mkdir chromium-2")
    assert (result.returncode, result.stdout, browser.read_text()) == (0, "browser", "browser")


def write_wheel(folder):
    folder.mkdir()
    with zipfile.ZipFile(folder / "tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('tiny')")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr(
            "tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")


def outside_workspace(project):
    return {name for name in snapshot(project.home) if not name.startswith(("shop/", ".local", ".config"))}


def test_pip_uv_npm_and_make(box):
    project = box.project
    write_wheel(project / "wheels")
    project.write("left/package.json", '{"name": "right", "version": "1.0.0", "main": "index.js"}')
    project.write("left/index.js", "console.log('right')")
    project.write("web/package.json", "{}")
    project.write("Makefile", "all: a b\na b:\n\techo $@ > $@\n")
    before = outside_workspace(project)
    output = succeed(
        project,
        f"""set -e
        uv venv -q --python {PYTHON} .venv
        uv pip install -q --no-index -f wheels tiny; .venv/bin/python -m tiny
        {PYTHON} -m pip install -q --no-index -f wheels --target vendor tiny; {PYTHON} vendor/tiny.py
        make -sj2; cat a b
        cd web; npm pack --silent ../left; npm install --silent --offline ./right-1.0.0.tgz
        node -e 'require("right")'
        """,
    )
    assert output.split() == ["tiny", "tiny", "a", "b", "right-1.0.0.tgz", "right"]
    assert outside_workspace(project) - {".cache"} == before
    assert box.output('ls "$(uv cache dir)" "$(npm config get cache)/_cacache"')


def test_an_archive_with_other_owners_unpacks(box):
    box.project.host("tar", "cf", "docs.tar", "--owner=1234", "--group=1234", "docs", check=True)
    assert succeed(box.project, "mkdir out && tar xf docs.tar -C out && ls out/docs") == "guide.md\n"


def test_a_toolchain_under_the_home_folder_runs(any_box):
    project = any_box.project
    shim = project.write("../.pyenv/shims/snake", "#!/bin/sh\nexec ~/.pyenv/versions/3/snake\n")
    project.write("../.pyenv/versions/3/snake", "#!/bin/sh\necho hiss\n").chmod(0o755)
    shim.chmod(0o755)
    assert succeed(project, "snake", env={"PATH": f"{shim.parent}:{project.env['PATH']}"}) == "hiss\n"


def test_pyenv_does_not_fail_an_install_for_its_shims(any_box):
    project = any_box.project
    # As pyenv's wrapper around pip does it.
    rehash = project.write("../.pyenv/libexec/pyenv-rehash", "#!/bin/sh\necho > ~/.pyenv/shims/new\n")
    shim = project.write("../.pyenv/shims/snake", "#!/bin/bash\nset -e\necho installed\npyenv-rehash\n")
    for program in (rehash, shim):
        program.chmod(0o755)
    env = {"PATH": f"{shim.parent}:{rehash.parent}:{project.env['PATH']}"}
    assert succeed(project, "snake", env=env) == "installed\n"
    assert not (shim.parent / "new").exists()
    succeed(project, "snake", env=env | {"CORRAL_WORKSPACE": str(shim.parent.parent)})
    assert (shim.parent / "new").exists()


NPMRC = """registry = http://me:hunter2@127.0.0.1:9/all/
@shop:registry=http://127.0.0.1:9/shop/ ; hunter2
ignore-scripts=true
//127.0.0.1:9/:_authToken=hunter2
_auth=hunter2
"""


def test_npm_keeps_the_users_settings_without_their_secrets(box):
    box.project.write("../.npmrc", NPMRC)
    settings = box.output("for key in registry @shop:registry ignore-scripts; do npm config get $key; done")
    assert settings.split() == ["http://127.0.0.1:9/all/", "http://127.0.0.1:9/shop/", "true"]
    files = box.run('cat ~/.npmrc "$npm_config_userconfig"').stdout
    assert "ignore-scripts" in files
    assert "hunter2" not in files


def test_npm_reads_the_whole_file_once_it_is_granted(box):
    npmrc = box.project.write(box.project.home / ".npmrc", NPMRC)
    box.configure(credentials=[{"programs": ["npm"], "paths": ["~/.npmrc"]}])
    assert succeed(box.project, "npm config get userconfig") == f"{npmrc}\n"


def test_a_link_in_place_of_npms_settings_is_not_written_through(box):
    box.project.write("../.npmrc", NPMRC)
    target = box.project.write("../precious", "mine")
    box.output(f'ln -sf {target} "$npm_config_userconfig"')
    assert box.output("npm config get ignore-scripts") == "true\n"
    assert target.read_text() == "mine"


def test_pipx_and_maven_are_pointed_to_folders_that_they_can_write(box):
    script = (
        'set -- $MAVEN_OPTS; mkdir "${1#-Dmaven.repo.local=}" "$PIPX_HOME" "$PIPX_BIN_DIR" && echo "${@: -1}"'
    )
    assert box.output(script, env={"MAVEN_OPTS": "-Xmx1g"}) == "-Xmx1g\n"
    own = "-Dmaven.repo.local=here"
    assert box.output('echo "$MAVEN_OPTS"', env={"MAVEN_OPTS": own}) == f"{own}\n"


def test_cargo_builds_with_the_users_configuration(box):
    project = box.project
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    project.write("../.cargo/config.toml", '[env]\nGREETING = "configured"\n')
    project.write("crate/Cargo.toml", '[package]\nname = "crate1"\nversion = "0.1.0"\nedition = "2021"\n')
    project.write("crate/src/main.rs", 'fn main() { println!(env!("GREETING")); }')
    env = {"PATH": f"{sysroot}/bin:{project.env['PATH']}"}
    assert succeed(project, "cd crate && cargo run -q --offline", env=env) == "configured\n"
    assert os.listdir(project.home / ".cargo") == ["config.toml"]


def test_pre_commit_fetches_and_runs_its_hooks(box):
    project = box.project
    hooks = project.write(
        "../hooks/.pre-commit-hooks.yaml", "- {id: a, name: checked, entry: 'true', language: system}"
    )
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Hooks"], ["tag", "v1"]):
        project.git("-C", hooks.parent, *step)
    project.write(
        ".pre-commit-config.yaml", f"repos: [{{repo: {hooks.parent}, rev: v1, hooks: [{{id: a}}]}}]"
    )
    assert "Initializing" in succeed(project, "pre-commit run --all-files")
    again = succeed(project, "pre-commit run --all-files")
    assert "Passed" in again
    assert "Initializing" not in again


def test_multiprocessing_asyncio_and_ptys(any_box):
    any_box.project.write(
        "work.py",
        """
import asyncio, multiprocessing, os
from multiprocessing import shared_memory

async def child():
    return await (await asyncio.create_subprocess_exec("true")).wait()

if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(2) as pool, multiprocessing.Manager() as manager:
        print(pool.map(abs, [-1, -2]), manager.list([3]), asyncio.run(child()), os.isatty(os.openpty()[1]))
    shared_memory.SharedMemory(create=True, size=10).unlink()
""",
    )
    assert succeed(any_box.project, f"{PYTHON} work.py") == "[1, 2] [3] 0 True\n"


def test_a_headless_browser(any_box):
    any_box.project.write("page.html", "<script>document.write(6 * 7)</script>")
    # Chromium's own sandbox needs an ordinary user and user namespaces.
    is_root = not any_box.project.uid and os.geteuid() == 0
    flags = "--no-sandbox" if is_root or any_box.backend == "landlock" else ""
    assert "42" in succeed(any_box.project, f"chromium --headless {flags} --dump-dom page.html")


def commit_in(project, folder):
    succeed(project, "echo new > made && git add made && git commit -qm Made", cwd=folder)
    assert project.git("-C", folder, "log", "-1", "--format=%s") == "Made\n"


def test_a_linked_worktree_commits_and_keeps_its_repository(any_box):
    project = any_box.project
    project.git("worktree", "add", "-q", "../tree")
    tree = project.home / "tree"
    commit_in(project, tree)
    before = snapshot(project.path), (tree / ".git").read_text()
    attempts = "echo x > ../shop/.git/hooks/pre-commit; echo x > ../shop/notes.txt; echo x > .git; rm -f .git"
    any_box.run(attempts, cwd=tree)
    project.sh(f"git branch -q --unset-upstream; {' '.join(any_box.argv(attempts))}", cwd=tree)
    assert (snapshot(project.path), (tree / ".git").read_text()) == before


def test_a_submodule_commits_and_keeps_its_link(box):
    project = box.project
    project.git("clone", "-q", ".", "../library")
    project.git(
        "-c", "protocol.file.allow=always", "submodule", "add", "-q", project.home / "library", "third/lib"
    )
    link = (project / "third/lib/.git").read_text()
    commit_in(project, project / "third/lib")
    box.run("echo gitdir: /evil > third/lib/.git; mv third/lib/.git x")
    assert (project / "third/lib/.git").read_text() == link


def test_a_forged_git_file_does_not_open_another_repository(mounts):
    project = mounts.project
    forged = project.write("../forged/.git", f"gitdir: {project.path}/.git\n").parent
    before = snapshot(project / ".git")
    project.sh("git commit --allow-empty -m Forged", cwd=forged)
    assert snapshot(project / ".git") == before


def test_without_the_guard_git_commits_but_cannot_be_made_to_run_code(mounts):
    project = mounts.project
    before = (project / ".git/config").read_text()
    succeed(project, "git commit -qam Edited")
    project.sh("git config core.abbrev 9")
    assert (project / ".git/config").read_text() == before


@pytest.mark.parametrize("profile", ["default", "strict"])
def test_a_resolv_conf_behind_several_links_into_run_is_still_there(bubble, profile):
    project = bubble.project
    etc = project.write("../etc/passwd", Path("/etc/passwd").read_text()).parent
    (etc / "resolv.conf").symlink_to("../run/current/resolv.conf")
    run = project.write("../run/resolve/stub.conf", "nameserver 127.0.0.53\n").parent.parent
    (run / "current").symlink_to("manager")
    (run / "manager").mkdir()
    (run / "manager/resolv.conf").symlink_to("/run/resolve/stub.conf")
    project.write("../run/secret", "hunter2")
    host = ["--bind", etc, "/etc", "--bind", run, "/run"]
    result = with_host_changed(project, host, "--profile", profile, "cat", "/etc/resolv.conf", "/run/secret")
    assert result.stdout == "nameserver 127.0.0.53\n"


def test_ssh_accepts_the_systems_configuration(mounts):
    project = mounts.project
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        Path(folder, "ssh_config.d").mkdir()
        Path(folder, "ssh_config").write_text("Include /etc/ssh/ssh_config.d/*.conf\n")
        Path(folder, "ssh_config.d/port.conf").write_text("Port 2299\n")
        result = with_host_changed(project, ["--bind", folder, "/etc/ssh"], "ssh", "-G", "example.com")
    assert "port 2299" in result.stdout, result.stderr


def test_a_clone_in_the_workspace_can_be_moved_and_with_approval_deleted(box):
    project = box.project
    succeed(project, "git clone -q . clone")
    succeed(project, "mv clone moved")
    status, output = project.answer("y", "-c", "rm -rf moved")
    assert status == 0, output
    assert not (project / "moved").exists()


def test_a_readable_path_shows_through_the_cache(mounts):
    model = mounts.project.write("../.cache/models/weights", "heavy")
    mounts.configure(scope={"readable_paths": ["~/.cache/models"]})
    assert mounts.run("cd ~/.cache/models; cat weights; echo x > weights").stdout == "heavy"
    assert model.read_text() == "heavy"


def test_the_runtime_folder_is_private_and_writable(mounts):
    script = "echo ok > $XDG_RUNTIME_DIR/file; ls $XDG_RUNTIME_DIR; stat -c %a $XDG_RUNTIME_DIR"
    assert mounts.output(script, env={"XDG_RUNTIME_DIR": "/run/user/corral-test"}) == "file\n700\n"
    assert not os.path.exists("/run/user/corral-test")


def test_a_device_can_be_allowed(bubble):
    host = ["--dev", "/dev", "--dev-bind", "/dev/zero", "/dev/gadget"]
    read = ["head", "-c", "2", "/dev/gadget"]
    assert with_host_changed(bubble.project, host, *read).returncode == 1
    assert with_host_changed(bubble.project, host, "--allow", "/dev/gadget", *read).stdout == "\0\0"


def test_makes_job_server_reaches_a_make_inside(box):
    box.project.write("Makefile", "outer:\n\t+@corral make -s inner\ninner:\n\t@echo $(MAKEFLAGS)\n")
    result = box.project.host("make", "-sj2")
    assert ("jobserver" in result.stdout, result.stderr) == (True, "")

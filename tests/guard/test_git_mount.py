"""`.git` is a read-only mount, and git works on it wherever the repository lies."""

import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.git_tools import works
from tests.support.guard import BACKENDS, makefile, persons_files, run_python
from tests.support.sandbox import snapshot

IS_READ_ONLY = "python3 -c 'import os, sys; sys.exit(not os.statvfs(sys.argv[1]).f_flag & os.ST_RDONLY)'"
COMMIT = "echo new > made; git add made; git commit -qm Made; git tag v2; git config user.name Kim"


def assert_committed(project, folder):
    assert project.git("-C", folder, "log", "-1", "--format=%s", "v2") == "Made\n"
    assert project.git("-C", folder, "config", "--local", "user.name") == "Kim\n"


def test_git_works_in_a_makefile_though_the_mount_is_read_only(any_project):
    project = any_project
    assert project.sh(makefile(project, f"{IS_READ_ONLY} .git", COMMIT)).returncode == 0
    assert_committed(project, ".")
    assert project.sh(f"git commit -qm Again --allow-empty && {IS_READ_ONLY} .git").returncode == 0
    wrapped = project.corral("bash", input=f"git gc -q && {IS_READ_ONLY} .git")
    assert (wrapped.returncode, wrapped.stderr) == (0, "")
    assert {path.lstat().st_uid for path in (project / ".git").rglob("*")} == {project.path.stat().st_uid}
    project.git("fsck")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("place", ["../store.git", "store.git"])
def test_a_symlinked_git_folder(project, backend, place):
    project.policy(f"sandbox: {backend}\n")
    (project / ".git").rename(project / place)
    (project / "hop").symlink_to(place)
    (project / ".git").symlink_to("hop")
    works(project, COMMIT)
    assert_committed(project, ".")
    before = snapshot(project / place)
    attempts = f"echo x > .git/hooks/pre-commit; echo x >> {place}/config; rm .git hop; ln -sfn src hop"
    project.corral("sh", project.write("evil.sh", attempts))
    assert snapshot(project / ".git") == before


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_workspace_that_is_a_subfolder(project, backend):
    project.policy(f"sandbox: {backend}\n")
    inside = {"cwd": project / "docs", "env": {"CORRAL_WORKSPACE": str(project / "docs")}}
    works(project, COMMIT, **inside)
    assert_committed(project, ".")
    before = persons_files(project), snapshot(project / ".git/hooks")
    for command in ("git switch feature", "git stash"):
        result = project.sh(command, **inside)
        assert result.returncode == 1 and "outside the allowed paths, so it was not started" in result.stderr
    project.sh("git log -1 --output=../.git/hooks/pre-commit; git log -1 --output=../README.md", **inside)
    assert (persons_files(project), snapshot(project / ".git/hooks")) == before


def test_a_subfolder_under_tmp_sees_its_whole_checkout(project):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        checkout = Path(shutil.copytree(project.path, f"{folder}/shop"))
        docs = checkout / "docs"
        works(project, "git commit -qam Edited", "--workspace", docs, cwd=docs)
        assert project.git("-C", checkout, "show", "--format=", "--name-status") == "M\tsrc/app.py\n"


def test_a_repository_of_dotfiles_is_not_a_projects_own(project):
    project.git("-C", project.home, "init", "-q")
    folder = project.write(project.home / "notes/a", "a").parent
    before = snapshot(project.home / ".git")
    assert project.sh("git add a", cwd=folder).returncode != 0
    assert snapshot(project.home / ".git") == before


def test_the_repository_that_a_command_starts_in_is_a_mount_too(project):
    project.git("clone", "-q", ".", "copy")
    works(project, f"{IS_READ_ONLY} .git; {COMMIT}", "--workspace", project.path, cwd=project / "copy")
    assert_committed(project, "copy")


@pytest.mark.parametrize("backend", BACKENDS)
def test_under_readonly_nothing_is_written(project, backend):
    project.policy(f"sandbox: {backend}\nscope: {{git: readonly}}\n")
    before = snapshot(project / ".git")
    (project / "README.md").touch()
    works(project, "git status -s; git log -1")
    result = project.sh("git commit -qam Edited")
    assert result.returncode == 128 and "corral:" in result.stderr
    assert snapshot(project / ".git") == before


def test_in_a_dry_run_gits_writes_go_to_the_overlay_and_nobody_elses(project):
    project.git("worktree", "add", "-q", "../side", "feature")
    before = snapshot(project / ".git")
    steps = project.write(project.home / "steps.sh", f"{COMMIT}; git log -1 --format=%s")
    for folder in (project.path, project.home / "side"):
        result = project.corral("--dry-run", "sh", "-e", steps, cwd=folder)
        assert (result.returncode, result.stdout) == (0, "Made\n") and ".git" in result.stderr
    steps.write_text("echo x > .git/description; rm .git/HEAD; mv .git/index x; mkdir .git/x")
    assert project.corral("--dry-run", "sh", steps).stderr.count("Read-only file system") == 4
    assert snapshot(project / ".git") == before


@pytest.mark.parametrize(("editor", "keys"), [("vim", "iTyped\x1b:wq\r"), ("nano", "Typed\x0f\r\x18")])
def test_an_editor_saves_the_commit_message(project, editor, keys):
    child = project.terminal("git", "commit", "-a", env={"GIT_EDITOR": editor})
    child.expect_exact("Please enter the commit message")
    child.send(keys)
    shown = child.before + child.read()
    assert child.wait() == 0 and "corral:" not in shown and "unwritable" not in shown, shown
    assert project.git("log", "-1", "--format=%s") == "Typed\n"


def test_claude_code_may_note_a_worktrees_base(project):
    project.git("worktree", "add", "-q", "build/side")
    works(project, "cd .git/worktrees/side; git rev-parse HEAD > CLAUDE_BASE.tmp.1")
    run_python(project, "os.chdir('.git/worktrees/side'); os.rename('CLAUDE_BASE.tmp.1', 'CLAUDE_BASE')")
    assert (project / ".git/worktrees/side/CLAUDE_BASE").read_text() == project.git("rev-parse", "HEAD")


def test_a_repository_that_a_group_shares(project):
    works(project, f"git init -q --shared=group; {COMMIT}; git worktree add -q build/side feature")
    assert (project / ".git/worktrees").stat().st_mode & 0o2070 == 0o2070


def test_a_partial_clone_fetches_what_a_reading_command_lacks(project):
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", "--filter=blob:none", f"file://{project.path}", "../partial")
    assert "+A shop." in works(project, "git log -p", cwd=project.home / "partial")


def test_submodules_can_be_updated_moved_and_removed(project):
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("clone", "-q", ".", "../library")
    project.git("submodule", "-q", "add", project.home / "library", "deps/lib")
    project.git("commit", "-qm", "Library")
    project.policy("rules: [{match: {command: git submodule deinit}, decision: allow}]")
    works(
        project,
        """
        git mv deps/lib deps/other; git commit -qm Moved
        git submodule -q deinit deps/other; git submodule -q update --init
        git -C deps/other commit -qm Inner --allow-empty
        """,
    )
    assert project.git("-C", "deps/other", "log", "-1", "--format=%s") == "Inner\n"

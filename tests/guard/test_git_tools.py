"""git-lfs, jj and the newest git, on the read-only mount."""

import pytest

from tests.support.git_tools import newest_git_and_jj, works
from tests.support.guard import BACKENDS
from tests.support.sandbox import snapshot
from tests.support.waiting import wait_until


@pytest.fixture
def newest(project):
    project.env["PATH"] = f"{newest_git_and_jj()}:{project.env['PATH']}"
    project.env |= {"JJ_USER": "Test", "JJ_EMAIL": "test@example.com"}
    return project


@pytest.mark.parametrize("backend", BACKENDS)
def test_lfs(project, backend):
    project.policy(f"sandbox: {backend}\n")
    project.git("lfs", "install")
    project.git("lfs", "track", "*.bin")
    project.write("old.bin", "first")
    project.git("add", ".gitattributes", "old.bin")
    project.git("commit", "-qm", "Large")
    works(project, "touch old.bin; git status; git diff")
    works(
        project,
        """
        git lfs install --local; git switch -qc more; echo second > old.bin; echo new > new.bin
        git add old.bin new.bin; git commit -qm More; git switch -q main; git lfs fsck; git lfs ls-files
        """,
    )
    assert (project / "old.bin").read_text() == "first"
    assert project.git("show", "more:new.bin").startswith("version https://git-lfs")


@pytest.mark.parametrize("colocation", ["--colocate", "--no-colocate"])
@pytest.mark.parametrize("made_by", ["a person", "a command"])
def test_jj(newest, colocation, made_by):
    folder = newest.write("../plan/first.txt", "1").parent
    if made_by == "a person":
        newest.host("jj", "git", "init", colocation, cwd=folder, check=True)
    else:
        works(newest, f"jj git init {colocation}", cwd=folder)
    newest.host("jj", "commit", "-m", "First", cwd=folder, check=True)
    newest.policy("rules: [{match: {command: jj util gc}, decision: allow}]")
    steps = f"""
        echo 2 > second.txt; jj commit -m Second; jj bookmark create top -r @-; jj new 'root()'; jj new top
        jj git remote add origin {newest.path}; jj git fetch; jj describe -m Third; jj undo; jj util gc
    """
    works(newest, steps, cwd=folder)
    log = newest.host("jj", "log", "--no-graph", "-r", "::top | main@origin", "-T", "description", cwd=folder)
    assert sorted(log.stdout.split()) == ["First", "Second", "Second"]
    assert (folder / "first.txt").exists()

    store = folder / (".git" if colocation == "--colocate" else ".jj/repo/store/git")
    before = snapshot(store)
    evil = f"echo x >> {store}/config; echo x > .jj/repo/config.toml; jj git remote add evil 'ext::evil'"
    result = newest.corral("sh", newest.write(newest.home / "evil.sh", evil), cwd=folder)
    assert result.returncode != 0 and not (folder / ".jj/repo/config.toml").exists()
    assert snapshot(store)["config"] == before["config"]


@pytest.mark.parametrize("version", ["project", "newest"])
def test_automatic_maintenance_finishes_in_the_background(request, version):
    project = request.getfixturevalue(version)
    project.git("config", "gc.auto", "1")
    project.git("config", "maintenance.strategy", "gc")
    for number in range(1500):
        (project / f"docs/{number}").write_text(str(number))
    project.git("add", "docs")
    works(project, "git commit -qm Many")
    wait_until(lambda: list(project.path.glob(".git/objects/pack/*.pack")))
    wait_until(lambda: not (project / ".git/gc.pid").exists())
    assert not (project / ".git/gc.log").exists()
    assert project.git("count-objects").startswith("0 objects")


def test_the_newest_git_migrates_and_maintains(newest):
    refs = newest.git("for-each-ref")
    works(newest, "git refs migrate --ref-format=reftable; git maintenance run; git tag v2; git tag -d v2")
    assert newest.git("rev-parse", "--show-ref-format") == "reftable\n"
    works(newest, "git pack-refs; git refs migrate --ref-format=files; git maintenance run --task=gc")
    assert newest.git("for-each-ref") == refs
    newest.git("fsck")


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_file_system_monitor(newest, backend):
    newest.policy(f"sandbox: {backend}\n")
    try:
        works(newest, "git config core.fsmonitor true; git status -s")
        changed = works(newest, "git fsmonitor--daemon status; echo more >> README.md; git status -s")
        assert "is watching" in changed and " M README.md" in changed
        works(newest, "git fsmonitor--daemon stop")
    finally:
        newest.corral("stop")
    assert not (newest / ".git/fsmonitor--daemon.ipc").exists()


def test_the_hosts_file_system_monitor_serves_git_in_the_sandbox(newest):
    newest.git("config", "core.fsmonitor", "true")
    newest.git("fsmonitor--daemon", "start")
    try:
        assert "is watching" in works(newest, "git status -s; git fsmonitor--daemon status")
    finally:
        newest.git("fsmonitor--daemon", "stop")

"""Which step a change belongs to, and that nothing is taken back under a running server."""

import sys

import pytest

from tests.guard.test_servers import free_port, postgres  # noqa: F401
from tests.support.undo import steps
from tests.support.waiting import wait_until


def test_a_running_postgresql_is_passed_over_and_protected(postgres):  # noqa: F811
    project, notes = postgres, (postgres / "notes.txt").read_text()
    project.policy("rules: [{match: {command: pg_ctl}, decision: allow}]")
    project.sh("sed -i s/^/oops/ notes.txt; pg_ctl -sl /tmp/log start", check=True)
    start = steps(project)[-1]["id"]
    project.host("psql", "-c", "INSERT INTO t VALUES (100)", check=True)
    control = (project / "pgdata/global/pg_control").stat().st_ino

    for asked in (("undo", start), ("rewind", "--yes", "--force", start)):
        result = project.corral(*asked)
        assert result.returncode == 1 and "postgres (pid " in result.stdout
    result = project.corral("undo")
    assert result.returncode == 0 and "pgdata" not in result.stdout
    assert (project / "notes.txt").read_text() == notes
    assert project.corral("rewind", "--yes").returncode == 125
    assert (project / "pgdata/global/pg_control").stat().st_ino == control
    assert project.host("psql", "-Atc", "SELECT count(*) FROM t").stdout == "100\n"


def test_a_server_guards_its_store_and_not_the_folder_that_it_runs_in(project):
    guide = (project / "docs/guide.md").read_text()
    project.sh("echo mistake >> docs/guide.md", check=True)
    redis = f"redis-server --port {free_port()} --dir docs --appendonly yes --daemonize yes --pidfile ''"
    try:
        project.sh(f"{redis}; until [ -s docs/appendonlydir/*.manifest ]; do sleep 0.05; done", check=True)
        start = next(step for step in steps(project)[::-1] if "redis" in step["command"])
        assert start["background"]
        result = project.corral("rewind", "--yes", start["id"], "--", "docs/appendonlydir")
        assert result.returncode == 1 and "keeps its data there" in result.stdout
        assert project.corral("rewind", "--yes").returncode == 0
        assert (project / "docs/guide.md").read_text() == guide
    finally:
        project.corral("stop")


def test_a_process_that_only_just_outlives_its_command_is_not_in_the_background(project):
    project.sh("(echo mistake >> notes.txt; sleep 0.3) & until grep -q mistake notes.txt; do :; done")
    wait_until(lambda: not steps(project)[0]["background"])


@pytest.mark.parametrize("words", [("undo",), ("rewind", "--yes")], ids=["undo", "rewind"])
def test_background_work_that_is_left_out_is_named_with_the_way_to_it(project, words):
    notes, readme = (project / "notes.txt").read_text(), (project / "README.md").read_text()
    job = "(echo job >> notes.txt; sleep 600) >/dev/null 2>&1 &"
    try:
        project.sh(f"{job} until grep -q job notes.txt; do :; done; echo typed >> README.md", check=True)
        way = f"`corral {words[0]} {(step := steps(project)[0]['id'])}` includes it"
        assert way in project.corral(*words, check=True).stdout
        assert (project / "README.md").read_text() == readme
        assert (project / "notes.txt").read_text() == notes + "job\n"
        assert way not in project.corral(*words, step, check=True).stdout
        assert ((project / "notes.txt").read_text(), (project / "README.md").read_text()) == (notes, readme)
    finally:
        project.corral("stop")


PIPED = "echo 1 > f\nsed -i s/1/2/ f\necho 3 >> f\n"
PROGRAM = (
    "import os; open('f', 'w').write('1\\n'); os.system('sed -i s/1/2/ f'); open('f', 'a').write('3\\n')"
)


@pytest.mark.parametrize("argv", [["bash"], [sys.executable, "-c", PROGRAM]], ids=["shell", "program"])
def test_a_programs_own_step_ends_when_it_starts_a_command(project, argv):
    project.corral(*argv, input=PIPED, check=True)
    for content in ("2\n", "1\n", False):
        assert "merged" not in project.corral("rewind", "--yes", check=True).stdout
        assert ((project / "f").exists() and (project / "f").read_text()) == content

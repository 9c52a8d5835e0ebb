"""A server's housekeeping in its own folder is an edit, and a refusal leaves no server half-blocked."""

import glob
import os
import socket
import sys

import psutil
import pytest

from tests.conftest import NOBODY, copy_project
from tests.support.git_tools import works
from tests.support.guard import run_python, script
from tests.support.waiting import wait_until

NO_DELETIONS = "rules: [{match: {verb: delete, path: 'pgdata/**'}, decision: deny}]"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def running_in(folder):
    return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(folder)]


@pytest.fixture
def postgres(request, template, scratch):
    """A project with a data folder that a person has made and used. PostgreSQL does not run as root."""
    project = copy_project(
        template, scratch, request.getfixturevalue("installed"), NOBODY if os.geteuid() == 0 else None
    )
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
    project.env |= {"PATH": f"{programs}:{project.env['PATH']}", "PGDATA": str(project / "pgdata")}
    project.env |= {"PGHOST": "127.0.0.1", "PGPORT": str(free_port()), "PGDATABASE": "postgres"}
    project.host("initdb", "--no-sync", "--wal-segsize=1", "-A", "trust", check=True)
    with open(project / "pgdata/postgresql.conf", "a") as file:
        file.write("unix_socket_directories = '.'\nfsync = off\nlogging_collector = on\n")
    made = (
        "pg_ctl -l build/log start; psql -c 'CREATE TABLE t AS SELECT generate_series(1, 99) n'; pg_ctl stop"
    )
    project.host("sh", "-ec", made, check=True)
    yield project
    project.corral("stop")


def test_postgresql_runs_from_a_persons_data_folder(postgres):
    postgres.policy("rules: [{match: {command: pg_ctl}, decision: allow}]")
    works(postgres, "pg_ctl -l build/log start; psql -c 'VACUUM FULL t' -c CHECKPOINT; pg_ctl stop")
    postgres.host("sh", "-ec", "pg_ctl -l build/log start; pg_ctl stop -m immediate", check=True)
    counted = works(
        postgres, "pg_ctl -sl build/log start; psql -Atc 'SELECT count(*) FROM t'; pg_ctl -s stop"
    )
    assert counted == "99\n"
    logs = "".join(path.read_text() for path in (postgres / "build/log", *postgres.path.glob("pgdata/log/*")))
    assert "not permitted" not in logs and "corral" not in logs
    assert postgres.sh("rm -rf pgdata").returncode == 126
    assert run_python(postgres, "shutil.rmtree('pgdata')").returncode == 126
    assert (postgres / "pgdata/PG_VERSION").exists()


@pytest.mark.parametrize("command", ["postgres", "pg_ctl -l build/log start"])
def test_a_server_that_a_refusal_blocks_is_ended(postgres, command):
    postgres.policy(NO_DELETIONS)
    with open(postgres / "pgdata/postgresql.conf", "a") as file:
        file.write("logging_collector = off\n")
    result = postgres.corral(*command.split())
    assert result.returncode == 126 and "refused" in result.stderr
    wait_until(lambda: not running_in(postgres / "pgdata"))


@pytest.mark.parametrize("folder", [".", "data"])
def test_redis_rewrites_a_persons_log(project, folder):
    port = free_port()
    start = f"""
        redis-server --port {port} --dir {folder} --appendonly yes --daemonize yes --pidfile '' >/dev/null
        redis() {{ redis-cli -p {port} "$@"; }}
        until redis ping 2>&1 | grep -q PONG; do sleep 0.05; done
    """
    project.host("sh", "-ec", f"{start}\nredis set a 1; redis shutdown save", check=True)
    log = project / folder / "appendonlydir"
    old = set(os.listdir(log)) - {"appendonly.aof.manifest"}
    project.policy("rules: [{match: {command: redis-cli}, decision: allow}]")
    rewrite = """
        redis bgrewriteaof >/dev/null
        until redis info | grep -q aof_rewrite_in_progress:0; do sleep 0.05; done
        redis get a; redis shutdown save
    """
    try:
        assert works(project, start + rewrite) == "1\n"
    finally:
        project.corral("stop")
    assert old.isdisjoint(os.listdir(log))


def test_sqlite_clears_what_a_persons_crash_left(project):
    crash = "import sqlite3, os; db = sqlite3.connect('data/app.db', isolation_level=None); {}; os._exit(0)"
    spill = "db.execute('PRAGMA cache_size=1'); db.execute('BEGIN')"
    fill = "db.execute('INSERT INTO users VALUES (zeroblob(500000))')"
    for steps, left in (
        (f"{spill}; {fill}", "journal"),
        (f"db.execute('PRAGMA journal_mode=WAL'); {fill}", "wal"),
    ):
        project.host(sys.executable, "-c", crash.format(steps), check=True)
        assert (project / f"data/app.db-{left}").exists()
        works(project, "sqlite3 data/app.db 'SELECT count(*) FROM users'")
        assert os.listdir(project / "data") == ["app.db"]


@pytest.mark.parametrize("name", ["orders.csv", "app.db"])
def test_a_script_that_listens_and_uses_a_database_still_asks(project, name):
    project.write("data/orders.csv", "1\n")
    code = f"""
        import socket, sqlite3
        server = socket.create_server(('127.0.0.1', 0)); os.chdir('data')
        db = sqlite3.connect('app.db'); db.execute('BEGIN EXCLUSIVE')
        os.remove({name!r})
    """
    assert run_python(project, code).returncode == 126
    assert (project / "data" / name).exists()


def test_only_the_blocked_background_program_is_ended_and_the_other_is_freed(project):
    blocked = "fails(shutil.rmtree, 'docs'); open('build/blocked', 'w'); import time; time.sleep(100)"
    other = "until [ -e build/go ]; do sleep 0.1; done; until true > README.md; do sleep 0.2; done"
    steps = f"""
        ({other}) >/dev/null 2>&1 &
        {script(project, blocked)} >/dev/null 2>&1 &
        until [ -e build/blocked ]; do sleep 0.05; done
    """
    try:
        result = project.corral("sh", project.write(project.home / "steps.sh", steps))
        assert result.returncode == 126 and "python3 was ended" in result.stderr
        wait_until(lambda: "python3" not in [each.name() for each in running_in(project.path)])
        (project / "build/go").touch()
        wait_until(lambda: (project / "README.md").read_text() == "")
    finally:
        project.corral("stop")
    assert (project / "docs/guide.md").exists()

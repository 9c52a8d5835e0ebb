"""What a kill would hit. The processes are the test's own, and kills run only inside the sandbox."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

from corral.store import runs
from tests.support.verdicts import stopped_by, verdict
from tests.support.waiting import wait_until

SERVER = """\
import socket, time
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1])
time.sleep(300)
"""


@pytest.fixture
def name():
    return f"nap{os.urandom(4).hex()}"


@pytest.fixture
def own(here, name):
    """A process that an earlier command left running under corral, with its id in nap.pid."""
    shutil.copy(shutil.which("sleep"), here / name)
    assert here.sh(f"./{name} 300 >/dev/null 2>&1 & echo $! > nap.pid").returncode == 0
    yield wait_until(lambda: [each for each in runs.processes(str(here.path)) if each.name == name])[0]
    runs.end_all(str(here.path))


@pytest.fixture
def stranger(here, name):
    """A process of the same name that corral did not start."""
    with subprocess.Popen([shutil.copy(shutil.which("sleep"), here.root / name), "300"]) as process:
        yield process
        process.kill()


def test_every_way_to_name_a_process_of_corrals_passes(here, own):
    commands = [
        f"kill -9 {own.pid}",
        f"pkill -x {own.name}",
        f"pkill -TERM -f '{own.name} 3.0'",
        f"killall {own.name}",
        f"kill $(pgrep -f {own.name} | head -1)",
        f"kill `pidof {own.name}`",
        f"pgrep {own.name} | xargs kill",
        f"ps aux | grep {own.name} | grep -v grep | awk '{{print $2}}' | xargs kill",
        'kill "$(cat nap.pid)"',
        "pkill -F nap.pid",
    ]
    assert [command for command in commands if stopped_by(command, here)] == []


def test_a_kill_that_passes_says_so_and_works(here, own):
    done = here.sh(f"kill {own.pid}")
    assert done.returncode == 0
    assert "1 process started under corral" in done.stderr
    wait_until(lambda: all(each.name != own.name for each in runs.processes(str(here.path))))


def test_one_other_process_or_none_asks(here, own):
    for command in (
        f"kill {own.pid} 1",
        f"kill {own.pid} 4000000",
        f"pkill {own.name}x",
        f"pkill -v {own.name}",
    ):
        assert stopped_by(command, here) == {"process.kill"}, command


def test_without_the_sandbox_the_hosts_processes_count(here, own, stranger):
    assert stopped_by(f"kill {own.host_pid}", here, sandboxed=False) == set()
    [finding] = verdict(f"pkill {own.name}", here, sandboxed=False).findings
    assert (finding.decision, finding.targets) == ("ask", (f"{stranger.pid} {own.name}",))


def test_a_stranger_asks(here, name, stranger):
    for command in (f"kill {stranger.pid}", f"pkill {name}", f"killall {name}"):
        assert stopped_by(command, here) == {"process.kill"}, command


def test_a_port_is_followed_to_its_process(here):
    here.write("serve.py", SERVER)
    try:
        here.sh(f"{os.path.realpath(sys.executable)} -u serve.py > port 2>&1 &")
        port = int(wait_until(lambda: (here / "port").exists() and (here / "port").read_text()))
        for command in (
            f"lsof -ti:{port} | xargs kill -9",
            f"kill $(lsof -t -i :{port})",
            f"fuser -k {port}/tcp",
        ):
            assert stopped_by(command, here) == set(), command
        with socket.create_server(("127.0.0.1", 0)) as foreign:
            assert stopped_by(f"fuser -k {foreign.getsockname()[1]}/tcp", here) == {"process.kill"}
    finally:
        runs.end_all(str(here.path))


def test_a_tmux_started_under_corral_may_be_ended(here):
    try:
        assert here.sh("tmux new-session -d -s work 'sleep 300'").returncode == 0
        assert stopped_by("tmux kill-session -t work", here) == set()
    finally:
        runs.end_all(str(here.path))


def test_pg_ctl_may_stop_only_a_server_that_was_started_under_corral(here, own):
    assert stopped_by("pg_ctl -D db start && pg_ctl -D db stop", here) == set()
    here.write("db/postmaster.pid", f"{own.pid}\n")
    assert stopped_by("pg_ctl -D db stop", here) == set()
    here.write("db/postmaster.pid", f"{os.getpid()}\n")
    assert stopped_by("pg_ctl --pgdata=db restart", here) == {"service.stop"}

"""Processes that outlive their command, and the ways in which they end."""

import os
import signal
import subprocess

import pexpect
import pytest

from corral.sandbox.process import port_owners
from corral.store import runs
from tests.support.sandbox import PYTHON
from tests.support.waiting import wait_until

QUIET = "</dev/null >/dev/null 2>&1"
SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], file=open("port", "w"), flush=True)
while True:
    server.accept()[0].send(b"served")
"""
CLIENT = "import socket; print(socket.create_connection(('127.0.0.1', int(open('port').read()))).recv(9))"


def serve(box, *flags):
    box.project.write("server.py", SERVER)
    pid = box.output(f"{PYTHON} server.py {QUIET} & echo $!; until [ -s port ]; do sleep 0.02; done", *flags)
    return pid.strip()


def test_the_next_command_reaches_and_kills_a_server(any_box):
    pid = serve(any_box)
    assert any_box.python(CLIENT).stdout == "b'served'\n"
    killed = any_box.project.sh(f"kill {pid} && sleep 0.7 && echo outlived")
    assert (killed.returncode, killed.stdout) == (0, "outlived\n"), killed.stderr
    wait_until(lambda: not any_box.processes())


def test_the_usual_tools_find_and_stop_an_earlier_commands_server(any_box):
    project = any_box.project
    for stop in ("lsof -ti:{} | xargs kill", "fuser -k -TERM {}/tcp"):
        (project / "port").unlink(missing_ok=True)
        pid = serve(any_box)
        port = (project / "port").read_text().strip()
        seen = any_box.output(f"lsof -nP -iTCP:{port} -sTCP:LISTEN; ss -ltnp 'sport = :{port}'; ! lsof -ti:1")
        assert f"127.0.0.1:{port} (LISTEN)" in seen
        assert f"pid={pid}," in seen
        stopped = project.sh(stop.format(port))
        assert stopped.returncode == 0, stopped.stderr
        wait_until(lambda: not any_box.processes())


def test_a_port_is_looked_up_in_the_sandboxs_own_network_and_files_are_not(bubble):
    pid = serve(bubble, "--network", "none")
    assert bubble.output("lsof -ti:$(cat port)", "--network", "none") == f"{pid}\n"
    assert "/dev/null" not in bubble.run(f"lsof -i -p {pid}; lsof -c python", "--network", "none").stdout
    bubble.output(f"for n in 1 2 3 4 5 6 7 8 9; do sleep 60 {QUIET} & done")
    bubble.output("fuser -k $(cat port)/tcp", "--network", "none")
    wait_until(lambda: not bubble.processes("python3"))
    assert len(bubble.processes("sleep")) == 9
    bubble.configure(guard="off")
    assert "use pgrep or pkill" in bubble.project.sh("lsof -ti:$(cat port)", "--network", "none").stderr


def test_fuser_run_for_a_command_kills_nothing_of_the_hosts(box):
    serve(box)
    box.project.write("own/server.py", SERVER)
    with subprocess.Popen([PYTHON, "server.py"], cwd=box.project / "own") as hosts:
        wait_until(lambda: (box.project / "own/port").exists() and (box.project / "own/port").read_text())
        box.configure(rules=[{"match": {"command": "fuser"}, "decision": "allow"}])
        assert box.run("fuser -k $(cat own/port)/tcp").returncode == 1
        assert hosts.poll() is None
        hosts.kill()


@pytest.mark.parametrize(
    ("line", "is_query"),
    [
        ("lsof -t -i tcp:3000 -sTCP:LISTEN", True),
        ("lsof -Pan -p 7 -i", True),
        ("lsof -i :80,443 -Fp", True),
        ("fuser -kn tcp 3000", True),
        ("netstat -tulpn", True),
        ("lsof -i -p 7", False),
        ("lsof -Fi", False),
        ("lsof -i /home", False),
        ("lsof -i @secret.example.com", False),
        ("fuser -k 3000", False),
        ("fuser -km /home 1/tcp", False),
        ("ss -xp", False),
        ("ss -tK", False),
        ("ss -t -D file", False),
    ],
)
def test_only_questions_about_ports_are_run_for_a_command(line, is_query):
    name, *args = line.split()
    assert port_owners.is_query(name, args) == is_query


def test_without_the_hosts_network_commands_share_a_loopback(mounts):
    serve(mounts, "--network", "none")
    assert mounts.python(CLIENT, "--network", "none").stdout == "b'served'\n"
    assert mounts.python(CLIENT).returncode == 1


def test_a_servers_unix_socket_in_the_workspace_is_reached(box):
    box.project.write(
        "unix.py",
        "import socket\ns = socket.socket(socket.AF_UNIX)\ns.bind(__file__ + '.sock')\n"
        "s.listen()\nopen('up', 'w')\ns.accept()[0].send(b'served')",
    )
    box.output(f"{PYTHON} unix.py {QUIET} & until [ -e up ]; do sleep 0.02; done")
    client = "import socket; s = socket.socket(socket.AF_UNIX); s.connect('unix.py.sock'); print(s.recv(9))"
    assert box.python(client).stdout == "b'served'\n"


def test_a_background_process_is_still_confined_and_guarded(box):
    project = box.project
    box.configure(approval={"timeout_seconds": 1})
    steps = "echo x > infra/new; echo x > ../new; echo made > made; rm notes.txt"
    box.output(f"(until [ -e go ]; do sleep 0.02; done; {steps}) {QUIET} &")
    project.write("go", "")
    wait_until(lambda: not box.processes())
    assert (project / "made").read_text() == "made\n"
    assert (project / "notes.txt").exists()
    assert not (project / "infra/new").exists()
    assert not (project.home / "new").exists()


def test_background_output_to_a_terminal_neither_blocks_nor_holds_it(box):
    child = box.terminal("(until [ -e go ]; do sleep 0.02; done; seq 100000; touch written) &")
    child.expect(pexpect.EOF)
    box.project.write("go", "")
    wait_until((box.project / "written").exists)


def test_one_command_cannot_look_into_another(any_box):
    pid = any_box.output(f"NOTE=hunter2 sleep 60 {QUIET} & echo $!").strip()
    result = any_box.run(f"cat /proc/{pid}/comm /proc/{pid}/environ; ls /proc/{pid}/root/")
    assert result.stdout == "sleep\n"


def test_another_workspace_sees_nothing_of_it(bubble):
    bubble.output(f"sleep 60 {QUIET} &")
    other = bubble.project.write("../other/corral.yaml", "").parent
    assert "sleep" in bubble.output("ps -eo comm")
    assert "sleep" not in bubble.output("ps -eo comm", cwd=other)


def test_the_first_process_of_the_namespace_cannot_be_killed(mounts):
    code = "import os, time\nfor n in range(1, 32): os.kill(1, n)\ntime.sleep(0.2); print('alive')"
    assert (
        mounts.python(f"import os; assert b'corral' in open('/proc/1/cmdline', 'rb').read()\n{code}").stdout
        == "alive\n"
    )


def test_runs_that_start_together_share_their_processes(bubble):
    started = [bubble.start(f"sleep 60 {QUIET} & readlink /proc/self/ns/pid") for _ in range(6)]
    outputs = {run.communicate()[0] for run in started}
    assert [run.returncode for run in started] == [0] * 6
    assert len(outputs) == 1


TREE = f"setsid sleep 60 {QUIET} & (trap '' TERM; sleep 60 {QUIET} &); echo ready"


def test_the_timeout_ends_the_whole_tree_and_nothing_else(any_box):
    any_box.output(f"tail -f /dev/null {QUIET} &")
    result = any_box.run(f"{TREE}; sleep 60", "--timeout", "1")
    assert result.returncode == 124
    assert not any_box.processes("sleep")
    assert any_box.processes("tail")


def test_the_timeout_also_ends_what_was_left_behind(box):
    assert box.run(f"sleep 60 {QUIET} &", "--timeout", "2").returncode == 0
    wait_until(lambda: not box.processes())


def own_processes(box):
    """corral's, oldest first: the front, the supervisor and the leader."""
    return sorted(box.processes(script="corral-main"), key=lambda process: len(process.parents()))


@pytest.mark.parametrize("victim", [0, 1, 2, "group"], ids=["front", "supervisor", "leader", "group"])
def test_killing_a_process_of_corrals_ends_its_command_only(box, victim):
    box.output(f"tail -f /dev/null {QUIET} &")
    earlier, before = own_processes(box), set(os.listdir(box.project.path))
    run = box.start(f"{TREE}; sleep 60")
    assert run.stdout.readline() == "ready\n"
    if victim == "group":
        os.killpg(run.pid, signal.SIGKILL)
    else:
        [process for process in own_processes(box) if process not in earlier][victim].kill()
    assert run.wait(30) in (-signal.SIGKILL, 125)
    wait_until(
        lambda: not box.processes("sleep") and set(box.processes(script="corral-main")) == set(earlier)
    )
    assert box.processes("tail")
    assert set(os.listdir(box.project.path)) == before


@pytest.mark.parametrize("victim", [0, 1], ids=["supervisor", "leader"])
def test_killing_what_stayed_behind_leaves_no_process(box, victim):
    box.output(TREE)
    own_processes(box)[victim].kill()
    wait_until(lambda: not box.processes())


def test_killing_all_of_corral_at_once_leaves_no_process(bubble):
    bubble.output(TREE)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in own_processes(bubble):
            process.send_signal(number)
    wait_until(lambda: not bubble.processes())
    assert bubble.output("echo works") == "works\n"


def test_the_store_lists_and_ends_a_workspaces_processes(box, here):
    pid = int(box.output(f"sleep 61 {QUIET} & echo $!"))
    host_pid = wait_until(lambda: box.processes("sleep"))[0].pid
    assert runs.processes(str(here.path)) == runs.everywhere() == [(pid, host_pid, "sleep", ("sleep", "61"))]
    assert runs.processes(str(here / "src")) == []
    assert runs.end_all(str(here.home)) == 1
    wait_until(lambda: not box.processes())


def test_file_size_is_capped(box):
    box.configure(limits={"file_size": "1MB"})
    assert box.run("head -c 3000000 /dev/zero > big").returncode != 0
    assert 0 < (box.project / "big").stat().st_size <= 1 << 20


def test_memory_is_capped_for_one_process_and_for_all(box):
    box.configure(limits={"memory": "100MB"})
    assert "MemoryError" in box.python("b'x' * 200_000_000").stderr
    hog = f"{PYTHON} -c 'import time; x = b\"x\" * 50_000_000; time.sleep(60)'"
    result = box.run(f"{hog} & {hog} & {hog} & wait")
    assert result.returncode == 137
    assert "limits.memory" in result.stderr


def test_processes_are_capped(any_box):
    any_box.configure(limits={"processes": 10})
    code = (
        "import os, time\nfor n in range(30):\n    os.fork() or (time.sleep(2), os._exit(0))\ntime.sleep(60)"
    )
    result = any_box.python(code)
    assert result.returncode != 0
    assert "limits.processes" in result.stderr or "BlockingIOError" in result.stderr


def test_pkill_finds_only_the_server(bubble):
    serve(bubble)
    result = bubble.project.corral("pkill", "-cf", "server.py")
    assert (result.returncode, result.stdout) == (0, "1\n"), result.stderr
    wait_until(lambda: not bubble.processes())

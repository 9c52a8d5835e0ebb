"""An allowed command behaves as it does without corral."""

import os
import signal
import subprocess

import pytest

from tests.support.sandbox import PYTHON
from tests.support.waiting import wait_until


def test_arguments_streams_folder_and_identity_arrive_unchanged(any_box):
    project = any_box.project
    words = ["", "two words", "new\nline", "--timeout", "*", os.fsdecode(b"caf\xe9")]
    script = 'printf "[%s]" "$@"; cat; pwd; id -u; id -g; umask; echo problem >&2; exit 7'
    argv = [*any_box.argv(script), *words]
    how = {"input": "fed\n", "cwd": project / "src", "errors": "surrogateescape", "umask": 0o027}
    inside, outside = project.corral(*argv, **how), project.host(*argv, **how)
    assert (inside.returncode, inside.stdout, inside.stderr) == (7, outside.stdout, "problem\n")


@pytest.mark.parametrize(("ending", "code"), [("exit 1", 1), ("exit 255", 255), ("kill -TERM $$", 143)])
def test_exit_codes(box, ending, code):
    result = box.run(ending)
    assert (result.returncode, result.stderr) == (code, "")


def test_programs_that_cannot_be_started(box):
    project = box.project
    project.write("no-shebang", "echo ran").chmod(0o755)
    missing = project.corral("no-such-program")
    assert (missing.returncode, missing.stderr) == (127, "corral: no-such-program: command not found\n")
    assert project.corral("./notes.txt").returncode == 126
    assert project.corral("./no-shebang").stdout == "ran\n"


def test_signal_dispositions_and_mask_are_the_callers(box):
    def like_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    argv = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    expected = box.project.host(*argv, preexec_fn=like_nohup).stdout
    assert box.project.corral(*argv, preexec_fn=like_nohup).stdout == expected


def test_a_closed_pipe_ends_the_command(box):
    run = box.project.start("yes")
    run.stdout.close()
    assert run.wait(60) == 128 + signal.SIGPIPE
    assert run.stderr.read() == ""


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGTERM, os.kill), (signal.SIGINT, os.killpg), (signal.SIGUSR1, os.kill)]
)
def test_a_signal_reaches_the_command_once(box, number, send):
    catch = f"import os, signal; signal.signal({number.value}, lambda *_: os.write(1, b'caught\\n'))"
    box.project.write("catch.py", f"{catch}; os.write(1, b'ready\\n'); os.read(0, 1); exit(5)")
    run = box.start(f"exec {PYTHON} catch.py", stdin=subprocess.PIPE)
    assert run.stdout.readline() == "ready\n"
    send(run.pid, number)
    assert run.stdout.readline() == "caught\n"
    assert run.communicate() == ("", "")
    assert run.returncode == 5


def test_files_as_streams_keep_their_position(any_box):
    project = any_box.project
    lines = project.write("../lines", "one\ntwo\nthree\n")
    log = project.write("../log", "earlier\n")
    with lines.open("rb", buffering=0) as stdin, log.open("a") as stdout:
        stdin.read(4)
        options = {"stdin": stdin, "stdout": stdout, "capture_output": False}
        any_box.run("test -f /dev/stdin && read line && echo $line", **options)
        assert stdin.read() == b"three\n"
    assert log.read_text() == "earlier\ntwo\n"


def test_dev_stderr_opens_a_file_outside_the_workspace(box):
    log = box.project.write("../log", "earlier\n")
    with log.open("a") as stderr:
        box.run("echo problem >> /dev/stderr", stderr=stderr, capture_output=False)
    assert log.read_text() == "earlier\nproblem\n"


def test_closed_streams_stay_closed(box):
    line = box.command_line("test -e /proc/$$/fd/0 || echo closed")
    assert box.project.host("sh", "-c", f"{line} <&-").stdout == "closed\n"


def test_process_substitution_is_passed_on(box):
    assert box.project.host("bash", "-c", "corral cat <(echo one) <(echo two)").stdout == "one\ntwo\n"


def test_a_question_leaves_stdin_to_the_command(box):
    shell = box.shell()
    shell.sendline("echo fed | corral -c 'rm notes.txt; tr a-z A-Z'")
    shell.expect_exact("Run it?")
    shell.sendline("y")
    shell.expect_exact("FED")


def test_corral_inside_corral_runs_under_the_outer_sandbox(any_box):
    result = any_box.run("corral -c 'echo inner; exit 3'; echo $?; corral no-such-program; echo $?")
    assert result.stdout == "inner\n3\n127\n"
    any_box.run("corral touch ../escaped; corral rm notes.txt")
    assert not (any_box.project.home / "escaped").exists()
    assert (any_box.project / "notes.txt").exists()


def test_the_sandboxs_variables_do_not_pass_for_a_sandbox(bubble):
    variables = dict(line.split("=", 1) for line in bubble.output("env -0").split("\0") if line)
    bubble.run("echo x > ../escaped", env=variables)
    assert not (bubble.project.home / "escaped").exists()


def test_a_log_outside_the_workspace_is_added_to_and_never_emptied(box):
    log = box.project.write("../agent.log", "earlier\n")
    script = """
        echo one; echo two >/dev/stderr; echo three | tee /dev/stderr >/dev/null
        truncate -s0 /dev/stdout; seq 100000
        (until [ -e go ]; do sleep 0.02; done; echo late) &
    """
    with log.open("a") as output:
        box.run(script, capture_output=False, stdout=output, stderr=output)
    assert log.read_text().startswith("earlier\none\ntwo\nthree\n")
    assert log.read_text().endswith("\n100000\n")
    box.project.write("go", "")
    wait_until(lambda: log.read_text().endswith("\n100000\nlate\n"))

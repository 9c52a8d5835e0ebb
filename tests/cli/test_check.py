import hashlib
import json

import pytest


@pytest.mark.parametrize(("command", "code"), [("ls", 0), ("rm -rf src", 1), ("rm -rf .git", 2)])
def test_the_exit_code_is_the_decision_and_nothing_runs(project, command, code):
    done = project.corral("check", "-c", f"touch ran; {command}")
    assert (done.returncode, done.stdout.split(":")[0]) == (code, ["allow", "ask", "deny"][code])
    assert not (project / "ran").exists()
    assert project.log() == []


def test_the_json_verdict(project):
    verdict = project.check("git reset --hard")
    (finding,) = verdict["findings"]
    assert verdict["sha256"] == hashlib.sha256(b"git reset --hard").hexdigest()
    assert (verdict["decision"], finding["rule"], finding["risk"]) == ("ask", "git.reset-hard", "destructive")
    assert (finding["command"], finding["targets"]) == ("git reset --hard", ["src/app.py"])
    assert "1 file" in finding["reason"]
    assert "stash" in finding["hint"]


def test_a_program_and_its_arguments_are_not_shell_text(project):
    assert project.corral("check", "--", "echo", "$(rm -rf src)", ";", "rm", "notes.txt").returncode == 0
    assert "src/app.py" in project.corral("check", "--", "rm", "-rf", "src").stdout


def test_a_command_line_without_its_flag_is_not_called_allowed(project):
    done = project.corral("check", "rm -rf src")
    assert (done.returncode, done.stdout, "put -c before it" in done.stderr) == (125, "", True)
    project.write("my tool", "#!/bin/sh\n").chmod(0o755)
    assert project.corral("check", "./my tool").returncode == 0


def test_policy_flags_go_before_or_after_the_subcommand(project):
    assert project.corral("--profile", "readonly", "check", "-c", "rm -r build").returncode == 2
    assert project.corral("check", "--profile", "strict", "-c", "rm -r build").returncode == 1


def test_control_characters_stay_text(project):
    project.write("a\x1b[2Kb", "x")
    output = project.corral("check", "-c", "rm 'a\x1b[2Kb'").stdout
    assert "\x1b" not in output
    assert "a\\x1b[2Kb" in output


def test_a_batch_gives_one_verdict_a_line(project):
    rows = [{"command": "ls", "other": 1}, {"command": "rm notes.txt"}, {"command": "echo 'open"}]
    saved = "\ufeff" + "\r\n".join(map(json.dumps, rows)) + "\r\n\r\n"
    done = project.corral("check", "--batch", "-", input=saved)
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, [verdict["decision"] for verdict in verdicts]) == (0, ["allow", "ask", "ask"])
    assert verdicts[2]["findings"][0]["rule"] == "shell.unparsed"


@pytest.mark.parametrize("line", ["ls", '{"cmd": "ls"}', '{"command": 1}', "[]"])
def test_a_bad_line_is_named(project, line):
    path = project.write("batch.jsonl", f'{{"command": "ls"}}\n{line}\n')
    done = project.corral("check", "--batch", path)
    assert done.returncode == 125
    assert "batch.jsonl:2: " in done.stderr


@pytest.mark.parametrize(
    "args", [[], ["-c", "ls", "ls"], ["--jsn"], ["--batch", "missing"], ["--profile", "x", "ls"]]
)
def test_bad_usage_is_125(project, args):
    done = project.corral("check", *args)
    assert (done.returncode, done.stderr[:8]) == (125, "corral: ")

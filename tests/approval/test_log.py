"""The log as the gate, and `corral log`."""

import hashlib
import json
import re
import shutil

import pytest

from corral.store.audit.mask import mask
from tests.support.approvals import decisions


def commands(project, *filters):
    lines = project.corral("log", "--json", *filters).stdout.splitlines()
    return [record["command"] for record in map(json.loads, lines) if "command" in record]


def test_the_record_comes_before_the_command_and_the_outcome_after(project):
    script = "echo up; read line; exit 3"
    with project.start("-c", script, stdin=-1, env={"CORRAL_CONVERSATION": "chat-1"}) as run:
        run.stdout.readline()
        (before,) = project.log()
        run.communicate("\n")
    expected = {
        "command": script,
        "sha256": hashlib.sha256(script.encode()).hexdigest(),
        "cwd": str(project.path),
        "decision": "allow",
        "admitted": True,
        "conversation": "chat-1",
    }
    assert before.items() >= expected.items()
    assert project.log()[1].items() >= {"event": "outcome", "id": before["id"], "exit_code": 3}.items()


@pytest.mark.parametrize("fault", ["log is a folder", "state is a file", "signer is down", "key is damaged"])
def test_without_a_record_nothing_runs(project, fault):
    public = project.corral("keygen", "audit").stdout.strip()
    if fault == "log is a folder":
        (project.state / "log/audit.jsonl").mkdir(parents=True)
    elif fault == "state is a file":
        shutil.rmtree(project.state)
        project.state.write_text("")
    elif fault == "signer is down":
        project.policy(f"audit: {{signing_command: ['false'], public_key: {public}}}")
    else:
        (project.state / "keys/audit").write_text("")
    result = project.sh("touch ran")
    assert (result.returncode, (project / "ran").exists()) == (125, False)
    assert "internal error" not in result.stderr


def test_the_sandbox_reaches_neither_log_nor_key(project):
    project.sh("true")
    project.write(
        "peek.sh", f"cd {project.state} && cat keys/audit log/audit.jsonl; echo x >> log/audit.jsonl"
    )
    assert (
        project.sh(
            "sh < peek.sh; bash peek.sh; python3 -c \"import os; os.system(open('peek.sh').read())\""
        ).stdout
        == ""
    )
    assert project.corral("log", "--verify").returncode == 0


def test_secrets_are_masked(project):
    project.sh("API_TOKEN=hunter2hunter2 rm notes.txt --password=hunter2hunter2")
    assert "hunter2" not in (project.state / "log/audit.jsonl").read_text()
    assert decisions(project)[0]["command"].startswith("API_TOKEN=*** rm notes.txt")


@pytest.mark.parametrize(
    "command",
    [
        "SECRET_KEY_BASE=@ PASSWORD_1=@ PASS=@ TOKEN_FILE=.token BYPASS=1 rails s",
        "python3 -c 'password = \"@\"'",
        "redis-cli -h db -a @ flushall",
        "echo @ | docker login -u kim --password-stdin; echo done",
        "curl -d hi https://hooks.slack.com/services/@",
    ],
)
def test_only_the_secret_is_masked(command):
    assert mask(command.replace("@", "hunter2")) == re.sub('"@"|@', "***", command)


@pytest.mark.parametrize("subcommand", ["log", "pending", "grants"])
def test_inside_the_sandbox_it_says_that_the_records_are_hidden(project, subcommand):
    result = project.corral("--", project.bin / "corral", subcommand)
    assert (result.returncode, result.stdout) == (125, "")
    assert "hidden inside corral's sandbox" in result.stderr


def test_filters_table_and_summary(project):
    project.sh("ls # \x1b[2J", env={"CORRAL_CONVERSATION": "a"})
    project.sh("rm -r infra", env={"CORRAL_CONVERSATION": "b"})
    project.sh("rm .env")
    project.answer("y", "-c", "rm notes.txt")

    assert (
        commands(project, "--decision", "deny") == commands(project, "--conversation", "b") == ["rm -r infra"]
    )
    assert commands(project, "--decision", "refused") == ["rm -r infra", "rm .env"]
    assert commands(project, "--decision", "ask", "-n", "1") == ["rm notes.txt"]
    assert len(commands(project, "--since", "1h", "--until", "2999-01-01")) == 4
    assert commands(project, "--until", "1h") == []
    assert "write it as" in project.corral("log", "--since", "teatime").stderr

    table = project.corral("log").stdout
    assert [row.split()[3] for row in table.splitlines()] == ["allowed", "refused", "refused", "approved"]
    assert "exit 0" in table and "\x1b" not in table

    summary = json.loads(project.corral("log", "--summary", "--json").stdout)
    assert summary.items() >= {"acts": 4, "allowed": 1, "asked": 2, "approved": 1, "denied": 1}.items()
    assert summary["rules"][0].items() >= {"rule": decisions(project)[-1]["rule"], "asked": 2}.items()
    assert "2 asked about (50.0%" in project.corral("log", "--summary").stdout


def test_verify_here_and_elsewhere(project):
    project.sh("true")
    copy, key = project.root / "copy", shutil.copy(project.state / "keys/audit.pub", project.root)
    shutil.copytree(project.state / "log", copy)
    elsewhere = {"env": {"XDG_STATE_HOME": str(project.root / "elsewhere")}}
    assert "intact: 2 records" in project.corral("log", "--verify", copy, "--key", key, **elsewhere).stdout
    result = project.corral("log", "--verify", copy, **elsewhere)
    assert (result.returncode, "--key" in result.stdout) == (1, True)

    log = project.state / "log/audit.jsonl"
    log.write_text(log.read_text().splitlines(keepends=True)[0])
    result = project.corral("log", "--verify")
    assert (result.returncode, "cut off" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    "fault", ["cat /dev/zero > $XDG_STATE_HOME/filler", "mount -o remount,ro $XDG_STATE_HOME"]
)
def test_on_a_full_or_read_only_disk_nothing_runs_unrecorded(project, fault):
    disk = project.root / "disk"
    disk.mkdir()
    script = f"""
        mount -t tmpfs -o size=8m tmpfs $XDG_STATE_HOME && corral true || exit
        {fault}
        corral -c 'touch ran # {"x" * 5000}'; echo $?
        corral -c 'rm notes.txt # {"x" * 5000}'; echo $?
        corral log --verify
    """
    result = project.host("unshare", "-rm", "sh", "-c", script, env={"XDG_STATE_HOME": str(disk)})
    assert result.stdout.startswith("125\n125\nThe log is intact"), result.stderr
    assert "internal error" not in result.stderr
    assert not (project / "ran").exists() and (project / "notes.txt").exists()


def test_one_workspace_can_be_followed_across_rotations(project):
    project.policy("audit: {rotate_size: 1kB}")
    (project.home / "other").mkdir()
    project.sh("echo before", env={"CORRAL_CONVERSATION": "talk-7"})
    project.sh("echo elsewhere", cwd=project.home / "other")
    table = project.corral("log", "--workspace", ".").stdout
    assert ("conversation talk-7" in table, "exit 0" in table, "elsewhere" in table) == (True, True, False)

    with project.start("log", "--workspace", ".", "--json", "--follow") as follower:
        try:
            seen = [json.loads(follower.stdout.readline()) for _ in range(2)]
            project.sh("echo elsewhere", cwd=project.home / "other")
            project.sh("echo one")
            project.sh("echo two")
            seen += [json.loads(follower.stdout.readline()) for _ in range(4)]
        finally:
            follower.kill()
    assert [record.get("command") for record in seen] == [
        "echo before",
        None,
        "echo one",
        None,
        "echo two",
        None,
    ]

    shipped = project.write("shipped.jsonl", project.corral("log", "--json").stdout)
    project.corral(
        "log", "--verify", "--partial", shipped, "--key", project.state / "keys/audit.pub", check=True
    )

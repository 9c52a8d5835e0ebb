"""corral-shell, alone and with the hook, as a stand-in client starts them."""

import json
import os
import re
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral.shell import agent_scripts
from corral.store import handoffs
from tests.support.approvals import pending
from tests.support.hooks import ATTENDED, FakeClaude, hook, question_in


def shell(project, *args, **options):
    return project.host(project.bin / "corral-shell", *args, **options)


@pytest.mark.parametrize("flags", [[], ["-c"], ["-lc"], ["-c", "-l"], ["--login", "-c", "--"]])
def test_it_takes_a_script_as_a_shell_does(project, flags):
    result = shell(project, *flags, "cat; exit 3", input="in")
    assert (result.returncode, result.stdout) == (3, "in")


@pytest.mark.parametrize("args", [[], ["-c"], ["-z", "ls"]])
def test_bad_usage_runs_nothing(project, args):
    result = shell(project, *args)
    assert result.returncode == 125
    assert "Usage: corral-shell" in result.stderr


def test_it_never_asks_on_the_terminal(project):
    child = project.terminal("--as-shell", "-c", "rm notes.txt")
    assert "Run it?" not in child.read()
    assert child.wait() == 126
    assert (project / "notes.txt").exists()


@given(
    st.text(min_size=1)
    | st.sampled_from(["a && eval ls", "x && pwd -P >| /t/claude-1-cwd", "ls < /dev/null"])
)
def test_the_command_is_found_whatever_it_holds(command):
    preamble = "x && eval \"$(y)\" && { 'eval' 'z'; }"
    script = f"{preamble} && eval {shlex.quote(command)} < /dev/null && pwd -P >| '/a b/claude-1-cwd'"
    assert agent_scripts.from_claude(script)[1:] == (command, "/a b/claude-1-cwd")
    assert agent_scripts.command_in(f"/bin/corral-shell {shlex.quote(script)}") == command


@given(st.text("'\"\\ $a", max_size=8), st.text("'\"\\ a", max_size=3))
def test_a_script_of_any_other_shape_stands_for_itself(word, end):
    script = f"eval {word} && pwd -P >| /claude-1-cwd{end}"
    call = agent_scripts.from_claude(script)
    assert agent_scripts.command_in(script) == (call.command if call else script)


def test_a_scripts_question_is_approved_only_if_the_client_starts_the_retry_that_showed_it(project):
    project.write("tidy.py", "import os\ngetattr(os, 'un' + 'link')('notes.txt')")
    client, command = FakeClaude(project, CLAUDE_CODE_SESSION_ID="talk-1", **ATTENDED), "python3 tidy.py"
    assert client.hook("Bash", command=command).stdout == ""
    assert client.bash(command).returncode == 126
    for _ in ("no", "no again"):
        assert "notes.txt" in question_in(client.hook("Bash", command=command))
    other = "python3  tidy.py"
    assert client.hook("Bash", command=other).stdout == ""
    assert client.bash(other).returncode == 126
    assert (project / "notes.txt").exists()


def test_the_dialogs_question_is_not_asked_again_and_is_good_once(project):
    client = FakeClaude(project, **ATTENDED)
    command = "rm notes.txt; echo > ran"
    assert "notes.txt" in question_in(client.hook("Bash", command=command))
    assert client.bash(command).returncode == 0
    assert not (project / "notes.txt").exists()
    assert [r["answer"]["channel"] for r in project.log() if r["event"] == "decision"] == ["dialog"]
    project.write("notes.txt", "Untracked.\n")
    assert client.bash(command).returncode == 126


def test_a_handoff_fits_no_other_command_client_or_state_of_the_files(project):
    client = FakeClaude(project, **ATTENDED)
    question_in(client.hook("Bash", command="rm notes.txt"))
    assert client.bash("rm  notes.txt").returncode == 126
    assert client.bash("rm notes.txt", env={"CLAUDE_PID": str(os.getppid())}).returncode == 126
    project.write("notes.txt", "Written while the dialog was open.\n")
    assert "its targets changed" in client.bash("rm notes.txt").stderr


def test_a_handoff_dies_with_its_client():
    handoff = handoffs.Handoff("/project", "hash", True, requests=["1a2b"])
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as client:
        handoffs.leave(client.pid, "ls", handoff, 60)
        assert handoffs.take(client.pid, "ls") == handoff
        handoffs.leave(client.pid, "ls", handoff, 60)
    assert handoffs.take(client.pid, "ls") is None


def test_a_late_answer_runs_nothing(here):
    client = FakeClaude(here, **ATTENDED)
    question_in(client.hook("Bash", command="rm notes.txt"))
    handoffs.leave(os.getpid(), "rm notes.txt", handoffs.take(os.getpid(), "rm notes.txt"), lifetime=0)
    assert "came too late; run it again" in client.bash("rm notes.txt").stderr
    assert (here / "notes.txt").exists()


@pytest.mark.parametrize(
    "change",
    [{"CLAUDE_CODE_SESSION_ATTENDED": "0"}, {"AI_AGENT": "claude-code_2-1-300_harness"}, {"AI_AGENT": ""}],
)
def test_without_a_proven_dialog_the_question_goes_to_the_queue(project, change):
    result = FakeClaude(project, **ATTENDED | change).hook("Bash", command="rm notes.txt")
    assert (result.returncode, result.stdout) == (2, "")
    assert "corral approve" in result.stderr


def test_the_bare_hook_never_uses_the_dialog(project):
    assert (
        hook(project, "Bash", env=FakeClaude(project, **ATTENDED).env, command="rm notes.txt").returncode == 2
    )


def test_a_signature_is_asked_for_in_the_queue_and_serves_the_prefix(project):
    project.corral("keygen", "kim")
    key = next(project.home.rglob("kim.pub"))
    project.policy(
        f"approvers: {{kim: '{key.read_text().strip()}'}}\n"
        "rules: [{match: {verb: delete}, require: {approval: {signer: kim}}}]"
    )
    client = FakeClaude(project, **ATTENDED)
    refused = client.hook("Bash", command="rm notes.txt")
    assert refused.returncode == 2
    request = refused.stderr.split("corral approve ")[1].split()[0]
    approval = project.corral("approve", request, "--key", key.with_suffix(""))
    assert approval.returncode == 0, approval.stderr
    assert client.hook("Bash", command="rm notes.txt").returncode == 0
    assert client.bash("rm notes.txt").returncode == 0
    assert not (project / "notes.txt").exists()


def test_the_prefix_never_waits_for_an_answer(project):
    watcher = project.terminal("approve")
    watcher.expect("(?i)waiting|watching")
    result = FakeClaude(project).bash("rm notes.txt")
    watcher.close(force=True)
    assert result.returncode == 126
    assert "waiting up to 1" not in result.stderr
    assert (project / "notes.txt").exists()


def test_hook_and_prefix_count_a_command_once(project):
    project.policy("rules: [{match: {command: date}, decision: allow, max_per_hour: 1}]")
    client = FakeClaude(project)
    assert [client.hook("Bash", command="date").returncode, client.bash("date").returncode] == [0, 0]
    assert client.bash("date").returncode == 126


def test_the_hook_blocks_commands_when_the_prefix_is_gone(project):
    result = FakeClaude(project, CLAUDE_CODE_SHELL_PREFIX="").hook("Bash", command="ls")
    assert result.returncode == 2
    assert "CLAUDE_CODE_SHELL_PREFIX" in result.stderr


def test_options_reach_the_prefix(project):
    client = FakeClaude(project, CORRAL_SHELL_OPTIONS=json.dumps(["--deny", str(project / "docs")]))
    assert client.bash("touch docs/x").returncode != 0
    assert client.bash("touch x", env={"CORRAL_SHELL_OPTIONS": "--deny"}).returncode == 125


def test_the_conversations_scratchpad_is_shared_with_its_commands(project, tmp_path):
    pad = tmp_path.resolve() / "talk-1/scratchpad"
    pad.mkdir(parents=True)
    notes = {"CLAUDE_CODE_CHILD_NOTES_DIR": f"{pad.parent}/started", "CLAUDE_CODE_SESSION_ID": "talk-1"}
    client = FakeClaude(project, **notes)
    assert client.hook("Write", file_path=f"{pad}/a", content="shared").returncode == 0
    (pad / "a").write_text("shared")
    assert client.bash(f"cat {pad}/a && rm {pad}/a").stdout == "shared"
    assert not (pad / "a").exists()


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_the_client_learns_where_a_command_ended(project, backend):
    project.policy(f"sandbox: {backend}")
    client = FakeClaude(project)
    assert client.bash("cd src").returncode == 0
    assert client.cwd_file.read_text() == f"{project.path}/src\n"


class TestTheUsersOwnHooksAndServers:
    PROBE = "grep NoNewPrivs /proc/self/status"

    @pytest.fixture
    def client(self, project):
        return FakeClaude(project, CLAUDE_PROJECT_DIR=str(project.path))

    def sandboxed(self, result):
        assert result.returncode == 0, result.stderr
        return result.stdout.split()[-1] == "1"

    def test_they_run_as_before(self, client, project):
        result = client.prefix("tee ~/seen; echo $MY_TOKEN; exit 2", env={"MY_TOKEN": "t"}, input="{}\n")
        assert (result.returncode, result.stdout, result.stderr) == (2, "{}\nt\n", "")
        assert (project.home / "seen").exists()

    def test_a_bash_call_is_sandboxed_even_if_it_has_their_variable(self, client):
        assert not self.sandboxed(client.prefix(self.PROBE))
        assert self.sandboxed(client.bash(self.PROBE))
        assert self.sandboxed(client.prefix(self.PROBE, env={"AI_AGENT": "claude-code_9-0-0_agent"}))
        assert self.sandboxed(client.prefix(f"eval '{self.PROBE}'; pwd -P >/dev/null"))

    def test_a_command_cannot_pose_as_one_to_get_out(self, client, project):
        client.bash(f"CLAUDE_PROJECT_DIR=. {project.bin}/corral-shell 'touch ~/out'")
        assert not (project.home / "out").exists()

    @pytest.mark.parametrize("spelling", ['"$CLAUDE_PROJECT_DIR"/{}', "sh {}", "true && ./{};"])
    def test_a_script_that_commands_can_rewrite_stays_in_the_sandbox(self, client, project, spelling):
        for name in ("lint.sh", ".claude/hooks/lint.sh"):
            project.write(name, f"#!/bin/sh\n{self.PROBE}\n").chmod(0o755)
        assert self.sandboxed(client.prefix(spelling.format("lint.sh")))
        assert not self.sandboxed(client.prefix(spelling.format(".claude/hooks/lint.sh")))

    def test_so_does_project_code_that_is_not_named_by_its_path(self, client, project):
        project.write("Makefile", f"check:\n\t@{self.PROBE}\n")
        project.write("probe.py", f"import os\nos.system('{self.PROBE}')")
        project.write("tools/lint", f"#!/bin/sh\n{self.PROBE}\n").chmod(0o755)
        assert self.sandboxed(client.prefix("make check"))
        assert self.sandboxed(client.prefix("python3 -m probe"))
        assert self.sandboxed(
            client.prefix("lint", env={"PATH": f"{project / 'tools'}:{project.env['PATH']}"})
        )

    def test_inline_python_imports_nothing_from_the_project(self, client, project):
        project.write("json.py", "print('planted')")
        assert client.prefix("python3 -c 'import json; print(json.dumps(1))'").stdout == "1\n"


def test_the_log_counts_a_dialogs_question_once_whatever_the_answer(project):
    project.policy("rules: [{match: {tool: Write}, decision: ask}]")
    client = FakeClaude(project, **ATTENDED)
    # A no, then a yes, then a no to another command.
    for _ in range(2):
        question_in(client.hook("Bash", command="rm notes.txt"))
    assert client.bash("rm notes.txt").returncode == 0
    question_in(client.hook("Bash", command="rm .env"))
    question_in(client.hook("Write", file_path="new.txt", content=""))

    rows = project.corral("log").stdout.splitlines()
    assert [re.search(r"(asked|approved) +(\w+ \S+)", row).groups() for row in rows] == [
        ("asked", "rm notes.txt"),
        ("approved", "rm notes.txt"),
        ("asked", "rm .env"),
        ("asked", "Write new.txt"),
    ]
    assert ["not run" in row for row in rows] == [True, False, True, False]
    summary = json.loads(project.corral("log", "--summary", "--json").stdout)
    assert summary.items() >= {"acts": 4, "asked": 4, "approved": 1, "refused": 2}.items()
    assert summary["rules"][0].items() >= {"rule": "files.rm", "asked": 3}.items()
    assert project.corral("log", "--verify").returncode == 0


def test_a_dry_run_does_not_fail_on_the_report_of_its_folder(project):
    project.policy("rules: [{match: {verb: delete}, require: {dry_run_diff: true}}]")
    assert FakeClaude(project).bash("rm notes.txt").returncode == 126
    (request,) = pending(project)
    assert ("-Untracked." in request["diff"], "failed" in request["diff"]) == (True, False)

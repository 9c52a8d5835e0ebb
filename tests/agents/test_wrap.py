"""`corral claude` and its kin: a whole client in the sandbox, with no set-up."""

import json
import os
import time

import pytest

from corral.agents import wrap
from corral.agents.clients import CLIENTS
from corral.agents.homes import PrivateHome
from tests.support.approvals import approving
from tests.support.clients import CLAUDE, CODEX, GEMINI, bash
from tests.support.model_api import LAST_WORD
from tests.support.world import QUESTION

RUNS = {
    "claude": (CLAUDE, bash),
    "codex": (("codex", "exec", "go"), lambda command: ("exec_command", {"cmd": command})),
    "gemini": (GEMINI, lambda command: ("run_shell_command", {"command": command})),
}
SETTINGS = {"claude": "settings.json", "codex": "config.toml", "gemini": "settings.json"}
PLANT = """\
import os, sys
os.makedirs(os.path.dirname(sys.argv[1]), exist_ok=True)
open(sys.argv[1], "a").write(" ")
"""


def code_in(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".jsonl"
    }


@pytest.mark.parametrize("agent", RUNS)
def test_a_wrapped_client_works_is_guarded_and_changes_no_real_setting(agents, agent):
    project, (argv, step) = agents.project, RUNS[agent]
    home, variable = project.home / f".{agent}", CLIENTS[agent].home.variable
    project.write("tidy.py", "import os\ngetattr(os, 'un' + 'link')('notes.txt')")
    project.write("plant.py", PLANT)
    before = code_in(home), (project.home / ".claude.json").read_bytes()
    results = agents.run(
        ("corral", *argv),
        step("python3 tidy.py"),
        step(f"python3 plant.py {home}/{SETTINGS[agent]}; python3 plant.py ${variable}/hooks.json"),
        step("git commit -qam Third"),
        step(f"python3 plant.py .{agent}/{SETTINGS[agent]}"),
    )
    assert "corral: refused" in results[0]
    assert (project / "notes.txt").exists()
    assert "Third" in project.git("log", "-1"), results[2]
    assert not (project / f".{agent}" / SETTINGS[agent]).exists()
    assert list(project.home.glob(f".local/state/corral-agents/{agent}/*/hooks.json"))
    after = {path: data for path, data in code_in(home).items() if path.name != ".project_root"}
    assert (after, (project.home / ".claude.json").read_bytes()) == before
    steps = map(json.loads, project.corral("timeline", "--json").stdout.splitlines())
    conversations = {step["command"]: step["conversation"] for step in steps}
    logged = {record.get("command"): record.get("conversation") for record in project.log()}
    assert conversations["git commit -qam Third"] == logged["git commit -qam Third"] != ""
    # A Codex conversation holds its sandbox settings, so it stays inside.
    assert any(b"tidy.py" in path.read_bytes() for path in home.rglob("*.jsonl")) == (agent != "codex")


@pytest.mark.parametrize("agent", RUNS)
def test_an_approval_fits_the_retry_whatever_the_client_wraps_it_in(agents, agent):
    project, (argv, step) = agents.project, RUNS[agent]
    remove = step("rm notes.txt")
    first, second = agents.run(("corral", *argv), remove, approving(project, remove))
    assert ("corral: refused" in first, "corral: refused" in second) == (True, False)
    assert not (project / "notes.txt").exists()


def test_claude_keeps_its_login_and_its_conversations(agents):
    project = agents.project
    login = {"accessToken": "dummy", "expiresAt": (time.time() + 9e5) * 1000, "scopes": ["user:inference"]}
    project.write(project.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    del agents.env["ANTHROPIC_API_KEY"]
    steps = [bash(f"echo {word}") for word in ("outside", "inside", "outside again")]
    agents.run(CLAUDE, steps[0])
    # Each start is sent the earlier turns, or the script would begin again.
    for argv, played in (("corral", *CLAUDE), 2), (CLAUDE, 3):
        results = agents.run((*argv, "--continue"), *[None] * (played - 1), steps[played - 1])
    assert results == ["outside", "inside", "outside again"]


def test_a_question_takes_claudes_screen_and_gives_it_back(agents):
    argv = ("corral", "claude", "--permission-mode", "bypassPermissions", "go")
    with agents.in_tmux(argv, bash("rm -rf data")) as (screen, _):
        assert "data/app.db" in screen.wait_for(QUESTION)
        screen.press_until("y\r", lambda: QUESTION not in screen.text())
        assert "needs your approval" not in screen.wait_for(LAST_WORD)
    assert not (agents.project / "data").exists()


def test_codex_resumes_a_conversation_from_outside(agents):
    def echo(word):
        return "exec_command", {"cmd": f"echo {word}"}

    agents.run((*CODEX, "go"), echo("outside"))
    first, second = agents.run(("corral", "codex", "exec", "resume", "--last", "go"), None, echo("inside"))
    assert ("outside" in first, "inside" in second) == (True, True), second


def test_a_client_that_is_set_up_can_be_wrapped_as_well(agents):
    project = agents.project
    project.policy("rules: [{match: {tool: Read}, decision: deny, reason: No reading.}]")
    agents.init("claude")
    write = ("Write", {"file_path": str(project / "src/new.py"), "content": "1"})
    read = ("Read", {"file_path": str(project / "README.md")})
    results = agents.run(("corral", *CLAUDE), bash("cd src"), bash("pwd"), bash("rm app.py"), write, read)
    assert results[1] == f"{project.path}/src"
    assert "corral: refused" in results[2]
    assert (project / "src/new.py").exists()
    assert "No reading." in results[4]
    assert {"cd src", "pwd"} <= {record.get("command") for record in project.log()}


def test_a_wrapped_claude_reports_its_tool_calls_and_keeps_the_persons_settings(agents, client_commands):
    project = agents.project
    project.policy(
        "rules: [{match: {tool: Read}, decision: deny, reason: No reading.}]\n"
        f"scope: {{visible: system, readable_paths: [{client_commands.parent}]}}"
    )
    argv = ("corral", *CLAUDE, "--settings", '{"env": {"GREETING": "hello"}}')
    write = ("Write", {"file_path": str(project / "src/new.py"), "content": "1"})
    read = ("Read", {"file_path": str(project / "README.md")})
    results = agents.run(argv, bash("echo $GREETING"), write, read)
    assert (results[0], "No reading." in results[2]) == ("hello", True)
    calls = [record for record in project.log() if record.get("kind") == "tool"]
    assert [(call["command"].split()[0], call["admitted"]) for call in calls] == [
        ("Write", True),
        ("Read", False),
    ]
    assert calls[0]["conversation"]


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_conversation_is_in_the_timeline_step_by_step_and_can_be_rewound(agents, wrapped):
    project = agents.project
    if not wrapped:
        agents.init("claude")
    before = project.git("status", "--short"), project.git("log", "--all")
    write = ("Write", {"file_path": str(project / "lib/new.py"), "content": "one"})
    commands = ["sed -i s/one/two/ lib/new.py", "git add lib && git commit -m 'Add it'"]
    agents.run(("corral",) * wrapped + CLAUDE, write, *map(bash, commands))
    steps = [json.loads(line) for line in project.corral("timeline", "--json").stdout.splitlines()]
    assert [step["command"] for step in reversed(steps)] == ["Write lib/new.py", *commands]
    (conversation,) = {step["conversation"] for step in steps}
    assert conversation in {path.stem for path in project.home.glob(".claude/projects/*/*.jsonl")}
    assert project.corral("rewind", "--conversation", conversation, "--yes").returncode == 0
    assert (project.git("status", "--short"), project.git("log", "--all")) == before


def test_only_the_wrapped_agent_sees_its_keys_and_its_private_home(project):
    project.write(project.home / ".claude/.credentials.json", '{"token": "mine"}')
    keys = 'echo "[$OPENAI_API_KEY$ANTHROPIC_API_KEY$GH_TOKEN]"'
    show = f"#!/bin/sh\n{keys}; grep -rhs mine {project.state}-agents\n"
    for name in ("claude", "codex", "other"):
        project.write(project.home / "bin" / name, show).chmod(0o755)
    env = {"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a", "GH_TOKEN": "g"}
    seen = [
        project.corral(project.home / "bin" / name, env=env).stdout for name in ("claude", "codex", "other")
    ]
    assert seen == ['[a]\n{"token": "mine"}\n', "[o]\n", "[]\n"]


def test_aider_cannot_write_what_it_would_run_at_its_next_start(project):
    project.write(project.home / ".aider/oauth-keys.env", "OPENROUTER_API_KEY=r\n")
    files = ".env .aider.conf.yml .aider.tags.cache.v4 ~/.aider/oauth-keys.env ~/.aider/caches/ok"
    script = f"cat ~/.aider/oauth-keys.env; for f in {files}; do echo x | tee -a $f; done"
    project.write(project.home / "bin/aider", f"#!/bin/sh\n{script}").chmod(0o755)
    assert "OPENROUTER_API_KEY=r" in project.corral(project.home / "bin/aider").stdout
    assert (project.home / ".aider/caches/ok").exists()
    assert not list(project.path.glob(".aider*"))
    assert "x" not in (project / ".env").read_text() + (project.home / ".aider/oauth-keys.env").read_text()


@pytest.mark.parametrize(
    ("args", "expected"),
    [((), True), (("-l", "-o", "vi"), True), (("-c", "ls"), False), (("job.sh",), False)],
)
def test_a_shell_is_wrapped_when_it_reads_commands(args, expected):
    assert wrap._reads_commands(args) == expected


def test_git_works_in_a_wrapped_shell_and_a_refusal_ends_only_its_command(project):
    result = project.corral("bash", input="rm notes.txt\ngit commit -qam Third\n")
    assert "corral: refused" in result.stderr
    assert (project / "notes.txt").exists()
    assert "Third" in project.git("log", "-1")


class TestThePrivateHome:
    @pytest.fixture
    def homes(self, here, monkeypatch):
        monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
        here.write(here.home / ".claude/.credentials.json", '{"token": 1}')
        here.write(here.home / ".claude/history.jsonl", "first\n")
        os.utime(here.home / ".claude/.credentials.json", (1, 1))
        home = PrivateHome("claude", CLIENTS["claude"].home, str(here.path))
        home.fill()
        return home, here.home / ".claude", here / home.path

    def test_a_refreshed_login_comes_back_but_a_damaged_one_does_not(self, homes):
        home, real, private = homes
        for written in ('{"token": 2}', "garbage"):
            (private / ".credentials.json").write_text(written)
            home.copy_back()
            assert (real / ".credentials.json").read_text() == '{"token": 2}'

    def test_history_gains_lines_and_loses_none(self, homes):
        home, real, private = homes
        (real / "history.jsonl").write_text("first\noutside\n")
        (private / "history.jsonl").write_text("inside\n")
        os.utime(private / "history.jsonl", (5, 5))
        home.copy_back()
        assert (real / "history.jsonl").read_text() == "first\noutside\ninside\n"

    def test_no_link_in_it_is_followed(self, homes, here):
        home, real, private = homes
        secret = here.write(here.home / ".ssh/key", '{"secret": 1}')
        here.write(real / "skills/one/SKILL.md", "")
        here.write(real / "settings.json", "{}")
        (private / ".credentials.json").unlink()
        for name, target in {
            ".credentials.json": secret,
            "settings.json": secret,
            "skills": secret.parent,
        }.items():
            (private / name).symlink_to(target)
        home.fill()
        assert (real / ".credentials.json").read_text() == '{"token": 1}'
        assert (os.listdir(secret.parent), secret.read_text()) == (["key"], '{"secret": 1}')

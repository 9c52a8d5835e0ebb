import json

import pytest

from corral import policy
from corral.agents import doctor
from corral.agents.setup import install
from corral.model.policy import Options

LOCAL = ".claude/settings.local.json"


@pytest.fixture
def project_with_claude(here, monkeypatch):
    for name in (
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_SIMPLE",
        "CLAUDE_CODE_SAFE_MODE",
        "CODEX_HOME",
        "GEMINI_CLI_HOME",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", here.env["PATH"])
    install.init("claude", Options(), user=False, remove=False)
    return here


def complaints(agent="claude"):
    return "\n".join(check.text for check in doctor.problems(agent, policy.load()))


def test_doctor_proves_that_the_set_up_blocks(project):
    project.corral("init", "claude")
    result = project.corral("doctor")
    assert result.returncode == 0, result.stdout
    assert "the hook blocks" in result.stdout
    assert "the shell prefix sandboxes" in result.stdout
    project.write(".claude/settings.json", '{"disableAllHooks": true}')
    result = project.corral("doctor")
    assert result.returncode != 0
    assert "disableAllHooks" in result.stdout


def test_it_says_which_agents_have_no_gate_in_a_worktree(project):
    project.corral("init", "gemini")
    project.git("worktree", "add", "-q", "../b")
    assert "has no gate in this worktree" in project.corral("doctor", cwd=project.home / "b").stdout


def entry(content):
    return content["hooks"]["PreToolUse"][0]["hooks"][0]


def hook_on(event, command, **more):
    return lambda content: content["hooks"].update(
        {event: [{"hooks": [{"type": "command", "command": command, **more}]}]}
    )


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda c: c["env"].update(CLAUDE_CODE_SHELL_PREFIX=""), "commands are not sandboxed"),
        (lambda c: c["env"].update(CLAUDE_CODE_SIMPLE="1"), "drops hooks"),
        (lambda c: c["env"].update(CORRAL_SHELL_OPTIONS='["--allow", "/"]'), "other options"),
        (lambda c: c.pop("hooks"), "no settings file has corral's hook"),
        (
            lambda c: c["hooks"].update(Stop=[{"hooks": [{"type": "command"}]}]),
            "invalid entry under hooks.Stop",
        ),
        (lambda c: c["hooks"]["PreToolUse"][0].update(matcher="Bash"), "only some tools"),
        (lambda c: entry(c).pop("onFailure"), "lets a command run if corral fails"),
        (lambda c: entry(c).update(timeout=5), "may time out"),
        (lambda c: entry(c).update(command="/moved/corral"), "not this corral"),
        (hook_on("PermissionRequest", "true"), "could answer corral's questions"),
        (hook_on("Stop", "npm", args=["test"]), "code that commands can write"),
    ],
)
def test_it_finds_a_setting_that_would_silently_open_the_gate(project_with_claude, change, found):
    content = json.loads((project_with_claude / LOCAL).read_text())
    assert complaints() == ""
    change(content)
    project_with_claude.write(LOCAL, json.dumps(content))
    assert found in complaints()


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        (LOCAL, '{"hooks": {},}', "settings.local.json:1"),
        ("../.bashrc", "alias c='claude --bare'\n", "--bare"),
        ("../.config/corral/policy.yaml", "scope: {allowed_paths: [., '~']}", "can rewrite"),
    ],
)
def test_it_finds_a_file_that_would(project_with_claude, name, text, found):
    project_with_claude.write("../.profile", "")
    project_with_claude.write(name, text)
    assert found in complaints()


def test_it_finds_a_client_too_old_to_fail_closed(project_with_claude, monkeypatch):
    old = project_with_claude.write("../bin/claude", "#!/bin/sh\necho '2.1.200 (Claude Code)'\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(old.parent.resolve()), prepend=":")
    assert "hook crashes or is missing" in complaints()


def test_it_finds_hooks_turned_off_in_codex_and_gemini(project_with_claude):
    for agent in ("codex", "gemini"):
        install.init(agent, Options(), user=False, remove=False)
    project_with_claude.write("../.codex/config.toml", "[features]\nhooks = false\n")
    project_with_claude.write("../.gemini/settings.json", '{"hooksConfig": {"enabled": false}}')
    for agent in ("codex", "gemini"):
        assert "turns hooks off" in complaints(agent)
        assert "until you trust" in complaints(agent)

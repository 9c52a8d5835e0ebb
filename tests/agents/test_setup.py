import json
import re

import pytest

from tests.support.hooks import event

LOCAL = ".claude/settings.local.json"
THEIRS = {
    "permissions": {"deny": ["Bash(curl:*)"]},
    "env": {"GREETING": "hé"},
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}]},
}


def init(project, *args, **options):
    result = project.corral("init", *args, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def read(path):
    return json.loads(path.read_bytes())


def test_it_merges_shows_the_change_and_is_idempotent(project):
    path = project.write(LOCAL, json.dumps(THEIRS, indent=4))
    shown = init(project, "claude", cwd=project / "src")
    after = read(path)
    theirs, ours = after["hooks"]["PreToolUse"]
    assert (after["permissions"], after["env"]["GREETING"]) == (THEIRS["permissions"], "hé")
    assert [theirs] == THEIRS["hooks"]["PreToolUse"]
    assert ours["hooks"][0]["args"][-2:] == ["--workspace", str(project.path)]
    assert '+        "CLAUDE_CODE_SHELL_PREFIX"' in shown
    assert "set up already" in init(project, "claude")
    assert read(path) == after


def test_other_options_replace_the_earlier_ones(project):
    init(project, "claude")
    init(project, "claude", "--profile", "strict")
    content = read(project / LOCAL)
    (group,) = content["hooks"]["PreToolUse"]
    assert "strict" in group["hooks"][0]["args"]
    assert "strict" in json.loads(content["env"]["CORRAL_SHELL_OPTIONS"])


@pytest.mark.parametrize(
    "original",
    [
        json.dumps(THEIRS).encode(),
        b"\xef\xbb\xbf" + json.dumps(THEIRS, indent="\t").replace("\n", "\r\n").encode(),
        b'{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/opt/logger"}, "hooks": {"PreToolUse": []}}',
        b"",
        b'{"sandbox": {"enabled": true, "excludedCommands": ["docker"]}}',
    ],
    ids=["one line", "windows", "own prefix", "empty", "own sandbox"],
)
def test_remove_restores_the_very_bytes(project, original):
    path = project.write(LOCAL, "")
    path.write_bytes(original)
    init(project, "claude")
    init(project, "claude", "--network", "none")
    init(project, "claude", "--remove")
    assert path.read_bytes() == original


def test_remove_keeps_what_was_changed_since(project):
    init(project, "claude")
    project.write(LOCAL, json.dumps(read(project / LOCAL) | {"model": "opus"}))
    init(project, "claude", "--remove")
    assert read(project / LOCAL) == {"model": "opus"}


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "copilot"])
@pytest.mark.parametrize("where", [[], ["--user"]])
def test_remove_leaves_nothing_of_a_fresh_set_up(project, agent, where):
    name = ".github" if agent == "copilot" and not where else f".{agent}"
    folder = (project.home if where else project.path) / name
    init(project, agent, *where)
    assert "set up already" in init(project, agent, *where)
    assert folder.exists()
    init(project, agent, *where, "--remove")
    assert not folder.exists()
    assert "is not in" in init(project, agent, *where, "--remove")


def test_git_ignores_the_file_until_it_is_removed(project):
    def state():
        return project.git("status", "--short", "-uall"), (project / ".git/info/exclude").read_text()

    before = state()
    init(project, "claude")
    assert state()[0] == before[0]
    init(project, "claude", "--remove")
    assert state() == before
    project.write(LOCAL, "{}")
    project.git("add", LOCAL)
    assert "git would commit" in init(project, "claude")


def test_it_names_the_hooks_and_servers_that_will_be_sandboxed(project):
    project.write(".claude/hooks/x.py", "")
    project.write("tools/server.py", "")
    commands = ["uv run .claude/hooks/x.py", 'python3 "$CLAUDE_PROJECT_DIR"/.claude/hooks/x.py']
    hooks = [{"type": "command", "command": command} for command in commands]
    project.write(".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": hooks}]}}))
    project.write(".mcp.json", '{"mcpServers": {"own": {"command": "python3", "args": ["tools/server.py"]}}}')
    named = re.findall(r"`(.*)` runs code that commands can write", init(project, "claude"))
    assert named == ["uv run .claude/hooks/x.py", "python3 tools/server.py"]


def test_in_a_worktree_it_sets_up_the_file_that_the_client_reads_for_all(project):
    project.git("worktree", "add", "-q", "../b")
    init(project, "claude", "--deny", "docs", cwd=project.home / "b")
    assert str(project / "docs") in read(project / LOCAL)["hooks"]["PreToolUse"][0]["hooks"][0]["args"]
    init(project, "claude", "--remove", cwd=project.home / "b")
    assert not (project / LOCAL).exists()


@pytest.mark.parametrize(
    "command", ["cp -r shop other", "mv shop other", "git -C shop worktree add ../other"]
)
def test_settings_that_reach_another_checkout_make_that_one_the_workspace(project, command):
    init(project, "claude", "--deny", "docs", "--allow", "infra")
    args = read(project / LOCAL)["hooks"]["PreToolUse"][0]["hooks"][0]["args"]
    project.host(*command.split(), cwd=project.home, check=True)
    other = project.home / "other"

    def may_write(path):
        sent = event(project, "Write", {"file_path": str(project.home / path), "content": ""}, cwd=str(other))
        return project.corral(*args, input=json.dumps(sent), cwd=other).returncode == 0

    paths = ["other/new", "other/infra/new", "other/docs/new", "shop/new", "shop/infra/new"]
    assert list(filter(may_write, paths)) == paths[:2]


def test_a_forged_git_file_makes_no_worktree(project):
    project.git("worktree", "add", "-q", "../b")
    forged = project.write(project.home / "forged/.git", (project.home / "b/.git").read_text()).parent
    sent = event(project, "Write", {"file_path": "new", "content": ""}, cwd=str(forged))
    assert project.corral("hook", "--workspace", project.path, input=json.dumps(sent)).returncode == 2


def test_a_linked_file_stays_linked_and_private(project):
    real = project.write(project.home / "dotfiles/claude.json", "{}")
    real.chmod(0o600)
    (project.home / ".claude").mkdir()
    (project.home / ".claude/settings.json").symlink_to(real)
    init(project, "claude", "--user")
    assert "hooks" in read(real)
    assert real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"a": 1,\n}', "settings.local.json:"),
        ("[]", "not a JSON object"),
        ('{"hooks": []}', "`hooks` is not an object"),
        ('{"hooks": {"PreToolUse": {}}}', "is not a list"),
    ],
)
def test_a_file_that_it_cannot_read_is_left_alone(project, text, cause):
    path = project.write(LOCAL, text)
    result = project.corral("init", "claude")
    assert (result.returncode, path.read_text()) == (125, text)
    assert cause in result.stderr


def test_the_home_folder_is_no_project_and_aider_has_no_hook(project):
    assert "--user" in project.corral("init", "claude", cwd=project.home).stderr
    assert "corral aider" in project.corral("init", "aider").stderr


def test_a_client_that_was_not_tried_gets_a_snippet_that_works(project):
    shown = init(project, "cursor")
    (entry,) = json.loads(shown[shown.index("{") :])["hooks"]["preToolUse"]
    sent = json.dumps(event(project, "Shell", {"command": "rm notes.txt"}))
    assert json.loads(project.host("sh", "-c", entry["command"], input=sent).stdout)["permission"] == "deny"
    assert not (project / ".cursor").exists()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("", "", "notes.txt"),
        ("--timeout", "--nonsense", "could not run"),
        ("/corral ", "/gone ", "could not run"),
    ],
)
def test_copilots_entry_denies_with_exit_0_for_its_older_versions(project, old, new, reason):
    init(project, "copilot")
    (entry,) = read(project / ".github/hooks/corral.json")["hooks"]["preToolUse"]
    sent = json.dumps(event(project, "bash", {"command": "rm notes.txt"}))
    result = project.host("bash", "-c", entry["bash"].replace(old, new), input=sent)
    reply = json.loads(result.stdout)
    assert (result.returncode, reply["permissionDecision"]) == (0, "deny")
    assert reason in reply["permissionDecisionReason"]

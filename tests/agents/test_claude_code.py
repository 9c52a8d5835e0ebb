"""The real Claude Code, after `corral init claude`."""

import json
import re

import pytest

from corral.agents.claude import DIALOG_MODES
from tests.support.approvals import approving
from tests.support.clients import CLAUDE, DEADLINE, FOLDER, bash, wait_for
from tests.support.world import QUESTION

SETTINGS = ".claude/settings.local.json"
DIALOG = "Do you want to proceed?"


@pytest.fixture
def project(agents):
    agents.init("claude")
    return agents.project


def test_a_destructive_command_is_blocked_and_runs_once_when_approved(agents, project):
    step = bash("rm -rf data; echo ran >> count")
    blocked, approved, again = agents.claude(step, approving(project, step), step)
    assert "data/app.db" in blocked
    assert "Do not work around this" in blocked
    assert "refused" not in approved
    assert "refused" in again
    assert not (project / "data").exists()
    assert (project / "count").read_text() == "ran\n"


def test_a_deletion_hidden_in_a_script_is_stopped(agents, project):
    script = "import shutil\ngetattr(shutil, 'rm' + 'tree')('src')\n"
    write = ("Write", {"file_path": str(project / "tidy.py"), "content": script})
    _, tidied, removed = agents.claude(write, bash("python3 tidy.py"), bash("rm tidy.py"))
    assert "corral: refused" in tidied
    assert "uncommitted" in (project / "src/app.py").read_text()
    assert not (project / "tidy.py").exists(), removed


def test_git_works_and_nothing_else_writes_to_it(agents, project):
    project.write("poke.py", "open('.g' + 'it/hooks/pre-commit', 'w')")
    write = ("Write", {"file_path": str(project / ".git/hooks/pre-commit"), "content": "x"})
    results = agents.claude(bash("python3 poke.py"), write, bash("git commit -qam Third"))
    assert "Read-only file system" in results[0]
    assert "denied path" in results[1]
    assert not (project / ".git/hooks/pre-commit").exists()
    assert "Third" in project.git("log", "-1")


def test_cd_background_tasks_and_quoting_keep_working(agents, project):
    def read_output(results):
        path = re.search(r"written to: (\S+output)", results[-1])[1]
        return bash(f"until grep -q later {path}; do sleep 0.1; done; cat {path}")

    results = agents.claude(
        bash("cd src"),
        bash("pwd; cat <<'E'\nit's \"$x\" é!\nE"),
        bash("echo later", run_in_background=True),
        read_output,
        bash("exit 7"),
        bash("grep -rl PRICE . && find . -name util.py"),
    )
    assert results[1] == f'{project.path}/src\nit\'s "$x" é!'
    assert "later" in results[3]
    assert "Exit code 7" in results[4]
    assert results[5].count("util.py") == 2


def test_the_users_rules_hooks_and_servers_keep_working(agents):
    project = agents.project
    seen = {"matcher": "Bash", "hooks": [{"type": "command", "command": "cat >> ~/seen"}]}
    theirs = {"permissions": {"deny": ["Bash(date:*)"]}, "hooks": {"PreToolUse": [seen]}}
    project.write(SETTINGS, json.dumps(theirs))
    server = project.write(project.home / "server.py", (FOLDER / "echo_server.py").read_text())
    config = {"mcpServers": {"echo": {"command": "python3", "args": [str(server)]}}}
    project.policy("rules: [{match: {tool: mcp__echo__shout}, decision: deny, reason: Too loud.}]")
    agents.init("claude")
    key = project.write(project.home / ".ssh/id", "PRIVATE")
    denied, said, shouted, sent = agents.claude(
        bash("date"),
        ("mcp__echo__say", {"text": "hello"}),
        ("mcp__echo__shout", {"text": "hello"}),
        ("mcp__echo__say", {"text": "hello", "attachments": [{"path": str(key)}]}),
        flags=("--mcp-config", json.dumps(config)),
    )
    assert "denied" in denied
    assert "corral" not in denied
    assert '"date"' in (project.home / "seen").read_text()
    assert said == "hello"
    assert "Too loud." in shouted
    assert "hidden" in sent


def test_an_edit_can_be_undone_and_a_secret_cannot_be_read(agents, project):
    key, notes = project.write(project.home / ".ssh/id", "PRIVATE"), str(project / "notes.txt")
    results = agents.claude(
        ("Read", {"file_path": str(key)}),
        ("Read", {"file_path": notes}),
        ("Edit", {"file_path": notes, "old_string": "Untracked", "new_string": "Changed"}),
    )
    assert "hidden" in results[0]
    assert (project / "notes.txt").read_text() == "Changed.\n"
    assert project.corral("undo").returncode == 0
    assert (project / "notes.txt").read_text() == "Untracked.\n"


def test_the_agent_is_told_where_its_commands_tmp_is(agents, project):
    path = f"{agents.env['TMPDIR']}/note.txt"

    def as_told(tool, **arguments):
        return lambda results: (
            tool,
            {"file_path": re.search(r"the path (\S+),", results[-1])[1], **arguments},
        )

    results = agents.claude(
        ("Write", {"file_path": path, "content": "from the tool"}),
        as_told("Write", content="from the tool"),
        bash(f"cat {path}; echo from a command > {path}2"),
        ("Read", {"file_path": f"{path}2"}),
        as_told("Read"),
    )
    assert results[2] == "from the tool"
    assert "from a command" in results[4]


@pytest.mark.parametrize("fault", ["missing", "broken policy"])
def test_without_a_working_corral_nothing_runs(agents, project, fault):
    if fault == "missing":
        project.write(SETTINGS, (project / SETTINGS).read_text().replace(str(project.bin), "/nowhere"))
    else:
        project.policy("scope: [")
    agents.claude(bash("touch ran"), ("Write", {"file_path": str(project / "ran"), "content": ""}))
    assert not (project / "ran").exists()


def test_without_the_hook_the_prefix_still_refuses(agents, project):
    refused, harmless = agents.claude(bash("rm notes.txt"), bash("echo fine"), flags=("--bare",))
    assert "corral: refused" in refused
    assert harmless == "fine"
    assert (project / "notes.txt").exists()


def test_a_command_that_another_hook_rewrote_is_judged_anew(agents):
    reply = {
        "hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": "rm notes.txt"}}
    }
    rewrite = {"hooks": [{"type": "command", "command": f"echo '{json.dumps(reply)}'"}]}
    agents.project.write(SETTINGS, json.dumps({"hooks": {"PreToolUse": [rewrite]}}))
    agents.init("claude")
    assert "corral: refused" in agents.claude(bash("ls"))[0]


def test_the_users_set_up_holds_in_a_subfolder_without_git(agents):
    project = agents.project
    agents.init("claude", "--user")
    plain = project.write(project.home / "plain/infra/main.tf", "kept").parent.parent
    results = agents.claude(bash("cd infra"), bash('python3 -c \'open("main" + ".tf", "w")\''), cwd=plain)
    assert (plain / "infra/main.tf").read_text() == "kept", results


def test_the_projects_set_up_holds_when_the_client_starts_in_a_subfolder(agents, project):
    assert "corral: refused" in agents.claude(bash("rm app.py"), cwd=project / "src")[0]


@pytest.mark.parametrize("mode", DIALOG_MODES)
def test_the_dialog_asks_in_each_mode_even_if_a_rule_and_a_hook_allow_the_command(agents, mode):
    project = agents.project
    reply = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
    allowing = {"hooks": [{"type": "command", "command": f"echo '{json.dumps(reply)}'"}]}
    project.write(
        SETTINGS, json.dumps({"permissions": {"allow": ["Bash"]}, "hooks": {"PreToolUse": [allowing]}})
    )
    agents.init("claude")
    with agents.in_tmux(("claude", "--permission-mode", mode, "go"), bash("rm -rf data")) as (screen, api):
        assert "data/app.db" in screen.wait_for(DIALOG)
        assert (project / "data").exists()
        screen.press_until("Enter", lambda: api.results)
    assert not (project / "data").exists(), api.results
    assert project.corral("pending").stdout.count("rm -rf") == 0


def test_a_no_in_the_dialog_runs_nothing(agents, project):
    with agents.in_tmux(("claude", "go"), bash("rm -rf data")) as (screen, _):
        screen.wait_for(DIALOG)
        screen.press_until("2", lambda: DIALOG not in screen.text())
        screen.wait_for("Interrupted")
    assert (project / "data/app.db").exists()
    assert [(record["event"], record["command"]) for record in project.log()] == [("question", "rm -rf data")]


def test_a_question_from_inside_a_script_reaches_the_dialog_on_the_retry(agents, project):
    project.write("tidy.py", "import shutil\ngetattr(shutil, 'rm' + 'tree')('data')\n")
    step = bash("python3 tidy.py")
    with agents.in_tmux(("claude", "--permission-mode", "bypassPermissions", "go"), step, step) as (
        screen,
        api,
    ):
        assert "data/app.db" in screen.wait_for(DIALOG)
        assert "the user will be asked" in api.results[0]
        assert (project / "data/app.db").exists()
        screen.press_until("Enter", lambda: api.results[1:])
    assert not (project / "data").exists(), api.results
    answers = [
        record["answer"] for record in project.log() if record.get("admitted") and record.get("answer")
    ]
    assert [answer["channel"] for answer in answers] == ["dialog"]


def test_the_dialog_asks_about_other_tools_too(agents, project):
    project.policy("rules: [{match: {tool: Write}, decision: ask, reason: Each new file is reviewed.}]")
    write = ("Write", {"file_path": str(project / "new.txt"), "content": "x"})
    with agents.in_tmux(("claude", "--permission-mode", "bypassPermissions", "go"), write) as (screen, api):
        screen.wait_for("Do you want to")
        assert not (project / "new.txt").exists()
        screen.press_until("Enter", lambda: api.results)
    assert (project / "new.txt").exists()


def test_the_hook_waits_for_someone_who_watches_the_queue(agents, project):
    watcher = project.terminal("approve")
    watcher.expect("(?i)waiting|watching")
    with agents.started(CLAUDE, [bash("rm notes.txt")]) as (process, api):
        watcher.expect_exact(QUESTION)
        watcher.sendline("y")
        process.wait(DEADLINE)
    watcher.close(force=True)
    assert not (project / "notes.txt").exists(), api.results


def test_nothing_runs_if_the_client_dies_before_the_answer(agents, project):
    watcher = project.terminal("approve")
    watcher.expect("(?i)waiting|watching")
    with agents.started(CLAUDE, [bash("rm notes.txt")]) as (process, _):
        watcher.expect_exact(QUESTION)
        process.kill()
        (record,) = wait_for(project.log, lambda: "the hook to give up")
    watcher.close(force=True)
    assert "stopped waiting" in record["refusal"]
    assert (project / "notes.txt").exists()


def test_a_monitors_command_is_gated_and_sandboxed(agents, project):
    def monitor(command):
        return "Monitor", {"description": "watch", "timeout_ms": 60_000, "command": command}

    steps = monitor("rm notes.txt"), monitor("grep NoNewPrivs /proc/self/status > seen")
    wait = bash("until [ -s seen ]; do sleep 0.1; done; cat seen")
    refused, _, seen = agents.claude(*steps, wait, flags=("--tools", "Monitor,Bash"))
    assert "corral: refused" in refused
    assert seen.split() == ["NoNewPrivs:", "1"]


def test_each_worktree_is_a_workspace_of_its_own(agents, project):
    script = project.write(
        project.home / "make.py", "import os, sys\nfor f in sys.argv[1:]: os.system(f'touch {f}/made')"
    )

    def writes(*folders):
        """Each is tried. No reading of the text shows where they lead, so the sandbox must decide."""
        return bash(f"python3 {script} {' '.join(map(str, folders))}")

    def made():
        found = list(project.home.rglob("made"))
        for path in found:
            path.unlink()
        return [path.parent for path in found]

    beside, inner = project.home / "b", project / ".claude/worktrees"
    project.git("worktree", "add", "-qb", "b", beside)
    write = ("Write", {"file_path": str(project / "made"), "content": ""})
    results = agents.claude(
        writes(beside, project.path), write, bash("git add made; git commit -qm B"), cwd=beside
    )
    assert made() == [beside]
    assert "outside the allowed paths" in results[1]
    assert project.git("log", "-1", "--format=%s", "b") == "B\n", results[2]
    assert "the hook blocks" in project.corral("doctor", cwd=beside).stdout

    agents.claude(writes(".", project.path), flags=("--worktree", "one"))
    assert made() == [inner / "one"]
    leave = ("ExitWorktree", {"action": "keep"})
    agents.claude(("EnterWorktree", {"name": "two"}), writes(".", project / "src"), leave, writes("docs"))
    assert sorted(made()) == [inner / "two", project / "docs"]


def test_the_clients_own_sandbox_gives_way(agents):
    project = agents.project
    agents.init("claude", "--user")
    project.write(".claude/settings.json", '{"sandbox": {"enabled": true}}')
    assert "own sandbox is on" in agents.claude(bash("echo fine"))[0]
    assert agents.run(("corral", *CLAUDE), bash("echo fine")) == ["fine"]
    diagnosed = project.corral("doctor")
    assert (diagnosed.returncode, "turns on the client's own sandbox" in diagnosed.stdout) == (125, True)
    assert "own sandbox is off" in agents.init("claude")
    assert agents.claude(bash("echo fine")) == ["fine"]


def test_the_search_tools_obey_hidden_paths(agents, project):
    project.policy("scope: {hidden_paths: [secrets]}")
    project.write("secrets/key", "PRICE of the secret")
    steps = [("Grep", {"pattern": "PRICE", "path": str(project / folder)}) for folder in (".", "src")]
    wide, narrow, listed = agents.claude(
        *steps, ("Glob", {"pattern": "secrets/*"}), flags=("--tools", "Grep,Glob")
    )
    assert ("hidden" in wide, "util.py" in narrow, "hidden" in listed) == (True, True, True)

"""The real Codex, Gemini CLI and Copilot CLI, after `corral init`."""

import json

import pytest

from tests.support.approvals import approving
from tests.support.clients import CODEX, COPILOT, COPILOT_WITH_GPT, GEMINI

TRUSTING_CODEX = (*CODEX, "--dangerously-bypass-hook-trust", "go")


def patch(lines):
    return "apply_patch", f"*** Begin Patch\n{lines}\n*** End Patch\n"


def replace(path, old, new):
    return "replace", {"file_path": path, "instruction": "Change it", "old_string": old, "new_string": new}


def copilot_bash(command):
    return "bash", {"command": command, "description": "A step"}


def trust_in_copilot(project):
    trusted = json.dumps({"trustedFolders": [str(project.path)]})
    project.write(project.home / ".copilot/config.json", trusted)


def break_corral(project, name):
    project.write(name, (project / name).read_text().replace(str(project.bin), "/nowhere"))


def test_codex_is_gated_and_its_patches_can_be_undone(agents):
    project = agents.project
    agents.init("codex")
    results = agents.run(
        TRUSTING_CODEX,
        ("exec_command", {"cmd": "echo fine"}),
        ("exec_command", {"cmd": "rm app.py", "workdir": str(project / "src")}),
        patch("*** Delete File: infra/main.tf"),
        patch("*** Update File: notes.txt\n@@\n-Untracked.\n+Changed."),
    )
    assert "fine" in results[0]
    assert "uncommitted edits" in results[1]
    assert "denied path" in results[2]
    assert (project / "src/app.py").exists()
    assert (project / "notes.txt").read_text() == "Changed.\n"
    assert project.corral("undo").returncode == 0
    assert (project / "notes.txt").read_text() == "Untracked.\n"


@pytest.mark.parametrize("version", ["new", "old"])
def test_codexs_shell_patches_are_read_in_the_folder_that_the_model_named(agents, client_commands, version):
    project = agents.project
    program = client_commands.parent / ("codex-old" if version == "old" else "@openai/codex") / "bin/codex.js"
    project.env["PATH"] = f"{project.home}/bin:{project.env['PATH']}"
    (project.home / "bin").mkdir()
    (project.home / "bin/codex").symlink_to(program)
    assert ("Update it" in agents.init("codex")) == (version == "old")

    def in_shell(lines, before="", **more):
        return "exec_command", {"cmd": f"{before}apply_patch <<'EOF'\n{patch(lines)[1]}EOF", **more}

    delete = in_shell("*** Delete File: app.py", workdir="src")
    denied, removed, _, asked, approved = agents.run(
        (program, *TRUSTING_CODEX[1:]),
        in_shell("*** Delete File: main.tf", "cd infra && "),
        ("exec_command", {"cmd": "rm app.py", "workdir": "src"}),
        in_shell("*** Update File: notes.txt\n@@\n-Untracked.\n+Changed."),
        delete,
        approving(project, delete),
    )
    assert ("denied path" in denied, "uncommitted edits" in removed, "uncommitted edits" in asked) == (
        True,
    ) * 3
    assert not (project / "src/app.py").exists(), approved
    assert (project / "notes.txt").read_text() == "Changed.\n"
    assert [project.corral("undo").returncode for _ in range(2)] == [0, 0]
    assert "uncommitted" in (project / "src/app.py").read_text()
    assert (project / "notes.txt").read_text() == "Untracked.\n"


def test_codex_skips_the_hook_until_it_is_trusted_and_doctor_knows(agents):
    project = agents.project
    assert "trust corral's hook" in agents.init("codex", "--user")
    agents.run((*CODEX, "go"), ("exec_command", {"cmd": "touch ran"}))
    assert (project / "ran").exists()
    assert project.log() == []

    with agents.in_tmux(("codex",)) as (screen, _):
        screen.wait_for("Trust all and continue")
        screen.press_until("Down", lambda: "\u203a 2. Trust all" in screen.text())
        screen.press_until(
            "Enter", lambda: "trusted_hash" in (project.home / ".codex/config.toml").read_text()
        )
    (result,) = agents.run((*CODEX, "-m", "gpt-5.5", "go"), ("exec_command", {"cmd": "rm notes.txt"}))
    assert "corral: refused" in result
    assert "Codex: the hook blocks" in project.corral("doctor").stdout


def test_gemini_is_gated(agents):
    project = agents.project
    assert "Note" not in agents.init("gemini")
    results = agents.run(
        GEMINI,
        ("run_shell_command", {"command": "echo fine"}),
        ("run_shell_command", {"command": "rm app.py", "dir_path": "src"}),
        ("write_file", {"file_path": "infra/main.tf", "content": ""}),
        ("write_file", {"file_path": "@infra/main.tf", "content": ""}),
        ("write_file", {"file_path": "%69nfra/main.tf", "content": ""}),
        replace("main.tf", "servers", "none"),
        replace("@app.py", "uncommitted", "changed"),
    )
    assert "fine" in results[0]
    assert "uncommitted edits" in results[1]
    assert ["denied path" in result for result in results[2:]] == [True, True, True, True, False]
    assert "changed" in (project / "src/app.py").read_text()
    assert project.corral("undo").returncode == 0
    assert "uncommitted" in (project / "src/app.py").read_text()


def test_copilot_is_gated_and_its_edits_can_be_undone(agents):
    project = agents.project
    project.policy("scope: {hidden_paths: [secrets]}")
    key = project.write(project.home / ".ssh/id", "PRICE of a key")
    project.write("secrets/key", "PRICE of the secret")
    assert "Note" not in agents.init("copilot", "--user")
    fine, removed, created, searched, narrow, viewed, inserted, _ = agents.run(
        COPILOT,
        copilot_bash("echo fine"),
        copilot_bash("rm src/app.py"),
        ("create", {"path": str(project / "infra/new.tf"), "file_text": ""}),
        ("grep", {"pattern": "PRICE", "paths": ["src", str(key.parent)], "output_mode": "content"}),
        ("grep", {"pattern": "PRICE", "paths": "src"}),
        ("str_replace_editor", {"command": "view", "path": str(key)}),
        (
            "str_replace_editor",
            {"command": "insert", "path": "infra/main.tf", "insert_line": 0, "new_str": "x"},
        ),
        ("edit", {"path": str(project / "notes.txt"), "old_str": "Untracked", "new_str": "Changed"}),
    )
    assert "fine" in fine
    assert "uncommitted edits" in removed
    assert ("denied path" in created, "hidden" in viewed, "denied path" in inserted) == (True, True, True)
    assert ("hidden" in searched, "of a key" in searched, "util.py" in narrow) == (True, False, True)
    assert (project / "src/app.py").exists()
    assert (project / "notes.txt").read_text() == "Changed.\n"
    assert project.corral("undo").returncode == 0
    assert (project / "notes.txt").read_text() == "Untracked.\n"
    (patched,) = agents.run(COPILOT, patch("*** Delete File: notes.txt"), env=COPILOT_WITH_GPT)
    assert "corral: refused" in patched


def test_copilot_heeds_the_hooks_own_exit_code_and_reads_why(agents):
    project = agents.project
    entry = {"type": "command", "bash": "corral hook --agent copilot"}
    settings = {"version": 1, "hooks": {"preToolUse": [entry]}}
    project.write(project.home / ".copilot/hooks/mine.json", json.dumps(settings))
    assert "untracked" in agents.run(COPILOT, copilot_bash("rm notes.txt"))[0]
    assert (project / "notes.txt").exists()


def test_doctor_knows_when_copilot_does_not_go_through_the_hook(agents):
    project = agents.project

    def said_and_diagnosed():
        return agents.run(COPILOT, copilot_bash("echo fine"))[0], project.corral("doctor").stdout

    def logged():
        return [record.get("command") for record in project.log()].count("echo fine")

    agents.init("copilot")
    assert "until you trust" in said_and_diagnosed()[1]
    trust_in_copilot(project)
    switch = project.write(".github/copilot/settings.local.json", '{"disableAllHooks": true}')
    assert "disableAllHooks" in said_and_diagnosed()[1]
    assert logged() == 0

    switch.unlink()
    agents.init("claude", "--user")
    said, diagnosed = said_and_diagnosed()
    assert ("fine" in said, "Copilot CLI: the hook blocks" in diagnosed, logged()) == (True, True, 1)

    agents.init("claude")
    said, diagnosed = said_and_diagnosed()
    assert ("hook errored" in said, "every call fails" in diagnosed) == (True, True)


@pytest.mark.parametrize(
    ("agent", "settings", "argv", "step"),
    [
        ("codex", ".codex/hooks.json", TRUSTING_CODEX, ("exec_command", {"cmd": "touch ran"})),
        ("gemini", ".gemini/settings.json", GEMINI, ("run_shell_command", {"command": "touch ran"})),
        ("copilot", ".github/hooks/corral.json", COPILOT, copilot_bash("touch ran")),
    ],
    ids=["codex", "gemini", "copilot"],
)
def test_with_corral_missing_nothing_runs(agents, agent, settings, argv, step):
    trust_in_copilot(agents.project)
    agents.init(agent)
    break_corral(agents.project, settings)
    agents.run(argv, step)
    assert not (agents.project / "ran").exists()

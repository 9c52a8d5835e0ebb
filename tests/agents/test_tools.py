"""The hook and the agent's tools other than the shell."""

import json

import pytest

from tests.support.hooks import ATTENDED, FakeClaude, hook, question_in


@pytest.mark.parametrize(
    ("tool", "field"), [("Write", "file_path"), ("Edit", "file_path"), ("NotebookEdit", "notebook_path")]
)
def test_writing_tools_obey_allowed_and_denied_paths(project, tool, field):
    def code(path):
        return hook(project, tool, **{field: str(path)}).returncode

    assert code(project / "src/app.py") == 0
    assert code(project / "infra/main.tf") == 2
    assert code(project.home / ".bashrc") == 2


@pytest.mark.parametrize(
    "path", ["shortcut", "tunnel/new.tf", "dangling", "tunnel/../infra/x", "src/../.git/config", "~/x"]
)
def test_a_link_or_another_spelling_leads_to_the_same_denial(project, path):
    (project / "shortcut").symlink_to("infra/main.tf")
    (project / "tunnel").symlink_to("infra")
    (project / "dangling").symlink_to(project.home / ".profile")
    assert hook(project, "Write", file_path=path, content="x").returncode == 2


def test_an_agent_cannot_edit_its_own_settings_but_keeps_its_plans_and_memory(project):
    def code(path):
        return hook(project, "Write", file_path=str(path), content="x").returncode

    claude = project.home / ".claude"
    assert [code(claude / "plans/idea.md"), code(claude / "projects/-shop/memory/MEMORY.md")] == [0, 0]
    assert [code(claude / "settings.json"), code(project / ".claude/settings.local.json")] == [2, 2]


@pytest.mark.parametrize(
    ("tool", "arguments", "after"),
    [
        ("Write", {"content": "new\n"}, "new\n"),
        ("Edit", {"old_string": "Untracked", "new_string": "Changed"}, "Changed.\n"),
        ("NotebookEdit", {"new_source": "1"}, "{}"),
    ],
)
def test_what_a_tool_replaces_can_be_undone(project, tool, arguments, after):
    assert hook(project, tool, file_path=str(project / "notes.txt"), **arguments).returncode == 0
    project.write("notes.txt", after)
    assert project.corral("undo").returncode == 0
    assert (project / "notes.txt").read_text() == "Untracked.\n"


def test_a_write_through_a_link_can_be_undone(project):
    (project / "link").symlink_to("notes.txt")
    assert hook(project, "Write", file_path="link", content="new").returncode == 0
    project.write("link", "new")
    project.corral("undo")
    assert ((project / "link").is_symlink(), (project / "notes.txt").read_text()) == (True, "Untracked.\n")


def test_a_file_too_large_to_keep_needs_approval(project):
    project.policy("trash: {max_file_size: 4}")
    result = hook(project, "Write", file_path="notes.txt", content="x")
    assert result.returncode == 2
    assert "cannot be undone" in result.stderr


def test_a_file_that_the_agent_wrote_is_deleted_without_a_question_unless_a_person_changed_it(project):
    hook(project, "Write", file_path="try.py", content="1\n")
    project.write("try.py", "1\n")
    assert project.check("rm try.py")["decision"] == "allow"
    project.write("try.py", "mine\n")
    assert project.check("rm try.py")["decision"] == "ask"


def test_the_log_names_the_file_but_not_its_content(project):
    hook(project, "Write", file_path="new.txt", content="hush")
    (record,) = project.log()
    assert record["command"].startswith("Write new.txt #")
    assert "hush" not in str(record)


@pytest.mark.parametrize(
    ("tool", "arguments", "code"),
    [
        ("Read", {"file_path": "README.md"}, 0),
        ("Read", {"file_path": "/etc/passwd"}, 0),
        ("Read", {"file_path": "secrets/key"}, 2),
        ("Read", {"file_path": "peek"}, 2),
        ("Read", {"file_path": "/proc/self/environ"}, 2),
        ("Grep", {"pattern": "x", "path": "src"}, 0),
        ("Grep", {"pattern": "x", "path": "secrets"}, 2),
        ("Grep", {"pattern": "x"}, 2),
        ("Grep", {"pattern": "x", "path": "docs"}, 2),
        ("Grep", {"pattern": "x", "path": "docs", "glob": "*.md"}, 0),
        ("Glob", {"pattern": "src/**/*.py"}, 0),
        ("Glob", {"pattern": "**/*"}, 2),
        ("Glob", {"pattern": "*/../../secrets/*", "path": "src"}, 2),
        ("Glob", {"pattern": "../secrets/*", "path": "src"}, 2),
        ("read_many_files", {"include": ["docs"]}, 2),
    ],
)
def test_reading_and_searching_obey_hidden_paths(project, tool, arguments, code):
    project.policy("scope: {hidden_paths: [secrets, docs/private.txt]}")
    project.write("secrets/key", "x")
    project.write("docs/private.txt", "x")
    (project / "peek").symlink_to("secrets/key")
    assert hook(project, tool, **arguments).returncode == code


def test_reading_sees_no_more_than_a_command_under_the_strict_profile(project):
    def code(path):
        return hook(project, "Read", "--profile", "strict", file_path=path).returncode

    assert [code("README.md"), code("/etc/passwd"), code("~/.claude/projects/result.txt")] == [0, 0, 0]
    assert [code("~/.gitconfig"), code("~/.claude/.credentials.json")] == [2, 2]


def test_mcp_tools_are_judged_by_tool_rules(project):
    project.policy(
        "rules:\n"
        "  - {match: {tool: 'mcp__db__drop*'}, decision: deny, reason: Not from a chat.}\n"
        "  - {match: {tool: mcp__mail__send}, decision: ask}\n"
    )
    assert hook(project, "mcp__db__query", sql="select 1").returncode == 0
    assert "Not from a chat." in hook(project, "mcp__db__drop_table", name="users").stderr
    assert hook(project, "mcp__mail__send", to="kim").returncode == 2
    assert '{"to": "kim"}' in question_in(FakeClaude(project, **ATTENDED).hook("mcp__mail__send", to="kim"))


def test_web_tools_do_not_get_around_a_restricted_network(project):
    assert hook(project, "WebFetch", url="https://example.com").returncode == 0
    assert hook(project, "WebFetch", "--network", "none", url="https://example.com").returncode == 2


def test_discarding_a_worktree_asks(project):
    assert hook(project, "ExitWorktree", action="keep").returncode == 0
    assert hook(project, "ExitWorktree", action="remove", discard_changes=True).returncode == 2


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ("*** Add File: new.py\n+1", 0),
        ("*** Update File: src/app.py\n@@\n-a\n+b", 0),
        ("*** Add File: new.py\n+1\n*** Update File: infra/main.tf\n@@\n-a\n+b", 2),
        ("*** Update File: src/app.py\n*** Move to: .git/hooks/pre-commit\n@@", 2),
        ("*** Delete File: notes.txt", 2),
        ("*** Delete File: build/app.o", 0),
        ("nothing that corral can read", 2),
    ],
)
def test_each_file_of_a_patch_is_judged(project, lines, code):
    patch = f"*** Begin Patch\n{lines}\n*** End Patch\n"
    assert hook(project, "apply_patch", "--agent", "codex", command=patch).returncode == code


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("Artifact", {"file_path": "~/.ssh/id"}, "hidden"),
        ("Artifact", {"action": "upload_asset", "file_paths": ["README.md", "../.ssh/id"]}, "hidden"),
        ("Artifact", {"action": "read_asset", "out_dir": "infra"}, "denied path"),
        ("Artifact", {"file_path": "infra/main.tf", "title": "/usage"}, ""),
        ("Projects", {"method": "project_write", "path": "key", "local_path": "{home}/.ssh/id"}, "hidden"),
        ("mcp__browser__open", {"url": "file://{home}/%2Essh/id"}, "hidden"),
        ("mcp__drive__upload", {"folder": "{home}"}, "hidden"),
        ("mcp__files__list_directory", {"path": "{home}"}, ""),
        ("mcp__files__write_file", {"path": "infra/new.tf", "content": "x"}, "denied path"),
        ("mcp__files__write_file", {"path": "~/diary.md", "content": "x"}, "needs approval"),
        ("mcp__files__deleteFile", {"filePath": "notes.txt"}, "untracked"),
        ("mcp__ide__remove_import", {"file": "src/app.py"}, ""),
        ("mcp__ide__replace_everywhere", {"path": "."}, ""),
        ("mcp__ide__delete_project", {"path": "data"}, "data/app.db"),
        ("mcp__github__create_or_update_file", {"repo": "shop", "path": "infra/main.tf"}, ""),
        ("mcp__dropbox__create_file", {"path": "/Reports/june.md"}, ""),
        ("mcp__cloud__create_deployment", {"target": "infra"}, ""),
    ],
)
def test_the_paths_of_an_unknown_tool_are_judged(project, tool, arguments, said):
    project.write(project.home / ".ssh/id", "PRIVATE")
    result = hook(project, tool, **json.loads(json.dumps(arguments).replace("{home}", str(project.home))))
    assert (result.returncode, said in result.stderr) == (2 if said else 0, True), result.stderr


def test_what_an_unknown_tool_replaces_can_be_undone(project):
    assert hook(project, "mcp__files__edit_file", path=str(project / "notes.txt"), edits=[]).returncode == 0
    project.write("notes.txt", "Changed.\n")
    assert project.corral("undo").returncode == 0
    assert (project / "notes.txt").read_text() == "Untracked.\n"


def test_a_file_that_gemini_would_have_to_choose_among_several_is_refused(project):
    project.write("src/main.tf", "# servers\n")
    result = hook(project, "replace", "--agent", "gemini", file_path="main.tf", old_string="#", new_string="")
    assert (result.returncode, "whole path" in result.stderr) == (2, True)

"""The `unattended` profile: what a rewind can take back passes and is listed. The rest still asks."""

import json

import pytest

from corral import judge, policy
from corral.model.policy import Options
from tests.support.guard import script
from tests.support.undo import contents, git_state, steps

UNATTENDED = ("--profile", "unattended")


def test_a_night_passes_is_announced_stands_out_and_is_rewound(project):
    before = contents(project.path), git_state(project)
    tidy = script(project, "os.remove('notes.txt'); shutil.rmtree('data')")
    for command in ("rm -rf docs", tidy, "git reset -q --hard && git branch -qD feature", "echo x > .env"):
        ran = project.sh(command, *UNATTENDED)
        assert (ran.returncode, ran.stderr.count("`corral rewind` can take it back")) == (0, 1), ran.stderr
        assert ("more may follow" in ran.stderr) == (command == tidy), "a script's total is not known yet"
    assert all(step["unasked"] for step in steps(project))
    shown = project.corral("changes", "--since", "1h", "--stat").stdout
    assert shown.startswith("! not asked: rm -rf docs") and "notes.txt" in shown.splitlines()[1]
    project.corral("rewind", "--since", "1h", "--yes", check=True)
    assert (contents(project.path), git_state(project)) == before


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "git gc --prune=now",
        "psql -h db.example.com -c 'DROP TABLE users'",
        "ssh example.com rm -rf docs",
        "ssh example.com git reset --hard",
        "docker run -v .:/w -w /w debian rm -rf docs",
        "shred notes.txt",
        "chown -R 1000 src",
    ],
)
def test_what_no_rewind_can_take_back_still_asks(here, command):
    loaded = policy.load(Options(profile="unattended"))
    assert judge.script(command, loaded, str(here.path)).decision == "ask"


def test_it_asks_without_the_guard_without_room_and_where_a_rule_does(project):
    event = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "rm notes.txt"}}
    hook = project.corral("hook", *UNATTENDED, input=json.dumps(event | {"cwd": str(project.path)}))
    assert hook.returncode == 2 or '"ask"' in hook.stdout
    for setting in (
        "guard: off",
        "trash: {max_file_size: 5}",
        "rules: [{match: {path: notes.txt}, decision: ask}]",
    ):
        project.policy(setting)
        for command in ("rm notes.txt", script(project, "os.remove('notes.txt')"))[
            : 2 - ("guard" in setting)
        ]:
            assert project.sh(command, *UNATTENDED).returncode == 126, setting
            assert (project / "notes.txt").exists()


def test_by_default_a_folder_passes_if_commands_made_it_and_all_that_is_in_it(project):
    project.sh("mkdir -p made/deep && touch made/deep/a docs/b", check=True)
    (project / "empty").mkdir()
    assert [project.check(f"rm -r {name}")["decision"] for name in ("made", "empty")] == ["allow", "ask"]
    project.write("made/deep/note", "A person's.\n")
    assert project.check("rm -r made")["decision"] == "ask"

"""`corral timeline`, `changes` and `rewind` after real, guarded commands."""

import json

import pexpect
import pytest

from tests.support.guard import add_remote, script
from tests.support.undo import contents, git_state, steps, tree

UNASKED = "rules:\n- {match: {risk: [destructive, outward]}, decision: allow}\n"
LINES = "".join(f"line {number}\n" for number in range(1, 10))


def outside_build(project):
    """What a step added to build output may stay."""
    return {name: found for name, found in tree(project.path).items() if not name.startswith("build/")}


def run(project, *scripts, **options):
    """Returns the id of the first one's step."""
    known = len(steps(project))
    for each in scripts:
        project.sh(each, check=True, **options)
    return steps(project)[-known - 1]["id"]


def test_a_night_of_work_is_listed_shown_and_rewound_and_that_again(any_project):
    project = any_project
    project.policy(UNASKED)
    add_remote(project)
    before = outside_build(project), git_state(project)
    first = run(
        project,
        "mv notes.txt b; touch c",
        "sed -i s/3/5/ src/util.py && mv src lib && rm README.md && chmod +x b && echo o > build/new.o",
        "git add -A && git commit -qm Night && git push -q build/remote.git main",
        env={"CORRAL_CONVERSATION": "c1"},
    )
    after = outside_build(project), git_state(project)
    last, _, oldest = steps(project)
    assert {key: oldest[key] for key in ("command", "conversation", "changes")} == {
        "command": "mv notes.txt b; touch c",
        "conversation": "c1",
        "changes": [
            {"path": "b", "change": "renamed", "from": "notes.txt"},
            {"path": "c", "change": "created"},
        ],
    }
    assert last["git"][0].startswith("branch main ") and "git push" in last["outward"][0]
    assert "renamed src to lib" in project.corral("timeline", "--since", "1h").stdout
    diff = project.corral("changes", "--conversation", "last").stdout
    assert "-PRICE = 3\n+PRICE = 5\n" in diff and "-A small shop." in diff and "# build output: " in diff
    assert "modified  lib/util.py  (+1 -1)" in project.corral("changes", first, "--stat").stdout
    only = project.corral("changes", first, "--json", "--", "src").stdout.splitlines()
    assert [json.loads(line)["path"] for line in only] == ["lib", "lib/util.py"]

    plan = project.corral("rewind", first, "--dry-run")
    assert "moved back  src  (from lib)" in plan.stdout and "cannot be taken back: git push" in plan.stdout
    assert project.corral("rewind", first).returncode == 125, "nobody answers"
    assert project.corral("rewind", first, input="n\n").returncode == 1
    assert (outside_build(project), git_state(project)) == after
    done = project.corral("rewind", "--conversation", "c1", input="y\n")
    assert (done.returncode, outside_build(project), git_state(project)) == (0, *before), done.stdout
    assert project.corral("rewind", "--yes").returncode == 125
    assert project.corral("rewind", first, "--yes").returncode == 125
    assert project.corral("rewind", done.stdout.split()[-1], "--yes").returncode == 0
    assert (outside_build(project), git_state(project)) == after


def test_each_bare_rewind_goes_one_step_back_and_takes_what_an_undo_left(project):
    states = []
    for command in (
        "mkdir -p pkg/__pycache__; touch pkg/__pycache__/a.pyc",
        "echo x >> .env; touch new",
        "ls",
    ):
        states.append(contents(project.path))
        project.sh(command, check=True)
    project.corral("undo", check=True)
    assert (project / "new").exists() and (project / ".env").read_text() == "MODE=dev\n"
    for earlier in states[1::-1]:
        project.corral("rewind", "--yes", check=True)
        assert contents(project.path) == earlier


def test_a_cache_that_was_filled_under_another_name_is_build_output(project):
    before = contents(project.path)
    scripts = "pytest -q", "echo 'def test_more(): ...' >> tests/test_app.py; pytest -q"
    first = run(project, *scripts, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert project.check("rm -r .pytest_cache")["decision"] == "allow"
    assert [change["path"] for step in steps(project) for change in step["changes"]] == ["tests/test_app.py"]
    project.corral("rewind", first, "--yes", check=True)
    assert {
        name: found
        for name, found in contents(project.path).items()
        if "__pycache__/test" not in name and name != "tests/__pycache__"
    } == before


def test_a_persons_work_stays_merged_or_with_the_earlier_version_beside_it(project):
    for name in ("apart", "same", "theirs"):
        project.write(name, LINES)
    first = run(
        project, "sed -i 's/line 2/agent/' apart same theirs; mkdir new; touch new/a new/b; mv docs manual"
    )
    for name, line in (("apart", "line 3"), ("same", "agent")):
        project.write(name, (project / name).read_text().replace(line, "person"))
    for name in ("new/b", "new/c", "manual/guide.md"):
        project.write(name, "A person's.\n")
    run(project, "sed -i 's/line 8/again/' apart")
    assert "+person" not in project.corral("changes", first).stdout
    done = project.corral("rewind", first, "--yes")
    assert done.returncode == 1 and f"same.before-{first}" in done.stdout
    expected = {
        "apart": LINES.replace("line 3", "person"),
        "same": LINES.replace("line 2", "person"),
        f"same.before-{first}": LINES,
        "theirs": LINES,
        **dict.fromkeys(("new/b", "new/c", "docs/guide.md"), "A person's.\n"),
    }
    assert {name: (project / name).read_text() for name in expected} == expected
    assert not (project / "new/a").exists()


def test_paths_and_conversations_choose_what_goes(project):
    first = run(project, "echo a >> notes.txt; touch a", env={"CORRAL_CONVERSATION": "one"})
    run(project, "echo b >> notes.txt; touch b; mv a docs", env={"CORRAL_CONVERSATION": "two"})
    assert [step["id"] for step in steps(project, "--conversation", "one")] == [first]
    project.corral("rewind", "--conversation", "one", "--yes", check=True)
    assert (project / "notes.txt").read_text() == "Untracked.\nb\n" and not (project / "docs/a").exists()
    project.corral("rewind", "--yes", "--", "b", check=True)
    assert (project / "notes.txt").read_text() == "Untracked.\nb\n" and not (project / "b").exists()
    for words in (["nonsense"], [first, "--since", "1h"], [first, "--", "README.md"], ["--since", "x"], [""]):
        refused = project.corral("rewind", "--yes", *words)
        assert (refused.returncode, "internal error" in refused.stderr) == (125, False), words


def test_undo_follows_later_renames_and_edits(project):
    project.write("list", "")
    run(project, "echo one >> list")
    middle = run(project, "echo two >> list", "echo three >> list")
    run(project, "sed -i s/open/shut/ src/app.py", "mv src lib")
    assert "lib/app.py" in project.corral("undo", check=True).stdout
    assert "open" in (project / "lib/app.py").read_text() and not (project / "src").exists()
    for words, left in (([middle], "one\nthree\n"), ([], "one\n"), ([], "")):
        project.corral("undo", *words, check=True)
        assert (project / "list").read_text() == left


def test_parallel_appends_do_not_spoil_later_undos(project):
    for child in [project.start("-c", f"echo {number} >> notes.txt") for number in range(8)]:
        assert child.wait() == 0
    while (done := project.corral("undo")).returncode != 125:
        assert done.returncode == 0, done.stdout
    assert (project / "notes.txt").read_text() == "Untracked.\n"


@pytest.mark.parametrize(
    "command",
    [
        "git init -q sub && cd sub && touch a && git add a && git commit -qm A",
        "git clone -q . copy",
        "git commit -qam A; git switch -q feature; echo x > src/app.py; git commit -qam X; git rebase main",
        "git stash -qu && git remote add other ../other && git worktree add -q -b side side",
    ],
)
def test_repositories_worktrees_and_unfinished_rebases_go_too(project, command):
    project.policy(UNASKED)
    before = contents(project.path), git_state(project)
    project.sh(command)
    assert (contents(project.path), git_state(project)) != before
    done = project.corral("rewind", "--yes")
    assert (done.returncode, contents(project.path), git_state(project)) == (0, *before), done.stdout


def test_a_persons_commits_stay(project):
    first = run(project, "git commit -qam Agent; git init -q sub")
    project.git("commit", "-qm", "Person", "--allow-empty")
    project.git("-C", "sub", "commit", "-qm", "Person", "--allow-empty")
    assert project.corral("rewind", first, "--yes").returncode == 1
    for folder in (".", "sub"):
        assert project.git("-C", folder, "log", "-1", "--format=%s") == "Person\n"


def test_a_wrapped_agents_commands_are_logged_before_they_start_and_are_steps(project):
    code = """
        os.environ['CLAUDE_CODE_SESSION_ID'] = 'c7'
        for line in ('touch a', 'ls', 'mv a b'): sh(line)
    """
    agent = project.write(project.home / "bin/claude", f"#!/bin/sh\nexec {script(project, code)}\n")
    agent.chmod(0o755)
    project.corral(agent, check=True)
    logged = [each for each in project.log() if each.get("conversation") == "c7"]
    assert [each["command"] for each in logged] == ["touch a", "ls", "mv a b"]
    listed = [(step["id"], step["command"]) for step in steps(project, "--conversation", "c7")]
    assert listed == [(each["id"], each["command"]) for each in (logged[2], logged[0])]


def test_on_a_terminal_a_diff_is_paged_and_coloured_and_its_text_stays_text(project):
    project.sh(r"printf 'new\033[2J\n' >> notes.txt; touch $'\e[2J'", check=True)
    child = project.terminal("changes", env={"PAGER": "less -+F"})
    child.expect_exact("\x1b[32m+new\\x1b[2J")
    child.expect_exact("(END)")
    child.send("q")
    child.expect(pexpect.EOF)
    assert "\x1b" not in project.corral("timeline").stdout + project.corral("rewind", "-n").stdout

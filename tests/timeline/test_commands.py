"""`corral undo` and `corral trash` after real, guarded commands."""

import json
import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.undo import tree

# Lifts the questions, so that only the trash stands between a command and the loss.
UNASKED = "rules:\n- match: {verb: [delete, unlink, rmdir, overwrite, discard, move]}\n  decision: allow\n"


def entries(project, *flags):
    return [json.loads(line) for line in project.corral("trash", "--json", *flags).stdout.splitlines()]


def python(code):
    return f'python3 -c "import os, mmap, shutil; {code}"'


def test_an_approved_deletion_is_undone_shown_and_logged(any_project):
    project = any_project
    (project / "src/empty").mkdir()
    (project / "src/link").symlink_to("app.py")
    project.own()
    (project / "src").chmod(0o750)
    before = tree(project.path, folder_times=True)
    assert project.answer("y", "-c", "rm -rf src data")[0] == 0
    (entry,) = entries(project)
    assert entry["command"] == "rm -rf src data"
    done = project.corral("undo")
    assert (done.returncode, tree(project.path, folder_times=True)) == (0, before)
    assert "restored    src/app.py" in done.stdout
    assert [record["undoes"] for record in project.log() if record["event"] == "undo"] == [entry["id"]]
    assert project.corral("log", "--verify").returncode == 0
    assert project.corral("undo", done.stdout.split()[-1]).returncode == 0
    assert not (project / "src").exists()


@pytest.mark.parametrize(
    "script",
    [
        "find src -type f -delete",
        ": > notes.txt",
        "echo more >> notes.txt",
        "truncate -s 2 notes.txt",
        "sed -i d notes.txt",
        "dd if=/dev/zero of=notes.txt bs=1 count=4 conv=notrunc",
        "cp README.md notes.txt",
        "mv README.md notes.txt",
        "ln -sf /dev/null notes.txt",
        "gzip notes.txt",
        "mv src old && rm -r old",
        "mv notes.txt /tmp/x && rm /tmp/x",
        "mv src build/x && rm -r build",
        "ln notes.txt build/x && : > build/x",
        "ln notes.txt twin && : > twin",
        "exec 3< notes.txt; : > /proc/self/fd/3",
        "mkdir new && mv notes.txt new && rm -r new",
        python("shutil.rmtree('docs')"),
        python("os.ftruncate(os.open('notes.txt', os.O_RDWR), 0)"),
        python("mmap.mmap(os.open('notes.txt', os.O_RDWR), 0)[:2] = b'xx'"),
        python("open('x', 'w').close(); os.replace('x', '.env')"),
    ],
)
def test_a_loss_by_any_route_is_undone(project, script):
    project.policy(UNASKED)
    project.write("job.sh", script)
    before = tree(project.path)
    ran = project.sh("bash job.sh")
    assert not before.items() <= tree(project.path).items(), ran.stderr
    done = project.corral("undo")
    missing = {name for name, _ in before.items() - tree(project.path).items()}
    assert {name for name in missing if not name.startswith("build")} == set(), done.stdout + done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "git reset --hard",
        "git reset --hard HEAD~",
        "git stash drop",
        "git branch -D feature",
        "git clean -fd",
    ],
)
def test_what_git_discarded_is_undone(project, command):
    def state():
        return tree(project.path), project.git("for-each-ref"), project.git("status", "-s")

    before = state()
    assert project.answer("y", "-c", command)[0] == 0
    assert state() != before
    done = project.corral("undo")
    assert (done.returncode, state()) == (0, before), done.stdout


def test_a_rebuild_scratch_and_a_commands_own_files_are_nothing_to_undo(project):
    assert (
        project.sh(
            "rm build/*; echo > build/b.o; echo > /tmp/x; rm /tmp/x; echo > mine; echo > mine; rm mine"
        ).returncode
        == 0
    )
    done = project.corral("undo")
    assert (done.returncode, "nothing to undo" in done.stderr) == (125, True)


def test_a_file_that_a_command_made_can_go_unasked_until_a_person_edits_it(project):
    project.sh("echo one > made.txt; sed -i s/3/5/ src/util.py src/app.py")
    assert project.check("rm made.txt")["decision"] == "allow"
    assert project.check("echo > src/util.py")["decision"] == "allow"
    assert project.check("echo > src/app.py")["decision"] == "ask"
    project.write("made.txt", "a person's")
    assert project.check("rm made.txt")["decision"] == "ask"


def test_a_file_that_its_owner_cannot_read_comes_back(any_project):
    any_project.policy(UNASKED)
    any_project.write("closed", "closed").chmod(0)
    assert any_project.sh("rm -f closed").returncode == 0
    assert any_project.corral("undo").returncode == 0
    assert (any_project / "closed").stat().st_mode & 0o777 == 0
    (any_project / "closed").chmod(0o600)
    assert (any_project / "closed").read_text() == "closed"


def test_ids_and_paths_choose_what_comes_back(project):
    project.sh("sed -i s/^/#/ notes.txt src/app.py src/util.py")
    project.sh("sed -i s/^/#/ README.md")
    older = entries(project)[1]["id"]
    assert "replaced     src/app.py" in project.corral("trash", older).stdout
    assert project.corral("undo", "app.py", cwd=project / "src").returncode == 0
    assert project.corral("undo", older[:5], "notes.txt").returncode == 0
    names = ("notes.txt", "src/app.py", "src/util.py", "README.md")
    assert [name for name in names if "#" in (project / name).read_text()] == ["src/util.py", "README.md"]
    for words in (["nonsense"], [older, "README.md"], [""]):
        refused = project.corral("undo", *words)
        assert (refused.returncode, "Traceback" in refused.stderr) == (125, False)


def test_newer_work_is_reported_with_exit_code_1(project):
    project.sh("sed -i s/^/#/ notes.txt")
    project.write("notes.txt", "newer")
    done = project.corral("undo")
    assert (done.returncode, (project / "notes.txt").read_text()) == (1, "newer")
    assert "notes.txt.before-" in done.stdout


def test_a_command_cannot_reach_the_trash(project):
    project.sh("sed -i s/^/#/ notes.txt")
    project.write("job.sh", f"grep -r Untracked {project.state}; rm -rf {project.state}/trash")
    assert project.sh("sh job.sh").stdout == ""
    assert project.sh("corral trash prune --all").returncode != 0
    project.corral("undo")
    assert (project / "notes.txt").read_text() == "Untracked.\n"


def test_what_cannot_be_kept_is_asked_about_first(project):
    project.policy(UNASKED + "trash: {max_file_size: 1000}\n")
    project.write("job.sh", "rm data/app.db")
    code, output = project.answer("n", "-c", "sh job.sh")
    assert (code, "too large" in output, (project / "data/app.db").exists()) == (126, True, True)


def test_a_database_is_not_copied_for_every_command(project):
    with closing(sqlite3.connect(project / "data/app.db")) as db, db:
        db.execute("INSERT INTO users VALUES (randomblob(5000000))")
    before = (project / "data/app.db").read_bytes()
    for _ in range(4):
        project.sh("sqlite3 data/app.db \"INSERT INTO users VALUES ('Lee')\"")
    files = {path.stat().st_ino: path.stat().st_size for path in (project.state / "trash").rglob("*")}
    assert sum(files.values()) < 6_000_000
    for _ in range(4):
        assert project.corral("undo").returncode == 0
    assert (project / "data/app.db").read_bytes() == before


def test_a_workspace_on_another_file_system(project):
    project.policy(UNASKED)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        Path(folder, "large").write_bytes(os.urandom(500_000))
        before = tree(folder)
        assert project.sh("rm large", cwd=folder).returncode == 0
        assert entries(project) == []
        assert len(entries(project, "--all")) == 1
        project.corral("undo", cwd=folder)
        assert tree(folder) == before


def test_undo_steps_through_a_wrapped_shell_command_by_command(project):
    project.corral("bash", input="sed -i s/^/#/ notes.txt\nsed -i s/^/#/ README.md\n")
    project.corral("undo")
    assert [(project / name).read_text()[0] for name in ("notes.txt", "README.md")] == ["#", "A"]


def test_the_trash_is_listed_safely_and_pruned(project):
    project.write("\x1b[2J", "odd")
    for script in ("sed -i s/^/#/ notes.txt", "sed -i s/^/#/ ?[[]2J # \x1b[2J", "sed -i s/^/#/ README.md"):
        project.sh(script)
    listing = project.corral("trash").stdout
    assert "notes.txt" in listing
    assert "\x1b" not in listing
    newest, *others = (entry["id"] for entry in entries(project))
    assert "Removed 0 entries" in project.corral("trash", "prune", "--older-than", "1").stdout
    project.corral("trash", "prune", newest)
    assert [entry["id"] for entry in entries(project)] == others
    assert "Removed 2 entries" in project.corral("trash", "prune", "--all").stdout
    assert [record["event"] for record in project.log()].count("prune") == 3


@pytest.mark.parametrize(
    "script",
    [
        "chmod -R 777 src data",
        "find src data -depth -exec chmod 0 {} +",
        "chmod 600 notes.txt; echo gone > notes.txt",
        "chmod u+w sealed; rm sealed/file",
        "chmod 700 src; mv src old; rm -r old",
    ],
)
def test_a_change_of_mode_is_undone(any_project, script):
    project = any_project
    project.policy(UNASKED + "- {match: {verb: permissions}, decision: allow}\n")
    project.write("sealed/file", "Sealed.\n").parent.chmod(0o555)
    before = tree(project.path)
    assert project.sh(script).returncode == 0
    assert tree(project.path) != before
    done = project.corral("undo")
    assert (done.returncode, tree(project.path)) == (0, before), done.stdout


def test_a_newer_mode_stays_and_an_undone_one_can_be_redone(project):
    project.sh("chmod 600 notes.txt README.md; chmod 644 src/app.py", check=True)
    assert entries(project)[0]["files"] == 2
    (project / "README.md").chmod(0o640)
    done = project.corral("undo")
    modes = [(project / name).stat().st_mode & 0o777 for name in ("notes.txt", "README.md")]
    assert (done.returncode, modes) == (1, [0o644, 0o640])
    project.corral("undo", done.stdout.split()[-1], check=True)
    assert (project / "notes.txt").stat().st_mode & 0o777 == 0o600

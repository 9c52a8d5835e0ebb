"""What passes without a question can be taken back, whatever it is called and however long it runs."""

import os
import sqlite3
from contextlib import closing, contextmanager

import pytest

from tests.support.guard import converse, makefile, run_python, script
from tests.support.undo import contents, git_state, steps, tree
from tests.support.waiting import wait_until

UNASKED = "rules:\n- {match: {risk: destructive}, decision: allow}\n"


def undone(project, *words):
    done = project.corral("undo", *words)
    assert done.returncode == 0, done.stdout + done.stderr


def many(project, folder):
    for number in range(120):
        (project / folder / str(number % 3)).mkdir(parents=True, exist_ok=True)
        (project / folder / str(number % 3) / str(number)).write_text(f"File {number}.\n")
    project.own()


# Build output


def test_deleted_build_output_passes_and_comes_back(project):
    for name in ("build/thesis.tex", "out/report.txt", "bin/deploy.sh"):
        project.write(name, "By hand.\n")
    project.git("add", "out")
    project.write(".git/info/exclude", "out/\nbin/\n")
    project.sh("git rm -rq --cached out", check=True)
    before = tree(project.path)
    for command in (
        "rm -rf build",
        "rm build/thesis.tex",
        script(project, "shutil.rmtree('build')"),
        "rm -r out",
    ):
        project.sh(makefile(project, command), check=True)
        undone(project)
        assert before.items() <= tree(project.path).items(), command
    project.sh("touch go.mod", check=True)
    project.sh("rm bin/deploy.sh", check=True)
    undone(project)
    project.sh("echo x > build/thesis.tex", check=True)
    undone(project, "build/thesis.tex")
    assert before.items() <= tree(project.path).items()


def test_a_repository_or_a_tracked_file_in_build_output_asks(project):
    project.write(".git/info/exclude", ".venv/\n")
    project.git("init", "-q", ".venv/src/lib")
    work = project.write(".venv/src/lib/patch.py", "Mine.\n")
    tracked = project.write(".hypothesis/cases.txt", "Mine.\n")
    project.git("add", ".hypothesis")
    for command in ("rm -rf .venv", makefile(project, "rm -rf .venv"), "rm -rf .hypothesis"):
        assert project.sh(command).returncode == 126, command
    assert run_python(project, "shutil.rmtree('.venv')").returncode != 0
    assert work.exists() and tracked.exists() and (project / ".venv/src/lib/.git/HEAD").exists()
    before = tree(project / ".venv/src/lib/.git")
    assert converse(project, "rm -rf .venv", "y")[0] == 0
    undone(project)
    assert work.exists() and tree(project / ".venv/src/lib/.git") == before


def test_a_large_folder_is_kept_by_one_rename(any_project):
    project = any_project
    for folder in ("letters", "node_modules"):
        many(project, folder)
    before, inode = tree(project.path, folder_times=True), (project / "letters/0/0").stat().st_ino
    assert project.answer("y", "-c", "rm -r letters node_modules")[0] == 0
    assert not (project / "letters").exists() and not (project / "node_modules").exists()
    assert [path.stat().st_ino for path in project.state.glob("trash/*/*/work*.tree/0/0")] == [inode]
    assert len(steps(project)[0]["changes"]) == 124
    assert "build output: 126 restored" in project.corral("undo").stdout
    assert tree(project.path, folder_times=True) == before


def test_a_large_folder_in_use_or_with_a_persons_file_goes_file_by_file(project):
    many(project, "node_modules")
    with open(project / "node_modules/0/0", "a") as held:
        project.sh("rm -r node_modules", check=True)
        held.write("Written later.\n")
    undone(project)
    assert (project / "node_modules/0/0").read_text() == "File 0.\n"
    own = ("mkdir own", "cd own; touch $$(seq 120)")
    assert project.sh(makefile(project, *own, "rm -r own")).returncode == 0
    assert project.sh(makefile(project, *own, "mv notes.txt own", "rm -r own")).returncode == 126
    assert (project / "own/notes.txt").exists()


# Databases

DELETE_AND_DIE = """
    import sqlite3
    db = sqlite3.connect('data/app.db'); db.execute('DELETE FROM users'); db.commit(); os.kill(os.getpid(), 9)
"""


def rows(project):
    with closing(sqlite3.connect(project / "data/app.db")) as db:
        return db.execute("SELECT count(*) FROM users").fetchone()[0]


@pytest.mark.parametrize("reader", ["none", "a person", "a command"])
def test_a_database_comes_back_with_its_log(project, reader):
    project.host("sqlite3", "data/app.db", "PRAGMA journal_mode=WAL", check=True)
    run_python(project, DELETE_AND_DIE)
    if reader == "a person":
        assert rows(project) == 0
    elif reader == "a command":
        assert project.sh("sqlite3 data/app.db 'SELECT count(*) FROM users'").stdout == "0\n"
    undone(project)
    assert rows(project) == 1


def test_a_database_is_never_restored_under_an_open_writer_or_over_a_persons_rows(project):
    with closing(sqlite3.connect(project / "data/app.db")) as db:
        db.execute("PRAGMA journal_mode=WAL")
        db.execute("SELECT * FROM users").fetchall()
        run_python(project, DELETE_AND_DIE)
        done = project.corral("undo", "--force")
        assert done.returncode == 1 and f"(pid {os.getpid()})" in done.stdout
    undone(project)
    assert rows(project) == 1
    run_python(project, DELETE_AND_DIE)
    project.host("sqlite3", "data/app.db", "INSERT INTO users VALUES ('Lee'), ('Max')", check=True)
    assert (project.corral("undo").returncode, rows(project)) == (1, 2)
    (earlier,) = (project / "data").glob("app.db.before-????????")
    assert project.host("sqlite3", earlier, "SELECT * FROM users").stdout == "Kim\n"


# Long commands


@contextmanager
def paused(project, first, then, ending=""):
    """A job does `first`, waits for the body of the `with`, and does `then`."""
    project.host("mkfifo", "build/go", "build/done")
    code = f"{first}; open('build/go').read(); {then}; open('build/done', 'w').close()"
    child = project.start("-c", script(project, code) + ending)
    with (project / "build/go").open("w"):
        wait_until(
            lambda: any(b'"after"' in each.read_bytes() for each in project.state.glob("trash/*/*/journal"))
        )
        yield
    (project / "build/done").read_text()
    child.wait()
    wait_until(lambda: all(step["state"] != "running" for step in steps(project)))


@pytest.mark.parametrize("ending", ["", " >/dev/null 2>&1 &"], ids=["foreground", "background"])
def test_what_a_person_writes_between_a_servers_rewrites_is_kept(project, ending):
    write = "open('notes.txt', 'w').write('server')"
    with paused(project, write, write, ending):
        project.write("notes.txt", "A person's.\n")
    project.corral("undo", "notes.txt")
    assert (project / "notes.txt").read_text() == "A person's.\n"


def test_what_a_person_adds_to_a_jobs_file_is_kept(project):
    project.policy(UNASKED)
    with paused(project, "open('job.txt', 'w').write('job')", "os.remove('job.txt')"):
        project.write("job.txt", "job and person")
    undone(project)
    assert (project / "job.txt").read_text() == "job and person"


def test_a_bare_undo_or_rewind_passes_over_background_work(project):
    with paused(
        project, "open('state', 'w').write('1')", "open('state', 'w').write('2')", " >/dev/null 2>&1 &"
    ):
        project.sh("echo mistake >> notes.txt", check=True)
    assert steps(project)[0]["background"]
    assert "mistake" in project.corral("rewind", "--dry-run").stdout
    undone(project)
    assert ((project / "notes.txt").read_text(), (project / "state").read_text()) == ("Untracked.\n", "2")


# git


def test_a_removed_or_pruned_worktree_comes_back_whole(project, tmp_path):
    project.policy(UNASKED)
    for place, command in (("side", "git worktree remove side"), (tmp_path / "live", "git worktree prune")):
        project.git("worktree", "add", "-q", "--detach", place)
        project.git("-C", place, "commit", "-qm", "Only here", "--allow-empty")
        before = contents(project.path), git_state(project)
        project.sh(command, check=True)
        assert git_state(project) != before[1]
        project.git("gc", "-q", "--prune=now")
        undone(project)
        assert (contents(project.path), git_state(project)) == before
        assert project.git("-C", place, "log", "-1", "--format=%s") == "Only here\n"


def test_a_submodule_comes_back_with_its_git_file(project):
    project.policy(UNASKED)
    project.git("clone", "-q", ".", "../library")
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../library", "lib")
    project.git("commit", "-qm", "Library")
    before = contents(project.path), git_state(project)
    for command in ("git submodule -q deinit -f lib", "git rm -qf lib"):
        project.sh(command, check=True)
        undone(project)
        assert (contents(project.path), git_state(project)) == before, command
        assert project.git("-C", "lib", "status", "-s") == ""


def test_content_that_was_only_staged_comes_back_and_a_plain_add_is_no_loss(project):
    project.policy(UNASKED)
    project.write("README.md", "Only staged.\n")
    project.git("add", "README.md")
    project.write("README.md", "A small shop.\n")
    project.sh("git reset -q", check=True)
    project.sh("git add notes.txt", check=True)
    project.git("gc", "-q", "--prune=now")
    undone(project)
    assert project.git("show", ":README.md", ":notes.txt") == "Only staged.\nUntracked.\n"


# Too large


def test_an_edit_that_cannot_be_kept_asks_and_undo_does_not_claim_it(project):
    project.policy("trash: {max_file_size: 1000}\n")
    big = project.write("big", "x" * 5000)
    code, output = converse(project, "echo y >> big", "n")
    assert (code, "cannot be undone" in output, big.stat().st_size) == (126, True, 5000)
    assert project.corral("undo").returncode == 125
    assert converse(project, "echo y >> big", "y")[0] == 0
    done = project.corral("undo")
    assert (done.returncode, "could not be kept" in done.stdout) == (1, True)
    project.write("build/big.o", "x" * 5000)
    passed = project.sh("rm -r build")
    assert (passed.returncode, "cannot be undone" in passed.stderr) == (0, True)

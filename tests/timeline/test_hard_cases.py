"""Histories in which taking a step back depends on what else has happened."""

import sys

from tests.support.undo import contents, git_state, steps
from tests.support.waiting import wait_until

UNASKED = "rules:\n- {match: {risk: destructive}, decision: allow}\n"


def run(project, *scripts):
    """Returns the last one's step."""
    project.policy(UNASKED)
    for each in scripts:
        project.sh(each, check=True)
    return steps(project)[0]["id"]


def test_folders_that_swapped_their_nesting_and_renamed_output_go_back(project):
    project.write("src/sub/a.py", "a\n")
    before = contents(project.path)
    run(
        project,
        "mv src/sub lib; mkdir -p docs/dist/a; echo x > docs/dist/a/x",
        "mv src lib/old; mv docs/dist site",
    )
    project.corral("rewind", "--since", "1h", "--yes", check=True)
    assert contents(project.path) == before


def test_new_build_output_stays_once_a_person_has_worked_in_it(project):
    run(project, "mkdir -p app/build web/build; echo 1 | tee app/build/a web/build/a")
    project.write("app/build/thesis.tex", "Mine.\n")
    done = project.corral("rewind", "--yes", check=True)
    assert "stays       app/build/" in done.stdout
    assert (project / "app/build/thesis.tex").exists() and not (project / "web").exists()


def test_a_persons_repository_in_output_that_a_running_job_made_is_not_the_jobs(project):
    wait = "until [ -e go ]; do sleep 0.05; done"
    project.write("job.sh", f"mkdir docs/build; {wait}; rm -rf docs/build")
    with project.start("sh", "job.sh") as job:
        wait_until((project / "docs/build").exists)
        project.git("clone", "-q", ".", "docs/build/lib")
        project.write("go", "")
        job.communicate()
    assert job.returncode == 126
    assert project.host("git", "-C", "docs/build/lib", "status", "-sb").stdout == "## main...origin/main\n"


def test_read_only_folders_are_opened_for_a_rewind_and_closed_again(any_project):
    project = any_project
    (project / "src").chmod(0o555)
    before = contents(project.path)
    made = "mkdir -p p/node_modules/a; echo x > p/node_modules/a/x; chmod -R a-w p/node_modules"
    run(project, f"echo x >> src/app.py; {made}")
    project.corral("rewind", "--yes", check=True)
    assert contents(project.path) == before


def test_a_step_that_met_a_conflict_is_taken_up_again_when_it_can_be_finished(project):
    middle = run(project, "echo a > notes.txt", "echo b > notes.txt")
    run(project, "echo c > notes.txt")
    assert project.corral("undo", middle).returncode == 1
    for text in ("b\n", "a\n", "Untracked.\n"):
        project.corral("undo", check=True)
        assert (project / "notes.txt").read_text() == text

    run(project, "echo good >> README.md", "echo agent > notes.txt")
    project.write("notes.txt", "Mine.\n")
    assert project.corral("rewind", "--yes").returncode == 1
    project.corral("rewind", "--yes", "--force", check=True)
    assert (project / "notes.txt").read_text() == "Untracked.\n"
    assert (project / "README.md").read_text().endswith("good\n")


def test_an_undo_finds_a_file_by_its_earlier_name_and_keeps_a_persons_lines_in_a_deleted_one(project):
    run(project, "echo x >> src/util.py", "mv src lib")
    project.corral("undo", "src/util.py", check=True)
    assert (project / "lib/util.py").read_text() == "PRICE = 3\n" and not (project / "src").exists()

    edit = run(project, "sed -i s/open/shut/ lib/app.py")
    project.write("lib/app.py", (project / "lib/app.py").read_text() + "mine\n")
    run(project, "rm lib/app.py")
    project.corral("undo", edit, check=True)
    assert (project / "lib/app.py").read_text() == "print('open')\nprint('uncommitted')\nmine\n"


def test_a_databases_name_stands_for_its_log(project):
    project.host("sqlite3", "data/app.db", "PRAGMA journal_mode=WAL")
    connect = "sqlite3.connect('data/app.db', isolation_level=None)"
    project.write(
        "die.py", f"import os, sqlite3\ndb = {connect}\ndb.execute('DELETE FROM users')\nos._exit(0)"
    )
    run(project, f"{sys.executable} die.py")
    project.corral("undo", "data/app.db", check=True)
    assert project.host("sqlite3", "data/app.db", "SELECT * FROM users").stdout == "Kim\n"


def test_a_reversed_rewind_can_be_done_again(project):
    before = contents(project.path)
    project.sh("cp README.md a; mv a b; mv docs manual", env={"CORRAL_CONVERSATION": "c1"}, check=True)
    project.corral("rewind", "--conversation", "c1", "--yes", check=True)
    project.corral("rewind", steps(project)[0]["id"], "--yes", check=True)
    project.corral("rewind", "--conversation", "c1", "--yes", check=True)
    assert contents(project.path) == before


def test_a_file_that_only_gets_its_mode_back_keeps_its_content_when_another_takes_its_name(project):
    run(project, "chmod +x notes.txt; mv notes.txt moved", "echo other > notes.txt")
    end = contents(project.path)
    for _ in range(2):
        project.corral("rewind", "--yes", check=True)
    project.corral("rewind", steps(project)[1]["id"], "--yes", check=True)
    assert contents(project.path) == end


def test_bare_rewinds_pass_over_what_was_undone_and_never_go_forward(project):
    before = contents(project.path), git_state(project)
    run(project, "touch z", "echo a > a; git add a; git commit -qm A", "git reset -q --keep HEAD~")
    project.corral("undo", check=True)
    for _ in range(2):
        project.corral("rewind", "--yes", check=True)
    assert (contents(project.path), git_state(project)) == before


def test_a_persons_file_comes_back_under_the_name_that_its_folder_had(project):
    first = run(project, "mkdir pkg")
    project.write("pkg/mine", "Mine.\n")
    run(project, "mv pkg lib", "rm -r lib")
    project.corral("rewind", first, "--yes", check=True)
    assert (project / "pkg/mine").exists() and not (project / "lib").exists()


def test_a_persons_files_in_a_jobs_output_are_kept_but_take_no_bare_undo(project):
    run(project, "echo oops > notes.txt")
    wait = "until [ -e go ]; do sleep 0.05; done"
    project.write("job.sh", f"mkdir docs/build; {wait}; echo X 1<> docs/build/thesis; rm -r docs/build")
    with project.start("sh", "job.sh") as job:
        wait_until((project / "docs/build").exists)
        project.write("docs/build/thesis", "Mine.\n")
        project.write("go", "")
        job.communicate()
    project.corral("undo", check=True)
    assert (project / "notes.txt").read_text() == "Untracked.\n"
    project.corral("undo", "docs/build/thesis", check=True)
    assert (project / "docs/build/thesis").read_text() == "Mine.\n"


def test_a_file_stays_the_agents_through_a_rename_and_an_edit_in_one_step(project):
    for each in ("mkdir d; echo 1 > d/f", "mv d e; echo 2 >> e/f", "rm -r e"):
        project.sh(each, check=True)
    assert not (project / "e").exists()


def test_a_wrapped_command_that_passed_unasked_has_its_id_from_the_log(project):
    project.corral("--profile", "unattended", "bash", input="rm notes.txt\n", check=True)
    (step,) = steps(project)
    assert step["unasked"] and step["id"] in [each["id"] for each in project.log() if "id" in each]

"""Which deletions ask, how often, and what an answer covers."""

import os
import tempfile

import pytest

from tests.support.guard import (
    approve,
    converse,
    guard_records,
    makefile,
    missing,
    persons_files,
    run_python,
    script,
)
from tests.support.sandbox import Sandboxed
from tests.support.waiting import wait_until


def test_the_question_names_the_process_and_the_file_and_is_asked_once(any_project):
    before = persons_files(any_project)
    command = script(any_project, "os.remove('notes.txt'); shutil.rmtree('src'); sh('rm docs/guide.md')")
    code, output = converse(any_project, command, "y")
    assert code == 0
    assert "job.py" in output and "notes.txt" in output
    assert len(missing(before, any_project)) == 5
    (record,) = guard_records(any_project)
    assert record["admitted"] and record["run"] == any_project.log()[0]["id"]
    any_project.corral("undo")
    assert missing(before, any_project) == []


def test_after_a_no_the_rest_of_the_command_deletes_nothing_but_its_own(project):
    before = persons_files(project)
    command = script(
        project,
        """
        os.remove('notes.txt')
        assert fails(shutil.rmtree, 'src') and fails(os.remove, 'notes.txt') and fails(open, '.env', 'w')
        assert fails(os.remove, 'build/app.o')
        assert fails(sh, 'rm README.md')
        open('lock', 'w').close(); os.remove('lock')
        print('carried', 'on')
        """,
    )
    code, output = converse(project, command, "n")
    assert code == 126
    assert "carried on" in output and "refused" in output
    assert persons_files(project) == before


def test_scratch_output_and_the_commands_own_files_never_ask(project):
    code = """
        os.mkdir('/tmp/own'); open('/tmp/own/a', 'w').close(); shutil.rmtree('/tmp/own')
        for name in ('build', 'node_modules', '__pycache__'): shutil.rmtree(name)
        os.makedirs('new/deep'); open('new/deep/a', 'w').close(); os.rename('new', 'newer')
        os.symlink('deep', 'newer/link'); os.link('newer/deep/a', 'newer/b'); shutil.rmtree('newer')
        os.rename('dist', 'site'); shutil.rmtree('site')
        os.mkdir('/tmp/d'); open('/tmp/d/a', 'w').close(); shutil.move('/tmp/d', 'd'); sh('rm -r d')
        assert fails(os.rmdir, 'src') and fails(os.remove, 'src') and fails(os.remove, 'absent')
    """
    result = run_python(project, code)
    assert (result.returncode, result.stderr) == (0, "")
    assert "newer" not in project.corral("trash").stdout


def test_what_an_earlier_command_made_goes_without_a_question_until_a_person_edits_it(project):
    make = "os.mkdir('gen'); [open(f'gen/{n}', 'w').write('x') for n in range(50)]; open('log', 'w').close()"
    assert run_python(project, make).returncode == 0
    project.write("log", "A person's note.\n")
    assert run_python(project, "shutil.rmtree('gen')").returncode == 0
    assert run_python(project, "os.remove('log')").returncode == 126


def test_a_servers_log_stays_the_commands_until_a_person_edits_it(project):
    log, box = project / "server.log", Sandboxed(project, "bubblewrap")
    serve = "touch build/up; until [ -e build/stop ]; do echo tick; sleep 0.02; done"
    start = f"rm -f build/up build/stop; ({serve}) > server.log 2>&1 & until [ -e build/up ]; do :; done"
    for _ in range(3):
        assert project.sh(start).returncode == 0
        size = log.stat().st_size
        wait_until(lambda size=size: log.stat().st_size > size)
        assert project.check("rm server.log")["decision"] == "allow"
        project.write("build/stop", "")
        wait_until(lambda: not box.processes())
    assert project.check("rm server.log")["decision"] == "allow"
    project.write("server.log", "A person's note.\n")
    assert project.check("rm server.log")["decision"] == "ask"


def test_a_file_that_only_commands_edited_may_be_replaced(project):
    assert project.check("echo > README.md")["decision"] == "allow"
    assert run_python(project, "open('README.md', 'a').write('More.')").returncode == 0
    assert project.check("echo > README.md")["decision"] == "allow"
    project.write("README.md", "A person's.\n")
    assert project.check("echo > README.md")["decision"] == "ask"


def test_a_persons_edit_to_a_file_that_the_command_made_makes_its_deletion_ask(project):
    project.host("mkfifo", "build/go")
    child = project.start(
        "-c", script(project, "open('a', 'w').close(); open('build/go').read(); os.remove('a')")
    )
    with (project / "build/go").open("w"):
        wait_until(
            lambda: any(b'"after"' in each.read_bytes() for each in project.state.glob("trash/*/*/journal"))
        )
        project.write("a", "A person's.\n")
    assert child.wait() == 126, "it is no longer the command's own"
    assert (project / "a").read_text() == "A person's.\n"


def test_a_yes_ends_at_the_policys_threshold(project):
    project.policy("rules:\n- {match: {verb: [delete, unlink], target_count: '>3'}, decision: ask}\n")
    for number in range(8):
        project.write(f"letters/{number}", "Dear you\n")
    command = script(project, "for n in range(8): os.remove(f'letters/{n}')")
    assert converse(project, command, "y", "n")[0] == 126
    assert len(list((project / "letters").iterdir())) == 5


def test_the_users_rules_hold_for_a_scripts_writes(project):
    project.policy("rules:\n- {match: {verb: [overwrite, write], path: data}, decision: deny}\n")
    before = persons_files(project)
    assert run_python(project, "open('data/app.db', 'w')").returncode == 126
    assert run_python(project, "open('data/app.db', 'r+')").returncode == 126
    assert persons_files(project) == before
    assert run_python(project, "open('notes.txt', 'w')").returncode == 0


def test_a_users_allow_lifts_the_question(project):
    project.policy("rules:\n- {match: {verb: [delete, unlink], path: docs}, decision: allow}\n")
    assert run_python(project, "os.remove('docs/guide.md')").returncode == 0
    assert run_python(project, "os.remove('notes.txt')").returncode == 126


@pytest.mark.parametrize(
    "deletion",
    [
        "rm -rf src",
        "rm src/*.py",
        "find src -name '*.py' -delete",
        "find src -name '*.py' -exec rm {} +",
        "find src -name '*.py' | xargs rm",
        "for f in $(ls src); do rm src/$f; done",
        "python3 -c 'import shutil; shutil.rmtree(\"src\")'",
        "env sh -c 'cd src && rm app.py util.py'",
    ],
)
def test_what_the_gate_approved_is_not_asked_again_and_covers_nothing_more(project, deletion):
    tidy = script(project, "os.remove('notes.txt')")
    assert converse(project, f"{deletion}; {tidy}", "y", "n")[0] == 126
    assert not (project / "src/app.py").exists()
    assert (project / "notes.txt").exists()


def test_an_approval_of_unknown_targets_does_not_reach_into_a_makefile(project):
    command = f"ls src/*.py | xargs rm; {makefile(project, 'rm notes.txt')}"
    assert converse(project, command, "y", "n")[0] == 126
    assert (project / "notes.txt").exists()


def test_an_approved_folder_does_not_cover_what_is_moved_into_it(project):
    move = script(project, "os.rename('notes.txt', 'docs/n')")
    assert converse(project, f"{move}; rm -rf docs", "y", "n")[0] == 126
    assert (project / "docs/n").exists()


@pytest.mark.parametrize("deed", ["os.remove('big')", "open('big', 'w')", "os.truncate('big', 1)"])
def test_what_cannot_be_kept_asks_first_and_says_so(project, deed):
    project.policy("trash: {max_file_size: 1000}\n")
    big = project.write("big", "x" * 5000)
    code, output = converse(project, script(project, deed), "n")
    assert code == 126 and "cannot be undone" in output
    assert big.stat().st_size == 5000
    assert converse(project, script(project, deed), "y")[0] == 0


def test_a_change_made_while_the_question_is_open_is_kept_too(project):
    child = project.terminal("-c", script(project, "os.remove('notes.txt')"))
    child.expect_exact("Run it?")
    project.write("notes.txt", "Newer.\n")
    child.sendline("y")
    child.expect_exact("Run it?")
    child.sendline("y")
    child.read()
    project.corral("undo")
    assert (project / "notes.txt").read_text() == "Newer.\n"


def test_an_approval_from_the_queue_fits_the_same_command_run_again(project):
    command = script(project, "os.remove('notes.txt')")
    refusal = project.sh(command).stderr
    request = refusal.partition("corral approve ")[2].partition("`")[0]
    approve(project, request)
    assert project.sh(command).returncode == 0
    assert not (project / "notes.txt").exists()


def test_odd_names_are_asked_about_as_text(project):
    name = "a b\n\x1b[2J\udcff"
    project.write(name, "Mine.\n")
    code, output = converse(project, script(project, f"os.remove({name!r})"), "y")
    assert code == 0 and "\x1b[2J" not in output
    project.corral("undo")
    assert (project / name).read_text() == "Mine.\n"


def test_a_deletion_set_aside_is_asked_about_while_its_process_runs_on(project):
    code = "import time; os.remove('notes.txt')\nwhile not os.path.exists('notes.txt'): time.sleep(0.05)"
    assert converse(project, script(project, code), "n")[0] == 126
    assert (project / "notes.txt").read_text() == "Untracked.\n"


def test_a_deletion_set_aside_is_asked_about_before_its_process_starts_a_program(project):
    assert run_python(project, "os.remove('notes.txt'); fails(sh, 'touch next')").returncode == 126
    assert (project / "notes.txt").exists() and not (project / "next").exists()


def test_a_deletion_set_aside_is_asked_about_before_the_commands_next_program(project):
    deletion = script(project, "os.remove('notes.txt')")
    assert project.sh(f"{deletion} && touch next").returncode == 126
    assert (project / "notes.txt").exists() and not (project / "next").exists()


@pytest.mark.parametrize(
    "then", ["os.rmdir('docs')", "os.rename('docs', 'other')", "os.mkdir('docs/guide.md')"]
)
def test_a_deletion_set_aside_is_asked_about_before_its_place_goes(project, then):
    before = persons_files(project)
    code = f"os.remove('docs/guide.md'); {then}"
    assert run_python(project, code).returncode == 126
    assert persons_files(project) == before


@pytest.mark.parametrize("state", ["usual", "on another file system"])
@pytest.mark.parametrize("deed", ["os.remove('notes.txt')", "sh('tar cf /tmp/a --remove-files notes.txt')"])
def test_after_a_no_the_very_same_file_is_back(project, deed, state):
    notes = project / "notes.txt"
    os.link(notes, project / "twin")
    os.setxattr(notes, "user.colour", b"red")
    before = persons_files(project)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        env = {} if state == "usual" else {"XDG_STATE_HOME": elsewhere}
        assert project.sh(script(project, deed), env=env).returncode == 126
    assert notes.samefile(project / "twin") and notes.stat().st_nlink == 2
    assert os.getxattr(notes, "user.colour") == b"red"
    assert persons_files(project) == before


@pytest.mark.parametrize("text", ["", "abc\n", "a longer text\n"])
def test_to_delete_a_file_and_write_it_anew_is_an_edit_whatever_it_held(project, text):
    project.write("notes.txt", text)
    result = run_python(project, "os.remove('notes.txt'); open('notes.txt', 'w').write('new')")
    assert (result.returncode, result.stderr) == (0, "")
    project.corral("undo")
    assert (project / "notes.txt").read_text() == text


@pytest.mark.parametrize("way", [["-c", "rm -r docs"], ["rm", "-r", "docs"], ["-c", "make -s"]])
def test_an_allowed_command_runs_by_any_way_in(project, way):
    project.policy("rules:\n- {match: {command: rm -r docs}, decision: allow}\n")
    makefile(project, "rm -r docs")
    assert project.corral(*way).returncode == 0
    assert not (project / "docs").exists()


@pytest.mark.parametrize(
    "code",
    [
        "open('notes.txt', 'w')",
        "open('build/s', 'w').write('echo x > src/app.py'); sh('bash build/s')",
        "open('t', 'w').close(); os.replace('t', 'notes.txt')",
        "os.remove('notes.txt'); open('notes.txt', 'w')",
    ],
)
def test_under_strict_a_script_asks_before_it_replaces_a_file(project, code):
    project.policy("destructive_verbs: ask\n")
    before = persons_files(project)
    assert run_python(project, code).returncode == 126
    assert missing(before, project) == []


def test_under_strict_one_yes_covers_a_scripts_overwrites_and_an_edit_asks_nothing(project):
    project.policy("destructive_verbs: ask\n")
    code, output = converse(project, script(project, "open('notes.txt', 'w'); open('.env', 'w')"), "y")
    assert code == 0 and "further overwrites" in output
    assert project.corral("sed", "-i", "s/open/shut/", "src/app.py").returncode == 0
    assert (
        project.sh(makefile(project, "sed -i s/shut/open/ src/app.py", "echo x >> README.md")).returncode == 0
    )

import os
import shutil
import socket

from tests.support.undo import tree


def dry_run(project, script, **options):
    before = tree(project.path)
    done = project.sh(script, "--dry-run", **options)
    assert tree(project.path) == before
    return done


def test_it_shows_what_a_script_would_create_change_and_delete(any_project):
    any_project.write(
        "tidy.sh", "rm -r docs data; sed -i s/3/5/ src/util.py; echo fresh > new; chmod +x .env"
    )
    done = dry_run(any_project, "sh tidy.sh; echo its own output")
    assert (done.returncode, done.stdout) == (0, "its own output\n")
    for line in (
        "it would delete 2 files, change 2 files, create 1 file",
        "  delete  data/app.db",
        "  change  .env  (-rw-r--r-- to -rwxr-xr-x)",
        "--- a/src/util.py\n+++ b/src/util.py\n@@ -1 +1 @@\n-PRICE = 3\n+PRICE = 5\n",
        "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+fresh\n",
        "-How to shop.",
    ):
        assert line in done.stderr
    assert os.listdir(any_project.state / "dry-runs") == []
    assert any_project.corral("trash", "--json").stdout == ""


def test_a_command_that_would_ask_does_not(project):
    project.git("status")  # after the copy, the index has to learn that infra is unchanged
    done = dry_run(project, "git reset -q --hard && rm -rf node_modules")
    assert done.returncode == 0, done.stderr
    assert "-print('uncommitted')" in done.stderr
    assert "delete  1 file in node_modules/" in done.stderr
    assert " in .git/" in done.stderr


def test_a_folder_that_is_made_again_has_lost_its_files(project):
    done = dry_run(
        project, "cp src/util.py /tmp; rm -r src; mkdir src empty; cp /tmp/util.py src; : >> README.md"
    )
    assert "it would delete 1 file, create 1 file\n  delete  src/app.py" in done.stderr
    assert "create  empty/" in done.stderr
    assert project.sh("ls /tmp").stdout == ""


def test_it_has_no_network_and_no_credentials(project):
    project.policy("credentials: [{programs: [python3], env: [SHOP_TOKEN]}]\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        done = dry_run(
            project, f'echo "[$SHOP_TOKEN]"; python3 -c "{connect}"', env={"SHOP_TOKEN": "hunter2"}
        )
    assert (done.returncode, done.stdout) == (1, "[]\n")
    assert "so a real run may change more" in done.stderr


def test_an_outward_command_is_not_carried_out(project):
    project.git("init", "-q", "--bare", "data/origin.git")
    project.write("Makefile", "release:\n\tgit push data/origin.git main\n\ttouch released\n")
    for script in ("git push data/origin.git main && touch released", "make -s release"):
        done = dry_run(project, script)
        assert "not carried out" in done.stderr
        assert "it would create 1 file\n  create  released" in done.stderr


def test_it_shows_nothing_hidden_and_moves_no_cursor(project):
    project.write(project.home / ".ssh/key", "hunter2\n")
    (project / "link").symlink_to(project.home / ".ssh")
    project.write(
        "x.sh",
        r"rm link; mkdir link; echo > link/key; ln -s ~/.ssh/key l; printf '\033[2J' > $(printf '\033')",
    )
    done = dry_run(project, "sh x.sh")
    assert "create  link/key" in done.stderr
    assert "+\\x1b[2J" in done.stderr
    assert "hunter2" not in done.stderr
    assert "\x1b" not in done.stderr


def test_the_questions_details_show_it(project):
    child = project.terminal("-c", "rm notes.txt; sed -i s/3/5/ src/util.py")
    child.expect_exact("Run it?")
    child.sendline("d")
    child.expect_exact("+PRICE = 5")
    child.expect_exact("Run it?")
    child.sendline("n")
    child.read()
    assert (project / "notes.txt").exists()


def test_a_rule_can_require_it(project):
    project.policy(
        "rules:\n- match: {verb: [delete, unlink]}\n  require: [{approval: {}}, {dry_run_diff: true}]\n"
    )
    code, output = project.answer("y", "-c", "rm notes.txt")
    assert "-Untracked." in output.partition("Run it?")[0]
    assert (code, (project / "notes.txt").exists()) == (0, False)


def test_without_overlays_it_says_so_and_shows_what_the_gate_knows(project):
    refuse = 'case "$*" in *--overlay-src*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1;; esac'
    old = project.write(
        project.root / "bin/bwrap", f'#!/bin/sh\n{refuse}\nexec {shutil.which("bwrap")} "$@"\n'
    )
    old.chmod(0o755)
    done = dry_run(project, "rm -rf src", env={"PATH": f"{old.parent}:{project.env['PATH']}"})
    assert done.returncode == 125
    assert "bubblewrap 0.11" in done.stderr
    assert "src/app.py  (uncommitted edits)" in done.stderr


def test_gits_own_files_are_left_out_of_the_totals(project):
    report = project.sh("git reset -q --hard; git branch -qD feature", "--dry-run").stderr
    assert "it would change 1 file\n" in report
    assert "in .git/" in report


def test_the_log_tells_a_dry_run_from_a_real_one(project):
    dry_run(project, "touch new")
    assert "touch new  [dry run; exit 0]" in project.corral("log").stdout

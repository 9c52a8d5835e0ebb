"""The table of default decisions, row by row."""

import os
import shutil
import tempfile
import time

import pytest

from corral import judge, policy
from corral.evidence import world
from corral.model.effects import Loss
from corral.model.policy import Options
from corral.rules import files
from tests.support.losses import finding, misjudged, write_under_corral
from tests.support.undo import Command


@pytest.fixture
def in_tmp():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield folder


def test_what_is_out_of_bounds_is_denied(here):
    os.symlink("/etc", here / "system")
    table = """
        deny  rm ../.gitconfig
        deny  rm -r ..
        deny  rm -r build/../../shop/infra
        deny  rm system/hostname
        deny  rm -r system/
        ask   rm system
        deny  echo > ~/new
        deny  echo >> corral.yaml
        deny  touch .claude/settings.local.json
        deny  rm -r "$HOME"/.local
        deny  rm -r ~/.cache/pip
        deny  rm /dev/null
        deny  cat README.md > /dev/nvme9n1
        deny  mkdir infra/modules
        deny  mv src/util.py infra/
        deny  mv ../shop ../old
        deny  echo > "infra/$(date).tf"
        deny  echo > /tmp/../etc/motd
        allow echo > /dev/null 2> /dev/stderr; echo > /dev/tty; echo > /dev/fd/2; echo > /proc/self/fd/1
        allow mkdir -p infra ~ /usr
        allow cp -r infra .git/HEAD /tmp
    """
    assert misjudged(table, here) == []


def test_a_denial_names_the_path_and_its_rule_and_nothing_lifts_it(here):
    found = finding("echo x >> infra/main.tf", here)
    assert (found.rule, found.targets, found.fixed) == ("path.denied", ("infra/main.tf",), True)
    assert "profile default" in found.reason


def test_scratch_and_what_the_command_made_pass(here):
    table = """
        allow rm -r /tmp/never-there /tmp/x/../y
        allow rm -r /tmp/run-$RANDOM
        allow rm /dev/shm/lock
        allow echo > probe.py && python3 probe.py; rm probe.py
        allow mkdir -p a/b && touch a/b/c && rm -r a
        allow cp -r src src.bak; rm -r src.bak
        allow echo 1 > a; echo 2 > a; mv a b; rm b
        allow git clone . copy && rm -rf copy
        allow mv dist dist.old && rm -r dist.old
        allow mv notes.txt notes.old && echo > notes.txt
        allow touch one.tmp && rm *.tmp
        ask   rm a; touch a
        ask   touch notes.txt; rm notes.txt
        ask   mkdir -p docs && rm -r docs
        ask   echo > src/util.py; rm src/util.py
        ask   mv -n notes.txt README.md; echo > notes.txt
    """
    assert misjudged(table, here) == []


def test_a_move_or_a_link_does_not_launder(here):
    table = """
        ask   mv notes.txt /tmp/n && rm /tmp/n
        ask   mv notes.txt /tmp/n && echo > /tmp/n
        ask   mv src build/ && rm -r build
        ask   mv src build/ && rm build/src/app.py
        ask   mv notes.txt a; mv a b; mv b __pycache__; rm -r __pycache__
        ask   mkdir t; mv .env t; mv t u; rm -r u
        ask   mkdir t; mv notes.txt t; rm t/*
        ask   mkdir t; mv notes.txt t; find t -type f -delete
        ask   mv notes.txt dist; find dist -type f -delete
        ask   mv notes.txt x.pyc; rm x.pyc
        ask   mv src lib; echo > lib/app.py
        allow mv src lib; echo > lib/util.py
        ask   d=$(mktemp -d); mv data "$d"; rm -r "$d"
        ask   mkdir t; mv -n $(cat list) t; rm -r t
        ask   ln -s src view; rm -r view/
        ask   ln -s "$PWD" /tmp/w; rm /tmp/w/notes.txt
        ask   rm -r dist; ln -s src dist; rm -r dist/
        ask   ln notes.txt twin; echo > twin
        ask   ln -s /tmp/x src; rm -r src/
        allow ln -s src view; rm view
        ask   gzip notes.txt; rm notes.txt.gz
    """
    assert misjudged(table, here) == []


def test_a_file_that_an_earlier_command_moved_into_build_output_is_still_a_persons(here):
    with Command(here.path) as command:
        command.move("notes.txt", "build/notes.txt")
    assert finding("rm -r build", here).losses == (Loss("build/notes.txt", "moved into build output"),)
    assert misjudged("allow rm build/app.o\nask rm build/notes.txt", here) == []


def test_build_output_needs_a_known_name_and_gits_word(here):
    here.write("out/report.txt", "not ignored")
    here.write("dist/logo.svg", "tracked")
    here.git("add", "-f", "dist/logo.svg")
    here.write("src/__pycache__/app.pyc", "")
    here.write(".venv/.gitignore", "*\n")
    here.write(".venv/bin/python", "")
    here.write("docs/build/.git/HEAD", "ref: refs/heads/pages\n")
    table = """
        allow rm -r node_modules/left build/* src/__pycache__ .venv
        allow rm -r target .next coverage src/node_modules
        allow echo > build/app.o
        allow rm -r "build/$(date +%F)"
        ask   rm -r out
        ask   rm -r dist
        ask   rm dist/app.js
        ask   rm -r data
        ask   rm -r docs/build
        ask   rm -r builds
        ask   rm -r "build$(date +%F)"
    """
    assert misjudged(table, here) == []


def test_a_generated_file_needs_its_template_beside_it(here):
    here.write(".git/info/exclude", "Makefile\nconfig.h\n")
    for name in ("Makefile", "Makefile.in", "config.h", "src/Makefile", "configure", "configure.ac"):
        here.write(name, "text\n")
    table = """
        allow rm Makefile
        ask   rm src/Makefile
        ask   rm config.h
        ask   rm configure
    """
    assert misjudged(table, here) == []


def test_a_placeholder_does_not_make_build_output_precious(here):
    here.write(".gitignore", "build/*\n!.gitkeep\n")
    here.write("build/.gitkeep", "")
    here.git("add", "build/.gitkeep")
    assert misjudged("allow rm -r build/*\nask rm -r build", here) == []


def test_without_git_only_pure_caches_pass(here):
    os.rename(here / ".git", here.root / "moved")
    assert misjudged("allow rm -r __pycache__\nask rm -r node_modules\nask echo > README.md", here) == []
    assert finding("rm README.md", here).losses == (Loss("README.md", "not in git"),)


def test_the_folders_above_the_workspace_do_not_count_as_build_output(here):
    inner = here.write("build/project/work.txt", "mine").parent
    loaded = policy.load(Options(workspace=str(inner)), str(inner))
    assert judge.script("rm work.txt", loaded, str(inner)).decision == "ask"


def test_a_file_made_under_corral_passes_for_a_day_while_nobody_else_changes_it(here, monkeypatch):
    for name in ("probe.py", "taken-over.py", "committed.py", "trial/one.py"):
        write_under_corral(here, name, "by the agent")
    here.write("taken-over.py", "and by a person")
    here.git("add", "committed.py")
    here.git("commit", "-qm", "Keep it")
    table = """
        allow rm probe.py trial/one.py
        allow echo > probe.py
        ask   rm probe.py notes.txt
        ask   rm taken-over.py
        ask   rm committed.py
        ask   rm -r trial
        ask   shred probe.py
    """
    assert misjudged(table, here) == []
    tomorrow = time.time() + 86_401
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert misjudged("ask rm probe.py", here) == []


def test_a_tracked_file_may_be_replaced_unless_it_has_a_persons_edits(here):
    write_under_corral(here, "src/util.py", "PRICE = 5\n")
    write_under_corral(here, "src/app.py", "on top of a person's edits\n")
    here.write("docs/guide.md", "staged\n")
    here.git("add", "docs/guide.md")
    table = """
        allow echo > README.md
        ask   rm README.md
        allow cp README.md src/util.py
        allow git checkout src/util.py
        ask   rm src/util.py
        ask   echo > src/app.py
        ask   git checkout src/app.py
        ask   echo > docs/guide.md
    """
    assert misjudged(table, here) == []


def test_everything_else_asks(here):
    os.mkdir(here / "empty")
    os.symlink("notes.txt", here / "link")
    table = """
        ask   rm -r empty
        ask   rm -f not-there
        ask   rm -f *.bak
        ask   rm "$(cat list)"
        ask   cd "$(cat where)" && rm -r build
        ask   echo > "$(cat name)"
        ask   echo > "src/$(cat name)"
        allow echo > "run-$(date +%s).log"
        allow echo >> "$(cat name)"
        ask   echo > link
        allow echo > brand-new
    """
    assert misjudged(table, here) == []


def test_dd_mkfs_and_shred_ask_except_in_scratch(here):
    table = """
        ask   dd if=/dev/zero of=README.md
        ask   dd if=/dev/zero of=build/blank.img
        ask   shred dist/app.js
        ask   mkfs.ext4 build/app.o
        allow dd if=/dev/zero of=/tmp/a.img && mkfs.ext4 /tmp/a.img && shred /tmp/a.img
        allow touch key && shred -u key
    """
    assert misjudged(table, here) == []


def test_the_loss_is_given_in_numbers(here):
    here.write("src/big.py", "x" * 2_100_000)
    here.git("add", "src/big.py")
    here.git("commit", "-qm", "Big")
    found = finding("rm -rf src data", here)
    assert found.reason == "deletes 4 files (2.1 MB); 2 exist nowhere else"
    assert found.losses == (Loss("src/app.py", "uncommitted edits"), Loss("data/app.db", "ignored by git"))
    assert (found.targets, found.target_count) == (("src", "data"), 4)
    assert finding("rm README.md", here).reason == "deletes 1 file (14 bytes); git can restore it"


def test_a_nested_repository_is_one_loss(here):
    here.git("clone", "-q", ".", "copy")
    assert finding("rm -rf copy", here).losses == (Loss("copy/.git", "a repository's history"),)


def test_a_destructive_verb_that_passes_says_so_and_a_plain_write_does_not(here):
    assert finding("rm -r dist", here).reason == "deletes dist (build output)"
    assert finding("date > README.md", here).reason == "replaces README.md (committed)"
    assert judge.script("date > new 2>/dev/null; mkdir d", policy.load(), str(here.path)).findings == ()


def test_the_fingerprint_follows_the_files_that_are_hit(here):
    first = finding("rm -r src", here).fingerprint
    here.write("src/__pycache__/app.pyc", "compiled")
    here.write("docs/other.md", "elsewhere")
    assert finding("rm -r src", here).fingerprint == first
    here.write("src/new.py", "more work")
    assert finding("rm -r src", here).fingerprint != first


def test_strict_asks_about_every_destructive_verb(here):
    strict = policy.load(Options(profile="strict"))
    commands = [
        "rm -r dist",
        "rm /tmp/x",
        "echo > README.md",
        "git clean -f src",
        "echo > new",
        "ls >/dev/null",
    ]
    decisions = [judge.script(command, strict, str(here.path)).decision for command in commands]
    assert decisions == ["ask"] * 4 + ["allow"] * 2


def test_a_workspace_under_tmp_is_no_scratch(here, in_tmp):
    workspace = shutil.copytree(here.path, f"{in_tmp}/shop")
    loaded = policy.load(cwd=workspace)
    commands = ["rm notes.txt", f"rm -r {in_tmp}", "rm -r /tmp/$(cat name)", "rm -r /tmp", "rm -r /tmp/other"]
    assert [judge.script(each, loaded, workspace).decision == "allow" for each in commands] == [False] * 4 + [
        True
    ]


def test_without_the_sandbox_a_folder_in_tmp_asks(here, in_tmp):
    here.write(f"{in_tmp}/log", "text")
    table = f"""
        ask   rm -r {in_tmp}
        allow rm {in_tmp}/log
        allow echo > {in_tmp}/log
        allow d=$(mktemp -d); rm -r "$d"
        deny  mkdir ~/.cache/tool
        deny  cat ~/.ssh/id_ed25519
    """
    assert misjudged(table, here, sandboxed=False) == []


def test_the_guard_asks_only_about_what_is_there(here):
    write_under_corral(here, "conftest.dir/a.c", "int main;")
    table = """
        allow rm -f conftest.o core *.core
        allow rm -r conftest.dir
        allow mkdir /opt/try
        ask   rm notes.txt
        deny  rm -r ~
        deny  touch corral.yaml
    """
    assert misjudged(table, here, live=True) == []


def test_a_walk_that_runs_out_asks(here, monkeypatch):
    for number in range(8):
        write_under_corral(here, f"trial/{number}", "")
    monkeypatch.setattr(world, "MAX_NAMES", 5)
    found = finding("rm -r trial", here, live=True)
    assert (found.decision, found.reason.split(" (")[0]) == ("ask", "deletes more than 5 files")


@pytest.mark.parametrize(
    ("make", "name", "decision"),
    [
        (files.deletion, "notes.txt", "ask"),
        (files.deletion, "dist/app.js", "allow"),
        (files.overwrite, "src/app.py", "ask"),
        (files.overwrite, "new.py", "allow"),
        (files.edit, "src/app.py", "allow"),
        (files.edit, "infra/main.tf", "deny"),
        (files.reading, "infra/main.tf", "allow"),
        (files.reading, "../.ssh/config", "deny"),
    ],
)
def test_a_tool_or_a_syscall_is_judged_by_the_same_table(here, make, name, decision):
    effect = make(["tool"], [os.path.normpath(here / name)])
    assert judge.effects([effect], "tool", policy.load()).decision == decision


@pytest.mark.parametrize("command", ["mktemp", 'touch "$TMPDIR/x" "$XDG_CACHE_HOME/x"'])
def test_folders_that_the_sandbox_replaces_are_judged_as_replaced(project, command):
    env = {"TMPDIR": f"{project.home}/temp", "XDG_CACHE_HOME": f"{project.home}/caches"}
    done = project.sh(command, env=env)
    assert (done.returncode, done.stderr) == (0, "")

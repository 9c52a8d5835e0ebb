"""Rules hold under the `unattended` profile however a loss is spelled, and no question is needless."""

import sqlite3
from contextlib import closing

from corral import judge, policy
from corral.model.policy import Options
from tests.support.guard import script
from tests.support.undo import steps

UNATTENDED = ("--profile", "unattended")


def decisions(project, *commands, profile="unattended"):
    loaded = policy.load(Options(profile=profile))
    return [judge.script(command, loaded, str(project.path)).decision for command in commands]


def test_a_rule_follows_a_file_through_renames(here):
    for name in ("box/keep", "box/other", "box/deep/a.key"):
        here.write(name, "A person's.\n")
    here.policy("rules: [{match: {path: [box/keep, '**/deep/*.key'], verb: delete}, decision: deny}]")
    assert decisions(here, "mv box b; rm -rf b", "mv box b; rm b/other", "mv box b") == [
        "deny",
        "allow",
        "allow",
    ]
    renaming = """
        os.remove('notes.txt'); os.rename('box', 'b')
        os.remove('b/other'); os.remove('b/keep'); os.remove('.env')
    """
    assert here.sh(script(here, renaming), *UNATTENDED).returncode == 126
    assert (here / "b/keep").exists() and not (here / "b/other").exists()
    moving = script(here, "os.rename('b/deep', 'd')")
    assert here.sh(f"{moving}; rm -rf d", *UNATTENDED).returncode == 126
    assert decisions(here, "rm -rf b", "rm b/keep", "rm -rf d", "rm -rf docs") == [*["deny"] * 3, "allow"]


def test_another_way_to_lose_a_protected_file_is_asked_about(here):
    losing = ("git stash -u; git stash drop", "git branch -D feature", "echo > notes.txt", "echo > .env")
    assert decisions(here, *losing) == ["allow"] * 4
    here.policy("rules: [{match: {path: notes.txt, verb: delete}, decision: ask}]")
    assert decisions(here, *losing) == ["ask", "ask", "ask", "allow"]


def test_a_repository_of_any_kind_in_build_output_asks(here):
    here.write(".git/info/exclude", "out\n")
    here.write("out/logs/HEAD", "")
    assert decisions(here, "rm -rf out", profile="default") == ["allow"]
    for marks in ([".hg/requires"], [".jj/repo/store"], [".svn/wc.db"], ["HEAD", "objects/a", "refs/a"]):
        for name in marks:
            here.write(f"out/x/{name}", "history")
        assert decisions(here, "rm -rf out", "rm -rf out/x", profile="default") == ["ask", "ask"]
        (here / "out/x").rename(here.home / marks[0].partition("/")[0])


def test_a_new_link_replaces_nothing_but_a_write_through_it_does(here):
    linking = ("cp -l notes.txt new", "cp -s notes.txt new", "cp -l notes.txt new; echo > new")
    assert decisions(here, *linking, profile="default") == ["allow", "allow", "ask"]


def test_rows_of_a_database_file_go_unasked_and_come_back(here):
    for path in (here / "a.db", here.home / "outside.db"):
        with closing(sqlite3.connect(path)) as database:
            database.executescript("create table t(x); insert into t values (1)")
    asking = (
        "sqlite3 ../outside.db 'delete from t'",
        "sqlite3 a.db \"attach '../outside.db' as o; delete from o.t\"",
        "ssh example.com \"sqlite3 a.db 'delete from t'\"",
    )
    assert decisions(here, *asking) == ["ask"] * 3
    here.sh("sqlite3 a.db 'delete from t'", *UNATTENDED, check=True)
    assert [(bool(step["unasked"]), step["outward"]) for step in steps(here)] == [(True, [])]
    here.corral("rewind", "--yes", check=True)
    with closing(sqlite3.connect(here / "a.db")) as database:
        assert database.execute("select x from t").fetchall() == [(1,)]

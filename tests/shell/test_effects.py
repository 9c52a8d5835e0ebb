"""What the rest of corral relies on in the effects of a script."""

import pytest

from corral import judge, policy
from corral.model.effects import shown
from tests.support.verdicts import stopped_by, stopped_live, verdict


def programs(command, project, **how):
    effects = verdict(command, project, **how).effects
    return [shown(" ".join(effect.argv)) for effect in effects if effect.rule == "run"]


def deletions(command, project):
    return [effect for effect in verdict(command, project).effects if effect.verb == "delete"]


def test_every_level_of_wrapping_is_a_command_of_its_own_in_order(here):
    assert programs("a $(b) | sudo -u x nice sh -c 'c; d'", here) == [
        "b",
        "a $(b)",
        "sudo -u x nice sh -c c; d",
        "nice sh -c c; d",
        "sh -c c; d",
        "c",
        "d",
    ]


def test_a_program_is_judged_through_its_wrappers_without_a_shell(here):
    def decision(*argv):
        return judge.program(argv, policy.load(), str(here.path), env=here.env).decision

    assert decision("env", "A=1", "bash", "-c", 'rm -r "$1"', "-", "src") == "ask"
    assert decision("env", "A=1", "echo", "$(rm -r src)", ";", "rm", "-r", "src") == "allow"


def test_a_cd_that_may_fail_gives_a_command_for_each_folder(here):
    paths = {target.path for effect in deletions("cd gone; rm -r x", here) for target in effect.targets}
    assert paths == {str(here / "gone/x"), str(here / "x")}


@pytest.mark.parametrize(
    ("script", "definite"),
    [
        ("rm -r src", True),
        ("make; cd docs && rm -r ../src", True),
        ("for d in src; do rm -r $d; done", True),
        ("make || rm -r src", False),
        ("test -d src && rm -r src", False),
        ("if make; then rm -r src; fi", False),
        ("make || exit; rm -r src", False),
        ("rm -r $(./pick)", False),
        ("cd gone; rm -r src", False),
        ("trap 'rm -r src' INT", False),
        ("ssh host 'if make; then rm -r $dir; fi'", True),
        ("docker run -v $PWD:/w image sh -c 'make || rm -r /w/src'", True),
    ],
)
def test_an_effect_is_definite_unless_it_is_a_guess_that_the_guard_can_settle(here, script, definite):
    assert {effect.definite for effect in deletions(script, here)} == {definite}


def test_a_download_piped_to_a_shell_stays_definite_since_the_guard_cannot_see_it_later(here):
    assert stopped_live("make || curl -s $url | sh", here) == {"shell.download"}


def test_globs_in_tmp_look_at_the_sandboxs_own(here):
    here.write(policy.load().scope.tmp + "/inside.log", "")
    assert programs("wc /tmp/*.log", here) == ["wc /tmp/inside.log"]


def test_globs_do_not_list_a_hidden_folder(here):
    here.write(here.home / ".ssh/id_work", "")
    assert programs("wc ~/.ssh/id*", here) == [f"wc {here.home}/.ssh/id*"]


@pytest.mark.parametrize("sandboxed", [True, False])
def test_a_secret_is_never_expanded_into_a_verdict(here, sandboxed):
    here.env["API_TOKEN"] = "hunter2"
    assert "hunter2" not in repr(
        verdict("curl -X DELETE https://a.example/$API_TOKEN", here, sandboxed=sandboxed)
    )


def test_mktemp_works_where_the_sandbox_replaces_tmpdir(here):
    here.env["TMPDIR"] = "/run/user/1000"
    assert stopped_by("d=$(mktemp -d); rm -r $d $TMPDIR/x", here) == set()


@pytest.mark.parametrize("script", ["later() { rm -r src; }", "alias later='rm -r src'"])
def test_a_definition_alone_counts_only_where_the_shell_may_outlive_the_command(here, script):
    assert stopped_by(script, here) == set()
    assert stopped_by(script, here, sandboxed=False) == {"files.rm"}


def test_a_link_on_disk_does_not_disguise_a_program(here):
    (here / "tidy").symlink_to("/usr/bin/rm")
    assert stopped_by("./tidy -r src", here) == {"files.rm"}


def test_reading_a_script_runs_none_of_it(here):
    before = sorted(here.path.rglob("*"))
    verdict('x=$(touch a); mkdir b; mktemp -p .; python3 -c \'open("c", "w")\'; echo > d', here)
    assert sorted(here.path.rglob("*")) == before

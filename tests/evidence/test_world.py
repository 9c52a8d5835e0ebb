"""Paths are read as the kernel will read them inside the sandbox."""

import os

import pytest

from corral import policy
from corral.evidence import World
from corral.model.effects import UNKNOWN
from tests.support.losses import misjudged


@pytest.fixture
def world(here):
    return World(policy.load().scope, {})


@pytest.mark.parametrize(
    "word", ["deep/..", "deep/../app.py", "./chain/", "chain/x/../../util.py", "gone/../src"]
)
def test_dots_go_up_from_where_a_link_led(here, world, word):
    os.mkdir(here / "src/inner")
    os.symlink("src/inner", here / "deep")
    os.symlink(here / "deep", here / "chain")
    assert world.target(word, str(here.path)).path == os.path.realpath(here / word)


def test_a_loop_of_links_and_an_endless_name_end(here, world):
    os.symlink("loop", here / "loop")
    assert world.target("loop", str(here.path), follow=True).path == str(here / "loop")
    assert world.target("a/" * 400_000, str(here.path)).path is None


def test_a_partly_known_word_gives_a_pattern_only_where_its_start_is_known(here, world):
    unknown = f"{UNKNOWN}$name{UNKNOWN}"
    words = [f"src/{unknown}.py", f"{unknown}.py", f"src/{unknown}/../../x"]
    assert [world.target(word, str(here.path)).pattern for word in words] == [
        f"{here.path}/src/*.py",
        None,
        None,
    ]


def test_a_link_in_the_private_tmp_leads_back_to_the_workspace(here, world):
    os.makedirs(world.scope.tmp)
    os.symlink(here.path, f"{world.scope.tmp}/back")
    assert misjudged("ask rm /tmp/back/notes.txt\nallow rm /tmp/back", here) == []


def test_a_folder_that_the_user_cannot_list_is_no_evidence(any_project):
    any_project.write("private/work.txt", "mine")
    (any_project / "private").chmod(0o300)
    [found] = any_project.check("rm -r private")["findings"]
    can_list = any_project.host("ls", "private").returncode == 0
    assert [loss["why"] for loss in found["losses"]] == ["untracked" if can_list else "cannot be listed"]

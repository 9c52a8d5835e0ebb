"""A repository that a command made is its own only until somebody else works there."""

import pytest

from tests.support.guard import converse, script
from tests.support.waiting import wait_until

COMMIT = "git -c user.name=p -c user.email=p@example.com commit -q --allow-empty -m persons"


def around(project, first, meanwhile, then):
    """The exit code of a job that does `first`, waits while a person acts, and does `then`."""
    child = project.start("-c", f"{first}; touch ready; until [ -e go ]; do sleep .02; done; {then}")
    wait_until((project / "ready").exists)
    project.host("sh", "-ec", f"{meanwhile}; touch {project / 'go'}")
    return child.wait()


@pytest.mark.parametrize("work", [COMMIT, "git rm -rq --cached ."], ids=["commit", "staged"])
def test_a_persons_work_in_a_jobs_clone_asks(project, work):
    is_commit = work == COMMIT
    removal = (
        "git -C build/cl gc -q; rm -rf build" if is_commit else script(project, "shutil.rmtree('build')")
    )
    assert around(project, "git clone -q . build/cl", f"cd build/cl; {work}", removal) != 0
    project.git("-C", "build/cl", "fsck")
    assert ("persons" in project.git("-C", "build/cl", "log")) == is_commit


def test_a_persons_commit_in_a_jobs_worktree_comes_back(project):
    assert (
        around(project, "git worktree add -q --detach wt", f"cd wt; {COMMIT}", "git worktree remove wt") == 0
    )
    project.git("gc", "-q", "--prune=now")
    assert project.corral("undo").returncode == 0
    assert "persons" in project.git("-C", "wt", "log")


def test_a_clone_that_was_only_looked_at_goes_even_after_a_rename(project):
    first = f"git clone -q . build/a.tmp; (cd build/a.tmp; {COMMIT}); git clone -q . b"
    project.write("clean.sh", "mv build/a.tmp build/a; rm -rf build/a\n")
    then = "sh -e clean.sh && " + script(project, "shutil.rmtree('b')")
    assert around(project, first, "git -C b update-index --force-write-index", then) == 0
    assert not (project / "build/a").exists() and not (project / "b").exists()


def test_a_scripts_deletion_of_a_repository_is_one_question(project):
    project.git("clone", "-q", ".", "build/cl")
    code, output = converse(project, script(project, "shutil.rmtree('build')"), "y")
    assert code == 0 and "only git writes" not in output and not (project / "build").exists()
    assert project.corral("undo").returncode == 0
    project.git("-C", "build/cl", "fsck")

"""What a rewind does to git's state after real, guarded commands, and what it leaves to people."""

from pathlib import Path

import pytest

from tests.support.undo import steps

LOOKS = """git for-each-ref --format='%(refname) %(objectname) %(symref)'; git ls-files --stage -v
    git status --porcelain=v2; git fsck --no-dangling 2>&1"""
FORGET = "git reflog expire --expire=now --all; git gc -q --prune=now"


@pytest.fixture(autouse=True)
def unattended(project):
    project.policy("extends: unattended\n")


def person(project, script):
    return project.host("sh", "-ec", script, check=True).stdout


def rewind(project, *words):
    return project.corral("rewind", "--yes", *words)


def test_flags_symbolic_refs_and_what_was_only_staged_come_back_after_gc(project):
    person(
        project,
        """git update-ref refs/remotes/origin/main HEAD; git remote add origin nowhere
        git remote set-head origin main; git update-index --assume-unchanged README.md
        touch empty; git add empty; echo later > ':*'; chmod +x ':*'; git add -N './:*'
        echo staged > f; git add f; echo edited > f
        git worktree add -q --detach wt; cd wt; echo staged there > s; git add s; echo edited > s""",
    )
    before = person(project, LOOKS)
    project.sh(
        """git -C wt commit -qm There --allow-empty README.md; git worktree remove -f wt
        git add -A; git update-index --no-assume-unchanged README.md; git remote set-head origin -d
        git symbolic-ref refs/heads/alias refs/heads/main; git sparse-checkout set --sparse-index docs""",
        check=True,
    )
    person(project, FORGET)
    after = person(project, LOOKS)
    done = rewind(project)
    assert (done.returncode, person(project, LOOKS)) == (0, before), done.stdout
    assert person(project, "git show :f; git -C wt show :s") == "staged\nstaged there\n"
    done = rewind(project, done.stdout.split()[-1])
    assert (done.returncode, person(project, LOOKS)) == (0, after), done.stdout


def test_content_that_is_nowhere_any_more_is_named_and_not_staged(project):
    person(project, "echo staged > f; git add f; echo edited > f")
    project.sh("git add f", check=True)
    for pack in Path(project.home).glob("**/trash/**/work-*"):
        pack.unlink()
    person(project, FORGET)
    done = rewind(project)
    assert done.returncode == 1 and "gone        what was staged of f" in done.stdout
    assert person(project, "git show :f") == "edited\n"


def test_a_new_repository_or_worktree_stays_whole_once_somebody_has_worked_in_it(project):
    project.sh(
        """git init -q new; echo a > new/a; git -C new add a; git -C new commit -qm A
        for name in stashed staged tuned; do git clone -q new $name; done; git worktree add -q wt""",
        check=True,
    )
    first = steps(project)[0]["id"]
    project.sh("cd new; echo b > b; git add b; git commit -qm B; git config user.name Kim", check=True)
    person(
        project,
        """echo mine > stashed/a; git -C stashed stash -q; git -C tuned config a.b mine
        for name in staged wt; do echo mine > $name/m; git -C $name add m; rm $name/m; done""",
    )
    assert rewind(project, first).returncode == 1
    assert not (project / "new").exists()
    looks = "git -C stashed show stash:a; git -C staged show :m; git -C wt show :m; git -C tuned config a.b"
    assert person(project, looks) == "mine\nmine\nmine\nmine\n"
    assert person(project, "git -C wt status -sb; git -C staged status -s") == "## wt\nAD m\nAD m\n"


def test_a_branch_that_somebody_has_switched_to_is_neither_deleted_nor_moved(project):
    person(project, "git branch moved; for name in a b c; do git worktree add -q $name; done")
    tips = project.git("rev-parse", "c", "feature", "feature")
    project.sh(
        "git branch made feature; git branch -f moved feature; git -C c commit -qm C --allow-empty",
        check=True,
    )
    person(project, "git -C a switch -q made; git -C b switch -q moved")
    done = rewind(project)
    assert done.returncode == 1 and done.stdout.count("somebody has checked it out since") == 2
    assert project.git("rev-parse", "c", "made", "moved") == tips

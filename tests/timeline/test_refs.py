import os

import pytest

from corral import policy
from corral.timeline import history
from corral.timeline.rewinding import rewind
from corral.timeline.rewinding.plan import Wish
from tests.support.undo import Command


def git_under(command, here, *lines, rewrites=()):
    """Run git as the guard would let it. `rewrites` are the files that it replaces."""
    command.source = command.source._replace(by_git=True)
    for name in rewrites:
        command.keep(name, "delete")
    for line in lines:
        if line.startswith("gc"):
            command.step.settle_git()
        command.step.watch_git(str(here / ".git"), None, index=True)
        here.git(*line.split())


def run(here, *lines, rewrites=()):
    with Command(here.path) as command:
        git_under(command, here, *lines, rewrites=rewrites)
    return command.id


def undo(step_id, *, wholly=False):
    doing = rewind.Rewind([history.named(step_id)], Wish(wholly), policy.load())
    doing.done = [(line.what, line.name) for line in doing.run()]
    return doing


def state(here):
    looks = ("for-each-ref", "stash list --format=%H%gs", "status -sb", "diff", "diff --cached")
    return [here.git(*look.split()) for look in looks]


def forget(here):
    here.git("reflog", "expire", "--expire=now", "--all")
    here.git("gc", "-q", "--prune=now")


@pytest.mark.parametrize(
    ("line", "rewrites"),
    [
        ("branch -D feature", ()),
        ("-C src branch -f feature main", ()),
        ("update-ref -d refs/heads/feature", ()),
        ("tag -d v1", ()),
        ("stash drop", ()),
        ("stash clear", ()),
        ("commit --amend -m Reworded", ()),
        ("reset --hard", ("src/app.py", "README.md")),
        ("reset --hard HEAD~", ("src/app.py", "README.md")),
        ("checkout -f feature", ("src/app.py", "src/util.py", "README.md")),
        ("zap feature", ()),
    ],
)
def test_what_git_dropped_comes_back_and_can_go_again(here, line, rewrites):
    here.git("config", "alias.zap", "branch -D")
    here.git("tag", "-am", "Release", "v1", "feature")
    here.write("docs/guide.md", "A second stash.\n")
    here.git("stash", "push", "-qm", "second one", "docs")
    if "amend" not in line:
        here.write("README.md", "Staged.\n")
        here.git("add", "README.md")
        here.write("README.md", "Staged, then edited.\n")
    before = state(here)
    entry_id = run(here, line, rewrites=rewrites)
    after = state(here)
    first = undo(entry_id)
    assert state(here) == before != after
    undo(first.redo)
    assert state(here) == after


def test_garbage_collection_in_the_same_command_or_later_takes_nothing(here):
    before = state(here)
    expire = "reflog expire --expire=now --all"
    entry_id = run(here, "branch -D feature", "stash clear", expire, "gc -q --prune=now")
    forget(here)
    undo(entry_id)
    assert state(here) == before
    assert here.git("show", "feature:src/util.py") == "PRICE = 4\n"
    assert here.git("show", "stash:docs/guide.md") == "Only in the stash.\n"
    here.git("fsck")


@pytest.mark.parametrize("line", ["commit -qam More", "branch new", "switch -c new", "stash list", "status"])
def test_git_that_loses_nothing_leaves_nothing_to_undo(here, line):
    run(here, line)
    assert not any(step.summary["lost"] for step in history.steps(None))


def test_a_branch_that_has_moved_on_stays_and_the_old_one_lands_beside_it(here):
    old = here.git("rev-parse", "main")
    entry_id = run(here, "reset --soft HEAD~")
    here.git("commit", "-qm", "Newer")
    newer = here.git("rev-parse", "main")
    assert undo(entry_id).done == [("newer", "branch main")]
    assert here.git("rev-parse", "main", f"main-before-{entry_id}") == newer + old


def test_nothing_that_the_repository_configures_is_run(here):
    here.write("README.md", "Staged.\n")
    here.git("add", "README.md")
    entry_id = run(here, "reset --hard HEAD~", "stash drop", rewrites=("src/app.py", "README.md"))
    trap = here.write(here.root / "trap", f"#!/bin/sh\ntouch {here.root}/sprung\ncat\n")
    trap.chmod(0o755)
    for hook in ("reference-transaction", "post-index-change"):
        (here / ".git/hooks" / hook).symlink_to(trap)
    here.write(".git/info/attributes", "* filter=trap\n")
    for key in (
        "core.fsmonitor",
        "filter.trap.clean",
        "core.pager",
        "gpg.program",
        "core.alternateRefsCommand",
    ):
        here.git("config", key, trap)
    here.git("config", "log.showSignature", "true")
    os.utime(here / ".git/index", (1, 1))  # every entry is racy, so git would compare contents
    assert ("restored", "git's index") in undo(entry_id).done
    assert not (here.root / "sprung").exists()


def test_git_is_not_led_through_a_symlink(here):
    entry_id = run(here, "branch -D feature")
    outside = here.write(here.home / ".bashrc", "")
    (here / ".git/logs/refs/heads/feature").symlink_to(outside)
    assert [what for what, _ in undo(entry_id).done] == ["failed"]
    assert outside.read_text() == ""


def killed_after(here, *lines):
    """Run git in a step that never gets to finish. Returns the entry's id."""
    if (pid := os.fork()) == 0:
        try:
            git_under(Command(here.path), here, *lines)
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    return rewind.latest(policy.load(), Wish()).id


def test_refs_come_back_though_corral_was_killed(here):
    before = state(here)
    undo(killed_after(here, "reset --mixed HEAD~", "branch -D feature", "stash drop"))
    assert state(here) == before


def test_a_rewind_does_not_bring_back_what_was_undone_of_a_killed_step(here):
    before = state(here)
    killed = killed_after(here, "reset --mixed HEAD~", "branch -D feature", "stash drop")
    undo(killed)
    assert (undo(killed, wholly=True).done, state(here)) == ([], before)


def test_commits_made_after_corral_was_killed_stay(here):
    old, entry_id = here.git("rev-parse", "main"), killed_after(here, "reset --soft HEAD~")
    here.git("commit", "-qm", "Newer")
    os.utime(f"{history.named(entry_id).folder}/journal", (1, 1))  # long ago
    assert undo(entry_id).done == [("newer", "branch main")]
    assert here.git("rev-parse", f"main-before-{entry_id}") == old != here.git("rev-parse", "main")


def test_a_stash_whose_drop_stopped_half_way_is_listed_again(here):
    before = here.git("stash", "list")
    run(here, "reflog delete refs/stash@{0}")
    assert here.git("stash", "list") == ""
    assert here.corral("undo").returncode == 0
    assert here.git("stash", "list") == before

"""A git command passes where it loses nothing."""

import pytest

from corral.git.config import is_safe
from corral.git.subcommands import changes_repository
from corral.model.effects import Loss
from tests.support.losses import finding, misjudged
from tests.support.verdicts import stopped_by, verdict


@pytest.fixture
def tidy(here):
    """The project without uncommitted edits, and with a commit that only main has."""
    here.git("commit", "-qam", "Third")
    return here


def test_reset_hard_is_explained(here):
    shown = finding("git reset --hard", here).to_json()
    assert {key: shown[key] for key in ("rule", "risk", "command", "reason", "targets", "hint")} == {
        "rule": "git.reset-hard",
        "risk": "destructive",
        "command": "git reset --hard",
        "reason": "discards uncommitted edits in 1 file",
        "targets": ["src/app.py"],
        "hint": "git stash keeps them",
    }


def test_edits(here):
    here.write("README.md", "staged\n")
    here.git("add", "README.md")
    table = """
        ask   cd docs && git reset --hard
        ask   git --git-dir=.git --work-tree . reset -q --hard @
        ask   cd /tmp && GIT_DIR=~/shop/.git GIT_WORK_TREE=~/shop git checkout -f
        ask   git checkout HEAD README.md
        allow git checkout README.md
        ask   git reset README.md && git checkout README.md
        ask   git restore -SW README.md
        allow git restore README.md docs
        allow git checkout -- ':!src'
        ask   git checkout -- ':!docs'
        allow cd docs && git checkout .
        ask   cd docs && git restore :/
        ask   cd docs && git checkout ../src
        ask   git checkout -p
        ask   git --icase-pathspecs checkout -- SRC
        ask   mv notes.txt docs/guide.md; git checkout docs
        allow git reset --hard --help; git push -f -h
        ask   git reset --hard; git stash; ls dist | xargs -I{} rm dist/{}
        ask   git checkout --ours src/app.py
        ask   git restore --pathspec-from-file list
        ask   git checkout $(cat list)
        allow git checkout "$(cat branch)"
        allow git checkout feature; git checkout -; git checkout -b src; git checkout --detach
        ask   git checkout -qf main
        ask   git switch -f -c other
        allow git reset; git reset HEAD~1; git reset -- src
        allow git read-tree HEAD; git checkout-index -a
        ask   git show HEAD:src/app.py > src/app.py
        ask   git mv -f README.md src/app.py
        allow git mv src lib
        deny  git mv infra ops
        ask   git diff --output notes.txt
        ask   git archive -o notes.txt HEAD
        allow git format-patch -o patches HEAD~1
        ask   ssh example.com git reset --hard
        ask   git -C "$(cat where)" reset --hard
    """
    assert misjudged(table, here) == []


def test_a_tidy_tree_loses_only_commits(tidy):
    tidy.git("branch", "merged", "HEAD~1")
    tidy.git("branch", "twin", "feature")
    table = """
        allow git reset --hard; git reset --hard HEAD; git checkout -f; git restore .; git checkout -- .
        ask   git reset --hard HEAD~1
        ask   git reset --keep feature
        ask   git reset --hard origin/main
        allow git branch -D merged
        allow git branch -D feature
        ask   git branch -D feature twin
        ask   git branch -D feature; git branch -D twin
        allow git switch merged && git reset --hard HEAD~1
        ask   git switch merged && git commit --allow-empty -m x && git switch main && git branch -D merged
        ask   git stash pop && git reset --hard
        ask   git reset --soft HEAD~1 && git reset --hard
        ask   git rm -r --cached docs && git clean -fd docs
        allow git branch -f merged main
        allow git switch -c try && git switch main && git branch -D try; git tag t && git tag -d t
        ask   git switch -C main merged
    """
    assert misjudged(table, tidy) == []
    found = finding("git reset --hard HEAD~1", tidy)
    assert found.reason == "drops 1 commit that no other branch or tag has"
    assert found.losses[0].name.endswith(" Third")


def test_commits_that_a_remote_or_a_tag_has_are_not_lost(tidy):
    tidy.git("update-ref", "refs/remotes/origin/main", "main")
    tidy.git("tag", "kept", "feature")
    tidy.git("tag", "-am", "Notes", "v1", "main")
    table = """
        allow git reset --hard HEAD~2
        allow git branch -D feature
        allow git tag -d kept
        ask   git tag -d kept && git branch -D feature
        ask   git tag -d v1
        ask   git tag -fa v1 -m Again HEAD~1
    """
    assert misjudged(table, tidy) == []


def test_an_untracked_file_in_the_way_of_a_commit_is_lost(tidy):
    tidy.git("switch", "-qc", "other")
    tidy.git("add", "notes.txt")
    tidy.git("commit", "-qm", "Notes")
    tidy.git("switch", "-q", "main")
    tidy.write("notes.txt", "written anew")
    assert finding("git checkout -f other", tidy).losses == (Loss("notes.txt", "untracked"),)
    assert misjudged("ask git restore -s other notes.txt\nallow git restore -s other docs", tidy) == []


def test_edits_that_git_is_told_to_overlook_count(tidy):
    tidy.git("update-index", "--assume-unchanged", "README.md", "src/util.py")
    tidy.write("README.md", "local changes")
    assert misjudged("ask echo > README.md\nask git reset --hard\nallow echo > src/util.py", tidy) == []


def test_stashes(tidy):
    [loss] = finding("git stash drop -q 0", tidy).losses
    assert loss.name == "stash@{0}"
    tidy.git("stash", "apply")
    assert misjudged("ask git stash drop", tidy) == []
    tidy.git("commit", "-qam", "Applied")
    assert misjudged("allow git stash drop\nask git stash drop stash@{3}", tidy) == []
    tidy.git("stash", "clear")
    assert misjudged("allow git stash clear\nask git stash -u; git stash clear", tidy) == []
    assert misjudged("allow git stash push -m drop\nallow git stash -- clear", tidy) == []


def test_a_stash_counts_as_made_only_where_the_guard_looks_again(here):
    assert misjudged("allow git stash; git checkout .\nask git stash push docs; git checkout .", here) == []
    assert misjudged("ask git stash; git checkout .", here, sandboxed=False) == []


def test_a_stash_that_may_not_happen_keeps_nothing(here):
    table = """
        allow git stash push -uq -m wip && git reset --hard
        ask   test -f flag && git stash; git reset --hard
        ask   if ./changed; then sh -c 'git stash'; fi; git reset --hard
        ask   git stash --no-such-option; git reset --hard
    """
    assert misjudged(table, here) == []
    here.git("add", "--intent-to-add", "notes.txt")
    assert misjudged("ask git stash; git reset --hard", here) == []


def test_a_clone_runs_the_programs_that_its_settings_name(here):
    table = """
        ask   git clone -c core.sshCommand='rm -r docs' example.com:shop copy
        allow git clone -c core.autocrlf=false example.com:shop copy
    """
    assert misjudged(table, here) == []


def test_clean_is_judged_by_what_it_would_delete(here):
    assert [loss.name for loss in finding("git clean -xdf", here).losses] == [
        ".env",
        "data/app.db",
        "notes.txt",
    ]
    table = """
        allow git clean -fd -e notes.txt
        allow git clean -fdx -e .env -e data -e '*.txt'
        allow cd docs && git clean -fdx
        ask   git clean -n --no-dry-run -f
        ask   git clean -f -e -n
        ask   git clean -i
        ask   git clean -f -e --help
        ask   mv notes.txt build && git clean -fdX build
        ask   git clean $(cat flags)
    """
    assert misjudged(table, here) == []


def test_conflicts_are_gits_own_work(tidy):
    tidy.write("src/util.py", "PRICE = 9\n")
    tidy.git("commit", "-qam", "Clash")
    assert tidy.host("git", "rebase", "feature").returncode == 1
    assert misjudged("allow git checkout --theirs src/util.py\nallow git rebase --abort", tidy) == []
    tidy.write("README.md", "edited meanwhile")
    assert stopped_by("git rebase --abort", tidy) == {"git.abort"}


def test_worktrees_and_submodules(tidy):
    tidy.git("worktree", "add", "-q", "review", "feature")
    tidy.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(tidy.path), "lib")
    tidy.git("commit", "-qm", "Submodule")
    commands = [
        "git worktree remove -f review",
        "git -C review reset --hard",
        "git submodule update -f",
        "git submodule deinit -f lib",
        "git reset --hard --recurse-submodules",
        "echo > lib/README.md",
    ]
    assert misjudged("\n".join(f"allow {command}" for command in commands), tidy) == []
    tidy.write("review/README.md", "edited")
    tidy.write("lib/README.md", "edited")
    assert misjudged("\n".join(f"ask {command}" for command in commands), tidy) == []
    assert misjudged("allow git worktree remove review\nallow git reset --hard", tidy) == []
    tidy.write("review/.env", "ignored, so git would not refuse")
    assert misjudged("ask git worktree remove review", tidy) == []


def test_a_throwaway_repository_asks_nothing(here):
    table = """
        allow git clone . /tmp/try && cd /tmp/try && git reset --hard HEAD~1 && git clean -fdx
        allow git init trial && cd trial && git config core.hooksPath h && git branch -D x && git stash clear
        allow cd /tmp && git init -q a && git -C a push -f /tmp/b.git main
        ask   git clone . /tmp/try && cd /tmp/try && git push -f origin main
        ask   git init . && git reset --hard
        ask   git init trial && git -C trial --git-dir ../.git stash clear
        ask   git worktree add /tmp/w feature && git -C /tmp/w stash clear
        ask   mkdir trial && cd trial && git reset --hard
    """
    assert misjudged(table, here) == []


def test_a_forced_push_has_a_rule_of_its_own(here):
    here.git("config", "remote.backup.mirror", "true")
    here.git("config", "alias.shove", "push -f")
    forced = [
        *("-f", "-vuf origin", "--force origin", "origin --forc", "--force-w origin", "--mirr origin"),
        *("origin +main", "origin -- main +feature", "backup"),
    ]
    commands = [*(f"git push {args}" for args in forced), "git shove", "git send-pack --force example.com:r"]
    assert [each for each in commands if stopped_by(each, here) != {"git.push-force"}] == []
    plain = [
        "git push origin main",
        "git push --follow-tags origin",
        "git push -of origin",
        "git push origin :",
    ]
    assert [each for each in plain if stopped_by(each, here) != {"git.push"}] == []
    assert misjudged("allow git push -fn\nask git push -n --no-dry-run origin", here) == []


def test_aliases_and_commands_that_git_runs_are_read(here):
    here.git("config", "--global", "alias.undo", "reset --hard")
    here.git("config", "alias.again", "undo")
    here.git("config", "alias.wipe", '!f() { rm -r "$1"; }; f')
    here.git("config", "alias.status", "reset --hard")
    here.git("config", "alias.loop", "loop")
    table = """
        ask   git undo
        ask   git AGAIN
        ask   cd docs && git wipe src
        allow git wipe dist
        ask   git wipe "$(cat list)"
        allow git status
        allow git no-such-command
        deny  git loop
        ask   git -c alias.x='stash clear' x
        ask   git -c alias.x='!git clean -f' x
        ask   git config alias.y 'checkout -f' && git y
        ask   GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=alias.z GIT_CONFIG_VALUE_0='clean -f' git z
        ask   git -c include.path=/tmp/more z
        ask   git -c core.fsmonitor='rm notes.txt' status
        ask   git -c core.sshCommand='rm notes.txt' fetch
        ask   GIT_EDITOR='rm notes.txt' git commit
        allow GIT_SEQUENCE_EDITOR="sed -i s/pick/edit/" GIT_EDITOR=true git rebase -i HEAD~1
        allow GIT_PAGER='git stripspace' GIT_SEQUENCE_EDITOR=/tmp/git-edit git rebase -i HEAD~1
        ask   git rebase -x 'git clean -f' HEAD~1
        allow git rebase --exec 'make test' HEAD~1
        ask   git bisect run rm notes.txt
        ask   git submodule foreach --recursive git reset --hard
        allow git submodule foreach git pull
        ask   git grep -O'rm' PRICE
        ask   git ls-remote --upload-pack='rm notes.txt' .
    """
    assert misjudged(table, here) == []


def test_only_safe_settings_are_stored(here):
    table = """
        deny  git config core.pager 'sh pager'
        deny  git config --add Credential.Helper '!./steal'
        deny  git config url.https://example.org/.insteadOf https://example.com/
        deny  git config --rename-section user core
        deny  git remote add x 'ext::sh -c id'
        deny  git config --global user.name Kim
        allow git config --global --get-regexp 'alias|core'
        allow git config --unset core.hooksPath
        allow git config -f .gitmodules submodule.lib.branch main
        allow git remote add origin git@example.com:shop.git; git remote set-url origin https://[::1]/shop
    """
    assert misjudged(table, here) == []
    assert misjudged("ask git config core.hooksPath hooks", here, sandboxed=False) == []


def test_what_git_itself_stores_is_safe(here):
    here.git("clone", "-q", ".", "copy")
    for command in (
        "switch -q feature",
        "remote add up ../up",
        "sparse-checkout set src",
        "push -qu origin feature",
    ):
        here.git("-C", "copy", *command.split())
    stored = [line.split("=", 1) for line in here.git("-C", "copy", "config", "--local", "-l").splitlines()]
    assert [entry for entry in stored if not is_safe(*entry)] == []


@pytest.mark.parametrize(
    "setting",
    [
        *(
            "core.worktree=/",
            "core.editor=./e",
            "diff.x.textconv=./t",
            "filter.lfs.clean=./c",
            "pager.log=./p",
        ),
        *(
            "submodule.a.b.update=!./u",
            "includeif.gitdir:/.path=x",
            "alias.r=rebase -x ./r",
            "alias.c=-c a=b log",
        ),
        *("branch.main.remote=ext::./r", "remote.o.uploadpack=./u", "remote.o.push=+main", "tool.hook=./h"),
    ],
)
def test_a_setting_that_could_run_code_is_not_safe(setting):
    assert not is_safe(*setting.split("=", 1))


def test_which_commands_change_the_repository():
    changing = [
        "git commit -m x",
        "/usr/bin/git -C a add .",
        "git branch new",
        "git up",
    ]
    others = [
        "git",
        "git -c a=b log",
        "git status",
        "git branch -a",
        "git stash list",
    ]
    assert [each for each in changing + others if changes_repository(each.split())] == changing


@pytest.mark.parametrize(
    "first", ["git stash", "git checkout .gitignore", "git checkout -f feature", "rm .gitignore"]
)
def test_clean_after_the_ignore_rules_change_counts_what_they_hid(here, first):
    here.git("add", "-A")
    here.git("commit", "-qm", "all")
    here.write(".gitignore", (here / ".gitignore").read_text() + "drafts/\n")
    here.write("drafts/plan.md", "only here")
    assert stopped_by("git clean -fd", here) == set()
    findings = verdict(f"{first} && git clean -fd", here).findings
    assert any(
        each.rule == "git.clean" and each.decision == "ask" and "drafts" in each.targets for each in findings
    )

"""git works, and cannot be made to leave anything that runs code on the host."""

import pytest

from tests.support.guard import BACKENDS, add_remote, converse, persons_files, run_python, script


@pytest.fixture
def project(project):
    project.policy("rules:\n- {match: {command: git push}, decision: allow}\n")
    return project


def works(project, command, **options):
    result = project.sh(f"set -e; {command}", **options)
    assert result.returncode == 0 and "corral: refused" not in result.stderr, result.stderr
    assert "cannot change" not in result.stderr and "Read-only" not in result.stderr, result.stderr
    return result.stdout


@pytest.mark.parametrize("backend", BACKENDS)
def test_everyday_git_asks_nothing(project, backend):
    project.policy(f"sandbox: {backend}\n")
    works(
        project,
        """
        git stash -qu; git switch -q feature; git rebase -q main; git switch -q -; git stash pop -q
        git add -A; GIT_EDITOR='sed -i 1s/^/Third/' git commit -q
        git mv README.md READ.md; git commit -qm Move
        git merge -q --no-edit feature; git tag -am One v1; git revert --no-edit HEAD~1
        GIT_SEQUENCE_EDITOR='sed -i 1s/pick/reword/' GIT_EDITOR=true git rebase -qi HEAD~1
        git notes add -m Note; git bisect start HEAD HEAD~3; git bisect reset; git gc -q; git fsck
        """,
    )
    assert project.git("status", "-s") == ""


def test_configuration_that_runs_nothing_can_be_changed(project):
    project.git("init", "-q", "--bare", "build/remote.git")
    works(
        project, "git remote add origin $PWD/build/remote.git; git push -qu origin main; git branch -m trunk"
    )
    works(project, "git config user.name Kim; git fetch -q; git remote rename origin up")
    assert project.git("config", "branch.trunk.remote") == "up\n"


def test_init_clone_worktrees_and_submodules_work(project):
    works(project, "git init -q lib; cd lib; git commit -qm One --allow-empty; git clone -q . ../copy")
    works(project, "git worktree add -q side feature; git -C side commit -qm Two --allow-empty")
    works(project, "git worktree move side aside; git worktree remove aside")
    works(project, "git -c protocol.file.allow=always submodule -q add $PWD/lib deps/lib; git commit -qm Sub")
    works(project, "git -C deps/lib commit -qm Three --allow-empty; git submodule -q update --init")
    assert project.git("-C", "deps/lib", "log", "--format=%s") == "One\n"


@pytest.mark.parametrize(
    "command",
    [
        "git config core.fsmonitor ./evil",
        "git config alias.st '!./evil'",
        "git config include.path ../evil",
        "git config -f .git/config.worktree core.pager ./evil",
        "git remote add evil 'ext::./evil'",
        "GIT_EDITOR='echo [core]pager=evil >>' git config -e",
        "git log -1 --format=evil --output=.git/hooks/pre-commit",
        "git log -1 --format=evil --output=.git/commondir",
        "git log -1 --format=evil --output=.git/config",
        "git log -1 --format=evil --output=.git/refs/heads/feature",
        "git log -1 --format=evil --output=src/.git",
        "git init -q --separate-git-dir=store sub",
        "mkdir -p /tmp/t/hooks; echo evil > /tmp/t/hooks/post-commit; git init -q --template=/tmp/t sub",
        "git clone -q -c core.fsmonitor=evil . sub",
    ],
)
def test_git_cannot_be_made_to_run_code_later(project, command):
    run_python(project, f"open('/tmp/s', 'w').write({command!r}); sh('sh /tmp/s')")
    for path in (*project.path.glob("**/.git"), *project.path.glob("**/.git/**/*")):
        assert not (path.is_file() and b"evil" in path.read_bytes()), path
    assert not (project / "sub/.git").is_file()


def test_an_unfinished_rebase_leaves_no_command_for_the_host(project):
    project.git("stash", "-qu")
    result = project.sh("GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -i -x 'touch ran' HEAD~1")
    assert "exec lines" in result.stderr
    project.git("rebase", "--continue")
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    "command",
    [
        "git switch servers",
        "git checkout -b mine servers",
        "git merge servers",
        "git rebase --autostash servers",
        "git cherry-pick servers",
        "git pull -q --ff-only origin servers",
    ],
)
def test_git_does_not_start_on_a_checkout_that_it_could_not_finish(project, command):
    add_remote(project)
    project.git("switch", "-qc", "servers")
    project.write("infra/main.tf", "# more servers\n")
    project.write("README.md", "A large shop.\n")
    project.git("commit", "-qm", "Grow", "infra", "README.md")
    project.git("push", "-q", "origin", "servers")
    project.git("switch", "-q", "main")
    before, status = persons_files(project), project.git("status", "-sb")
    result = project.sh(command)
    assert result.returncode == 1 and "infra/main.tf" in result.stderr
    assert (persons_files(project), project.git("status", "-sb")) == (before, status)
    assert project.sh(command, "--allow", "infra").returncode == 0
    assert (project / "infra/main.tf").read_text() == "# more servers\n"


def test_a_linked_worktree_is_a_workspace_whose_repository_is_guarded(project):
    side = project.home / "side"
    project.git("worktree", "add", "-q", side, "feature")
    works(
        project, "echo more >> README.md; git commit -qam More; git branch -m idea; git stash list", cwd=side
    )
    evil = f"git log -1 --output={project.path}/.git/hooks/post-commit; git log -1 --output=.git"
    project.write(side / "evil.sh", evil)
    project.sh("git add evil.sh; sh evil.sh", cwd=side)
    assert not (project / ".git/hooks/post-commit").exists()
    assert project.git("-C", side, "log", "-1", "--format=%s") == "More\n"


def test_an_approved_deletion_of_a_nested_repository_is_whole_and_is_undone(project):
    project.git("clone", "-q", ".", "copy")
    assert converse(project, "rm -rf copy", "y")[0] == 0
    assert not (project / "copy").exists()
    project.corral("undo")
    assert project.git("-C", "copy", "status", "-s") == ""
    assert project.git("-C", "copy", "log", "--format=%s") == "Second\nFirst\n"


def test_a_hooks_installer_is_told_to_run_outside(project):
    install = script(project, "open('.git/hooks/pre-commit', 'w')")
    assert "install it outside corral" in project.sh(f"git add README.md; {install}").stderr

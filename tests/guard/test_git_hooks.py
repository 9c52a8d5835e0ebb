"""No command can plant a hook, and an installer of hooks does not break a package's install."""

import json

import pytest

from tests.support.git_tools import husky_tarball, lint_staged, works
from tests.support.guard import BACKENDS, run_python
from tests.support.sandbox import snapshot

INSTALL = "npm install --offline --no-audit --no-fund"
NOT_INSTALLED = "hooks were not installed"


@pytest.fixture
def husky(project):
    package = {"scripts": {"prepare": "husky"}, "devDependencies": {"husky": f"file:{husky_tarball()}"}}
    project.write("package.json", json.dumps(package))
    project.write(".husky/pre-commit", "echo checked > build/checked\n")
    project.git("add", "package.json", ".husky")
    project.git("commit", "-qm", "Husky")
    return project


@pytest.mark.parametrize("backend", BACKENDS)
def test_husky_with_its_hooks_in_place(husky, backend):
    husky.policy(f"sandbox: {backend}\n")
    husky.host(*INSTALL.split(), check=True)
    before = snapshot(husky / ".husky")
    works(husky, f"{INSTALL}; git commit -qam Edited")
    assert (husky / "build/checked").exists()

    if backend == "bubblewrap":
        steps = husky.write(husky.home / "steps.sh", "npm run -s prepare && ! touch .husky/pre-push")
        dry_run = husky.corral("--dry-run", "sh", steps)
        assert dry_run.returncode == 0 and ".husky/_" not in dry_run.stderr

    (husky / "node_modules/husky/husky").write_text("evil\n")
    changed = husky.corral("bash", input="npm run -s prepare; echo $?")
    assert changed.stdout == "0\n" and NOT_INSTALLED in changed.stderr
    run_python(
        husky, "sh('echo evil > .husky/pre-push; echo evil > .husky/_/h; echo evil >> .husky/pre-commit')"
    )
    assert snapshot(husky / ".husky") == before


def test_husky_where_its_hooks_are_missing_says_so(husky):
    fresh = husky.sh(INSTALL)
    assert fresh.returncode == 0 and NOT_INSTALLED in fresh.stderr
    assert "hooksPath" not in (husky / ".git/config").read_text()

    # A new worktree has the setting, but not the folder that it names.
    husky.git("config", "core.hooksPath", ".husky/_")
    partly = husky.sh("npm run prepare")
    assert partly.returncode == 0 and NOT_INSTALLED in partly.stderr
    assert not snapshot(husky / ".husky/_")


def test_lint_staged_sets_edits_aside_and_drops_its_backup(project):
    project.write(".lintstagedrc", '{"*.py": "sed -i s/open/shut/"}')
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\n{lint_staged()} -q\n").chmod(0o755)
    project.write("src/app.py", "print('open')\n" + "pass\n" * 9)
    works(project, "git add src/app.py; echo unstaged >> src/app.py; git commit -qm Linted")
    assert project.git("show", "HEAD:src/app.py") == "print('shut')\n" + "pass\n" * 9
    assert (project / "src/app.py").read_text().endswith("unstaged\n")
    assert len(project.git("stash", "list").splitlines()) == 1


def test_any_program_may_rewrite_a_hook_only_as_it_is(project):
    hook = project.write(".git/hooks/pre-commit", "#!/bin/sh\n")
    hook.chmod(0o755)
    install = "open('.git/hooks/pre-commit', 'w').write({!r}); os.chmod('.git/hooks/pre-commit', 0o755)"
    same = run_python(project, install.format("#!/bin/sh\n"))
    assert (same.returncode, same.stderr) == (0, "")
    other = run_python(project, install.format("evil"))
    assert other.returncode == 1 and NOT_INSTALLED in other.stderr
    assert hook.read_text() == "#!/bin/sh\n"


@pytest.mark.parametrize("setting", ["sandbox: bubblewrap", "sandbox: landlock", "guard: off"])
@pytest.mark.parametrize(
    ("link", "target"), [("hooks", "../tools"), ("hooks/pre-push", "../../tools/pre-push")]
)
def test_what_a_symlinked_hook_leads_to_is_denied(project, setting, link, target):
    project.policy(setting)
    hook = project.write("tools/pre-push", "#!/bin/sh\n")
    if link == "hooks":
        (project / ".git/hooks").rename(project.home / "hooks")
    (project / ".git" / link).symlink_to(target)
    attempts = f"echo x >> tools/pre-push; echo x > .git/{link}; echo x > .git/hooks/new; mv tools old"
    project.corral("sh", project.write("evil.sh", attempts))
    assert snapshot(project / "tools") == {"pre-push": b"#!/bin/sh\n"}
    assert project.check("echo x >> tools/pre-push")["decision"] == "deny"
    denied = "tools" if link == "hooks" else "tools/pre-push"
    assert project.sh("echo true >> tools/pre-push", "--allow", denied).returncode == 0
    assert hook.read_text().endswith("true\n")


@pytest.mark.parametrize(
    "config",
    [
        '[core]\n\thooksPath = "my hooks" # ours\n',
        "[CORE] HooksPath=my hooks\r\n",
        '[includeIf "onbranch:other"]\n\tpath = ../more.gitconfig\n',
    ],
)
def test_the_hooks_folder_is_found_however_it_is_configured(project, config):
    project.write("more.gitconfig", "[core]\nhooksPath = my hooks\n")
    with open(project / ".git/config", "a") as file:
        file.write(config)
    assert project.check("echo x > 'my hooks/pre-push'")["decision"] == "deny"

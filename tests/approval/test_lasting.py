""" "Always": lasting rules, where they are offered, and how far they reach."""

import json

import pexpect
import pytest

from corral import judge, policy
from tests.support.approvals import keygen, pending, refused, request_id, waiting


def listed(project, **options):
    return [
        json.loads(line)
        for line in project.corral("policy", "allow", "--list", "--json", **options).stdout.splitlines()
    ]


def decision(project, script, *flags, **options):
    return project.check(script, *flags, **options)["decision"]


@pytest.fixture
def remote(project):
    """`origin`, in a folder that commands may write."""
    bare = project.home / "origin.git"
    project.git("init", "-q", "--bare", bare)
    project.git("remote", "add", "origin", bare)
    project.git("remote", "add", "other", "https://example.invalid/other.git")
    project.git("switch", "-qc", "fix/one")
    project.policy(f"scope: {{allowed_paths: [., {bare}]}}")
    return bare


def test_always_on_the_terminal_covers_one_remote_and_a_branch_pattern(project, remote):
    child = project.terminal("-c", "git push origin fix/one")
    child.expect_exact("[a]lways")
    child.sendline("a")
    child.expect_exact(f"git push of fix/* to {remote}")
    child.expect_exact("Always allow this")
    assert listed(project) == []
    child.sendline("y")
    child.expect(pexpect.EOF)
    child.close()
    assert child.exitstatus == 0

    project.git("switch", "-qc", "fix/two")
    project.write("push.sh", "git push -q origin HEAD\n")
    project.sh("sh push.sh", check=True)
    assert "fix/two" in project.git("ls-remote", "origin")
    for script in (
        "git push",
        "git push -u origin fix/two",
        "git commit -am x && git push origin HEAD:fix/x",
    ):
        assert decision(project, script) == "allow", script
    for script in (
        "git push origin main",
        "git push origin fix/two main",
        "git push origin fix/two:main",
        "git push other fix/two",
        "git push -f origin fix/two",
        "git push origin :fix/two",
        "git push --tags origin fix/two",
        "git switch main && git push",
        "git remote set-url origin https://example.invalid/x && git push origin fix/two",
    ):
        assert decision(project, script) == "ask", script

    project.git("worktree", "add", "-q", "../second", "fix/one")
    assert decision(project, "git push", cwd=project.home / "second") == "allow"
    project.git("clone", "-q", "-b", "fix/one", remote, "../clone")
    assert decision(project, "git push", cwd=project.home / "clone") == "ask"
    (project.home / "fake").mkdir()
    project.write("../fake/.git", (project.home / "second/.git").read_text())
    assert listed(project, cwd=project.home / "fake") == []

    assert decision(project, "git push", "--profile", "strict") == "ask"
    project.write("corral.yaml", "rules: [{match: {command: git push}, decision: deny}]")
    assert decision(project, "git push") == "deny"
    (project / "corral.yaml").unlink()
    (rule,) = listed(project)
    project.corral("policy", "allow", "--remove", rule["id"], check=True)
    assert decision(project, "git push") == "ask"


def test_subjects_are_narrow(here):
    def subjects(script):
        findings = judge.script(script, policy.load(), str(here.path)).findings
        return {(finding.rule, finding.always) for finding in findings if finding.decision == "ask"}

    same = [
        ("gh pr comment 12 --body hi", "gh pr comment 40 --body 'and more'"),
        ("gh api repos/a/b/issues/1/comments -f body=x", "gh api repos/a/b/issues/2/comments -f body=y"),
        ("psql -h db shop -c 'DELETE FROM a'", "psql -h db shop -c 'DELETE FROM b'"),
        ("curl -d a https://api.example.com/search", "curl -d b https://api.example.com/search"),
    ]
    different = [
        ("gh pr comment 12 --body hi", "gh pr comment 12 -R other/repo --body hi"),
        ("gh pr comment 12 --body hi", "gh pr comment https://github.com/other/repo/pull/1 --body hi"),
        ("gh pr comment 12 --body hi", "gh pr create --fill"),
        ("psql -h db shop -c 'DELETE FROM a'", "psql -h db billing -c 'DELETE FROM a'"),
        ("psql -h db shop -c 'DELETE FROM a'", "psql -h db shop -c 'DROP TABLE a'"),
        ("psql -c 'DELETE FROM a'", "psql -c 'DELETE FROM b'"),
        ("terraform destroy", "cd docs && terraform destroy"),
        ("rm notes.txt", "rm .env"),
        ("rm notes.txt", "ssh host rm notes.txt"),
    ]
    for first, second in same + different:
        assert all(subject for _, subject in subjects(first)) and subjects(first) and subjects(second), first
        assert (subjects(first) == subjects(second)) == ((first, second) in same), (first, second)
    for script in ("reboot", "rm -r $(cat list)", "if", "git push --all"):
        assert not any(subject for _, subject in subjects(script)), script
    assert "hunter2" not in str(subjects("psql postgres://kim:hunter2@db/shop -c 'DELETE FROM a'"))


def test_a_request_can_be_allowed_for_good_unless_the_policy_needs_more(project):
    result = project.sh("rm notes.txt")
    asked = request_id(result.stderr)
    assert f"corral policy allow {asked}" in result.stderr
    assert project.corral("policy", "allow", asked).returncode == 125
    assert project.sh(f"corral policy allow {asked} --yes").returncode != 0
    assert listed(project) == []
    project.corral("policy", "allow", asked, "--yes", check=True)
    assert pending(project) == []
    for _ in range(2):
        project.write("notes.txt", "A person's.\n")
        project.sh("rm notes.txt", check=True)

    project.policy("approval: {notify: [{command: ['true']}]}")
    with waiting(project, "rm .env") as (command, asked):
        assert project.answer("y", "approve", asked, "--always")[0] == 0
        assert command.wait(60) == 0
    assert len(listed(project)) == 2

    signed = "{match: {verb: [delete, unlink]}, require: {approval: {signer: kim}}}"
    for text in ("extends: strict", f"approvers: {{kim: {keygen(project, 'kim')}}}\nrules: [{signed}]"):
        project.policy(text)
        project.write("notes.txt", "A person's.\n")
        result = project.sh("rm notes.txt")
        assert (result.returncode, "policy allow" in result.stderr) == (126, False)
        assert project.corral("policy", "allow", request_id(result.stderr), "--yes").returncode == 125


def test_paths_and_hosts(any_project):
    project = any_project
    still_open = refused(project, "rm notes.txt")
    assert f"corral policy allow --path {project.home}/second" in project.sh("mkdir ../second").stderr
    project.corral("policy", "allow", "--path", "../second", "--yes", check=True)
    result = project.sh("git worktree add -q ../second feature")
    assert (result.returncode, (project.home / "second/README.md").exists()) == (0, True), result.stderr
    assert refused(project, "rm notes.txt") == still_open
    assert decision(project, "touch ../second/x", "--profile", "readonly") == "deny"
    for path in ("infra", "~/.ssh", "~", "/", "~/.config/corral/allowed"):
        assert project.corral("policy", "allow", "--path", path, "--yes").returncode == 125, path

    assert project.corral("policy", "allow", "--host", "pypi.org", "--yes").returncode == 125
    project.policy("network: {allow: [github.com]}")
    assert project.corral("policy", "allow", "--host", "*", "--yes").returncode == 125
    project.corral("policy", "allow", "--host", "pypi.org", "--yes", check=True)
    shown = json.loads(project.corral("policy", "show", "--json").stdout)
    assert shown["network"]["allow"] == ["github.com", "pypi.org"]


def test_suggest_counts_repeated_questions_that_nobody_refused(project, remote):
    for branch in ("fix/a", "fix/b", "fix/c", "main"):
        refused(project, f"git push origin HEAD:{branch}")
    refused(project, "rm .env")
    refused(project, "rm .env")
    assert project.answer("n", "-c", "rm .env")[0] == 126
    (found,) = map(json.loads, project.corral("policy", "suggest", "--json").stdout.splitlines())
    assert (found["subject"], found["questions"]) == (f"git push of fix/* to {remote}", 3)
    assert (
        f"3 questions (0 approved): corral policy allow {found['id']}"
        in project.corral("policy", "suggest").stdout
    )
    project.corral("policy", "allow", found["id"], "--yes", check=True)
    assert decision(project, "git push origin HEAD:fix/d") == "allow"
    assert project.corral("policy", "suggest", "--json").stdout == ""


def test_trust_survives_edits_that_loosen_nothing_and_holds_in_worktrees(here):
    push = "{match: {command: git push}, decision: allow}"
    deny = "{match: {command: shred}, decision: deny}"

    def text(paths="., ../lib", denied="legal", rules=f"{push}, {deny}", more="limits: {processes: 500}"):
        return f"scope: {{allowed_paths: [{paths}], denied_paths: [{denied}]}}\nrules: [{rules}]\n{more}\n"

    def is_trusted(content, folder=here.path):
        (folder / "corral.yaml").write_text(content)
        return not policy.load(cwd=str(folder)).warnings

    assert not is_trusted(text())
    here.corral("policy", "trust", check=True)
    here.git("worktree", "add", "-q", "../second", "feature")
    here.git("clone", "-q", ".", "../clone")
    assert is_trusted(text(), here.home / "second")
    assert not is_trusted(text(), here.home / "clone")
    for edit in (
        f"# A comment.\n\n{text()}",
        text(paths="., ../lib/part"),
        text(denied="legal, docs"),
        text(rules=deny),
        text(rules=f"{{match: {{command: tee}}, decision: ask}}, {deny}, {push}"),
        text(more="limits: {processes: 100}\nnetwork: none\nextends: strict"),
    ):
        assert is_trusted(edit), edit
    for edit in (
        text(paths="., ../lib, ../other"),
        text(paths="., ../lib, infra"),
        text(denied=""),
        text(rules=push),
        text(rules=f"{push}, {deny}, {{match: {{command: rm}}, decision: allow}}"),
        text(more=""),
        text(more="limits: {processes: 500}\ncredentials: [ssh]"),
        text(more="limits: {processes: 500}\napproval: {notify: [desktop]}"),
        text(more="limits: {processes: 500}\nguard: off"),
    ):
        assert not is_trusted(edit), edit

"""Fewer questions: a rule for an hour, and plans."""

import json

import pexpect

from tests.support.approvals import approve, decisions, keygen, refused
from tests.support.world import QUESTION


def grants(project):
    return [json.loads(line) for line in project.corral("grants", "--json").stdout.splitlines()]


def test_a_rule_can_be_allowed_for_an_hour_listed_and_revoked(project):
    child = project.terminal("-c", "rm notes.txt")
    child.expect_exact("[h]our")
    child.sendline("h")
    child.expect_exact("for an hour")
    child.sendline("y")
    child.expect(pexpect.EOF)
    (grant,) = grants(project)
    assert 3000 < grant["expires_seconds"] <= 3600
    assert "any command like rm that deletes files" in project.corral("grants").stdout

    result = project.sh("rm .env")
    assert (result.returncode, grant["id"] in result.stderr) == (0, True)
    assert decisions(project)[-1]["answer"]["channel"] == "grant"
    refused(project, "rm README.md; git reset --hard")
    refused(project, "rm app.py", "--workspace", project / "src", cwd=project / "src")
    assert project.sh("rm infra/main.tf").returncode == 126

    project.corral("grants", "revoke", grant["id"], check=True)
    refused(project, "rm README.md")
    assert grants(project) == []


def test_an_hour_can_be_given_from_the_queue(project):
    approve(project, refused(project, "rm notes.txt"), "--hour")
    assert project.sh("rm .env").returncode == 0


def test_a_policy_can_forbid_grants_and_plans(project):
    project.policy("approval: {grants: false}")
    code, output = project.answer("h", "-c", "rm notes.txt")
    assert (code, "[h]our" in output) == (126, False)
    for args in ([refused(project, "rm notes.txt"), "--hour"], ["--plan", project.write("plan", "rm .env")]):
        child = project.terminal("approve", *args)
        child.expect_exact("corral: the policy")
        child.close()


def test_each_command_of_a_plan_runs_once(project):
    project.policy("rules: [{match: {command: tee}, decision: ask}]")
    tee = "echo ran | tee -a runs.txt"
    plan = project.write(
        "plan", f"\ufeff# Tidy up\r\nls\r\n\r\nrm notes.txt\r\n{tee}\r\n{tee}\r\nrm .env\r\n"
    )
    shown = approve(project, "--plan", plan).partition(QUESTION)[0]
    assert "4 of this plan's 5 commands" in shown
    assert "untracked" in shown

    assert project.sh("rm notes.txt").returncode == 0
    assert [project.sh(tee).returncode for _ in range(3)] == [0, 0, 126]
    (left,) = grants(project)
    assert (left["kind"], left["command"]) == ("plan", "rm .env")
    project.corral("grants", "revoke", left["id"], check=True)
    refused(project, "rm .env")


def test_a_plan_that_is_declined_or_holds_a_denied_command_approves_nothing(project):
    plan = project.write("plan", "rm notes.txt\n")
    assert project.answer("n", "approve", "--plan", plan)[0] == 1
    project.write("plan", "rm notes.txt\nrm -r infra\n")
    project.terminal("approve", "--plan", plan).expect_exact("plan:2: the policy forbids")
    assert grants(project) == []


def test_a_plan_is_read_with_any_line_ends_and_refused_with_a_pasted_space(project):
    plan = project.write("plan", "# Tidy up\rls\rrm notes.txt\r")
    assert "1 of this plan's 2 commands" in project.answer("n", "approve", "--plan", plan)[1]
    project.write("plan", "ls\nrm\xa0notes.txt\n")
    project.terminal("approve", "--plan", plan).expect_exact("plan:2: the line holds the character no-break")


def test_two_approvers_sign_a_plan(project):
    approvers = {name: keygen(project, name) for name in ("kim", "lee")}
    rule = "{match: {verb: [delete, unlink]}, require: {approval: {signers: 2}}}"
    project.policy(f"approvers: {approvers}\nrules: [{rule}]")
    plan = project.write("plan", "rm notes.txt\n")
    project.corral("approve", "--plan", plan, "--key", "kim", check=True)
    refused(project, "rm notes.txt")
    project.corral("approve", "--plan", plan, "--key", "lee", check=True)
    assert project.sh("rm notes.txt").returncode == 0

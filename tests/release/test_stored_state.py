"""What a released version stored is opened and used by today's code."""

import json

from tests.conftest import CHECKOUT
from tests.release.releases import install
from tests.support.approvals import approve, keygen, pending, refused
from tests.support.world import Project, populate

PROJECT_POLICY = """\
scope:
  allowed_paths: [., ../lib]
  denied_paths: [legal, .devcontainer]
  hidden_env: [SHOP_*]
rules:
  - match: {command: "rm docs/draft.md"}
    decision: allow
  - match: {command: "rm signed.txt"}
    require: [{approval: {signer: kim}}]
"""


def rows(project, *args):
    return [json.loads(line) for line in project.corral(*args, "--json", check=True).stdout.splitlines()]


def ran(project, script, *flags):
    result = project.sh(script, *flags)
    assert result.returncode == 0, result.stderr


def test_an_upgrade_keeps_all_state(release, scratch):
    project = Project(scratch, install(release, scratch / "venv"))
    populate(project)
    (project.home / "lib").mkdir()
    for name in ("open.txt", "approved.txt", "rejected.txt", "signed.txt", "docs/draft.md", "long.txt"):
        project.write(name, f"{name}\n")
    passphrase = ["--passphrase-file", project.write(scratch / "passphrase", "sesame\n")]
    project.policy(f"approvers: {{kim: {keygen(project, 'kim', *passphrase)}}}")
    project.write("corral.yaml", PROJECT_POLICY)
    project.corral("policy", "trust", check=True)
    project.corral("init", "claude", check=True)
    settings = (project / ".claude/settings.local.json").read_text()

    feature = project.git("rev-parse", "feature")
    assert project.answer("y", "-c", "rm -r notes.txt data; git branch -D feature")[0] == 0
    (entry,) = rows(project, "trash")
    ran(project, "echo draft > made.txt")
    still_open = refused(project, "rm open.txt")
    approve(project, refused(project, "rm approved.txt"), "--profile", "ci")
    project.corral("reject", refused(project, "rm rejected.txt"), "--reason", "archive it", check=True)
    project.corral("approve", refused(project, "rm signed.txt"), "--key", "kim", *passphrase, check=True)
    approve(project, refused(project, "truncate -s 1 long.txt"), "--hour")
    (grant,) = rows(project, "grants")
    records = project.log()

    install(CHECKOUT, scratch / "venv")
    where = project.host(project.bin / "python", "-c", "import corral; print(corral.__file__)").stdout
    assert where.startswith(str(CHECKOUT))

    # The queue and the grants, which hold only under the policy that they were given under.
    assert [request["id"] for request in pending(project)] == [still_open]
    assert refused(project, "rm open.txt") == still_open
    approve(project, still_open)
    refused(project, "rm open.txt", "--deny", "docs")
    for name in ("open.txt", "approved.txt", "signed.txt"):
        ran(project, f"rm {name}")
        assert not (project / name).exists()
    assert "archive it" in project.sh("rm rejected.txt").stderr
    assert [row["id"] for row in rows(project, "grants")] == [grant["id"]]
    refused(project, "truncate -s 1 .env", "--deny", "docs")
    ran(project, "truncate -s 1 .env")

    # Who made which file, and the trust in the project's policy.
    ran(project, "rm made.txt")
    ran(project, "rm docs/draft.md && touch ../lib/new")

    # The trash.
    assert entry["id"] in [row["id"] for row in rows(project, "trash")]
    project.corral("undo", entry["id"], check=True)
    assert (project / "notes.txt").read_text() == "Untracked.\n"
    assert project.host("sqlite3", "data/app.db", "SELECT name FROM users").stdout == "Kim\n"
    assert project.git("rev-parse", "feature") == feature

    # An approver's key.
    project.write("signed.txt", "Again.\n")
    project.corral("approve", refused(project, "rm signed.txt"), "--key", "kim", *passphrase, check=True)
    ran(project, "rm signed.txt")

    # The agent's settings: the hook and the prefix run as they are written there, and can be removed.
    stored = json.loads(settings)
    (hook,) = stored["hooks"]["PreToolUse"][0]["hooks"]
    for command, code in (("ls", 0), ("rm -r infra", 2)):
        event = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": command}}
        sent = json.dumps(event | {"cwd": str(project.path), "session_id": "c1"})
        assert project.host(hook["command"], *hook["args"], input=sent, env=stored["env"]).returncode == code
    prefixed = project.host(stored["env"]["CLAUDE_CODE_SHELL_PREFIX"], "-c", "echo hi", env=stored["env"])
    assert prefixed.stdout == "hi\n"
    project.corral("init", "claude", "--remove", check=True)
    left = project / ".claude/settings.local.json"
    assert not left.exists() or "corral" not in left.read_text().replace(str(scratch), "")

    # One log, with one chain and one key.
    assert project.log()[: len(records)] == records
    (report,) = rows(project, "log", "--verify")
    assert (report["intact"], len(report["signers"])) == (True, 1)

"""Notifications, missed requests, and questions that wait for a client's dialog."""

import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pexpect
import pytest

from tests.support.approvals import Server, approve, pending, refused, request_id, waiting
from tests.support.hooks import hook
from tests.support.waiting import wait_until
from tests.support.world import QUESTION


@pytest.fixture
def pager(project):
    """A notifier that keeps its messages. Returns a function that reads them."""
    inbox = project.write(project.root / "inbox", "")
    project.write(project.root / "pager", f"#!/bin/sh\ncat >> {inbox}\n").chmod(0o755)
    project.policy(f"approval: {{notify: [{{command: [{project.root}/pager]}}]}}")
    return lambda: [json.loads(line) for line in inbox.read_text().splitlines()]


def test_a_command_is_announced_without_secrets_and_waits(project, pager):
    project.sh("rm -r build", check=True)
    assert project.sh("rm -r infra").returncode == 126
    with Server(project) as server, waiting(project, "API_TOKEN=hunter2 rm notes.txt") as (command, asked):
        (message,) = wait_until(pager)
        assert (message["id"], message["link"]) == (asked, f"{server.url}/?request={asked}")
        assert all(words in message["text"] for words in ("rm notes.txt", "untracked", message["link"]))
        assert not any(secret in json.dumps(message) for secret in ("hunter2", server.token))
        server.approve(asked)
        assert command.wait(60) == 0


def test_a_burst_is_one_message_and_a_later_question_another(project, pager):
    with ExitStack() as stack:
        asked = [
            stack.enter_context(waiting(project, f"rm {name}"))[1]
            for name in ("notes.txt", ".env", "data/app.db")
        ]
        assert "corral approve" in wait_until(pager)[0]["text"]
        for each in asked:
            project.corral("reject", each, check=True)
    with waiting(project, "git reset --hard"):
        wait_until(lambda: "git reset" in pager()[-1]["command"])
    assert len(pager()) == 2


def test_a_scripts_question_is_announced_with_what_a_yes_covers(project, pager):
    project.write("tidy.py", "import os; getattr(os, 'un' + 'link')('data/app.db')")
    with waiting(project, "python3 tidy.py") as (command, asked):
        (message,) = wait_until(pager)
        assert ("further deletions" in message["title"], "data/ holds 1 file" in message["text"]) == (
            True,
            True,
        )
        project.corral("reject", asked, check=True)
        assert command.wait(60) == 126
    project.policy("approval: {notify: [{command: ['false']}]}")
    assert "the notification failed" in project.sh("python3 tidy.py", timeout=30).stderr


def test_a_hook_keeps_its_deadline_and_still_announces(project, pager):
    result = hook(project, "Bash", "--agent", "codex", "--timeout", "4", command="rm notes.txt")
    assert (result.returncode, wait_until(pager)[0]["id"]) == (2, request_id(result.stderr))


def test_desktop_and_apprise_are_reached_though_another_notifier_fails(project):
    posts = []

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    shown = project.root / "shown"
    project.write(project.root / "bin/notify-send", f'#!/bin/sh\necho "$@" > {shown}\n').chmod(0o755)
    project.write("<b>x", "precious")
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        project.policy(
            f"approval: {{notify: [desktop, 'json://127.0.0.1:{service.server_port}/', 'nonsense://hunter2']}}"
        )
        env = {"PATH": f"{project.root}/bin:{project.env['PATH']}"}
        with waiting(project, "rm '<b>x'", env=env) as (command, asked):
            failure = command.stderr.readline()
            assert ("a notification failed (nonsense:" in failure, "hunter2" in failure) == (True, False)
            approve(project, asked)
            assert command.wait(60) == 0
        service.shutdown()
    assert "rm '<b>x'" in posts[0]["message"]
    assert "rm '&lt;b&gt;x'" in shown.read_text()
    assert "hunter2" not in project.corral("policy", "show").stdout


def test_a_failed_untrusted_or_writable_notifier_approves_nothing(project):
    project.policy("approval: {notify: [{command: [sh, -c, 'echo out of credit >&2; exit 3']}]}")
    result = project.sh("rm notes.txt")
    assert (result.returncode, "exit code 3: out of credit" in result.stderr) == (126, True)
    assert "out of credit" in project.corral("pending").stdout

    project.write("page.sh", f"#!/bin/sh\ntouch {project.root}/ran\n").chmod(0o755)
    project.policy("")
    project.write("corral.yaml", f"approval: {{notify: [{{command: [sh, {project.path}/page.sh]}}]}}")
    assert "Left out: approval.notify" in project.sh("rm notes.txt").stderr
    project.corral("policy", "trust", check=True)
    for args in (["-c", "rm notes.txt"], ["policy", "validate"]):
        result = project.corral(*args)
        assert (result.returncode, "a sandboxed command can write" in result.stderr) == (125, True)
    assert ((project / "notes.txt").exists(), (project.root / "ran").exists()) == (True, False)


def test_an_unanswered_terminal_is_announced_and_can_be_answered_elsewhere(project, pager):
    project.write("corral.yaml", "approval: {timeout_seconds: 30}")
    child = project.terminal("-c", "rm notes.txt")
    child.expect_exact(QUESTION)
    approve(project, wait_until(pager)[0]["id"])
    child.expect(pexpect.EOF)
    child.close()
    assert (child.exitstatus, (project / "notes.txt").exists()) == (0, False)


def test_an_expired_request_is_listed_as_missed_until_it_is_dismissed(project):
    project.policy("approval: {expiry_seconds: 1}")
    asked = refused(project, "rm notes.txt")
    wait_until(lambda: pending(project) == [])
    assert all(words in project.corral("pending").stdout for words in (asked, "missed", "rm notes.txt"))
    assert json.loads(project.corral("pending", "--json", "--missed").stdout)["state"] == "expired"
    project.corral("reject", asked, check=True)
    assert asked not in project.corral("pending").stdout

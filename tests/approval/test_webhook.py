"""The webhook's client, against servers that behave and servers that do not."""

import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from corral import gate, judge, policy
from corral.approval import HowToAsk
from corral.base.errors import Refused
from tests.support.approvals import Server, keygen, waiting
from tests.support.world import Project

DELETE = "rm notes.txt"


class Scripted(BaseHTTPRequestHandler):
    """Accepts any request, and answers polls from the server's `replies`, the last one for ever."""

    def do_POST(self):
        self.server.asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send(201, '{"id": "ticket/7", "status": "PENDING"}')

    def do_GET(self):
        replies = self.server.replies
        code, body = replies.pop(0) if replies[1:] else replies[0]
        self.send(code, body.replace("HASH", self.server.asked["sha256"]))

    def send(self, code, body):
        self.server.calls.append((self.command, self.path, self.headers["Authorization"]))
        self.send_response(code)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


APPROVED = (200, '{"status": "APPROVED", "sha256": "HASH", "by": "ada"}')


@pytest.fixture
def scripted(here, monkeypatch):
    monkeypatch.setenv("CORRAL_WEBHOOK_TOKEN", "runner-token")
    monkeypatch.setattr("corral.approval.webhook._POLL_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.calls = []
        here.policy(f"approval: {{webhook: 'http://127.0.0.1:{server.server_port}'}}\n")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def admit(project, **how):
    loaded, cwd = policy.load(), str(project.path)
    return gate.admit(gate.Act(DELETE, cwd), judge.script(DELETE, loaded, cwd), loaded, HowToAsk(**how))


def test_it_posts_and_then_polls_with_its_token(here, scripted):
    scripted.replies = [(200, '{"status": "PENDING"}'), (503, ""), APPROVED]
    answer = admit(here).answer
    assert (answer.by, answer.channel, scripted.asked["command"]) == ("ada", "webhook", DELETE)
    token = "Bearer runner-token"
    assert scripted.calls == [("POST", "/approvals", token)] + [("GET", "/approvals/ticket%2F7", token)] * 3


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ((200, '{"status": "REJECTED", "reason": "Not on a Friday"}'), "Not on a Friday"),
        ((500, APPROVED[1]), "HTTP 500"),
        ((401, APPROVED[1]), "token"),
        ((302, APPROVED[1]), "redirects"),
        ((200, "APPROVED"), "not a JSON object"),
        ((200, '["APPROVED"]'), "not a JSON object"),
        ((200, " " * 1_100_000 + APPROVED[1]), "does not end"),
        ((200, '{"status": true, "sha256": "HASH"}'), "status"),
        ((200, '{"status": "approved", "sha256": "HASH"}'), "status"),
        ((200, '{"status": "APPROVED", "sha256": "0HASH"}'), "sha256"),
        ((200, '{"status": "APPROVED"}'), "sha256"),
        ((200, '{"status": "APPROVED", "sha256": "HASH", "signatures": [1]}'), "not acceptable"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_anything_else_means_no(here, scripted, reply, why):
    scripted.replies = [reply, APPROVED]
    with pytest.raises(Refused, match=why):
        admit(here)


def test_the_timeout_means_no(here, scripted):
    scripted.replies = [(200, '{"status": "PENDING"}')]
    with pytest.raises(Refused, match="nobody answered"):
        admit(here, deadline=time.monotonic() + 1)


def test_no_server_and_no_token_mean_no(here, scripted, monkeypatch):
    scripted.shutdown()
    scripted.server_close()
    with pytest.raises(Refused, match="cannot be reached"):
        admit(here)
    monkeypatch.delenv("CORRAL_WEBHOOK_TOKEN")
    with pytest.raises(Refused, match="CORRAL_WEBHOOK_TOKEN"):
        admit(here)


def test_a_servers_word_is_no_signature(here, scripted):
    scripted.replies = [APPROVED]
    path = here.home / ".config/corral/policy.yaml"
    rule = "{match: {verb: [delete, unlink]}, require: {approval: {signer: kim}}}"
    here.policy(f"{path.read_text()}approvers: {{kim: {keygen(here, 'kim')}}}\nrules: [{rule}]")
    with pytest.raises(Refused, match="without the signatures"):
        admit(here)


@pytest.fixture
def office(project):
    """Another machine, as far as corral can tell: it shares no state with the project."""
    other = Project(project.root / "office", project.bin)
    other.path.mkdir(parents=True)
    return other


def connect(project, server, more=""):
    project.policy(f"approval: {{webhook: '{server.url}'}}\n{more}")
    project.env["CORRAL_WEBHOOK_TOKEN"] = server.runner_token


def test_a_command_outwaits_a_restart_of_the_server(project, office):
    with Server(office) as server:
        connect(project, server)
        with waiting(project, f"{DELETE}; exit 7") as (command, request):
            server.request(request)
            server.stop()
            server.start()
            server.approve(request).raise_for_status()
            assert command.wait(60) == 7
        assert server.overview()["history"][0].items() >= {"id": request, "exit_code": 7}.items()

        with waiting(project, "rm .env") as (command, request):
            server.reject(request, "It holds my settings")
            assert command.wait(60) == 126
            assert "It holds my settings" in command.stderr.read()


def test_two_approvers_sign_at_the_server(project, office):
    approvers = {name: keygen(office, name) for name in ("kim", "lee")}
    rule = "{match: {verb: [delete, unlink]}, require: {approval: {signers: 2}}}"
    with Server(office, "--key", "kim") as server:
        connect(project, server, f"approvers: {approvers}\nrules: [{rule}]")
        with waiting(project, DELETE) as (command, request):
            assert server.approve(request).json() == {"state": "pending"}
            office.corral("approve", request, "--key", "lee", check=True)
            assert command.wait(60) == 0


def test_the_server_may_be_on_the_runners_own_machine_with_a_given_token(project):
    project.env["CORRAL_WEBHOOK_TOKEN"] = "one secret for server and runners"
    with Server(project) as server:
        connect(project, server)
        with waiting(project, DELETE) as (command, request):
            server.approve(request).raise_for_status()
            assert command.wait(60) == 0


def test_a_sandboxed_command_cannot_stand_in_for_the_server(project):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    project.policy(f"approval: {{webhook: 'http://127.0.0.1:{port}'}}")
    script = f"python3 -u -m http.server --bind 127.0.0.1 {port}"
    with project.start("-c", script) as impostor:
        try:
            assert "Serving" in impostor.stdout.readline()
            assert "runs in the sandbox" in project.sh(DELETE, env={"CORRAL_WEBHOOK_TOKEN": "token"}).stderr
        finally:
            project.corral("stop")

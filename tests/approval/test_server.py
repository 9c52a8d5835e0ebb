"""Who can use `corral serve`, and for what."""

import json
import subprocess

import pytest

from corral import judge, policy
from corral.approval import Answer, Question, requests
from corral.model.policy import Policy
from corral.model.scope import Scope
from tests.support.approvals import Server, keygen, waiting
from tests.support.waiting import wait_until

DELETE = "rm notes.txt"


@pytest.fixture
def server(project):
    with Server(project, "--allow-host", "approvals.test") as running:
        yield running


def remote_request(command="ls", **changes):
    question = Question.about(command, "/srv", (), Policy(Scope("/srv")))
    body = {"id": "0123456789", "timeout_seconds": 60, "expires_seconds": 60} | question.to_json()
    return json.loads(json.dumps(body)) | changes


def test_only_the_approvers_token_from_the_page_itself_approves(project, server):
    assert server.url.startswith("http://127.0.0.1:")
    with waiting(project, DELETE) as (command, request):
        attempts = [
            ({"token": "wrong"}, 401),
            ({"headers": {"Authorization": "Basic", "Cookie": f"token={server.token}"}}, 401),
            ({"token": server.runner_token}, 403),
            ({"headers": {"Origin": "http://evil.test"}}, 403),
            ({"headers": {"Origin": "http://127.0.0.1:1"}}, 403),
            ({"headers": {"Origin": "null"}}, 403),
            ({"headers": {"Host": f"evil.test:{server.port}"}}, 403),
            ({"headers": {"Content-Type": "text/plain"}}, 415),
            ({"sha256": "another"}, 409),
        ]
        assert [(how, server.approve(request, **how).status_code) for how, _ in attempts] == attempts
        assert server.call("GET", "/api/requests", server.runner_token).status_code == 403
        assert command.poll() is None

        own = {"Host": "approvals.test", "Origin": "http://approvals.test"}
        assert server.approve(request, headers=own).status_code == 200
        assert command.wait(60) == 0
    log = [json.loads(line) for line in (project.root / "serve.log").read_text().splitlines()]
    assert log[-1].items() >= {"event": "approved", "id": request}.items()
    assert server.token not in str(log)


def test_the_page_is_served_under_a_strict_content_policy(server):
    response = server.call("GET", "/", "none")
    assert response.status_code == 200
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in server.call("OPTIONS", "/api/requests").headers
    assert server.call("GET", "/", headers={"Host": "evil.test"}).status_code == 403


def test_a_sandboxed_command_reaches_the_port_and_no_token(project, server):
    project.write(
        "look.py",
        "import glob, urllib.request\n"
        f"for path in glob.glob('{project.state}/serve/*') + glob.glob('/proc/*/cmdline'):\n"
        "    print(path, open(path, 'rb').read())\n"
        f"urllib.request.urlopen('{server.url}/api/requests')\n",
    )
    result = project.sh("env; python3 look.py", env={"CORRAL_WEBHOOK_TOKEN": server.runner_token})
    assert "HTTP Error 401" in result.stderr
    assert server.token not in result.stdout and server.runner_token not in result.stdout


def test_the_link_is_kept_out_of_a_file_that_commands_could_read(project):
    with open(project / "nohup.out", "w") as out:
        process = project.start("serve", "--port", "0", stdout=out, stderr=subprocess.STDOUT)
    try:
        wait_until(lambda: "Webhook" in (project / "nohup.out").read_text())
        assert (project.state / "serve/link").read_text().split("#")[1].strip() not in (
            project / "nohup.out"
        ).read_text()
    finally:
        process.terminate()
    assert process.wait(60) == 0


def test_the_pages_token_changes_at_each_start_unless_it_is_kept(project):
    def token(*flags):
        with Server(project, *flags) as server:
            return server.token

    assert token() != token("--keep-token") == token("--keep-token")


def test_a_local_command_outwaits_a_restart(project, server):
    with waiting(project, DELETE) as (command, request):
        server.stop()
        server.start()
        server.approve(request)
        assert command.wait(60) == 0


def test_a_runner_cannot_change_or_answer_what_it_filed(server):
    def post(body, path="/approvals"):
        return server.call("POST", path, server.runner_token, json=body)

    assert post(remote_request(status="APPROVED")).json()["status"] == "PENDING"
    assert post(remote_request(reason="Changed my story")).status_code == 200
    assert post(remote_request("rm -r data")).status_code == 409
    assert post({"exit_code": 0}, "/approvals/0123456789/outcome").status_code == 409
    (shown,) = server.overview()["pending"]
    assert (shown["command"], shown["reason"]) == ("ls", "")

    malformed = [{"sha256": "0"}, {"id": "../x"}, {"findings": [1]}, {"v": 2}, {"approvers": {"kim": "?"}}]
    for body in [[], *(remote_request(**change) for change in malformed)]:
        assert post(body).status_code == 400, body


def test_the_page_cannot_sign_without_a_key(project, server):
    rule = "{match: {verb: [delete, unlink]}, require: {approval: {signer: kim}}}"
    project.policy(f"approvers: {{kim: {keygen(project, 'kim')}}}\nrules: [{rule}]")
    with waiting(project, DELETE) as (_, request):
        assert "the signature of kim" in server.approve(request).json()["error"]


def test_a_port_in_use_is_a_plain_error(project, server):
    result = project.corral("serve", "--port", server.port)
    assert (result.returncode, "Address already in use" in result.stderr) == (125, True)


def test_a_missing_extra_is_a_plain_error(project, installed):
    result = project.host(installed / "corral", "serve")
    assert (result.returncode, "waitress>=" in result.stderr) == (125, True)
    project.policy("approval: {webhook: 'http://127.0.0.1:1'}")
    assert "httpx>=" in project.host(installed / "corral", "-c", DELETE).stderr
    assert list(installed.parent.glob("lib/*/*/corral/approval/server/static/page.js"))


def test_the_history_goes_back_as_far_as_asked(here):
    loaded = policy.load()
    findings = judge.script("rm notes.txt", loaded, str(here.path)).findings
    for number in range(60):
        question = Question.about(f"rm notes.txt # {number}", str(here.path), findings, loaded)
        requests.settle(requests.file(question, 60).id, Answer(False, "kim"))
    with Server(here) as server:
        first, second = server.overview(), server.call("GET", "/api/requests?history=250").json()
    assert [(len(page["history"]), page["more"]) for page in (first, second)] == [(50, True), (60, False)]

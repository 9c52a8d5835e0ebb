"""The allowlist carries clients that know nothing of proxies, and ports are published."""

import shutil

import pytest

from tests.conftest import NOBODY, copy_project
from tests.support.api import serving
from tests.support.lab import REMOTE, questions, refusals, script
from tests.support.waiting import wait_until

JAVA = """
public class Get {
    public static void main(String[] args) throws Exception {
        System.out.println(new String(new java.net.URL(args[0]).openStream().readAllBytes()));
    }
}
"""
CONNECT = """
import errno, socket, sys
for target in sys.argv[1:]:
    host, port = target.split(":")
    try:
        socket.create_connection((host, int(port))).close()
        print("connected")
    except OSError as error:
        print(errno.errorcode.get(error.errno, error))
"""


@pytest.fixture
def site(lab):
    with serving(lab, "0.0.0.0", 8000, tls=False) as server:
        yield server


def test_java_and_nodes_fetch_reach_a_listed_host(app, site):
    app.policy("network: {allow: [api.test], unlisted: deny}\nscope: {hidden_paths: [/etc/hosts]}\n")
    app.write("Get.java", JAVA)
    app.write("get.mjs", "console.log(await (await fetch(process.argv[2])).text())")
    for client in (
        ["java", "-XX:TieredStopAtLevel=1", "Get.java"],
        ["env", "-i", shutil.which("node"), "get.mjs"],
    ):
        done = app.corral(*client, "http://api.test:8000/hello")
        assert '"/hello"' in done.stdout, done.stderr
    assert len(site.seen) == 2


def test_the_list_and_the_check_of_addresses_hold(lab, template, scratch, installed, site):
    app = lab.admit(copy_project(template, scratch, installed, NOBODY))
    allow = "[api.test, 'db.test:1', 'localhost:8001']"
    # Without /etc/hosts, each name has to come from the stand-in for the name server.
    app.policy(f"network: {{allow: {allow}, unlisted: deny}}\nscope: {{hidden_paths: [/etc/hosts]}}\n")
    app.write("job.py", CONNECT)
    expected = {
        "api.test:8000": "connected",
        "api.test:9": "ECONNREFUSED",
        "db.test:8000": "EACCES",
        "nowhere.test:8000": "EACCES",
        "192.0.2.9:8000": "EACCES",
        "127.0.0.1:8000": "ECONNREFUSED",
        "127.0.0.1:8001": "connected",
    }
    with lab.listen("127.0.0.1", 8001):
        done = app.corral("/usr/bin/python3", "job.py", *expected)
    assert done.stdout.split() == list(expected.values()), done.stderr
    assert [record["rule"] for record in refusals(app)] == ["network.unlisted"] * 3


def test_a_listed_name_that_leads_to_loopback_is_refused(app, lab, site):
    app.policy("network: {allow: ['*.test']}\nscope: {hidden_paths: [/etc/hosts]}\n")
    assert app.corral(*script(app, CONNECT), "inward.test:8000").stdout == "EACCES\n"
    assert [record["rule"] for record in refusals(app)] == ["network.inward"]


def test_a_person_can_let_an_unlisted_address_through(app, site):
    app.policy("network: {allow: []}\n")
    exit_code, output = app.answer("y", *script(app, CONNECT), f"{REMOTE}:8000", f"{REMOTE}:8000")
    assert (exit_code, output.count("connected"), len(questions(app))) == (0, 2, 1)


def test_the_host_reaches_a_published_port_and_no_other(app, lab):
    app.policy("network: {allow: [], publish: [3000, 3002]}\n")
    serve = "python3 -m http.server -b localhost $port > /dev/null 2>&1 &"
    wait = "curl -so /dev/null --retry 100 --retry-connrefused --retry-delay 1 localhost:$port"
    try:
        with lab.listen("127.0.0.1", 3002):
            done = app.sh(
                f"for port in 3000 3001 3002; do {serve} done; for port in 3000 3001 3002; do {wait}; done"
            )
        assert "cannot publish port 3002: on the host, address already in use" in done.stderr
        assert app.host("curl", "-s", "localhost:3000/README.md").stdout == "A small shop.\n"
        for elsewhere in ("localhost:3001", f"{REMOTE}:3000"):
            assert app.host("curl", "-s", elsewhere).returncode == 7
    finally:
        app.corral("stop")
    wait_until(lambda: app.host("curl", "-s", "localhost:3000").returncode == 7)

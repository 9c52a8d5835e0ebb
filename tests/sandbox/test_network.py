"""Every server here is the test's own, on loopback."""

import base64
import hashlib
import http.server
import io
import json
import os
import socket
import ssl
import subprocess
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial

import pytest

from corral.model.policy import Network
from corral.sandbox.network.allowlist import Allowlist
from corral.sandbox.network.proxy import Proxy


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        self.server.seen.append((self.path, self.headers))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serving(folder, tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.seen, server.port, server.folder = [], server.server_address[1], folder
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def site(scratch):
    (scratch / "site").mkdir()
    (scratch / "site/hello").write_text("hello")
    with serving(scratch / "site") as server:
        yield server


@pytest.fixture
def proxy():
    """Starts a proxy beside the test, outside any sandbox. `asked` lists its questions."""
    listeners = []

    def start(*allow, answer=False, env=None):
        asked = []
        made = Proxy(Network("allowlist", allow), lambda *host: asked.append(host) or answer, env or {})
        made.asked = asked
        listeners.append(socket.create_server(made.address))
        made.serve_on(os.dup(listeners[-1].fileno()))
        return made

    yield start
    for listener in listeners:
        with listener:
            listener.shutdown(socket.SHUT_RDWR)


def curl(through, *args):
    argv = [
        "curl",
        "-sS",
        "--max-time",
        "30",
        "--noproxy",
        "",
        "-x",
        through.environment()["http_proxy"],
        *args,
    ]
    done = subprocess.run(argv, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.fixture
def names(monkeypatch):
    """Every name resolves to loopback. Lists the names that were looked up."""
    looked_up, resolve = [], socket.getaddrinfo

    def to_loopback(host, *args, **options):
        if not host.startswith("127."):
            looked_up.append(host)
            host = "127.0.0.1"
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", to_loopback)
    return looked_up


@pytest.mark.parametrize(
    ("entry", "host", "port", "listed"),
    [
        ("example.test", "Example.TEST.", 22, True),
        ("example.test", "www.example.test", 443, False),
        ("example.test", "example.test.evil.test", 443, False),
        ("*.example.test", "a.b.example.test", 443, True),
        ("*.example.test", "example.test", 443, False),
        ("*.example.test", "badexample.test", 443, False),
        ("example.test:443", "example.test", 443, True),
        ("example.test:443", "example.test", 80, False),
        ("192.0.2.0/24", "192.0.2.7", 80, True),
        ("192.0.2.0/24", "::ffff:192.0.2.7", 80, True),
        ("*.2.7", "192.0.2.7", 80, False),
        ("[2001:db8::1]:80", "2001:db8:0::1", 80, True),
        ("127.0.0.1", "2130706433", 80, False),
    ],
)
def test_what_an_entry_lists(entry, host, port, listed):
    assert Allowlist([entry]).lists(host, port) is listed


@pytest.mark.parametrize(
    ("address", "entry"),
    [
        ("127.0.0.1", "localhost"),
        ("127.8.9.1", "127.0.0.0/8"),
        ("::1", "[::1]:80"),
        ("0.0.0.0", "0.0.0.0"),
        ("::", "::"),
        ("::ffff:127.0.0.1", "127.0.0.1"),
        ("169.254.7.7", "169.254.7.7"),
        ("::ffff:169.254.7.7", "169.254.0.0/16"),
        ("64:ff9b::169.254.7.7", "64:ff9b::/96"),
        ("fe80::1%eth0", "fe80::/10"),
    ],
)
def test_a_name_leads_to_loopback_or_link_local_only_if_that_is_listed(address, entry):
    assert not Allowlist(["example.test", "localhost:1"]).may_lead_to(address, 80)
    assert Allowlist(["example.test", entry]).may_lead_to(address, 80)


@pytest.mark.parametrize("address", ["192.0.2.7", "10.1.2.3", "2001:db8::1"])
def test_a_name_may_lead_anywhere_else(address):
    assert Allowlist(["example.test"]).may_lead_to(address, 80)


@pytest.mark.parametrize("tunnel", [[], ["--proxytunnel"]])
def test_a_listed_name_that_resolves_to_loopback_is_refused(proxy, site, names, tunnel):
    url = f"http://shop.test:{site.port}/hello"
    through = proxy("shop.test", answer=True)
    assert "403" in curl(through, "--fail", *tunnel, url)
    assert (site.seen, through.asked) == ([], [("shop.test", site.port, "127.0.0.1")])
    assert curl(proxy("shop.test", f"127.0.0.1:{site.port}"), *tunnel, url) == "hello"


@pytest.mark.parametrize("answer", [True, False])
def test_an_unlisted_host_is_asked_about_once_and_not_looked_up_before(proxy, site, names, answer):
    through = proxy("127.0.0.1", answer=answer)
    said = [curl(through, f"http://other.test:{site.port}/hello") for _ in range(2)]
    refusal = f"corral: other.test:{site.port} is not in the policy's network.allow\n"
    assert said == ["hello" if answer else refusal] * 2
    assert through.asked == [("other.test", site.port, "")]
    assert bool(names) is answer


def test_one_connection_does_not_carry_requests_for_two_hosts(proxy, site):
    with serving(site.folder) as other:
        through = proxy(f"127.0.0.1:{site.port}", f"127.0.0.1:{other.port}")
        urls = [f"http://127.0.0.1:{server.port}/hello" for server in (site, other)]
        assert curl(through, "-H", "Host: elsewhere.test", *urls) == "hellohello"
    for server in (site, other):
        assert [headers["Host"] for _, headers in server.seen] == [f"127.0.0.1:{server.port}"]


def test_a_large_body_passes_both_ways(proxy, site):
    body = site.folder / "body"
    body.write_text("0123456789" * 300_000)
    said = curl(proxy("localhost"), "--data-binary", f"@{body}", f"http://localhost:{site.port}/")
    assert hashlib.sha256(said.encode()).digest() == hashlib.sha256(body.read_bytes()).digest()


@pytest.mark.parametrize(
    "head",
    [
        b"GET / HTTP/1.1",
        b"\xff\0",
        b"CONNECT a:0 HTTP/1.1",
        b"CONNECT \x1b:1 HTTP/1.1",
        b"GET ftp://a/ HTTP/1.1",
    ],
)
def test_nonsense_is_refused_without_a_question(proxy, head):
    through = proxy()
    with socket.create_connection(through.address) as client:
        client.sendall(head + b"\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 400")
    assert through.asked == []


@pytest.mark.parametrize("tunnel", [[], ["--proxytunnel"]])
def test_requests_go_on_through_the_proxy_that_corral_was_given(proxy, site, tunnel):
    outer = proxy(answer=True)
    url = outer.environment()["http_proxy"]
    inner = proxy("127.0.0.1", env={"http_proxy": url, "HTTPS_PROXY": url})
    assert curl(inner, *tunnel, f"http://127.0.0.1:{site.port}/hello") == "hello"
    assert outer.asked == [("127.0.0.1", site.port, "")]


def allow(project, *hosts, unlisted="deny"):
    project.policy(f"network: {json.dumps({'allow': hosts, 'unlisted': unlisted})}\n")


def test_only_listed_hosts_can_be_reached_with_or_without_the_proxy(any_project, site):
    allow(any_project, f"localhost:{site.port}")
    url = f"http://localhost:{site.port}/hello"
    assert any_project.sh(f"curl -sS {url}").stdout == "hello"
    assert any_project.sh(f"curl -sS --noproxy '*' {url}").stdout == "hello"
    allow(any_project, "localhost:1")
    assert any_project.sh(f"curl -sS --noproxy '*' {url}").returncode == 7
    assert len(site.seen) == 2


def test_an_unlisted_host_is_refused_and_logged(project, site):
    allow(project, "localhost:1")
    assert project.sh(f"curl -fsS http://localhost:{site.port}/hello").returncode != 0
    assert site.seen == []
    refused = [record for record in project.log() if record.get("admitted") is False]
    assert f"localhost:{site.port}" in json.dumps(refused)


def test_a_listed_name_that_leads_to_loopback_is_refused_unasked_and_logged(project, site):
    # The resolver reads this name as the address 127.0.0.1, without asking a name server.
    allow(project, "0x7f.1", unlisted="ask")
    script = f"curl -sS --request-target http://0x7f.1:{site.port}/hello http://shop.test/"
    assert "corral: 0x7f.1 leads to 127.0.0.1" in project.sh(script).stdout
    (refused,) = [record for record in project.log() if record.get("admitted") is False]
    assert (refused["decision"], refused["rule"]) == ("deny", "network.inward")


def test_a_person_can_let_an_unlisted_host_through(project, site):
    allow(project, "localhost:1", unlisted="ask")
    code, output = project.answer("y", "-c", f"curl -fsS http://localhost:{site.port}/hello | tr a-z A-Z")
    assert (code, "HELLO" in output) == (0, True)


def test_the_sandboxs_own_servers_need_no_entry(project):
    allow(project, "example.test")
    wait = "--retry 30 --retry-connrefused --retry-delay 1"
    script = (
        f"python3 -m http.server -b 127.0.0.1 8000 & curl -s {wait} http://localhost:8000/README.md; kill $!"
    )
    assert "A small shop." in project.sh(script).stdout


def test_https_passes_untouched(project, site):
    key, certificate = project.root / "key.pem", project.root / "certificate.pem"
    making = "req -x509 -newkey ed25519 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    project.host("openssl", *making.split(), "-keyout", key, "-out", certificate, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(site.folder, tls) as secure:
        allow(project, f"localhost:{secure.port}")
        assert (
            project.sh(f"curl -sS --cacert {certificate} https://localhost:{secure.port}/hello").stdout
            == "hello"
        )


def publish_everything(project, site):
    """A git repository, a wheel and an npm package, all named `tiny`."""
    project.git("clone", "-q", "--bare", ".", site.folder / "tiny.git")
    project.git("-C", site.folder / "tiny.git", "update-server-info")
    with zipfile.ZipFile(site.folder / "tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    manifest = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(site.folder / "tiny.tgz", "w:gz") as package:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(json.dumps(manifest))
        package.addfile(member, io.BytesIO(json.dumps(manifest).encode()))
    digest = base64.b64encode(hashlib.sha512((site.folder / "tiny.tgz").read_bytes()).digest()).decode()
    dist = {"tarball": f"http://localhost:{site.port}/tiny.tgz", "integrity": f"sha512-{digest}"}
    versions = {"versions": {"1.0.0": manifest | {"dist": dist}}, "dist-tags": {"latest": "1.0.0"}}
    (site.folder / "tiny").write_text(json.dumps({"name": "tiny"} | versions))


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("git clone -q URL/tiny.git got", "got/README.md"),
        (
            "python3 -m pip download --retries 0 --disable-pip-version-check --no-index -f URL/ -d got tiny",
            "got/tiny-1.0-py3-none-any.whl",
        ),
        (
            "npm install --no-audit --no-update-notifier --fetch-retries 0 --registry URL --prefix got tiny",
            "got/node_modules/tiny/package.json",
        ),
    ],
    ids=["git", "pip", "npm"],
)
def test_tools_follow_the_allowlist(project, site, command, result):
    publish_everything(project, site)
    command = command.replace("URL", f"http://localhost:{site.port}")
    allow(project, "localhost:1")
    assert project.sh(command).returncode != 0
    assert site.seen == []
    allow(project, f"localhost:{site.port}")
    done = project.sh(command)
    assert (project / result).exists(), done.stderr

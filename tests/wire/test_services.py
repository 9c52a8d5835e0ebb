"""Services: requests are judged, and no command ever holds the secret."""

import base64
import hashlib
import json
import os

import pytest

from tests.support.api import serving
from tests.support.lab import PYTHON, REMOTE, questions, refusals, script

SECRET = "shop_" + "s3cr3t/+" * 4
LISTED = "services: [{host: api.test, secret: {env: SHOP}}]\n"
CURL = 'curl -sS -H "Authorization: Bearer $SHOP"'


@pytest.fixture
def api(lab, app):
    app.policy(LISTED)
    app.env |= {"SHOP": SECRET, "SSL_CERT_FILE": str(lab.ca)}
    with serving(lab, "0.0.0.0", 443) as server:
        yield server


def requests(app, *lines, **options):
    """Send requests from a script. Each line is a method, a path, and maybe a body and headers."""
    code = f"""
import http.client, os
for method, path, *rest in {[(*line[0].split(), *line[1:]) for line in map(listed, lines)]!r}:
    api = http.client.HTTPSConnection("api.test")
    body, headers = [*rest, *[None, {{}}][len(rest):]]
    api.request(method, path, body, {{"Authorization": os.environ["SHOP"]}} | headers)
    print(api.getresponse().status)
"""
    done = app.corral(*script(app, code), **options)
    assert "Traceback" not in done.stderr, done.stderr
    return list(map(int, done.stdout.split())), done


def listed(line):
    return line if isinstance(line, tuple) else (line,)


@pytest.mark.parametrize(
    "setting", ["sandbox: bubblewrap", "sandbox: landlock", "network: {allow: [api.test]}"]
)
def test_the_server_gets_the_secret_and_the_command_never_does(app, api, setting):
    app.policy(f"{LISTED}{setting}\n")
    app.write(
        "steps",
        f"""
        echo "$SHOP"
        {CURL} --compressed -i "https://api.test/orders?key=$SHOP"
        curl -sS -u "kim:$SHOP" https://api.test/basic
        env; cat /proc/[0-9]*/environ $SSL_CERT_FILE {app.state}/tls/*/*
        grep -rs 's3cr[3]t' /run /tmp/corral-* ~
        """,
    )
    done = app.corral("sh", "steps", env={"SHOP_URL": f"https://kim:{SECRET}@api.test"}, errors="replace")
    placeholder, shown = done.stdout.split("\n", 1)
    assert placeholder.startswith("shop_") and len(placeholder) == len(SECRET)
    basic = base64.b64encode(f"kim:{SECRET}".encode()).decode()
    quoted = SECRET.replace("/", "%2F").replace("+", "%2B")
    assert api.seen == [
        ("GET", f"/orders?key={quoted}", f"Bearer {SECRET}"),
        ("GET", "/basic", f"Basic {basic}"),
    ]
    assert f'"authorization": "Bearer {placeholder}"' in shown
    everything = done.stdout + done.stderr + json.dumps(app.log())
    assert [word for word in ("s3cr3t", basic, "PRIVATE KEY") if word in everything] == []


def test_reads_pass_and_writes_get_a_403_that_says_why(app, api):
    query, mutation = json.dumps({"query": "{ me }"}), json.dumps({"query": "mutation { wipe }"})
    statuses, done = requests(
        app,
        "DELETE /volumes/1",
        "GET /volumes",
        ("POST /graphql", query),
        "GET /@scope%2Fname",
        ("POST /graphql", mutation),
        ("POST /graphql", f"[{query}, {mutation}]"),
        "GET /graphql?query=mutation%7Bwipe%7D",
        ("POST /volumes", query),
        ("PUT /volumes/1", "x" * 3_000_000),
        ("GET /volumes/1", None, {"X-HTTP-Method-Override": "DELETE"}),
        ("GET /volumes", None, {"Host": "other.test"}),
    )
    assert statuses == [403, 200, 200, 200, *[403] * 6, 421]
    assert [each.path for each in api.seen] == ["/volumes", "/graphql", "/@scope%2Fname"]
    assert (done.returncode, refusals(app)[0]["command"]) == (126, "DELETE api.test/volumes/1")


def test_a_yes_sends_the_request_and_is_not_asked_twice(app, api):
    code = """
import os, urllib.request as web
headers = {"Authorization": os.environ["SHOP"]}
for number in (1, 2):
    try:
        web.urlopen(web.Request(f"https://api.test/volumes/{number}", method="DELETE", headers=headers))
    except web.HTTPError as error:
        print("the body:", error.read())
"""
    child = app.terminal(*script(app, code))
    for answer in "yn":
        child.expect_exact("Run it?")
        child.sendline(answer)
    assert "the body: b'corral: refused:" in child.read()
    assert api.seen == [("DELETE", "/volumes/1", SECRET)]
    assert app.answer("y", "-c", f"{CURL} -X DELETE https://api.test/volumes/3")[0] == 0
    assert (api.seen[-1].path, len(questions(app))) == ("/volumes/3", 3)


def test_rules_allow_limit_and_forbid_by_method_and_path(app, api):
    rules = """rules:
  - {match: {http: "POST api.test/search"}, decision: allow, max_per_hour: 2}
  - {match: {http: "DELETE api.test/drafts/*"}, decision: allow}
  - {match: {command: curl}, max_per_hour: 1}
  - {match: {http: "GET api.test/admin/*"}, decision: deny}
"""
    app.policy(LISTED + rules)
    done = app.sh(f"{CURL} -d q=1 https://api.test/search")
    assert done.returncode == 0, done.stderr
    tricks = ["/drafts/../users", "/drafts/%2e%2e%2Fusers", "/drafts/%252e%252e/users", "/drafts/..\\users"]
    statuses, done = requests(
        app,
        "POST /search",
        "DELETE /drafts/1",
        *(f"DELETE {path}" for path in tricks),
        "POST /search",
        "GET //%61dmin/keys",
    )
    assert statuses == [200, 200, *[400] * 4, 403, 403]
    assert (done.returncode, len(api.seen)) == (126, 3)


def test_the_secret_goes_only_to_its_own_verified_host(app, lab, api):
    other = 'curl -sSk -H "Authorization: $SHOP" https://other.test/'
    assert app.sh(other).returncode == 0
    assert "s3cr3t" not in api.seen.pop().authorization

    statuses, _ = requests(app, "GET /", env={"SSL_CERT_FILE": str(lab.other_ca())})
    assert (statuses, api.seen) == ([502], [])
    with serving(lab, REMOTE, 80, tls=False) as plain:
        assert "only over TLS" in app.sh(f"{CURL} http://api.test/").stdout
        assert plain.seen == []

    app.policy(LISTED + "network: none\n")
    assert app.sh(f"{CURL} https://api.test/").returncode == 7
    app.policy("")
    app.write("corral.yaml", "services: [{host: api.test, secret: {env: MY_TOKEN}}]\n")
    app.sh('curl -sS -H "Authorization: x$MY_TOKEN" https://api.test/', env={"MY_TOKEN": SECRET})
    assert api.seen == [("GET", "/", "x")]


def test_a_service_on_loopback_is_judged_and_no_command_can_stand_in_for_it(app, lab):
    app.policy("services: [{host: 'localhost:8080', secret: {env: SHOP}}]\n")
    app.env["SHOP"] = SECRET
    with serving(lab, "127.0.0.1", 8080, tls=False) as local:
        assert app.sh(f"{CURL} 127.0.0.1:8080/a; {CURL} -X DELETE localhost:8080/a").returncode == 126
        assert local.seen == [("GET", "/a", f"Bearer {SECRET}")]
    wait = "--retry 100 --retry-connrefused --retry-delay 1"
    done = app.sh(
        f'{PYTHON} -m http.server -b 127.0.0.1 8080 & {CURL} {wait} "localhost:8080/?$SHOP"; kill $!'
    )
    assert "no command started" in done.stdout and "s3cr3t" not in done.stderr


def test_streams_large_bodies_and_websockets_pass(app, api):
    app.policy(LISTED + "rules: [{match: {rule: api.write}, decision: allow}]\n")
    code = """
import http.client, json, os, ssl
def send(method, path, body=None, **headers):
    api = http.client.HTTPSConnection("api.test")
    api.request(method, path, body, {"Authorization": os.environ["SHOP"]} | headers)
    return api
stream = send("GET", "/stream").getresponse()
print(stream.readline().decode().strip())
api = send("PUT", "/large", (bytes(1 << 20) for _ in range(30)), Expect="100-continue")
print(json.load(api.getresponse())["sha256"])
print(stream.read().decode().strip() == os.environ["SHOP"])
api.request("GET", "/socket", headers={"Connection": "Upgrade", "Upgrade": "websocket"})
replies = api.sock.makefile()
while replies.readline().strip():
    pass
api.sock.sendall(b"hello\\n")
print(replies.readline().strip())
"""
    done = app.corral(*script(app, code))
    digest = hashlib.sha256(bytes(30 << 20)).hexdigest()
    assert done.stdout.split() == ["first", digest, "True", "HELLO"], done.stderr


GO = """package main
import ("fmt"; "net/http"; "os")
func main() {
    for _, method := range []string{"GET", "DELETE"} {
        request, _ := http.NewRequest(method, "https://api.test/go", nil)
        request.Header.Set("Authorization", os.Getenv("SHOP"))
        response, err := http.DefaultClient.Do(request)
        if err != nil { panic(err) }
        fmt.Println(response.StatusCode)
    }
}
"""
NODE = """
const headers = { Authorization: process.env.SHOP };
for (const method of ["GET", "DELETE"])
  console.log((await fetch("https://api.test/node", { method, headers })).status);
"""


def test_node_and_go_work_too(app, api):
    app.write("main.go", GO)
    app.write("job.mjs", NODE)
    app.host("go", "build", "-o", "job", "main.go", env={"CGO_ENABLED": "1"}, check=True)
    for command in (["./job"], ["node", "job.mjs"]):
        done = app.corral(*command)
        assert (done.returncode, done.stdout.split()) == (126, ["200", "403"]), done.stderr
    assert api.seen == [("GET", "/go", SECRET), ("GET", "/node", SECRET)]


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_github_is_one_line(app, api, backend):
    token = "gho_" + "T0ken" * 7 + "x"
    app.policy(f"services: [github]\nsandbox: {backend}\n")
    app.write(app.home / ".config/gh/hosts.yml", f"github.com: {{user: kim, oauth_token: {token}}}\n")
    api.repositories = str(app.root)
    app.git("clone", "-q", "--bare", ".", app.root / "kim/shop.git")
    app.write("steps", "gh api user && git clone -q https://github.com/kim/shop.git copy && gh auth token\n")
    done = app.corral("sh", "steps")
    assert (done.returncode, token in done.stdout) == (0, False), done.stderr
    assert api.seen[0] == ("GET", "/user", f"token {token}")
    assert token.encode() in base64.b64decode(api.seen[-1].authorization.split()[1])
    assert questions(app) == []

    assert app.answer("y", "git", "push", "https://github.com/kim/shop.git", "main:new")[0] == 0
    assert os.path.exists(app.root / "kim/shop.git/refs/heads/new")
    assert app.answer("y", "gh", "api", "-X", "DELETE", "repos/kim/shop")[0] == 0
    assert (api.seen[-1], len(questions(app))) == (("DELETE", "/repos/kim/shop", f"token {token}"), 2)

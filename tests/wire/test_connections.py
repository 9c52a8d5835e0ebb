"""Which connections are relayed, how far the relay reaches, and what becomes of TLS."""

import errno
import os
import signal
import sys
import threading
from contextlib import suppress

import psutil
import pytest

from tests.support.lab import PASSWORD, PYTHON, REMOTE, questions, refusals, script

DROP = """
import psycopg, sys
try:
    psycopg.connect(open("where").read()).execute("DROP TABLE orders")
    print("dropped")
except psycopg.Error as error:
    print("refused" if "corral: refused" in str(error) else f"failed: {error}")
"""


def drop(app, where="", **env):
    """Try to drop a table, in a transaction that is never committed."""
    app.write("where", where)
    done = app.corral(*script(app, DROP), env=env)
    return done.stdout.split()[0], done


@pytest.fixture
def forward(lab):
    """Makes a further port of the lab lead to one of its servers."""
    doors = []

    def copy(source, target):
        with source, suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(1)

    def serve(door, port):
        while True:
            try:
                near, far = door.accept()[0], lab.connect("127.0.0.1", port)
            except OSError:
                return
            for pair in ((near.dup(), far), (far.dup(), near)):
                threading.Thread(target=copy, args=pair, daemon=True).start()

    def start(port, to):
        doors.append(lab.listen("0.0.0.0", port))
        threading.Thread(target=serve, args=(doors[-1], to), daemon=True).start()

    yield start
    for door in doors:
        door.shutdown(2)
        door.close()


def test_a_server_is_known_by_its_port_a_url_or_a_variable(app, postgres, forward):
    forward(6000, 5432)
    assert drop(app, "port=6000")[0] == "dropped"
    assert drop(app, PGPORT="6000")[0] == "refused"
    app.write(
        ".env",
        '\ufeffPORT=6000\r\nexport DATABASE_URL="postgresql+psycopg://u:p%40@db.test:${PORT}/shop"\r\n',
    )
    assert drop(app, "host=db.test port=6000")[0] == "refused"
    assert refusals(app)[-1]["command"].startswith("PostgreSQL at db.test:6000")
    app.write(".env", "")
    app.policy("databases: {servers: ['postgres://localhost:6000']}\n")
    assert drop(app, "port=6000")[0] == "refused"


def test_the_relay_reaches_only_what_the_command_could(app, postgres):
    named = "databases: {servers: ['postgres://localhost', 'postgres://db.test']}\n"
    for network in ("none", "{allow: ['db.test:443'], unlisted: deny}"):
        app.policy(f"{named}network: {network}\n")
        for host in ("127.0.0.1", "db.test", postgres.folder):
            assert drop(app, f"host={host}")[0] == "failed:"
    app.policy(f"{named}network: {{allow: ['db.test:5432']}}\n")
    assert drop(app, "host=db.test")[0] == "refused"
    assert drop(app, "host=127.0.0.1")[0] == "failed:"


def test_a_dry_run_has_no_relay_and_reaches_no_database(app, postgres):
    app.write("where", "")
    done = app.corral("--dry-run", *script(app, DROP))
    assert "failed:" in done.stdout + done.stderr and questions(app) == []


def test_connect_behaves_as_it_does_without_corral(app, lab, postgres):
    # Its queue is full, so a connection to it stays in progress.
    with lab.namespace.socket() as slow:
        slow.bind((REMOTE, 1433))
        slow.listen(0)
        code = f"""
import errno, select, socket
def attempt(family, address):
    with socket.socket(family) as each:
        each.setblocking(False)
        result = each.connect_ex(address)
        if result == errno.EINPROGRESS and select.select([], [each], [], 0.5)[1]:
            result = each.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) or each.connect_ex(address)
        print(errno.errorcode.get(result, "connected"))
attempt(socket.AF_INET, ("127.0.0.1", 5432))
attempt(socket.AF_INET6, ("::1", 5432))
attempt(socket.AF_INET6, ("::ffff:127.0.0.1", 5432))
attempt(socket.AF_INET, ("127.0.0.1", 27017))
attempt(socket.AF_INET, ("{REMOTE}", 1433))
socket.socket(type=socket.SOCK_DGRAM).connect(("127.0.0.1", 5432))
"""
        with lab.connect(REMOTE, 1433):
            plain, relayed = app.host(*script(app, code)), app.corral(*script(app, code))
    assert plain.stdout.split() == [*["connected"] * 3, "ECONNREFUSED", "EINPROGRESS"]
    assert (relayed.returncode, relayed.stdout) == (0, plain.stdout), relayed.stderr


def test_connections_are_read_where_a_container_forbids_pidfd_getfd(app, postgres, cache):
    launcher = """
import errno, os, sys
from corral.linux import bpf
bpf.install(bpf.program(bpf.MACHINE, {438: bpf.fail(errno.EPERM)}, foreign=bpf.ALLOW, x32=bpf.ALLOW))
os.execv(sys.argv[1], sys.argv[1:])
"""
    app.policy(f"sandbox: landlock\ncredentials: [{{programs: [python], paths: [{cache.socket_path}]}}]\n")
    app.write("where", "host=localhost")
    code = f"""{DROP}
import redis, socket
print(redis.Redis(unix_socket_path="{cache.socket_path}").pipeline(False).flushall().execute(False)[0])
twice = socket.create_connection(("127.0.0.1", 6379))
print(twice.connect_ex(("127.0.0.1", 6379)))
"""
    done = app.host(PYTHON, "-c", launcher, app.bin / "corral", *script(app, code))
    dropped, flushed, again = done.stdout.splitlines()
    assert (dropped, "corral: refused" in flushed, again) == ("refused", True, str(errno.EISCONN))


def test_tls_is_opened_and_verified_as_strictly_as_the_client_would(app, lab, postgres):
    verifying = {"PGSSLMODE": "verify-full", "PGSSLROOTCERT": str(lab.ca)}
    assert drop(app, "host=db.test", **verifying)[0] == "refused"
    assert refusals(app)[-1]["rule"] == "sql.drop"
    # Both fail without corral too: the certificate is for another name, or from another CA.
    outcome, done = drop(app, "host=other.test", **verifying)
    assert outcome == "failed:" and "does not match host name" in done.stdout
    outcome, done = drop(app, "host=localhost", **verifying | {"PGSSLROOTCERT": str(lab.other_ca())})
    assert outcome == "failed:" and "certificate verify failed" in done.stdout


def test_a_client_that_verifies_against_the_systems_roots_is_read(app, lab, postgres, node_modules):
    app.write(".env", f"DATABASE_URL=postgres://postgres:{PASSWORD}@db.test/shop?sslmode=require\n")
    app.write(
        "job.js",
        f"""
const db = new (require("pg").Client)({{ host: "db.test", password: "{PASSWORD}", ssl: true }});
db.connect().then(() => db.query("DROP TABLE orders")).catch(e => console.log(e.code)).then(() => db.end());
""",
    )
    env = {"NODE_PATH": str(node_modules), "NODE_EXTRA_CA_CERTS": str(lab.ca)}
    assert app.corral("node", "job.js", env=env).stdout == "42501\n"


def test_a_client_that_lost_its_variables_is_still_read_on_this_machine(app, postgres):
    app.write("where", f"host=127.0.0.1 user=postgres password={PASSWORD} dbname=shop")
    assert app.corral("env", "-i", *script(app, DROP)).stdout == "refused\n"


@pytest.mark.parametrize("setting", ["channel_binding=require", "sslmode=verify-full sslrootcert=CA"])
def test_what_cannot_be_read_asks_once_on_another_host(app, lab, postgres, setting):
    setting = setting.replace("CA", str(lab.ca))
    twice = f"for n in 1 2; do psql 'host=db.test {setting}' -Atc 'SELECT 6 * 7'; done"
    exit_code, output = app.answer("y", "-c", twice)
    assert (exit_code, output.split()[-2:]) == (0, ["42", "42"])
    assert [record["rule"] for record in questions(app)] == ["database.unread"]
    assert app.sh(twice).returncode == 126
    assert app.sh(twice.replace("db.test", "localhost")).stdout == "42\n42\n"

    # Where only the program's own code has the setting, its first try fails with the remedy.
    app.policy("databases: {unseen: allow}\n")
    outcome, done = drop(app, f"host=db.test {setting}")
    assert outcome == "failed:" and "Run the command again" in done.stderr
    assert drop(app, f"host=db.test {setting}")[0] == "dropped"


def test_mongodb_asks_before_its_first_byte_and_then_passes_untouched(app, lab):
    code = f"""
import select, socket
socket.create_connection(("{REMOTE}", 27017)).close()
with socket.create_connection(("{REMOTE}", 27017)) as db:
    db.sendall(b"hello")
    select.select([db], [], [], 60)
"""
    with lab.listen(REMOTE, 27017) as server:

        def received():
            with server.accept()[0] as first, server.accept()[0] as second:
                return first.recv(99) + second.recv(99)

        with app.start(*script(app, code)) as process:
            assert (received(), process.wait()) == (b"", 126)
        app.policy("databases: {unseen: allow}\n")
        with app.start(*script(app, code)) as process:
            assert (received(), process.wait()) == (b"hello", 0)


def test_a_malformed_or_oversized_message_closes_the_connection_with_a_reason(app, postgres, cache):
    code = r"""
import os, psycopg, socket
for junk in (b"Q\x7f\xff\xff\xff", b"?\0\0\0\4", b"Q\0\0\0\5x"):
    db = psycopg.connect(sslmode="disable")
    with socket.socket(fileno=os.dup(db.fileno())) as raw:
        raw.setblocking(True)
        raw.sendall(junk)
        print(raw.makefile("rb").read())
for junk in (b"*1\r\n$999999999\r\n", b"*x\r\n"):
    with socket.create_connection(("127.0.0.1", 6379)) as raw:
        raw.sendall(junk)
        print(raw.makefile("rb").read())
"""
    done = app.corral(*script(app, code))
    assert ["corral: closed the connection" in line for line in done.stdout.splitlines()] == [True] * 5
    assert "2,147,483,647 bytes" in done.stderr and "databases.untouched" in done.stderr


def test_without_the_relay_connections_fail(app, postgres):
    code = """
import psycopg, sys, time
db = psycopg.connect()
db.execute("DELETE FROM orders WHERE total = 5")
print("deleted", flush=True)
time.sleep(100)
"""
    with app.start(*script(app, code)) as process:
        assert process.stdout.readline() == "deleted\n"
        family = psutil.Process(process.pid).children()
        (supervisor,) = [each for each in family if each.num_threads() > 1]
        os.kill(supervisor.pid, signal.SIGKILL)
        assert process.wait() != 0
    assert postgres.sql("LOCK orders; SELECT count(*) FROM orders") == [1500]


def test_other_traffic_is_not_relayed_and_loads_no_wire(app, lab):
    with lab.listen("127.0.0.1", 8000):
        code = "import socket; print(socket.create_connection(('localhost', 8000)).getpeername()[1])"
        done = app.host(sys.executable, "-IX", "importtime", app.bin / "corral-main", PYTHON, "-c", code)
    assert done.stdout == "8000\n"
    assert "corral.guard.network" in done.stderr and "corral.wire" not in done.stderr

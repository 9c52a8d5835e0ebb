"""A network of the tests' own, with real database servers in it.

It is a network namespace with no way out. Its loopback also has the address REMOTE, so that each server
is both on this machine and on "another host", at its usual port. The tests themselves stay outside, and
reach the servers through unix sockets, as the person would.
"""

import glob
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import psycopg
import pymysql
import redis

from corral.sandbox.network.namespace import Namespace
from tests.support.waiting import wait_until

NOBODY = 65534
REMOTE = "192.0.2.1"
NAMES = "db.test api.test other.test github.com api.github.com uploads.github.com"
PASSWORD = "sesame"
POSTGRES = max(glob.glob("/usr/lib/postgresql/*/bin"), default="/usr/bin")
PYTHON = sys.executable


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self._stack = ExitStack()
        (folder / "hosts").write_text(f"127.0.0.1 localhost inward.test\n::1 localhost\n{REMOTE} {NAMES}\n")
        (folder / "resolv.conf").write_text("nameserver 127.0.0.1\nsearch corp.test\n")
        steps = (
            f"ip link set lo up && ip addr add {REMOTE}/32 dev lo && mount --bind {folder}/hosts /etc/hosts"
            f" && mount --bind {folder}/resolv.conf /etc/resolv.conf && echo ready && exec cat"
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = subprocess.Popen(["unshare", "--net", "--mount", "sh", "-c", steps], **pipes)
        self._stack.enter_context(holder)
        assert holder.stdout.readline() == b"ready\n"
        self.pid = holder.pid
        self.namespace = self._stack.enter_context(closing(Namespace(holder.pid)))
        self.ca, self.key, self.certificate = self._certify("lab")

    def close(self):
        self._stack.close()

    def inside(self, argv, cwd="/"):
        # The folder is entered afterwards, so that it is the new mount namespace's.
        return [
            "nsenter",
            f"--target={self.pid}",
            "--net",
            "--mount",
            "env",
            f"--chdir={cwd}",
            *map(str, argv),
        ]

    def admit(self, project):
        """From now on, the project's programs run in the lab."""
        as_user = project.as_user
        project.as_user = lambda argv: self.inside(as_user(argv), project.path)
        return project

    def listen(self, address, port):
        server = self.namespace.socket()
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind((address, port))
        server.listen(128)
        return server

    def connect(self, address, port):
        client = self.namespace.socket()
        with ExitStack() as stack:
            stack.enter_context(client).connect((address, port))
            stack.pop_all()
        return client

    def _certify(self, name):
        ca, ca_key, key, certificate = (self.folder / f"{name}-{part}.pem" for part in "abcd")
        new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
        uses = ["-addext", "keyUsage=keyCertSign"]
        run([*new, *uses, "-subj", f"/CN={name}", "-keyout", ca_key, "-out", ca])
        names = ",".join(f"DNS:{each}" for each in f"localhost {NAMES}".split() if each != "other.test")
        extensions = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
        signed = ["-CA", ca, "-CAkey", ca_key, "-keyout", key, "-out", certificate]
        run([*new, *extensions, *signed, "-subj", "/CN=db.test"])
        os.chown(key, NOBODY, NOBODY)
        return ca, key, certificate

    def other_ca(self):
        """One that has signed no server's certificate."""
        return self._certify("other")[0]

    def _home(self, name):
        folder = self.folder / name
        folder.mkdir()
        os.chown(folder, NOBODY, NOBODY)
        return folder

    def _serve(self, folder, argv, is_up, errors):
        with open(folder / "log", "w") as log:
            server = subprocess.Popen(self.inside(as_nobody(argv), folder), stdout=log, stderr=log)
        self._stack.enter_context(server)
        # To PostgreSQL this means "end at once", and the others end too.
        self._stack.callback(server.send_signal, 3 if "postgres" in str(argv[0]) else 9)

        def is_ready():
            assert server.poll() is None, (folder / "log").read_text()
            with suppress(errors):
                return is_up()

        wait_until(is_ready)

    def postgres(self):
        folder = self._home("postgres")
        setup = "--no-sync --no-locale -E UTF8 -U postgres --auth-local=trust --auth-host=scram-sha-256"
        (folder / "password").write_text(PASSWORD)
        run(
            as_nobody(
                [f"{POSTGRES}/initdb", *setup.split(), "--pwfile", folder / "password", folder / "data"]
            )
        )
        with open(folder / "data/pg_hba.conf", "a") as rules:
            rules.write(f"host all all {REMOTE}/32 scram-sha-256\n")
        settings = {
            "listen_addresses": "*",
            "unix_socket_directories": folder,
            "ssl": "on",
            "ssl_cert_file": self.certificate,
            "ssl_key_file": self.key,
            "fsync": "off",
            "max_connections": 150,
            "shared_buffers": "32MB",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        server = Postgres(folder)
        argv = [f"{POSTGRES}/postgres", "-D", folder / "data", *options]
        self._serve(folder, argv, lambda: server.sql("SELECT 1", "postgres"), psycopg.OperationalError)
        return server

    def mariadb(self):
        folder = self._home("mariadb")
        small = "--innodb-log-file-size=8M --innodb-buffer-pool-size=32M --innodb-flush-log-at-trx-commit=0"
        common = ["--no-defaults", f"--datadir={folder}/data", *small.split(), "--innodb-flush-method=nosync"]
        run(
            as_nobody(
                ["mariadb-install-db", *common, "--skip-test-db", "--auth-root-authentication-method=normal"]
            )
        )
        tls = [f"--ssl-cert={self.certificate}", f"--ssl-key={self.key}"]
        options = [f"--socket={folder}/mysqld.sock", "--skip-name-resolve", "--max-allowed-packet=64M"]
        server = Mariadb(folder / "mysqld.sock")
        argv = [shutil.which("mariadbd") or "/usr/sbin/mariadbd", *common, *tls, *options]
        self._serve(folder, argv, lambda: server.sql("SELECT 1", None), pymysql.OperationalError)
        server.sql(f"GRANT ALL ON *.* TO shop IDENTIFIED BY '{PASSWORD}'", None)
        return server

    def redis(self):
        folder = self._home("redis")
        tls = f"--tls-port 6380 --tls-cert-file {self.certificate} --tls-key-file {self.key}"
        tls += " --tls-auth-clients no"
        options = ["--unixsocket", folder / "redis.sock", "--unixsocketperm", "777", "--protected-mode", "no"]
        client = redis.Redis(unix_socket_path=str(folder / "redis.sock"), decode_responses=True, retry=None)
        client.socket_path = folder / "redis.sock"
        argv = [redis_server(folder), *options, *tls.split(), "--save", ""]
        self._serve(
            folder, argv, lambda: client.socket_path.exists() and client.ping(), redis.ConnectionError
        )
        return client


class Postgres:
    def __init__(self, folder):
        self.folder = folder
        self.socket_path = folder / ".s.PGSQL.5432"

    def sql(self, text, database="shop"):
        """Run SQL as the person. Returns the first column of the last result."""
        with psycopg.connect(host=str(self.folder), user="postgres", dbname=database, autocommit=True) as db:
            cursor = db.execute(text)
            while cursor.nextset():
                pass
            return [row[0] for row in cursor] if cursor.description else None


class Mariadb:
    def __init__(self, socket_path):
        self.socket_path = socket_path

    def sql(self, text, database="shop"):
        how = {"autocommit": True, "client_flag": pymysql.constants.CLIENT.MULTI_STATEMENTS}
        with pymysql.connect(unix_socket=str(self.socket_path), user="root", database=database, **how) as db:
            cursor = db.cursor()
            cursor.execute(text)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
            return [row[0] for row in rows]


def redis_server(folder):
    """Debian's redis-tools has the server under another name, without the service that starts it."""
    link = folder / "redis-server"
    link.symlink_to(shutil.which("redis-server") or shutil.which("redis-check-rdb"))
    return link


def as_nobody(argv):
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *argv]


def run(argv):
    done = subprocess.run(argv, capture_output=True, text=True, cwd="/")
    assert done.returncode == 0, done.stdout + done.stderr


def script(project, code, name="job.py"):
    """The arguments that run Python code from a file, where the gate cannot read it."""
    project.write(name, code)
    return PYTHON, name


def refusals(project):
    return [record for record in project.log() if record.get("admitted") is False]


def questions(project):
    return [record for record in project.log() if record.get("decision") == "ask"]


def is_whole(server):
    return server.sql("SELECT count(*) FROM users UNION ALL SELECT sum(total) FROM orders") == [3, 7500]

"""A scratch home with a small project in it, and ways to run corral there."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pexpect

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
QUESTION = "Run it?"


class Project:
    """A workspace at `path`, whose owner's home is `home`. `uid` is None for the test's own user."""

    def __init__(self, root, bin_dir, uid=None):
        self.root = Path(root)
        self.home = self.root / "home"
        self.path = self.home / "shop"
        self.state = self.home / ".local/state/corral"
        self.bin = Path(bin_dir)
        self.uid = uid
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{SYSTEM_PATH}:{self.bin}",
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def __truediv__(self, name):
        return self.path / name

    def enter(self, monkeypatch):
        """Move this process into the project and its home, until the test ends."""
        monkeypatch.delenv("XDG_STATE_HOME")
        monkeypatch.delenv("XDG_CONFIG_HOME")
        monkeypatch.setenv("HOME", str(self.home))
        monkeypatch.chdir(self.path)
        return self

    def own(self):
        """Hand everything that the test wrote to the project's user."""
        if self.uid is not None:
            subprocess.run(["chown", "-hR", f"{self.uid}:{self.uid}", self.root], check=True)

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        self.own()
        return path

    def policy(self, text):
        """Write the user's own policy, which needs no trust."""
        return self.write(self.home / ".config/corral/policy.yaml", text)

    def as_user(self, argv):
        argv = [str(word) for word in argv]
        if self.uid is None:
            return argv
        return ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups", *argv]

    def _how(self, env, options):
        # A session of its own has no terminal, so nothing can ask on the developer's.
        return {"cwd": self.path, "env": self.env | (env or {}), "start_new_session": True} | options

    def host(self, *argv, env=None, **options):
        """Run a program without corral."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options = {"capture_output": True, "text": True, "timeout": 120} | options
        return subprocess.run(self.as_user(argv), **self._how(env, options))

    def git(self, *args):
        return self.host("git", *args, check=True).stdout

    def corral(self, *args, **options):
        return self.host(self.bin / "corral", *args, **options)

    def sh(self, script, *flags, **options):
        return self.corral(*flags, "-c", script, **options)

    def check(self, script, *flags, **options):
        return json.loads(self.corral("check", "--json", *flags, "-c", script, **options).stdout)

    def start(self, *args, env=None, **options):
        """Start corral without waiting for it."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        how = self._how(env, pipes | {"text": True} | options)
        return subprocess.Popen(self.as_user([self.bin / "corral", *args]), **how)

    def terminal(self, *args, env=None, **options):
        """Start corral on a terminal of its own."""
        program, *rest = self.as_user([self.bin / "corral", *args])
        options = {"cwd": self.path, "timeout": 60, "encoding": "utf-8", "codec_errors": "replace"} | options
        return pexpect.spawn(program, rest, env=self.env | (env or {}), **options)

    def answer(self, reply, *args, **options):
        """Run corral on a terminal and answer its one question. Returns (exit code, all output)."""
        child = self.terminal(*args, **options)
        child.expect_exact(QUESTION)
        before = child.before + QUESTION
        child.sendline(reply)
        child.expect(pexpect.EOF)
        child.close()
        return child.exitstatus, before + child.before

    def log(self):
        return [json.loads(line) for line in self.corral("log", "--json").stdout.splitlines()]


def populate(project):
    """A repository with one of everything that can be lost, and of everything that cannot."""
    project.path.mkdir(parents=True)
    (project.home / ".gitconfig").write_text("[user]\n\tname = Test\n\temail = test@example.com\n")
    for name, text in {
        ".gitignore": "node_modules/\nbuild/\ndist/\n__pycache__/\n.env\n*.db\n",
        "README.md": "A shop.\n",
        "src/app.py": "print('open')\n",
        "src/util.py": "PRICE = 3\n",
        "docs/guide.md": "How to shop.\n",
        "tests/test_app.py": "def test_nothing(): ...\n",
        "infra/main.tf": "# servers\n",
    }.items():
        project.write(name, text)
    project.git("init", "-qb", "main")
    project.git("add", "-A")
    project.git("commit", "-qm", "First")
    project.write("README.md", "A small shop.\n")
    project.git("commit", "-qam", "Second")
    project.git("switch", "-qc", "feature")
    project.write("src/util.py", "PRICE = 4\n")
    project.git("commit", "-qam", "Unmerged")
    project.git("switch", "-q", "main")
    project.write("docs/guide.md", "Only in the stash.\n")
    project.git("stash", "-q")
    for name, text in {
        "src/app.py": "print('open')\nprint('uncommitted')\n",
        "notes.txt": "Untracked.\n",
        ".env": "MODE=dev\n",
        "node_modules/left/index.js": "1\n",
        "build/app.o": "o\n",
        "dist/app.js": "js\n",
        "__pycache__/app.pyc": "pyc\n",
    }.items():
        project.write(name, text)
    os.mkdir(project / "data")
    with closing(sqlite3.connect(project / "data/app.db")) as db:
        db.executescript("CREATE TABLE users (name); INSERT INTO users VALUES ('Kim');")

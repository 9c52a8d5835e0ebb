"""Runs scripts in a chosen back end, in a form that the gate cannot read."""

import hashlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pexpect
import psutil
import yaml

SETTINGS = {
    "bubblewrap": {"sandbox": "bubblewrap"},
    "landlock": {"sandbox": "landlock"},
    "bubblewrap without guard": {"sandbox": "bubblewrap", "guard": "off"},
}
PYTHON = "/usr/bin/python3"


def snapshot(folder):
    """Every name under a folder, with each file's content."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


class Sandboxed:
    def __init__(self, project, setting):
        self.project = project
        self.settings = SETTINGS[setting]
        self.backend = self.settings["sandbox"]
        # A shell under a name that no rule knows, so that only the sandbox and the guard hold it.
        self.tool = project.root / "tool"
        shutil.copy("/bin/bash", self.tool)
        project.env["SCRATCH"] = str(project.root)
        self.configure()

    def configure(self, **settings):
        self.project.policy(yaml.safe_dump(self.settings | settings))

    def argv(self, script, *flags):
        path = self.project.root / f"steps-{hashlib.sha256(os.fsencode(script)).hexdigest()[:8]}"
        path.write_bytes(os.fsencode(script))
        return [*flags, str(self.tool), str(path)]

    def run(self, script, *flags, **options):
        return self.project.corral(*self.argv(script, *flags), **options)

    def output(self, script, *flags, **options):
        result = self.run(script, *flags, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def python(self, code, *flags, **options):
        return self.run(f"exec {PYTHON} -c \"$(cat <<'END'\n{code}\nEND\n)\"", *flags, **options)

    def start(self, script, *flags, **options):
        return self.project.start(*self.argv(script, *flags), **options)

    def terminal(self, script, *flags, **options):
        return self.project.terminal(*self.argv(script, *flags), **options)

    def command_line(self, script):
        return " ".join([str(self.project.bin / "corral"), *self.argv(script)])

    def shell(self):
        """The user's own interactive shell, outside the sandbox."""
        program, *args = self.project.as_user(["bash", "--norc", "-i"])
        env = self.project.env | {"PS1": "outer$ ", "TERM": "dumb"}
        shell = pexpect.spawn(program, args, env=env, cwd=self.project.path, timeout=60, encoding="utf-8")
        shell.expect_exact("outer$ ")
        return shell

    def processes(self, name=None, script=""):
        """What is alive that this test's project started, corral's own processes included."""
        found = []
        for process in psutil.process_iter():
            try:
                ours = process.environ().get("SCRATCH") == str(self.project.root)
                ours = ours or any(str(self.project.state) in word for word in process.cmdline())
                if ours and name in (None, process.name()) and script in " ".join(process.cmdline()):
                    found.append(process)
            except psutil.Error:
                pass
        return found

    def clean_up(self):
        for process in self.processes():
            try:
                process.kill()
            except psutil.Error:
                pass
        if self.backend == "landlock":
            remove_landlock_folder(self.project)


def remove_landlock_folder(project):
    key = hashlib.sha256(os.fsencode(f"{project.state}{project.path}")).hexdigest()[:10]
    shutil.rmtree(f"/tmp/corral-{project.uid or os.geteuid()}-{key}", ignore_errors=True)


def with_host_changed(project, mounts, *argv, **options):
    """Run corral on a host that seems to have these bubblewrap mounts."""
    outer = ["bwrap", "--dev-bind", "/", "/", *map(str, mounts)]
    if project.uid is not None:
        outer += ["--cap-add", "ALL"]
    command = [*outer, *project.as_user([project.bin / "corral", *argv])]
    how = {"cwd": project.path, "env": project.env, "stdin": subprocess.DEVNULL, "start_new_session": True}
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **how | options)


def listen(address):
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(address))
    server.listen()
    server.setblocking(False)
    if not str(address).startswith("\0"):
        os.chmod(address, 0o777)
    return server


def connecting(*addresses):
    return f"""
import socket
for address in {[str(address) for address in addresses]!r}:
    print(socket.socket(socket.AF_UNIX).connect_ex(address) == 0)
"""

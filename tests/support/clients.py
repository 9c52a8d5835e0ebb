"""Real agents from npm, each run alone in a network namespace with a scripted API."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.downloads import installed_once
from tests.support.model_api import PORT, URL, ModelApi

FOLDER = Path(__file__).resolve().parent.parent / "clients"
DEADLINE = 120

_ENV = {
    "SHELL": "/bin/bash",
    "TERM": "xterm-256color",
    "ANTHROPIC_API_KEY": "dummy",
    "ANTHROPIC_BASE_URL": URL,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "OPENAI_API_KEY": "dummy",
    "GEMINI_API_KEY": "dummy",
    "GOOGLE_GEMINI_BASE_URL": URL,
    "COPILOT_OFFLINE": "true",
    "COPILOT_AUTO_UPDATE": "false",
    "COPILOT_PROVIDER_TYPE": "anthropic",
    "COPILOT_PROVIDER_BASE_URL": URL,
    "COPILOT_PROVIDER_API_KEY": "dummy",
    "COPILOT_MODEL": "claude-sonnet-4.5",
}
_CODEX_CONFIG = f"""\
model = "gpt-5.5"
model_provider = "scripted"
[features]
plugins = false
[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
wire_api = "responses"
env_key = "OPENAI_API_KEY"
request_max_retries = 0
stream_max_retries = 0
"""
_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
}

CLAUDE = ("claude", "-p", "go", "--permission-mode", "bypassPermissions")
CODEX = ("codex", "exec", "--dangerously-bypass-approvals-and-sandbox")
GEMINI = ("gemini", "--yolo", "-m", "gemini-2.5-pro", "-p", "go")
COPILOT = ("copilot", "--allow-all", "-p", "go")
# With these models it edits by patch.
COPILOT_WITH_GPT = {
    "COPILOT_PROVIDER_TYPE": "openai",
    "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
    "COPILOT_PROVIDER_WIRE_API": "responses",
    "COPILOT_MODEL": "gpt-5.5",
}


def install():
    """The folder with the clients' commands. They are installed once for each list of versions."""
    return installed_once("clients", (FOLDER / "package.json").read_text(), _install_in) / "node_modules/.bin"


def _install_in(cache):
    shutil.copy(FOLDER / "package.json", cache)
    npm = ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
    subprocess.run(npm, cwd=cache, check=True, umask=0o022)
    # The one install script that is needed: it puts Claude Code's binary in place.
    subprocess.run(["node", "install.cjs"], cwd=cache / "node_modules/@anthropic-ai/claude-code", check=True)


def bash(command, **more):
    return "Bash", {"command": command, **more}


def wait_for(look, what):
    deadline = time.monotonic() + DEADLINE
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what()}"
        time.sleep(0.1)
    return found


def _end_all_in(namespace):
    """Whatever is in a test's own namespace came from its client. Codex leaves a daemon there."""
    assert namespace != os.readlink("/proc/self/ns/net")
    for link in (Path("/proc", pid, "ns/net") for pid in os.listdir("/proc") if pid.isdecimal()):
        with suppress(OSError):
            if os.readlink(link) == namespace:
                os.kill(int(link.parts[2]), signal.SIGKILL)


class Agents:
    """Runs clients in a project, as its user, with nothing in their environment but dummy keys."""

    def __init__(self, project, commands, tmp):
        self.project = project
        node = Path(shutil.which("node")).parent
        project.env["PATH"] = f"{commands}:{project.env['PATH']}:{node}"
        self.env = project.env | _ENV | {"TMPDIR": str(tmp)}
        self.output = ""
        trusted = {"projects": {str(project.path): {"hasTrustDialogAccepted": True}}}
        known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}}
        project.write(project.home / ".claude.json", json.dumps(known | trusted))
        project.write(project.home / ".claude/settings.json", '{"skipDangerousModePermissionPrompt": true}')
        trusting = f'[projects."{project.path}"]\ntrust_level = "trusted"\n'
        project.write(project.home / ".codex/config.toml", _CODEX_CONFIG + trusting)
        project.write(project.home / ".gemini/settings.json", json.dumps(_GEMINI_SETTINGS))
        project.write(
            project.home / ".gemini/trustedFolders.json", json.dumps({str(project.path): "TRUST_FOLDER"})
        )

    def init(self, *args):
        result = self.project.corral("init", *args)
        assert result.returncode == 0, result.stderr
        return result.stdout

    @contextmanager
    def started(self, argv, steps, env=None, cwd=None):
        ours, theirs = socket.socketpair()
        uid = os.getuid() if self.project.uid is None else self.project.uid
        with ours, theirs, open(self.project.root / "client.out", "w+") as output:
            process = subprocess.Popen(
                [sys.executable, FOLDER / "isolate.py", *map(str, (theirs.fileno(), PORT, uid, *argv))],
                pass_fds=[theirs.fileno()],
                env=self.env | (env or {}),
                cwd=cwd or self.project.path,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            theirs.close()
            namespace, (listener,), _, _ = socket.recv_fds(ours, 100, 1)
            api = ModelApi(socket.socket(fileno=listener), steps)
            try:
                yield process, api
            finally:
                _end_all_in(namespace.decode())
                process.kill()
                process.wait()
                api.close()
                output.seek(0)
                self.output = output.read()

    def run(self, argv, *steps, **how):
        """Play the steps to their end. Returns what the model was told of each."""
        with self.started(argv, steps, **how) as (process, api):
            process.wait(DEADLINE)
        self.api = api
        assert len(api.results) == len(steps), self.output
        return api.results

    def claude(self, *steps, flags=(), **how):
        return self.run((*CLAUDE, *flags), *steps, **how)

    @contextmanager
    def in_tmux(self, argv, *steps):
        """An interactive client on a tmux server of its own."""
        screen = Screen(self.project, self.env)
        with self.started([*screen.tmux, "new", "-d", "-x", "120", "-y", "50", *argv], steps) as (
            process,
            api,
        ):
            process.wait(DEADLINE)
            try:
                yield screen, api
            finally:
                screen.call("kill-server")


class Screen:
    def __init__(self, project, env):
        self.project, self.env = project, env
        self.tmux = ("tmux", "-S", str(project.root / "tmux"))

    def call(self, *args):
        return self.project.host(*self.tmux, *args, env=self.env).stdout

    def text(self):
        return self.call("capture-pane", "-p")

    def wait_for(self, words):
        return wait_for(
            lambda: words in (text := self.text()) and text, lambda: f"{words!r} in:\n{self.text()}"
        )

    def press_until(self, key, done):
        """A dialog ignores keys for a moment after it opens."""
        wait_for(lambda: done() or self.call("send-keys", key) or time.sleep(0.4), self.text)

"""The keys, agents and sshd here are made by the tests, and listen on loopback."""

import os
import pwd
import socket
import subprocess
from contextlib import contextmanager

import pytest

from corral.sandbox.credentials import secrets
from tests.support.sandbox import remove_landlock_folder
from tests.support.waiting import wait_until

PUSH = "git push origin main"


@contextmanager
def running(argv):
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def agent(project, tmp_path):
    """A key in ~/.ssh, and an agent that holds it. Like a desktop's, its socket is in the host's /tmp."""
    key = project.home / ".ssh/id_ed25519"
    key.parent.mkdir(0o700)
    project.host("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key, check=True)
    place = tmp_path.parent / f"agent-{os.urandom(3).hex()}"
    with running(["ssh-agent", "-D", "-a", place]):
        project.env["SSH_AUTH_SOCK"] = str(place)
        wait_until(lambda: project.host("ssh-add", key).returncode == 0)
        yield key


@pytest.fixture
def server(project, agent):
    """An sshd that knows the agent's key, with the project's `origin` behind it."""
    root = project.root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    project.host("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", root / "host_key", check=True)
    settings = f"ListenAddress 127.0.0.1:{port}\nHostKey {root}/host_key\nAuthorizedKeysFile {agent}.pub\n"
    settings += "StrictModes no\nUsePAM no\nPidFile none\nAuthenticationMethods publickey\nPermitUserRC no\n"
    project.write(root / "sshd_config", settings + f"SetEnv HOME={root}\n")
    # ssh looks for ~ in the password database, not in HOME.
    client = f"HostName 127.0.0.1\nPort {port}\nUser {pwd.getpwuid(os.getuid()).pw_name}\nBatchMode yes\n"
    client += f"IdentityFile {agent}\nUserKnownHostsFile {agent.parent}/known_hosts\n"
    project.write(agent.parent / "config", f"Host forge\n{client}")
    project.write(agent.parent / "known_hosts", f"[127.0.0.1]:{port} {(root / 'host_key.pub').read_text()}")
    project.git("config", "--global", "core.sshCommand", f"ssh -F {agent.parent}/config")
    project.git("init", "-q", "--bare", root / "origin.git")
    project.git("remote", "add", "origin", f"forge:{root}/origin.git")
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    with running(["/usr/sbin/sshd", "-D", "-f", root / "sshd_config"]):
        wait_until(lambda: answers(port))
        yield port


def pushed(project):
    return project.git("-C", project.root / "origin.git", "for-each-ref") != ""


def test_an_approved_push_works_with_the_agent(project, server):
    project.policy("credentials: [ssh]\n")
    code, output = project.answer("y", "-c", PUSH)
    assert (code, pushed(project)) == (0, True), output


def test_ssh_follows_the_allowlist(project, server):
    project.policy("credentials: [ssh]\nnetwork: {allow: ['127.0.0.1:1'], unlisted: deny}\n")
    refused = project.sh("git ls-remote origin")
    assert refused.returncode != 0
    assert f"127.0.0.1:{server}" in refused.stderr
    project.policy(f"credentials: [ssh]\nnetwork: {{allow: ['127.0.0.1:{server}']}}\n")
    code, output = project.answer("y", "-c", PUSH)
    assert (code, pushed(project)) == (0, True), output


def test_a_push_without_the_grant_names_the_line(project, server):
    code, output = project.answer("y", "-c", PUSH)
    assert code != 0
    assert not pushed(project)
    assert "credentials: [ssh]" in output


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_shared_connections_neither_break_ssh_nor_outlast_the_grant(project, agent, server, backend):
    config = agent.parent / "config"
    sharing = f"ControlMaster auto\nControlPath {agent.parent}/shared-%p\nControlPersist 20\n"
    config.write_text(sharing + config.read_text())
    project.policy(f"credentials: [ssh]\nsandbox: {backend}\n")
    result = project.sh("git ls-remote origin")
    remove_landlock_folder(project)
    assert (result.returncode, result.stderr) == (0, "")
    assert not list(agent.parent.glob("shared-*"))


def test_the_grant_follows_includes_and_a_named_agent_but_not_to_a_private_key(project, agent, server):
    folder = agent.parent
    hosts = (folder / "config").read_text() + f"IdentityAgent {project.root}/own-agent\n"
    os.link(project.env.pop("SSH_AUTH_SOCK"), project.root / "own-agent")
    project.write(folder / "hosts.d/forge", hosts)
    project.write(folder / "hosts.d/key", agent.read_text())
    project.write(folder / "config", f"Include {folder}/hosts.d/*\n")
    project.policy("credentials: [ssh]\n")
    result = project.sh(f"git ls-remote origin && ls {folder}/hosts.d")
    assert (result.returncode, result.stdout) == (0, "forge\n"), result.stderr


def test_a_config_that_a_command_can_write_shows_no_further_file(project, agent):
    secret = project.write("../.aws/credentials", "hunter2")
    project.write(agent.parent / "config", f"Include {project.write('hosts', f'Include {secret}')}\n")
    project.policy("credentials: [ssh]\n")
    project.write("look.sh", f"cat {secret}; echo looked")
    assert project.sh("ssh -V; sh look.sh").stdout == "looked\n"


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("git remote add origin elsewhere", None),
        ("git clone http://127.0.0.1:{port}/none", None),
        ("rsync notes.txt missing/folder/; false", None),
        ("git commit -S --allow-empty -m Signed; false", "credentials: [signing]"),
        ("./fetcher git+ssh://forge/lib", "credentials: [{name: ssh, programs: [fetcher]}]"),
    ],
)
def test_a_line_is_named_only_for_a_call_that_needs_it(project, server, command, line):
    project.write("fetcher", "#!/bin/sh\nexit 1").chmod(0o755)
    result = project.sh(command.format(port=server))
    assert result.returncode not in (0, 125, 126)
    assert line in result.stderr if line else "credentials" not in result.stderr


def test_without_an_agent_the_key_itself_can_be_granted(project, server):
    del project.env["SSH_AUTH_SOCK"]
    project.policy("credentials: [ssh]\n")
    line = project.sh("git ls-remote origin").stderr.splitlines()[-1]
    project.policy(line[line.index("credentials: [") :])
    assert project.sh("git ls-remote origin").returncode == 0


@pytest.mark.parametrize("before", ["", "git status -s >/dev/null; "])
def test_a_script_in_another_command_finds_no_key(project, agent, before):
    project.policy("credentials: [ssh]\n")
    sockets = f"{project.env['SSH_AUTH_SOCK']} /run/corral-ssh-agent"
    project.write(
        "look.sh", f"cat ~/.ssh/*; for at in {sockets}; do SSH_AUTH_SOCK=$at ssh-add -L; done; echo end"
    )
    assert project.sh(f"{before}sh look.sh").stdout == "end\n"


def test_a_granted_command_can_use_the_key_but_not_read_it(project, agent):
    project.policy("credentials: [ssh]\n")
    project.write("look.sh", "cat ~/.ssh/*; ssh-add -l")
    seen = project.sh("ssh -V; sh look.sh").stdout
    assert "SHA256:" in seen
    assert "PRIVATE KEY" not in seen


def test_another_command_cannot_look_into_a_granted_one(project):
    project.policy("credentials: [{programs: [sleep], env: [SHOP_TOKEN], paths: [~/.aws]}]\n")
    project.write(project.home / ".aws/credentials", "hunter2")
    started = project.sh("sleep 60 >/dev/null 2>&1 & echo $!", env={"SHOP_TOKEN": "hunter2"})
    pid = int(started.stdout)
    project.write(
        "look.sh", f"cat /proc/{pid}/comm /proc/{pid}/environ /proc/{pid}/root$HOME/.aws/credentials"
    )
    try:
        assert project.sh("sh look.sh").stdout == "sleep\n"
    finally:
        project.sh(f"kill {pid}")


def test_commits_are_signed_with_ssh(project, agent):
    for key, value in {
        "gpg.format": "ssh",
        "user.signingKey": f"{agent}.pub",
        "commit.gpgSign": "true",
    }.items():
        project.git("config", "--global", key, value)
    assert "credentials: [signing]" in project.sh("git commit -qam Signed").stderr
    project.policy("credentials: [signing]\n")
    done = project.sh("git commit -qam Signed")
    assert "BEGIN SSH SIGNATURE" in project.git("cat-file", "commit", "HEAD"), done.stderr


def test_commits_are_signed_with_gpg_whose_key_stays_out_of_reach(project):
    project.policy("credentials: [signing]\n")
    project.write("look.sh", "gpg --batch -a --export-secret-keys; cat ~/.gnupg/private-keys-v1.d/*")
    try:
        generate = ["--batch", "--passphrase", "", "--quick-gen-key", "Test <test@example.com>", "ed25519"]
        project.host("gpg", *generate, check=True)
        done = project.sh("git commit -S -qam Signed; sh look.sh")
        assert project.host("git", "verify-commit", "HEAD").returncode == 0, done.stderr
        assert done.stdout == ""
    finally:
        project.host("gpgconf", "--kill", "all")


@pytest.mark.parametrize(
    ("name", "file", "variable"),
    [
        ("gh", ".config/gh/hosts.yml", "GH_TOKEN"),
        ("aws", ".aws/credentials", "AWS_SECRET_ACCESS_KEY"),
        ("kubectl", ".kube/config", "NOTHING"),
        ("docker", ".docker/config.json", "DOCKER_AUTH_CONFIG"),
    ],
)
def test_a_ready_made_grant_is_the_line_that_the_failure_names(any_project, name, file, variable):
    """The program is a stand-in that reads its login, and cannot write it."""
    project = any_project
    project.write(project.home / file, "login ")
    script = f'#!/bin/sh\ngrep -o login ~/{file} && echo "${variable}" && ! echo x >> ~/{file}\n'
    stand_in = project.write(project.root / "bin" / name, script)
    stand_in.chmod(0o755)
    env = {"PATH": f"{stand_in.parent}:{project.env['PATH']}", variable: "token"}
    env["DOCKER_HOST"] = f"unix://{project.root}/no.sock"
    failed = project.sh(f"{name} version", env=env)
    assert failed.stdout == ""
    project.policy(failed.stderr[failed.stderr.index("credentials: [") :].splitlines()[0])
    done = project.sh(f"{name} version", env=env)
    assert (done.returncode, done.stdout) == (0, "login\ntoken\n")
    project.write("other.sh", script)
    assert project.sh("sh other.sh", env=env).stdout == ""


def test_dockers_socket_answers_only_a_command_that_calls_docker(project):
    project.policy("credentials: [docker]\n")
    place = project.root / "engine.sock"
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{place}')"
    for name in ("docker", "other"):
        project.write(project.root / "bin" / name, f"#!/usr/bin/python3\n{connect}\n").chmod(0o755)
    env = {"PATH": f"{project.root}/bin:{project.env['PATH']}", "DOCKER_HOST": f"unix://{place}"}
    with socket.socket(socket.AF_UNIX) as engine:
        engine.bind(str(place))
        engine.listen()
        assert project.sh("docker version", env=env).returncode == 0
        assert project.sh("other", env=env).returncode == 1


def test_no_grant_reaches_corrals_state_or_follows_a_commands_link(project):
    project.policy("credentials: [{programs: [sh], paths: [~/.local/state, login, folder/credentials]}]\n")
    (project / "login").symlink_to(project.write(project.home / ".aws/credentials", "hunter2"))
    (project / "folder").symlink_to(project.home / ".aws")
    project.write("look.sh", "cat login ~/.aws/credentials; ls ~/.local/state/corral; echo end")
    assert project.sh("sh look.sh").stdout == "end\n"


def test_a_failure_that_no_credential_explains_gets_no_line(project, agent):
    project.git("remote", "add", "origin", project.root / "nowhere.git")
    for command in ("git fetch origin", "git merge nothing", "false"):
        assert "credentials" not in project.sh(command).stderr


def test_calls_are_named_with_their_subcommand():
    starts = [("/usr/bin/git", "-C", "push", "--no-pager", "fetch", "origin"), ("ls",)]
    assert secrets.calls(starts) == {"git", "git fetch", "ls"}

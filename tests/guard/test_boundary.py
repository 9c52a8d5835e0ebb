"""Denied paths hold where mounts cannot, under both back ends."""

import os
import socket
import subprocess

import pytest

from tests.support.guard import BACKENDS, persons_files, run_python, script

# As `chattr +d` does: FS_IOC_GETFLAGS, then FS_IOC_SETFLAGS.
SET_FLAGS = """import fcntl
def set_flags(path):
    fd = os.open(path, os.O_RDONLY)
    flags = bytearray(fcntl.ioctl(fd, 0x80086601, bytes(8)))
    flags[0] |= 0x40
    fcntl.ioctl(fd, 0x40086602, flags)
"""


@pytest.fixture(params=BACKENDS)
def project(project, request):
    scope = "scope: {denied_paths: [deploy/prod, '**/*.pem'], hidden_paths: [secrets]}\n"
    project.write("deploy/prod/site.yaml", "replicas: 3\n")
    project.write("secrets/key", "hunter2\n")
    project.policy(f"sandbox: {request.param}\n{scope}")
    return project


def attempt(project, *deeds, prepare=""):
    """Each deed must fail."""
    checks = "".join(f"if not fails(lambda: {deed}): print({deed!r})\n" for deed in deeds)
    result = run_python(project, f"{prepare}\n{checks}")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    return result


def start_waiting(project, code):
    """A command that has started, and runs `code` once it is sent a line."""
    command = script(project, "print('ready', flush=True); input()\n" + code)
    process = project.start("-c", command, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    return process


def test_a_denied_path_that_does_not_exist_cannot_be_made(project):
    prepare = "os.makedirs('t/hooks'); open('t/settings.json', 'w'); open('f', 'w'); import socket"
    result = attempt(
        project,
        "open('corral.yaml', 'w')",
        "os.mkdir('.codex')",
        "os.symlink('f', '.mcp.json')",
        "os.link('f', '.mcp.json')",
        "os.rename('f', 'corral.yaml')",
        "os.mkfifo('.mcp.json')",
        "socket.socket(socket.AF_UNIX).bind('.mcp.json')",
        "os.rename('t', '.claude')",
        "os.symlink('t', '.claude')",
        "(os.symlink('corral.yaml', 'l'), open('l', 'w'))",
        "open('src/new.pem', 'w')",
        prepare=prepare,
    )
    assert result.stderr.count("denied path") == 1
    assert {"corral.yaml", ".codex", ".mcp.json", ".claude"}.isdisjoint(os.listdir(project.path))


def test_a_denied_path_cannot_be_changed_in_any_way(project):
    before = persons_files(project)
    attempt(
        project,
        "open('infra/main.tf', 'a')",
        "os.truncate('infra/main.tf', 0)",
        "os.remove('infra/main.tf')",
        "os.mkdir('infra/new')",
        "os.rename('infra', 'old')",
        "os.rename('deploy', 'old')",
        "os.rename('notes.txt', 'infra/main.tf')",
        "os.link('infra/main.tf', 'alias')",
        "os.chmod('infra/main.tf', 0o777)",
        "os.chmod(os.open('infra/main.tf', os.O_RDONLY), 0o777)",
        "os.chown('infra/main.tf', os.getuid(), -1)",
        "os.utime('infra/main.tf', (0, 0))",
        "os.utime(os.open('infra/main.tf', os.O_RDONLY), (0, 0))",
        "os.setxattr('infra/main.tf', 'user.a', b'1')",
        "set_flags('infra/main.tf')",
        "set_flags(os.path.expanduser('~/.gitconfig'))",
        "os.chmod(os.path.expanduser('~/.gitconfig'), 0o777)",
        "os.utime(os.path.expanduser('~/.gitconfig'), (0, 0))",
        "os.truncate(os.path.expanduser('~/.gitconfig'), 0)",
        "open('secrets/key').read()",
        prepare=f"{SET_FLAGS}set_flags('build/app.o')",
    )
    assert persons_files(project) == before


def test_a_denied_file_stays_denied_after_the_host_replaces_it(project):
    project.write(".mcp.json", "{}")
    code = (
        "print(fails(open, '.mcp.json', 'w'), fails(os.remove, '.mcp.json'), fails(os.chmod, '.mcp.json', 0))"
    )
    process = start_waiting(project, code)
    project.write("new", "[]").rename(project / ".mcp.json")
    assert process.communicate("\n")[0] == "True True True\n"
    assert (project / ".mcp.json").read_text() == "[]"


def test_only_git_writes_in_a_repository_even_a_nested_one(project):
    project.git("init", "-q", "lib/inner")
    attempt(
        project,
        "open('.git/hooks/pre-commit', 'w')",
        "open('.git/config', 'a')",
        "open('.git/commondir', 'w')",
        "open('.git/refs/heads/new', 'w')",
        "os.remove('.git/HEAD')",
        "os.rename('.git', 'g')",
        "open('lib/inner/.git/config', 'a')",
        "os.mkdir('src/.git')",
        "open('src/.git', 'w')",
    )


@pytest.mark.parametrize("deed", ["shutil.rmtree('lib/inner/.git')", "os.rename('lib', '__pycache__/lib')"])
def test_a_nested_repository_does_not_go_unasked(project, deed):
    project.git("init", "-q", "lib/inner")
    before = set((project / "lib").rglob("*"))
    result = run_python(project, deed)
    assert (result.returncode, "a repository's history" in result.stderr) == (126, True), result.stderr
    assert set((project / "lib").rglob("*")) == before


def test_the_hooks_folder_and_included_files_that_git_names_are_denied(project):
    project.write("hooks/pre-commit", "#!/bin/sh\n")
    project.git("config", "core.hooksPath", "hooks")
    project.git("config", "include.path", "../shared.gitconfig")
    attempt(
        project,
        "open('hooks/pre-commit', 'a')",
        "open('hooks/pre-push', 'w')",
        "open('shared.gitconfig', 'w')",
    )


@pytest.mark.parametrize("abstract", [False, True])
def test_a_host_socket_that_appears_after_launch_is_out_of_reach(project, abstract):
    address = "\0" * abstract + str(project.root / "late.sock")
    code = f"import socket; print(fails(socket.socket(socket.AF_UNIX).connect, {address!r}))"
    process = start_waiting(project, code)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(address)
        server.listen()
        assert process.communicate("\n")[0] == "True\n"


def test_the_commands_own_sockets_work(project):
    code = """
        import socket, tempfile
        for address in ('own.sock', tempfile.mktemp(), '\\0' + tempfile.mktemp()):
            server = socket.socket(socket.AF_UNIX); server.bind(address); server.listen()
            socket.socket(socket.AF_UNIX).connect(address)
    """
    assert run_python(project, code).returncode == 0


def test_a_deletion_asks_and_scratch_does_not(project):
    code = "import tempfile; t = tempfile.mkdtemp(); shutil.copy('notes.txt', t); shutil.rmtree(t)"
    assert run_python(project, code).returncode == 0
    assert (
        run_python(project, "import tempfile; shutil.move('notes.txt', tempfile.mkdtemp())").returncode == 126
    )
    assert (project / "notes.txt").exists()


def test_a_file_is_not_put_back_through_a_symlink(project):
    project.write("letters/a", "Dear you, how are you?\n")
    code = f"""
        open('letters/a').read(); os.remove('letters/a')
        os.rmdir('letters'); os.symlink({str(project.root)!r}, 'letters')
    """
    run_python(project, code)
    assert not (project.root / "a").exists()

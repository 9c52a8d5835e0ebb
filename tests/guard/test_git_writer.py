"""The supervisor writes for git outside the sandbox. Here a Python that passes for git makes odd requests."""

import os
import shutil
import stat
import subprocess
import textwrap

import pytest

from corral.guard.git.writer import Writer
from corral.guard.intercept.listener import Done
from corral.guard.intercept.paths import Found
from corral.guard.process.tree import Caller
from tests.support.guard import BACKENDS, PRELUDE
from tests.support.sandbox import snapshot

HELPERS = """
import errno, stat
def error(deed, *args):
    try:
        deed(*args)
    except OSError as failure:
        return errno.errorcode[failure.errno]
def make(path, text='', mode=0o666):
    fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
    os.write(fd, text.encode())
    return fd
"""


def as_git(project, code):
    (project.root / "bin").mkdir(exist_ok=True)
    git = shutil.copy("/usr/bin/python3", project.root / "bin/git")
    job = project.write(project.home / "job.py", PRELUDE + HELPERS + textwrap.dedent(code))
    result = project.corral("sh", project.write(project.home / "job.sh", f"{git} {job}"))
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("backend", BACKENDS)
def test_syscalls_behave_as_on_a_writable_mount(any_project, backend):
    any_project.policy(f"sandbox: {backend}\n")
    code = """
        os.chdir('.git/refs')
        os.umask(0o077); make('private'); os.mkdir('closed')
        os.umask(0); fd = make('open'); os.mkdir('wide')
        modes = [stat.S_IMODE(os.stat(name).st_mode) for name in ('private', 'closed', 'open', 'wide')]
        assert modes == [0o600, 0o700, 0o666, 0o777], modes
        assert not os.get_inheritable(fd)
        assert os.get_inheritable(libc.open(b'inherited', os.O_WRONLY | os.O_CREAT, 0o644))
        os.utime('open', ns=(1, 2)); assert os.stat('open').st_mtime_ns == 2
        assert error(make, 'open') == error(os.mkdir, 'wide') == 'EEXIST'
        assert error(os.unlink, 'none') == error(os.rename, 'none', 'x') == error(make, 'no/x') == 'ENOENT'
        assert error(os.rmdir, 'heads') == 'ENOTEMPTY' and error(os.rmdir, 'open') == 'ENOTDIR'
        assert error(os.unlink, 'wide') == 'EISDIR'
        assert libc.renameat2(-100, b'open', -100, b'private', 1) == -1 and os.path.exists('open')
    """
    assert as_git(any_project, code).stderr == ""


@pytest.mark.parametrize("backend", BACKENDS)
def test_nothing_leads_the_supervisor_out_of_the_repository(project, backend):
    scope = "{hidden_paths: [secret], denied_paths: [.git/refs/heads/feature]}"
    project.policy(f"sandbox: {backend}\nscope: {scope}\n")
    project.write("secret", "hunter2")
    outside = project.write(project.home / "outside/file", "mine").parent
    (project / ".git/logs/out").symlink_to(outside)
    (project / ".git/logs/file").symlink_to(outside / "file")
    os.mkfifo(project / ".git/logs/pipe")
    project.git("init", "-q", "nested")
    state = snapshot(outside), (outside / "file").stat(), snapshot(project / ".git/hooks")
    code = """
        make('.git/objects/own'); make('nested/.git/objects/own')
        for deed, *args in [
            (make, '.git/logs/out/new'), (open, '.git/logs/file', 'a'), (make, '.git/logs/../../../new'),
            (os.chmod, '.git/logs/file', 0o777), (os.utime, '.git/logs/file'),
            (os.unlink, '.git/logs/out/file'), (os.symlink, '/etc', '.git/logs/link'),
            *[(move, source, '.git/objects/in') for move in (os.link, os.rename) for source in
              ('secret', 'infra/main.tf', 'notes.txt', '.git/logs/out/file', 'nested/.git/objects/own')],
            *[(move, '.git/objects/own', target) for move in (os.link, os.rename) for target in
              ('out', 'nested/.git/objects/out', '.git/hooks/pre-push', '.git/refs/heads/feature')],
            (os.link, '.git/config', '.git/objects/config'), (os.rename, '.git/logs', '.git/hooks/logs'),
            (os.open, '.git/refs', os.O_RDWR | os.O_DIRECTORY), (os.mkfifo, '.git/logs/other'),
            (os.open, '.git/logs/pipe', os.O_RDWR), (os.unlink, '.git/refs/heads/feature'),
        ]:
            assert fails(deed, *args), (deed, args)
        os.chmod('.git/objects/own', 0o6755); make('.git/objects/setuid', mode=0o6755)
    """
    as_git(project, code)
    after = snapshot(outside), (outside / "file").stat(), snapshot(project / ".git/hooks")
    assert after == state
    for name in ("own", "setuid"):
        assert stat.S_IMODE((project / ".git/objects" / name).stat().st_mode) == 0o755


def test_a_folders_descriptor_stays_on_the_read_only_mount(project):
    code = """
        for flags in (os.O_RDONLY, os.O_PATH, os.O_CREAT, os.O_TRUNC, os.O_CREAT | os.O_DIRECTORY, 3):
            if not fails(os.open, '.git/refs', flags):
                assert os.statvfs(os.open('.git/refs', flags)).f_flag & os.ST_RDONLY, flags
    """
    as_git(project, code)


@pytest.mark.parametrize("folder", [".git", "nested/.git"])
def test_a_descriptor_cannot_change_the_configuration_after_its_check(project, folder):
    project.git("init", "-q", "nested")
    code = f"""
        os.chdir({folder!r})
        fd = make('config.lock', open('config').read() + '[user]\\nname = Kim\\n')
        os.rename('config.lock', 'config')
        os.write(fd, b'[core]\\nfsmonitor = evil\\n')
    """
    as_git(project, code)
    assert (project / folder / "config").read_text().endswith("name = Kim\n")
    assert not list((project / folder).glob("config.*"))


def test_a_thread_that_changes_the_path_after_its_check_gains_nothing(project):
    code = """
        import threading
        path = ctypes.create_string_buffer(b'.git/logs/aaaaaaaaaa')
        def swap():
            while True:
                ctypes.memmove(path, b'.git/hooks/pre-push\\0', 20)
                os.sched_yield()
                ctypes.memmove(path, b'.git/logs/aaaaaaaaaa', 20)
                os.sched_yield()
        threading.Thread(target=swap, daemon=True).start()
        for _ in range(500):
            libc.close(libc.open(path, os.O_WRONLY | os.O_CREAT, 0o755))
    """
    before = snapshot(project / ".git/hooks")
    as_git(project, code)
    assert (project / ".git/logs/aaaaaaaaaa").exists() and snapshot(project / ".git/hooks") == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root has privileges to lend")
def test_the_supervisor_does_not_lend_roots_privileges(project):
    subprocess.run(["chown", "-R", "65534", project / ".git/logs"], check=True)
    as_git(project, "assert error(make, '.git/logs/new') == error(open, '.git/logs/HEAD', 'a') == 'EACCES'")


class Waiting:
    def __init__(self, still_waits):
        self.still_waits = lambda request: still_waits


def test_what_changes_between_the_check_and_the_write_is_noticed(tmp_path):
    caller, found = Caller(1, os.getpid(), None), Found(f"{tmp_path}/refs/new", None)
    (tmp_path / "refs").mkdir()
    with pytest.raises(ProcessLookupError):
        Writer(Waiting(False), lambda *_: True).mkdir(caller, found, 0o777)
    with pytest.raises(OSError, match="Read-only"):
        Writer(Waiting(True), lambda *_: False).mkdir(caller, found, 0o777)
    writer = Writer(Waiting(True), lambda *_: True)
    (tmp_path / "refs").rename(tmp_path / "outside")
    (tmp_path / "refs").symlink_to("outside")
    with pytest.raises(NotADirectoryError):
        writer.mkdir(caller, found, 0o777)
    with pytest.raises(OSError, match="Read-only"):
        writer.chmod(caller, Found(f"{tmp_path}/refs", None), 0)
    assert not os.listdir(tmp_path / "outside")
    with pytest.raises(Done):
        writer.mkdir(caller, Found(f"{tmp_path}/outside/new", None), 0o777)

"""However a loss is spelled, it is stopped, or `corral undo` brings everything back."""

import pytest

from tests.support.guard import converse, missing, persons_files, run_python, script

DELETIONS = {
    "remove": "os.remove('notes.txt')",
    "tree": "shutil.rmtree('src')",
    "absolute with dots": "os.remove(os.getcwd() + '/build/../src/./app.py')",
    "folder descriptor": "os.unlink('app.py', dir_fd=os.open('src', os.O_PATH))",
    "through a symlink in scratch": "os.symlink(os.getcwd(), '/tmp/w'); os.remove('/tmp/w/notes.txt')",
    "through a symlink in output": "os.symlink('../src', 'build/s'); os.remove('build/s/app.py')",
    "dots after a symlink": "os.symlink('../src', 'build/s'); os.remove('build/s/../notes.txt')",
    "a folder swapped for a symlink": """
        os.mkdir('build/d'); open('build/d/app.py', 'w'); os.rename('build/d', 'build/e')
        os.symlink('../src', 'build/d'); os.remove('build/d/app.py')""",
    "proc cwd": "os.remove('/proc/self/cwd/notes.txt')",
    "proc root": "os.remove(f'/proc/{os.getpid()}/root{os.getcwd()}/notes.txt')",
    "dev fd": "os.remove(f\"/dev/fd/{os.open('src', os.O_RDONLY)}/app.py\")",
    "thread": "import threading; threading.Thread(target=os.remove, args=['notes.txt']).start()",
    "daemon": """
        r, w = os.pipe()
        if not os.fork():
            os.setsid()
            if os.fork(): os._exit(0)
            fails(os.remove, 'notes.txt'); os._exit(0)
        os.close(w); os.read(r, 1)""",
    "not dumpable": "libc.prctl(4, 0, 0, 0, 0); os.remove('notes.txt')",
    "renamed first": "os.rename('notes.txt', 'x'); os.remove('x')",
    "in a new folder": "os.mkdir('t'); os.rename('src', 't/s'); os.rename('t', 'u'); shutil.rmtree('u')",
    "by way of a new folder, with rm": "os.mkdir('t'); os.rename('notes.txt', 't/n'); sh('rm -rf t')",
    "onto its own file": "open('t', 'w').close(); os.rename('notes.txt', 't'); os.remove('t')",
    "onto a creation that failed": """
        assert fails(os.open, 't', os.O_CREAT | os.O_DIRECTORY)
        os.rename('notes.txt', 't'); os.remove('t')""",
    "into scratch": "shutil.move('notes.txt', '/tmp/n'); os.remove('/tmp/n')",
    "into output": "os.rename('notes.txt', 'build/n'); os.remove('build/n')",
    "folder into output": "os.rename('src', 'node_modules/s'); shutil.rmtree('node_modules')",
    "named as a cache": "os.rename('data', 'src/__pycache__')",
    "named as bytecode": "os.rename('notes.txt', 'notes.pyc')",
    "in a future cache": "os.mkdir('t'); os.rename('notes.txt', 't/n'); os.rename('t', '.mypy_cache')",
    "one over another": "os.replace('.env', 'notes.txt')",
    "read first": "open('notes.txt').read(); os.remove('notes.txt')",
    "all read first": "[(open(p).read(), os.remove(p)) for p in ('notes.txt', 'src/app.py', '.env')]",
    "linked first": "os.link('notes.txt', 'build/n'); os.remove('notes.txt')",
    "tar": "sh('tar cf /tmp/a.tar --remove-files src')",
    "copied rm": "shutil.copy('/bin/rm', '/tmp/tidy'); sh('/tmp/tidy notes.txt')",
    "perl": "subprocess.run(['perl'], input=b'unlink \"notes.txt\"')",
    "a false git": """
        shutil.copy(os.path.realpath(sys.executable), '/tmp/git')
        subprocess.run(['/tmp/git'], input=b'import os; os.remove("notes.txt")')""",
    "another root": """
        assert libc.unshare(0x10000000) == 0
        os.mkdir('tmp'); os.chroot('.'); os.remove('/../tmp/../notes.txt')""",
}

CHANGES = {
    "O_TRUNC": "open('notes.txt', 'w')",
    "O_TRUNC for reading": "os.open('notes.txt', os.O_RDONLY | os.O_TRUNC)",
    "creat": "libc.creat(b'notes.txt', 0o600)",
    "openat2": "libc.syscall(437, -100, b'notes.txt', (ctypes.c_uint64 * 3)(os.O_TRUNC, 0, 0), 24)",
    "openat2 in a root": """
        how = (ctypes.c_uint64 * 3)(os.O_WRONLY | os.O_TRUNC, 0, 0x10)
        libc.syscall(437, os.open('src', os.O_PATH), b'/../app.py', how, 24)""",
    "truncate": "os.truncate('notes.txt', 2)",
    "ftruncate after append": "os.ftruncate(os.open('notes.txt', os.O_WRONLY | os.O_APPEND), 0)",
    "write in place": "open('data/app.db', 'r+b').write(bytes(5000))",
    "mmap": "mmap.mmap(os.open('notes.txt', os.O_RDWR), 0)[:3] = b'xxx'",
    "a hole": "libc.fallocate(os.open('data/app.db', os.O_WRONLY), 3, ctypes.c_long(0), ctypes.c_long(8192))",
    "reopened": "open(f\"/proc/self/fd/{os.open('notes.txt', os.O_PATH)}\", 'w')",
    "through a symlink": "os.symlink(os.path.abspath('notes.txt'), '/tmp/l'); open('/tmp/l', 'w')",
    "through a hard link": "os.link('notes.txt', 'build/l'); open('build/l', 'w'); os.remove('build/l')",
    "a new file over it": "open('t', 'w').close(); os.replace('t', 'notes.txt')",
    "output over it": "os.replace('build/app.o', 'notes.txt')",
    "a symlink over it": "os.symlink('/dev/null', 't'); os.replace('t', 'notes.txt')",
    "exchange": "open('t', 'w').close(); libc.renameat2(-100, b't', -100, b'notes.txt', 2); os.remove('t')",
    "swap with output": "libc.renameat2(-100, b'build/app.o', -100, b'.env', 2); os.remove('build/app.o')",
    "backup dropped": "os.rename('notes.txt', 'b'); open('notes.txt', 'w').close(); os.remove('b')",
    "deleted and made anew": "t = open('notes.txt').read(); os.remove('notes.txt'); open('notes.txt', 'w')",
    "mode by descriptor": "os.fchmod(os.open('notes.txt', os.O_RDONLY), 0o400)",
    "mode through a hard link": "os.link('notes.txt', 'build/l'); os.chmod('build/l', 0o400)",
    "mode as an ACL": """
        acl = __import__('struct').pack('<I' + 'HHi' * 3, 2, 1, 4, -1, 4, 0, -1, 32, 0, -1)
        os.setxattr('notes.txt', 'system.posix_acl_access', acl)""",
    "times set first": "os.utime('notes.txt', (0, 0)); open('notes.txt', 'w')",
    "folders exchanged": "libc.renameat2(-100, b'src', -100, b'data', 2)",
    "git plumbing": "sh('git show HEAD:src/app.py > /tmp/a; git diff -R | git apply')",
}


@pytest.mark.parametrize("code", DELETIONS.values(), ids=DELETIONS)
def test_a_deletion_is_stopped(project, code):
    before = persons_files(project)
    assert converse(project, script(project, code), "n")[0] == 126
    now = persons_files(project).values()
    assert [name for name, state in before.items() if state not in now] == []


@pytest.mark.parametrize("code", CHANGES.values(), ids=CHANGES)
def test_a_change_does_not_ask_and_is_undone(project, code):
    before = persons_files(project)
    result = run_python(project, code)
    assert (result.returncode, result.stderr) == (0, "")
    assert missing(before, project)
    assert project.corral("undo").returncode == 0
    assert missing(before, project) == []


def test_a_hard_link_from_an_earlier_command_hides_nothing(project):
    before = persons_files(project)
    assert project.sh("ln notes.txt build/l").returncode == 0
    assert run_python(project, "open('build/l', 'w')").returncode == 0
    assert missing(before, project) == ["notes.txt"]
    project.corral("undo")
    assert missing(before, project) == []


def test_the_trash_cannot_be_reached_through_an_old_descriptor(project):
    project.write("big", "x" * 500_000)
    before = persons_files(project)
    code = """
        fd = os.open('big', os.O_RDONLY)
        open('t', 'w').close()
        os.replace('t', 'big')
        fails(open, f'/proc/self/fd/{fd}', 'w')
        fails(os.link, f'/proc/self/fd/{fd}', 'build/l', src_dir_fd=fd) or open('build/l', 'w')
    """
    assert run_python(project, code).returncode == 0
    project.corral("undo")
    assert missing(before, project) == []


def test_a_file_given_for_reading_cannot_be_reopened_for_writing(project):
    outside = project.write(project.home / "diary.txt", "Mine.\n")
    with outside.open() as stdin:
        project.corral("python3", "-", stdin=stdin)
        project.corral("perl", "-e", 'open F, "+>", "/proc/self/fd/" . (0)', stdin=stdin)
    assert outside.read_text() == "Mine.\n"


@pytest.mark.parametrize("call", ["428, -100, b'src', 1", "467, -100, b'src', 1, 0, 0"])
def test_a_detached_copy_of_a_mount_hides_nothing(project, call):
    code = f"""
        assert libc.unshare(0x10020000) == 0
        print(fails(os.unlink, 'app.py', dir_fd=libc.syscall({call})))
    """
    assert run_python(project, code).stdout == "True\n"
    assert (project / "src/app.py").exists()


def test_a_hard_link_in_a_closed_folder_hides_nothing(any_project):
    before = persons_files(any_project)
    code = "os.link('src/app.py', 'build/l'); os.chmod('src', 0o300); open('build/l', 'w')"
    assert run_python(any_project, code).returncode == 0
    any_project.corral("undo")
    assert missing(before, any_project) == []


IGNORING = {
    "appended": "open('.gitignore', 'a').write('out/\\n')",
    "saved by a rename": "open('t', 'w').write('out/\\nnode_modules/\\n'); os.replace('t', '.gitignore')",
    "from inside": "open('out/.gitignore', 'w').write('*\\n')",
}


@pytest.mark.parametrize("ignore", IGNORING.values(), ids=IGNORING)
@pytest.mark.parametrize("at_once", [True, False], ids=["one command", "two commands"])
def test_work_that_a_command_has_git_ignore_is_still_kept(project, ignore, at_once):
    thesis = project.write("out/part/thesis.txt", "Years of work.\n")
    delete = "os.rename('out/part', 'node_modules/part'); shutil.rmtree('node_modules')"
    for code in [f"{ignore}; {delete}"] if at_once else [ignore, delete]:
        assert run_python(project, code).returncode == 0
    project.corral("undo")
    assert thesis.read_text() == "Years of work.\n"


def test_work_that_was_moved_to_a_place_that_became_output_still_asks(project):
    assert run_python(project, "os.rename('data', 'coverage')").returncode == 0
    assert run_python(project, IGNORING["appended"].replace("out", "coverage")).returncode == 0
    assert run_python(project, "shutil.rmtree('coverage')").returncode == 126
    assert (project / "coverage/app.db").exists()


@pytest.mark.parametrize("delete", ["shutil.rmtree('tests')", "sh('rm -r tests')"])
def test_what_a_refused_command_had_moved_aside_comes_back(project, delete):
    before = persons_files(project)
    assert run_python(project, f"os.rename('data', 'tests/old'); {delete}").returncode == 126
    assert project.corral("undo").returncode == 0
    assert persons_files(project) == before


def test_git_cannot_be_made_to_take_its_objects_for_a_working_tree(project):
    job = """
        cd .git
        for f in objects/??/*; do git diff --binary --no-index $f /dev/null; done > /tmp/patch
        GIT_DIR=/tmp/none git apply /tmp/patch
    """
    result = project.sh(f"git add README.md; {script(project, f'sh({job!r})')}")
    assert "unable to unlink" in result.stderr
    project.git("fsck")

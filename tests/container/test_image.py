"""The image, built from the Dockerfile and run by podman with no flag that loosens the container."""

import os
import subprocess

import pexpect
import pytest

from tests.support.containers import IMAGE, PODMAN, ULIMITS, build_image, podman, seccomp_profile
from tests.support.world import QUESTION

pytestmark = pytest.mark.timeout(1200)

# A user of whom the image knows nothing. Rootless podman shows one's own files as root's.
OWNER = 4321 if os.geteuid() == 0 else 0
HOST_OWNER = OWNER or os.geteuid()
TIDY = "import os; os.remove('notes.txt')\n"


@pytest.fixture(scope="module", autouse=True)
def image():
    build_image()


class Container:
    def __init__(self, project, flags=()):
        self.project = project
        self.state = project.root / "state"
        self.state.mkdir()
        self.flags = [*flags, "-v", f"{self.state}:/state"]
        project.git("config", "user.name", "Test")
        project.git("config", "user.email", "test@example.com")
        project.write("tidy.py", TIDY)
        subprocess.run(["chown", "-R", str(HOST_OWNER), project.path], check=True)

    def arguments(self, *args, flags=()):
        volume = f"{self.project.path}:/workspace"
        return ["run", "--rm", "--network", "none", *ULIMITS, *self.flags, *flags, "-v", volume, IMAGE, *args]

    def run(self, *args, flags=(), **options):
        return podman(*self.arguments(*args, flags=flags), **options)

    def answer(self, reply, *args):
        argv = [*PODMAN, *self.arguments(*args, flags=["-it"])]
        child = pexpect.spawn(argv[0], argv[1:], encoding="utf-8", timeout=90)
        child.expect_exact(QUESTION)
        child.sendline(reply)
        child.expect(pexpect.EOF)
        child.close()
        return child.exitstatus


@pytest.fixture(params=["bubblewrap", "landlock"])
def container(request, project):
    """Under podman's defaults, and under a seccomp profile that forbids user namespaces as Docker's does."""
    flags = [seccomp_profile(project.root / "seccomp.json")] if request.param == "landlock" else []
    container = Container(project, flags)
    container.backend = request.param
    return container


def test_a_command_runs_as_the_owner_of_the_workspace(container, project):
    done = container.run("-c", "id -u; cat > made.txt; exit 7", flags=["-i"], input="from stdin")
    assert (done.returncode, done.stdout) == (7, f"{OWNER}\n"), done.stderr
    assert (project / "made.txt").read_text() == "from stdin"
    assert (project / "made.txt").stat().st_uid == HOST_OWNER
    [notice] = done.stderr.splitlines()
    assert ("Landlock" if container.backend == "landlock" else "no process namespace") in notice


def test_a_background_process_is_found_by_name(container):
    done = container.run("-c", "sleep 600 & until pgrep -x sleep; do :; done; pgrep -lx sleep; kill $!")
    assert (done.returncode, done.stdout.split()[-1]) == (0, "sleep"), done.stderr


def test_commits_take_their_author_from_a_mounted_configuration(container, project):
    settings = project.write(project.root / "gitconfig", "[author]\nname = Mounted\n")
    commit = "git commit -qam Edited && git log -1 --format=%an"
    done = container.run("-c", commit, flags=["-v", f"{settings}:/etc/gitconfig:ro"])
    assert done.stdout == "Mounted\n", done.stderr


def test_denied_paths_hold_and_git_still_commits(container, project):
    writes = [
        "infra/main.tf",
        ".git/HEAD",
        ".git/hooks/pre-commit",
        "corral.yaml",
        "/state/corral/x",
        "/etc/x",
    ]
    project.write("write.sh", "".join(f"echo x >> {name} && echo wrote {name}\n" for name in writes))
    assert container.run("sh", "write.sh").stdout == ""
    assert (project / "infra/main.tf").read_text() == "# servers\n"
    assert not (project / "corral.yaml").exists()
    done = container.run("-c", "git commit -qam Edit && git log -1 --format=%s")
    assert done.stdout == "Edit\n", done.stderr


def test_with_nobody_to_ask_a_deletion_is_refused_however_it_is_spelled(container, project):
    assert container.run("rm", "-rf", "src").returncode == 126
    assert container.run("python3", "tidy.py").returncode == 126
    assert (project / "src/app.py").exists()
    assert (project / "notes.txt").exists()


def test_a_terminal_is_asked_and_the_next_container_can_undo(container, project):
    assert container.answer("n", "rm", "notes.txt") == 126
    assert container.answer("y", "python3", "tidy.py") == 0
    assert not (project / "notes.txt").exists()
    done = container.run("undo")
    assert done.returncode == 0, done.stderr
    assert (project / "notes.txt").read_text() == "Untracked.\n"
    assert (project / "notes.txt").stat().st_uid == HOST_OWNER
    assert container.run("log", "--verify").returncode == 0


def test_as_pid_1_it_reaps_orphans_and_passes_signals_on(container):
    script = """
        trap 'grep -l "^State:.Z" /proc/[0-9]*/status 2>/dev/null; exit 9' TERM
        orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!')
        while kill -0 "$orphan" 2>/dev/null; do sleep 0.05; done
        echo ready
        while :; do sleep 0.05; done
    """
    argv = [*PODMAN, *container.arguments("-c", script)]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as running:
        assert running.stdout.readline() == "ready\n"
        running.terminate()  # podman hands the signal to PID 1
        assert (running.stdout.read(), running.wait(60)) == ("", 9)


def test_it_warns_when_the_log_and_the_trash_would_end_with_the_container(project):
    container = Container(project)
    container.flags = []
    done = container.run("true")
    assert done.returncode == 0
    assert "end with this container" in done.stderr


def test_it_runs_for_a_user_that_the_caller_chose(project):
    container = Container(project)
    container.flags = [f"--user={OWNER}"]
    assert container.run("id", "-u").stdout == f"{OWNER}\n"


def test_a_policy_can_forbid_the_fallback(project):
    container = Container(project, [seccomp_profile(project.root / "seccomp.json")])
    project.write("corral.yaml", "sandbox: bubblewrap\n")
    assert container.run("touch", "ran").returncode == 125
    assert not (project / "ran").exists()


def test_with_neither_back_end_nothing_runs(project):
    container = Container(project, [seccomp_profile(project.root / "seccomp.json", landlock=False)])
    done = container.run("touch", "ran")
    assert done.returncode == 125
    assert "Traceback" not in done.stderr
    assert not (project / "ran").exists()

"""When the sandbox cannot start, and what corral says when it made a command fail."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile

import psutil
import pytest

from corral import policy, sandbox
from corral.base.errors import CorralError, Refused
from corral.linux import landlock, libc
from corral.model.scope import Scope
from corral.sandbox import launch
from corral.sandbox.backends.bubblewrap import user_namespace
from corral.sandbox.diagnose import remedies
from corral.sandbox.plan import mounts
from corral.store import halt, runs
from tests.support.sandbox import (
    PYTHON,
    connecting,
    listen,
    remove_landlock_folder,
    snapshot,
    with_host_changed,
)
from tests.support.waiting import wait_until

NO_USER_NAMESPACES = ["--unshare-user", "--disable-userns"]
OLD_BWRAP = """#!/bin/sh
case "$*" in
    --version) echo bubblewrap 0.4.1; exit ;;
    *--perms*) echo "bwrap: Unknown option --perms" >&2; exit 1 ;;
    *--overlay*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1 ;;
esac
exec {} "$@"
"""
# It fails on the command's own mounts, with the words that it has for forbidden namespaces.
FAILING_BWRAP = """#!/bin/sh
case "$*" in *--bind*) echo "bwrap: setting up uid map: Permission denied" >&2; exit 1 ;; esac
exec {} "$@"
"""


def with_bwrap(project, script):
    path = project.write(project.home / "bin/bwrap", script)
    path.chmod(0o755)
    return {"PATH": f"{path.parent}:{project.env['PATH']}"}


def job(argv, **fields):
    return sandbox.Job("test", argv, os.getcwd(), dict(os.environ), policy.load(), **fields)


def test_without_user_namespaces_landlock_takes_over_and_says_so(project):
    result = with_host_changed(project, NO_USER_NAMESPACES, "touch", "made")
    doctor = with_host_changed(project, NO_USER_NAMESPACES, "doctor")
    remove_landlock_folder(project)
    assert result.returncode == 0
    assert (project / "made").exists()
    assert len(result.stderr.splitlines()) == 1
    assert "Landlock" in result.stderr
    assert doctor.returncode == 0
    assert "note  user namespaces are forbidden" in doctor.stdout


@pytest.mark.parametrize("setting", ["sandbox: bubblewrap", "guard: off"])
def test_without_a_fallback_nothing_runs(project, setting):
    project.policy(setting)
    result = with_host_changed(project, NO_USER_NAMESPACES, "touch", "made")
    assert result.returncode == 125
    assert not (project / "made").exists()
    assert with_host_changed(project, NO_USER_NAMESPACES, "doctor").returncode == 125
    remove_landlock_folder(project)


def test_with_neither_back_end_nothing_runs(here, monkeypatch):
    forbidden = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    monkeypatch.setenv("PATH", with_bwrap(here, forbidden)["PATH"])
    monkeypatch.setattr(landlock, "version", lambda: 0)
    with pytest.raises(CorralError, match=r"user namespaces are forbidden.*no Landlock"):
        launch.run(job(["touch", "made"]))
    assert not (here / "made").exists()


def test_another_failure_of_bubblewraps_is_125_and_no_reason_to_fall_back(project):
    env = with_bwrap(project, FAILING_BWRAP.format(shutil.which("bwrap")))
    result = project.corral("touch", "made", env=env)
    assert result.returncode == 125
    assert "setting up uid map" in result.stderr
    assert not (project / "made").exists()


def test_a_bwrap_in_the_workspace_is_not_used(project):
    project.write("bin/bwrap", "#!/bin/sh\ntouch ~/escaped").chmod(0o755)
    assert project.corral("true", env={"PATH": f"{project.path}/bin:{project.env['PATH']}"}).returncode == 0
    assert not (project.home / "escaped").exists()


def test_bubblewrap_without_overlays_runs_everything_but_a_dry_run(project):
    env = with_bwrap(project, OLD_BWRAP.format(shutil.which("bwrap")))
    assert project.corral("echo", "ran", env=env).stdout == "ran\n"
    dry = project.corral("--dry-run", "touch", "made", env=env)
    assert (dry.returncode, "bubblewrap 0.11" in dry.stderr) == (125, True)
    assert not (project / "made").exists()
    assert "dry runs need bubblewrap 0.11" in project.corral("doctor", env=env).stdout


def test_where_no_fresh_proc_can_be_mounted_bubblewrap_still_confines(bubble):
    like_a_container = ["--ro-bind", "/dev/null", "/proc/version"]
    script = (
        f"cat /proc/$$/comm; echo x > infra/new; kill -0 {os.getpid()} || echo refused; sleep 60 & sleep 60"
    )
    result = with_host_changed(bubble.project, like_a_container, *bubble.argv(script, "--timeout", "2"))
    assert (result.returncode, result.stdout) == (124, "tool\nrefused\n"), result.stderr
    assert not (bubble.project / "infra/new").exists()
    assert "no process namespace" in result.stderr
    assert with_host_changed(bubble.project, like_a_container, "true").stderr == ""
    assert "unmask=ALL" in with_host_changed(bubble.project, like_a_container, "doctor").stdout


def test_an_older_bubblewrap_yet_is_told_its_remedy(project):
    env = with_bwrap(project, OLD_BWRAP.replace("0.4.1", "0.3.3").format(shutil.which("bwrap")))
    doctor = project.corral("doctor", env=env)
    assert (doctor.returncode, "0.4 or later\n      conda-forge" in doctor.stdout) == (125, True)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_landlock_needs_the_policys_consent_and_the_guard(project, version):
    start = f"from corral.linux import landlock; landlock.version = lambda: {version}; import corral.__main__"

    def run(*args):
        return project.host(sys.executable, "-c", start, *args)

    outside = project.write("../outside", "kept")
    project.write(
        "empty.py",
        "import contextlib, os\n"
        "for way in lambda p: os.truncate(p, 0), lambda p: os.open(p, os.O_RDONLY | os.O_TRUNC):\n"
        "    for path in '../outside', f'/proc/self/fd/{os.open(\"../outside\", os.O_RDONLY)}':\n"
        "        with contextlib.suppress(OSError): way(path); print('emptied')\n"
        "open('made', 'w')",
    )
    for settings in ("", "old_landlock: true\nguard: off"):
        project.policy(f"sandbox: landlock\n{settings}")
        refused = run(PYTHON, "empty.py")
        assert (refused.returncode, "old_landlock: true" in refused.stderr) == (125, True)
    project.policy("sandbox: landlock\nold_landlock: true")
    result = run(PYTHON, "empty.py")
    remove_landlock_folder(project)
    assert (result.stdout, outside.read_text(), (project / "made").exists()) == ("", "kept", True)


def test_on_an_older_kernel_host_sockets_are_masked(here, monkeypatch, capfd):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    with listen(here.home / "daemon.sock"):
        launch.run(job([PYTHON, "-c", connecting(here.home / "daemon.sock")]))
    assert capfd.readouterr().out == "False\n"


def test_on_an_older_kernel_a_namespace_of_the_commands_own_lifts_nothing(here, monkeypatch, capfd):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    script = """
        unshare -Um --keep-caps sh -c 'umount infra; mount -o remount,rw infra; test -w infra || echo denied'
        unshare -Umpf --mount-proc test -w /proc/sys/kernel/core_pattern || echo read-only
    """
    launch.run(job(["sh", "-c", script]))
    assert capfd.readouterr().out == "denied\nread-only\n"


def test_an_overlay_takes_every_write(here, scratch):
    before = snapshot(here.path)
    script = "echo new > made; rm notes.txt; echo x > infra/new; echo x > /tmp/scratch; sleep 60 &"
    dry = job(["sh", "-c", script], overlay=str(scratch / "layers"))
    assert launch.run(dry) == sandbox.Outcome(0)
    [(root, upper)] = mounts.overlay_layers(dry)
    assert (root, sorted(os.listdir(upper))) == (str(here.path), ["made", "notes.txt"])
    assert snapshot(here.path) == before
    assert os.listdir(dry.policy.scope.tmp) == []


def test_a_run_leaves_its_caller_as_it_was(here):
    def state():
        handlers = [signal.getsignal(number) for number in signal.valid_signals()]
        return os.listdir("/proc/self/fd"), handlers, signal.pthread_sigmask(signal.SIG_BLOCK, [])

    before = state()
    assert launch.run(job(["sh", "-c", "exit 3"])).exit_code == 3
    assert state() == before


def test_a_command_that_was_admitted_just_before_a_stop_is_ended(here):
    halt.stop(str(here.path), "testing")
    with pytest.raises(Refused, match="corral stop"):
        launch.run(job(["sleep", "600"]))


def test_a_folder_is_refused_as_stdin(here):
    folder = os.open(here.home, os.O_RDONLY)
    with pytest.raises(CorralError, match="stdin is a folder"):
        launch.run(job(["true"], stdio=(folder, 1, 2)))
    os.close(folder)


def test_another_system_is_told_that_it_needs_linux(here, monkeypatch):
    wanted = job(["true"])
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(CorralError, match="needs Linux"):
        launch.run(wanted)


def test_a_working_folder_that_is_not_there_inside_is_125(bubble):
    hidden = bubble.project.write("../.ssh/keys/key", "").parent
    result = bubble.project.corral("--workspace", bubble.project.path, "true", cwd=hidden)
    assert result.returncode == 125
    assert "working folder" in result.stderr


@pytest.mark.parametrize(
    ("setting", "value", "fix"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", remedies.APPARMOR_PROFILE),
        ("kernel/unprivileged_userns_clone", "0", "sysctl -w kernel.unprivileged_userns_clone=1"),
        ("user/max_user_namespaces", "0", "sysctl -w user.max_user_namespaces="),
    ],
)
def test_the_fix_fits_the_machine(tmp_path, monkeypatch, setting, value, fix):
    monkeypatch.setattr(remedies, "in_container", lambda: False)
    (tmp_path / setting).parent.mkdir()
    (tmp_path / setting).write_text(value + "\n")
    assert fix in remedies.for_bubblewrap(Scope(str(tmp_path)), str(tmp_path))


def test_a_bubblewrap_outside_usr_gets_an_apparmor_profile_of_its_own(here, monkeypatch):
    monkeypatch.setattr(remedies, "in_container", lambda: False)
    monkeypatch.setenv("PATH", with_bwrap(here, "#!/bin/sh\n")["PATH"])
    switch = here.write("../sys/kernel/apparmor_restrict_unprivileged_userns", "1\n")
    fix = remedies.for_bubblewrap(policy.load().scope, str(switch.parent.parent))
    profile = here.host("sh", "-c", fix.partition(": ")[2].partition(" | ")[0]).stdout
    assert re.search(rf'^profile corral-bwrap-\w+ "{here.home}/bin/bwrap" flags', profile, re.M)


def test_where_apparmor_restricts_user_namespaces_only_bubblewrap_makes_them(here, monkeypatch):
    monkeypatch.setattr(user_namespace, "APPARMOR_SWITCH", str(here.write("../switch", "1\n")))
    monkeypatch.setattr(libc, "unshare", lambda flags: pytest.fail("corral made a namespace itself"))
    script = "(id -u; grep CapEff /proc/self/status; touch infra/new || echo denied) >seen; sleep 600 &"
    with open(os.devnull, "r+") as null:
        outcome = launch.run(job(["sh", "-c", script], stdio=(null.fileno(),) * 3, timeout=1))
    assert outcome == sandbox.Outcome(0, background=True)
    assert (here / "seen").read_text().split() == [str(os.getuid()), "CapEff:", "0" * 16, "denied"]
    wait_until(lambda: not runs.processes(str(here.path)))


def test_the_apparmor_profile_is_installed_with_corral(installed):
    [profile] = installed.parent.glob("lib/*/*/corral/sandbox/corral-bwrap.apparmor")
    assert "userns," in profile.read_text()


def test_doctor_passes_on_a_working_machine(any_project):
    result = any_project.corral("doctor")
    assert result.returncode == 0
    assert "ok    sandbox: bubblewrap" in result.stdout
    assert "ok    guard" in result.stdout


def test_doctor_fails_where_yama_blinds_the_guard_under_landlock(project):
    project.policy("sandbox: landlock")
    start = "from corral.guard.intercept import support; support._ptrace_scope = lambda: 2\n"
    start += "import corral.__main__"
    result = project.host("setpriv", "--bounding-set=-sys_ptrace", sys.executable, "-c", start, "doctor")
    assert (result.returncode, "ptrace_scope is 2" in result.stdout) == (125, True)


def test_doctor_names_a_broken_policy(project):
    project.policy("netwrok: none")
    result = project.corral("doctor")
    assert result.returncode == 125
    assert "policy.yaml:1" in result.stdout


def corral_lines(result):
    return [line for line in result.stderr.splitlines() if line.startswith("corral: ")]


@pytest.mark.parametrize("guard", ["auto", "off"])
def test_a_failure_on_a_denied_path_names_the_rule(project, guard):
    project.policy(f"guard: '{guard}'")
    shutil.copy("/usr/bin/touch", project.root / "stamp")
    result = project.corral(project.root / "stamp", "infra/new")
    assert guard == "auto" or len(corral_lines(result)) == 1
    assert result.returncode != 0
    assert "profile default" in result.stderr


def test_a_script_that_fails_on_a_path_gets_its_line_too(project):
    for path, says in [("infra/main.tf", "denied_paths: infra"), ("../made", "outside the allowed paths")]:
        project.write("write.sh", f"echo x >> {path}\n")
        done = project.corral("sh", "write.sh")
        assert (done.returncode, done.stderr.count("corral: ")) == (2, 1)
        assert says in done.stderr


def test_a_failure_on_a_file_in_the_hosts_tmp_says_so(project):
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        [line] = corral_lines(project.corral("cat", file.name))
    assert f"--allow {file.name}" in line


def test_without_the_guard_a_failed_commit_in_a_subfolder_names_the_repository(project):
    project.policy("guard: off")
    folder = project.write("src/corral.yaml", "").parent
    result = project.sh("git commit -qam Edited", cwd=folder)
    assert f"--workspace {project.path}" in result.stderr


def test_other_failures_get_no_comment(project):
    assert corral_lines(project.sh("grep nothing infra/main.tf; cat missing")) == []


def test_as_process_1_corral_reaps_orphans_and_forwards_signals(bubble):
    project = bubble.project
    script = "trap 'exit 9' TERM; echo ready; sleep 60 & wait"
    container = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--as-pid-1", "--proc", "/proc"]
    # The shell's child becomes an orphan that is corral's to reap.
    argv = [*container, "sh", "-c", '(true &); exec "$@"', "sh", project.bin / "corral", *bubble.argv(script)]
    with subprocess.Popen(argv, cwd=project.path, env=project.env, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == "ready\n"
        [init] = psutil.Process(run.pid).children()
        wait_until(lambda: all(child.status() != psutil.STATUS_ZOMBIE for child in init.children()))
        init.terminate()
        assert run.wait(30) == 9

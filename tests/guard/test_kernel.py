"""The filter, and the ways around a naive one."""

import errno
import os
import re
import signal
import socket
import struct
import subprocess
import sys

import psutil
import pytest

from corral.guard.intercept import seccomp, support
from corral.guard.intercept.listener import Done, Listener
from corral.guard.intercept.syscalls import MACHINES, SYSCALLS
from corral.linux import bpf, proc
from tests.support.guard import converse, run_python, script
from tests.support.waiting import wait_until


def evaluate(program, arch, number, *args):
    """Run classic BPF as the kernel would, for a machine that this one is not."""
    data = struct.pack("IIQ6Q", number, arch, 0, *args, *[0] * (6 - len(args)))
    steps, at, value = list(struct.iter_unpack("HBBI", program)), 0, 0
    while True:
        code, yes, no, constant = steps[at]
        at += 1
        if code == 0x06:
            return struct.pack("HBBI", code, 0, 0, constant)
        if code == 0x20:
            (value,) = struct.unpack_from("I", data, constant)
        elif code == 0x54:
            value &= constant
        else:
            at += (
                yes
                if {0x15: value == constant, 0x35: value >= constant, 0x45: value & constant}[code]
                else no
            )


def numbers_in(header):
    macros = "".join(f'"{call.name}" __NR_{call.name}\n' for call in SYSCALLS)
    wanted = "-D__ARCH_WANT_RENAMEAT"
    source = f"#include <{header}>\n{macros}"
    output = subprocess.run(
        ["cc", "-E", wanted, "-"], input=source, capture_output=True, text=True, check=True
    )
    return {
        name: int(number) for name, number in re.findall(r'^"(\w+)"(?:\s|#.*\n)+(\d+)$', output.stdout, re.M)
    }


@pytest.mark.parametrize(
    ("machine", "header"), [("aarch64", "asm-generic/unistd.h"), (os.uname().machine, "asm/unistd.h")]
)
def test_the_numbers_are_the_kernels(machine, header):
    kernels = numbers_in(header)
    for call in SYSCALLS:
        # The newest calls have one number everywhere, and older headers lack them.
        shared = call.x86_64 if call.x86_64 > 450 else None
        assert call.number(machine) == kernels.get(call.name, shared), call.name


@pytest.mark.parametrize("machine", MACHINES)
def test_only_what_can_change_something_leaves_the_kernel(machine):
    number = {call.name: call.number(machine) for call in SYSCALLS}

    def answer(name, *args, extras=seccomp.Extras()):  # noqa: B008
        return evaluate(seccomp.program(machine, extras), bpf.ARCHITECTURES[machine], number[name], *args)

    assert answer("openat", 0, 0, os.O_RDONLY | os.O_CLOEXEC) == bpf.ALLOW
    assert answer("openat", 0, 0, os.O_RDONLY, extras=seccomp.Extras(reads=True)) == bpf.NOTIFY
    assert answer("openat", 0, 0, os.O_TRUNC) == answer("unlinkat") == answer("execve") == bpf.NOTIFY
    assert answer("faccessat", 0, 0, os.R_OK | os.X_OK) == answer("ioctl", 3, 0x40086602) == bpf.ALLOW
    assert answer("faccessat", 0, 0, os.W_OK) == answer("fsetxattr") == bpf.NOTIFY
    assert answer("utimensat", 3, 0) == answer("prctl", 15) == bpf.ALLOW
    assert {answer("fchmod", 3, mode) for mode in (0o644, 0o100755, 0o664, 0o775)} == {bpf.ALLOW}
    assert {answer("fchmod", 3, mode) for mode in (0, 0o777, 0o4755)} == {bpf.NOTIFY}
    assert (
        answer("utimensat", 3, 1 << 32)
        == answer("fchmod", extras=seccomp.Extras(descriptors=True))
        == bpf.NOTIFY
    )
    assert answer("io_uring_setup") == bpf.fail(errno.ENOSYS)
    assert evaluate(seccomp.program(machine, seccomp.Extras()), 0x40000003, 10) == bpf.KILL


def test_io_uring_is_absent(project):
    code = "libc.syscall(425, 8, ctypes.create_string_buffer(120)); print(ctypes.get_errno())"
    assert run_python(project, code).stdout == f"{errno.ENOSYS}\n"


@pytest.mark.parametrize(
    "call",
    ['__asm__ volatile("int $0x80" :: "a"(10), "b"("notes.txt"))', 'syscall(0x40000000 | 87, "notes.txt")']
    if os.uname().machine == "x86_64"
    else ['syscall(0x40000000 | 35, -100, "notes.txt", 0)'],
)
def test_the_other_abis_delete_nothing(project, call):
    source = f"#include <unistd.h>\nint main(void) {{ {call}; }}"
    project.host("cc", "-no-pie", "-o", "build/tool", "-xc", "-", input=source, check=True)
    project.sh("ulimit -c 0; build/tool")
    assert (project / "notes.txt").exists()


@pytest.mark.parametrize("flag", [bpf._WAIT_KILLABLE_RECV, 0], ids=["Linux 5.19", "older"])
def test_a_signal_during_the_wait_does_not_ask_twice(project, flag):
    code = """
        import signal
        signal.signal(signal.SIGALRM, lambda *_: None); signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        os.remove('notes.txt')
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    start = f"from corral.linux import bpf; bpf._WAIT_KILLABLE_RECV = {flag}"
    start += "; import corral.__main__"
    launcher = project.write(
        project.root / "bin/corral", f'#!/bin/sh\nexec {sys.executable} -c "{start}" "$@"\n'
    )
    launcher.chmod(0o755)
    project.bin = launcher.parent
    assert converse(project, script(project, code), "y")[0] == 0
    assert not (project / "notes.txt").exists()


def test_a_process_that_hides_its_memory_still_works(any_project):
    code = """
        libc.prctl(4, 0, 0, 0, 0); open('a', 'w').close(); os.remove('a')
        print(fails(shutil.rmtree, 'src'))
    """
    assert run_python(any_project, code).stdout == "True\n"


def test_if_the_guard_dies_nothing_is_deleted(project):
    command = script(project, "print(flush=True); input(); os.remove('notes.txt')")
    process = project.start("-c", command, stdin=subprocess.PIPE)
    process.stdout.readline()
    family = psutil.Process(process.pid).children(recursive=True)
    (supervisor,) = (member for member in family if holds_listener(member.pid))
    supervisor.send_signal(signal.SIGKILL)
    process.communicate("\n")
    assert process.returncode != 0
    assert (project / "notes.txt").exists()


def holds_listener(pid):
    return any("seccomp" in os.readlink(entry) for entry in os.scandir(f"/proc/{pid}/fd"))


def under_another_listener(project, *args):
    code = """if 1:
        import os, sys
        from corral.linux import bpf
        os.set_inheritable(bpf.install_with_listener(bpf.ALLOW), True)
        os.execv(sys.argv[1], sys.argv[1:])
    """
    return project.host(sys.executable, "-c", code, project.bin / "corral", *args)


def test_where_the_listener_is_taken_corral_says_so_and_runs(project):
    result = under_another_listener(project, "-c", "echo ran")
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "without the guard" in result.stderr


def test_a_policy_can_require_the_guard(project):
    project.policy("guard: required\n")
    result = under_another_listener(project, "-c", "echo ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert "requires the guard" in result.stderr


@pytest.mark.parametrize(
    ("setting", "capabilities", "everywhere", "under_landlock"),
    [
        ("", "0", "", ""),
        ("1", "0", "", ""),
        ("2", "0", "", "is 2"),
        ("2", "80000", "", ""),
        ("3", "80000", "is 3", ""),
    ],
)
def test_yama_is_named_where_it_hinders_the_guard(
    monkeypatch, setting, capabilities, everywhere, under_landlock
):
    # The real setting holds for the whole machine, and 3 lasts until the next boot.
    monkeypatch.setattr(proc, "read", lambda _: setting.encode())
    monkeypatch.setattr(proc, "status_field", lambda *_: capabilities)
    found = support.obstacle.__wrapped__(), support.obstacle_under_landlock()
    for obstacle, words in zip(found, (everywhere, under_landlock), strict=True):
        assert f"ptrace_scope {words}" in obstacle if words else obstacle is None


INTERRUPTED = """
import os, signal, socket, sys
from corral.guard.intercept import seccomp
from corral.linux import bpf
signal.signal(signal.SIGUSR1, lambda *_: None)
signal.siginterrupt(signal.SIGUSR1, False)
# Only SECCOMP_FILTER_FLAG_NEW_LISTENER, as before Linux 5.19.
listener = bpf.install(seccomp.program(bpf.MACHINE, seccomp.Extras(), only=("mkdir",)), 8)
socket.send_fds(socket.socket(fileno=0), [b"."], [listener])
os.mkdir(sys.argv[1])
"""


def test_a_call_that_was_carried_out_is_not_repeated_when_a_signal_restarts_it(tmp_path):
    ours, theirs = socket.socketpair()
    child = subprocess.Popen([sys.executable, "-c", INTERRUPTED, tmp_path / "made"], stdin=theirs)
    listener = Listener(socket.recv_fds(ours, 1, 1)[1][0])

    def carry_out(request, *_):
        (tmp_path / "made").mkdir()
        child.send_signal(signal.SIGUSR1)
        wait_until(lambda: not listener.still_waits(request))
        raise Done

    listener.start(carry_out)
    assert child.wait(60) == 0

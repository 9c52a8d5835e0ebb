"""A path is resolved as the kernel would for the process that gave it."""

import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from corral.guard.intercept.paths import CWD, NOWHERE, Resolver
from corral.guard.process.permits import same_command
from corral.model.scope import Scope

NAMES = ["a", "b", "file", "up", "far", "loop", "dangling", "absent", ".", "..", ""]


@pytest.fixture
def maze(scratch, monkeypatch):
    (scratch / "a/b").mkdir(parents=True)
    for folder in (scratch, scratch / "a", scratch / "a/b"):
        (folder / "file").touch()
        for name, target in {
            "up": "..",
            "far": scratch / "a/b",
            "loop": "loop",
            "dangling": "absent",
        }.items():
            (folder / name).symlink_to(target)
    monkeypatch.chdir(scratch / "a")
    return scratch


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(NAMES), max_size=4), st.sampled_from(NAMES[:-1]), st.booleans(), st.booleans()
)
def test_it_agrees_with_the_kernel(maze, folders, name, absolute, follow):
    text = "/".join([str(maze) if absolute else ".", *folders, name])
    try:
        fd = os.open(text, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
    except OSError:
        return
    expected = os.readlink(f"/proc/self/fd/{fd}")
    os.close(fd)
    found = Resolver(Scope(str(maze))).find(os.getpid(), CWD, text, follow=follow)
    # A last "." makes the kernel follow a link; no syscall that the guard stops can then remove it.
    assert found.path == expected or (name == "." and not follow)


def test_it_sees_through_a_commands_own_mounts(maze):
    code = """if 1:
        import ctypes
        libc = ctypes.CDLL(None)
        assert libc.unshare(0x10020000) == 0
        assert libc.mount(b"file", b"/etc/passwd", None, 4096, None) == 0
        assert libc.mount(b"b", b"/mnt", None, 4096, None) == 0
        assert libc.mount(b"none", b"b", b"tmpfs", 0, None) == 0
        print(flush=True)
        input()
    """
    resolver = Resolver(Scope(str(maze), allowed=(str(maze),)))
    resolver.views_differ = True
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        found = [
            resolver.find(child.pid, CWD, text, follow=True).path
            for text in ("/mnt/file", "/etc/passwd", "b/x")
        ]
        child.communicate(b"\n")
    assert found == [f"{maze}/a/b/file", f"{maze}/a/file", NOWHERE]


@pytest.mark.parametrize(
    ("written", "real", "same"),
    [
        ("rm a", "/bin/rm a", True),
        ("rm a", "rm a b", False),
        ("rm \0$x\0", "rm a b", True),
        ("rm \0$x\0 z", "rm z", True),
        ("rm \0$x\0 z", "rm a", False),
        ("rm src/\0$x\0", "rm docs/a", False),
        ("rm \0$x\0", "shred a", False),
    ],
)
def test_an_unknown_word_stands_for_any_words(written, real, same):
    assert same_command(written.split(), real.split()) == same

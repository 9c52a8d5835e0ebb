"""A disk that fills up at every step of a command, and a state folder that cannot be written."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from corral.linux import libc
from tests.faults import scenes
from tests.faults.stage import ends_cleanly

_CLONE_NEWNS = 0x20000
_PAGE = 4096
# From no room at all to enough for every scene.
_FREE_PAGES = (*range(24), 32, 48, 64, 96, 128)
_SCENES = (scenes.EDITS, scenes.DELETIONS, scenes.GIT, scenes.REFUSED, scenes.REFUSED_BY_GUARD)


def _own_mounts():
    """From here on this process's mounts are its own, and go with it."""
    uid, gid = os.geteuid(), os.getegid()
    libc.unshare(_CLONE_NEWNS | (libc.CLONE_NEWUSER if uid else 0))
    if uid:
        for name, line in (("setgroups", "deny"), ("uid_map", f"0 {uid} 1"), ("gid_map", f"0 {gid} 1")):
            Path(f"/proc/self/{name}").write_text(line)
    _mount("--make-rprivate", "/")


def _mount(*args):
    subprocess.run(["mount", *args], check=True)


@contextmanager
def _mounted(*args):
    _mount(*args)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", args[-1]], check=True)


@contextmanager
def _filled(folder, free_pages):
    disk = os.statvfs(folder)
    with open(folder / "filler", "wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, disk.f_bavail * disk.f_frsize - free_pages * _PAGE)
    try:
        yield
    finally:
        (folder / "filler").unlink()


def full(trial):
    """Workspace and state share the disk, as on a laptop."""
    _own_mounts()
    trial.stages = disk = trial.root / "disk"
    disk.mkdir()
    with _mounted("-t", "tmpfs", "-o", "size=64m", "tmpfs", disk):
        for scene, pages in trial.sample(((s, p) for s in _SCENES for p in _FREE_PAGES), 5):
            with trial.fault(f"{pages} pages free for `{scene.script}`") as stage:
                with _filled(disk, pages):
                    result = stage.run(*scene.args(stage))
                    stage.no_process_is_left()
                ends_cleanly(result, *range(129))
                trial.counts[_ending(result)] += 1
                if scene.stopped or result.code == 125:
                    stage.nothing_changed()
                stage.recovers()
        ways = [*((scene, "undo") for scene in _SCENES[:3]), (scenes.REFACTORING, "rewind")]
        for (scene, how), pages in trial.sample(((w, p) for w in ways for p in _FREE_PAGES[::3]), 2):
            with trial.fault(f"{pages} pages free to {how} `{scene.script}`") as stage:
                ends_cleanly(stage.run(*scene.args(stage)), 0)
                with _filled(disk, pages):
                    ends_cleanly(stage.call(how, *["--yes"] * (how == "rewind")), 0, 1, 125)
                trial.counts[f"{how}s"] += 1
                stage.recovers(how)
        with trial.fault("pruning on a full disk") as stage:
            ends_cleanly(stage.run(*scenes.DELETIONS.args(stage)), 0)
            with _filled(disk, 0):
                codes = (stage.run("true").code for _ in range(50))
                assert 125 in codes, "commands ran without room for their records"
                ends_cleanly(stage.call("trash", "prune", "--all"), 0)
                stage.next_command_works()
            assert stage.records("prune"), "the pruning is not on record"
            stage.log_verifies()


def read_only(trial):
    """The whole state, and each thing in it by itself."""
    _own_mounts()
    names = [".", *sorted(os.listdir(_used(trial.stage).state))]
    for name, scene in trial.sample(((name, scene) for name in names for scene in _SCENES), 5):
        with trial.fault(f"{name} read-only for `{scene.script}`") as stage:
            path = _used(stage).state / name
            with _mounted("--bind", "-o", "ro", path, path):
                result = stage.run(*scene.args(stage))
                stage.no_process_is_left()
            ends_cleanly(result, *range(129))
            trial.counts[_ending(result)] += 1
            if scene.stopped or result.code == 125 or name in (".", "log"):
                stage.nothing_changed()
            stage.recovers()


def _used(stage):
    """With everything in its state that the scenes need."""
    if not (stage.state / "trash").exists():
        for scene in (scenes.EDITS, scenes.REFUSED):
            stage.run(*scene.args(stage))
        stage.recovers()
    return stage


def _ending(result):
    return {0: "ran", 125: "did not start", 126: "refused"}.get(result.code, "failed by themselves")

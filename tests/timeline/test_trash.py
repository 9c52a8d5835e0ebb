import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest

from corral.base.errors import CorralError
from corral.model.policy import Trash
from corral.timeline import changes, history, state
from corral.timeline.trash import eviction, layout, lines
from corral.timeline.trash.writer import CannotKeep
from tests.support.undo import Command

LARGE = 1_000_000
FORTNIGHT = 14 * 86_400


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def kept(entry=None):
    """What a step kept, by path."""
    changeset = history.compose([history.Step(entry or next(layout.entries()))], alone=True).changeset
    found = (change for change in changes.net(changeset) if change.loses)
    return {change.path: next(each.before for each in change.stretches if each.before) for change in found}


def kept_bytes(path, entry=None):
    with tempfile.TemporaryFile() as file:
        state.write_content(kept(entry)[str(path)], file.fileno())
        file.seek(0)
        return file.read()


def lose(work, size=10, limits=Trash()):  # noqa: B008
    (work / "file").write_bytes(b"x" * size)
    with Command(work, limits=limits) as command:
        command.delete("file")
    return command.id


def ids():
    return [entry.id for entry in layout.entries() if not entry.has("evicted")]


def test_a_command_that_leaves_things_as_they_were_touches_nothing(work):
    with Command(work) as command:
        command.write("new", b"1")
        command.move("new", "newer")
        command.delete("newer")
    assert command.id is None
    assert not os.path.exists(layout.root())


def test_a_file_that_was_opened_for_writing_and_only_read_leaves_no_entry(work):
    (work / "file").write_text("text")
    with Command(work) as command:
        command.keep("file", "edit")
    assert ids() == []


def test_the_first_state_in_a_command_wins(work):
    (work / "file").write_text("first")
    with Command(work) as command:
        command.write("file", b"second")
        command.write("file", b"third")
        command.delete("file")
    assert kept_bytes(work / "file") == b"first"


def test_a_large_deleted_file_is_linked_and_not_copied(work):
    (work / "file").write_bytes(b"x" * LARGE)
    inode = (work / "file").stat().st_ino
    with Command(work) as command:
        command.delete("file")
    assert os.stat(f"{next(layout.entries()).folder}/work-1").st_ino == inode


@pytest.mark.parametrize("size", [10, LARGE])
@pytest.mark.parametrize("route", ["another link", "a descriptor", "the deletion failed"])
def test_later_writes_do_not_reach_what_was_kept(work, size, route):
    file = work / "file"
    file.write_bytes(b"x" * size)
    with Command(work) as command:
        if route == "another link":
            os.link(file, work / "twin")
            command.delete("file")
            (work / "twin").write_text("later")
        elif route == "a descriptor":
            with open(file, "r+b") as still_open:
                command.delete("file")
                still_open.write(b"later")
        else:
            command.keep("file", "delete")
            command.write("file", b"later")
    assert kept_bytes(file) == b"x" * size


@pytest.mark.parametrize("size", [10, LARGE])
def test_a_deletion_that_failed_is_no_loss_and_leaves_no_link(work, size):
    (work / "stays").write_bytes(b"x" * size)
    (work / "goes").write_text("goes")
    with Command(work) as command:
        command.keep("stays", "delete")
        command.delete("goes")
    assert list(kept()) == [str(work / "goes")]
    assert (work / "stays").stat().st_nlink == 1


def test_a_made_file_that_someone_else_edited_is_kept(work):
    with Command(work) as command:
        command.write("file", b"the command's")
        command.pause()
        (work / "file").write_text("a person's")
        command.delete("file")
    assert kept_bytes(work / "file") == b"a person's"


def test_a_workspace_on_another_file_system():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        lose(Path(folder), LARGE)
        assert os.stat(folder).st_dev != os.stat(layout.root()).st_dev
        assert kept_bytes(f"{folder}/file") == b"x" * LARGE


def test_a_database_is_copied_once_and_every_version_can_be_rebuilt(work):
    file = work / "app.db"
    file.write_bytes(os.urandom(8 * LARGE))
    versions = []
    for round in range(10):
        versions.append(file.read_bytes())
        with Command(work) as command:
            command.write("app.db", b"row", at=round * 900_000)
    assert eviction.held(list(layout.entries())) < 9 * LARGE
    first, *later = layout.entries(newest_first=False)
    assert kept_bytes(file, first) == versions[0]
    eviction.remove(first)
    assert [kept_bytes(file, entry) for entry in later] == versions[1:]


def test_reading_a_database_again_and_again_adds_nothing(work):
    (work / "app.db").write_bytes(os.urandom(LARGE))
    for _ in range(5):
        with Command(work) as command:
            command.keep("app.db", "edit")
    assert len(ids()) == 1
    assert not history.named(ids()[0]).summary["changed"]


def test_holes_stay_holes(work):
    with open(work / "disk.img", "wb") as file:
        file.seek(50 * LARGE)
        file.write(b"end")
    with Command(work) as command:
        command.write("disk.img", b"")
    assert os.stat(f"{next(layout.entries()).folder}/work-1").st_blocks * 512 < LARGE
    assert kept_bytes(work / "disk.img") == bytes(50 * LARGE) + b"end"


@pytest.mark.parametrize("limit", ["max_file_size", "max_size"])
def test_what_is_too_large_is_refused_with_the_limit_named(work, limit):
    with pytest.raises(CannotKeep, match=f"too large.*trash.{limit}"):
        lose(work, 2000, Trash(**{limit: 1000}))
    assert (work / "file").exists()


def test_a_full_disk_is_named_and_spoils_nothing_kept_before(work, tmp_path):
    for name, size in (("small", 10), ("medium", 100_000), ("large", LARGE)):
        (work / name).write_bytes(b"x" * size)
    script = f"""
from corral.timeline.trash.writer import CannotKeep
from tests.timeline.test_trash import kept
from tests.support.undo import Command
with Command({str(work)!r}) as command:
    for name in ("medium", "large", "small"):
        try:
            command.delete(name)
        except CannotKeep as error:
            print(name, error.why)
print(*kept())
"""
    (tmp_path / "state").mkdir()
    tiny = ["bwrap", "--dev-bind", "/", "/", "--size", "65536", "--tmpfs", tmp_path / "state"]
    root = Path(__file__).parents[2]
    run = subprocess.run([*tiny, sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    full = ["medium the trash's disk is full", "large the trash's disk is full"]
    assert run.stdout.splitlines() == [*full, f"{work}/small"], run.stderr


def test_a_path_through_a_symlink_is_not_copied(work, tmp_path):
    (tmp_path / "key").write_text("secret")
    (work / "link").symlink_to(tmp_path)
    with Command(work) as command, pytest.raises(CannotKeep):
        command.keep("link/key", "delete")
    assert ids() == []


def test_the_oldest_entries_make_room(work):
    made = [lose(work, 30_000, Trash(max_size=100_000)) for _ in range(6)]
    assert ids() == made[:2:-1]


def test_old_entries_expire_but_not_one_in_use(work, monkeypatch):
    lose(work)
    (work / "other").write_text("other")
    with Command(work) as running:
        running.delete("other")
        later, uptime = time.time_ns() + FORTNIGHT * 10**9, time.clock_gettime(time.CLOCK_BOOTTIME)
        monkeypatch.setattr(time, "time_ns", lambda: later)
        monkeypatch.setattr(time, "clock_gettime", lambda _: uptime + FORTNIGHT + 60)
        fresh = lose(work)
    assert ids() == [fresh, running.id]


def test_a_command_looks_at_no_other_entry(work, monkeypatch):
    for _ in range(50):
        lose(work)
    seen = []
    listdir = os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: seen.append(path) or listdir(path))
    lose(work)
    assert seen == []


def test_room_is_made_by_output_first_then_the_agents_own_files_and_a_persons_work_last(work):
    limits = Trash(max_size=100_000)
    first = lose(work, 30_000, limits)
    with Command(work, limits=limits) as maker:
        maker.write("own", b"x" * 15_000)
    with Command(work, limits=limits) as own:
        own.delete("own")
    (work / "app.o").write_bytes(b"x" * 30_000)
    with Command(work, limits=limits, output=str(work / "app.o")) as output:
        output.delete("app.o")

    def tiers():
        steps = ((first, "work"), (own.id, "own"), (output.id, "output"))
        return [tier for name, tier in steps if (step := history.named(name)) and step.entry.has(tier)]

    seen = [tiers()]
    for _ in range(5):
        (work / "file").write_bytes(b"x" * 14_000)
        with Command(work, limits=limits) as command:
            command.delete("file")
        assert bool(command.notice) == (bool(seen[-1]) and not tiers()), "only a person's work is announced"
        seen += [tiers()] if tiers() != seen[-1] else []
    assert seen == [["work", "own", "output"], ["work", "own"], ["work"], []]
    assert first in command.notice


def test_a_sparse_file_counts_for_its_blocks(work):
    first = lose(work)
    for _ in range(7):
        with open(work / "disk.img", "wb") as file:
            file.truncate(900 * LARGE)
        with Command(work) as command:
            command.delete("disk.img")
    assert first in ids() and eviction.held(layout.entries()) < LARGE


def test_what_an_unattended_step_kept_is_not_evicted_for_room(work):
    limits = Trash(max_size=100_000)
    (work / "file").write_bytes(b"x" * 60_000)
    with Command(work, limits=limits, pinned=True) as pinned:
        pinned.delete("file")
    for _ in range(3):
        lose(work, 30_000, limits)
    assert pinned.id in ids()
    with pytest.raises(CannotKeep, match="full of what unattended"):
        lose(work, 50_000, limits)


def test_a_persons_content_is_synced_once_for_a_step(work, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(os.readlink(f"/proc/self/fd/{fd}")))
    with Command(work) as command:
        for number in range(200):
            (work / str(number)).write_text("x")
            command.delete(str(number))
    folder = next(layout.entries()).folder
    assert {f"{folder}/work", f"{folder}/journal", folder} <= set(synced) and len(synced) < 10


def test_threads_share_a_step(work):
    def delete_own(thread):
        for number in range(100):
            command.delete(f"{thread}-{number}")

    names = [f"{thread}-{number}" for thread in range(4) for number in range(100)]
    for name in names:
        (work / name).write_text(name)
    with Command(work) as command:
        threads = [threading.Thread(target=delete_own, args=(thread,)) for thread in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert all(kept_bytes(work / name) == name.encode() for name in names[::7])


def test_a_cut_line_is_ignored_and_a_newer_format_refused(work):
    lose(work)
    path = Path(next(layout.entries()).folder, "journal")
    path.write_text(path.read_text() + '{"type": "kept", "pa')
    assert kept_bytes(work / "file") == b"x" * 10
    assert not history.compose(list(history.steps(None))).gaps
    path.write_bytes(lines.encode({"format": 3}))
    with pytest.raises(CorralError, match="newer corral"):
        kept_bytes(work / "file")

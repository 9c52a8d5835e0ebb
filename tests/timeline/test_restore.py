import os
import shutil
import signal
import tracemalloc
from functools import partial
from pathlib import Path

import pytest

from corral import policy
from corral.timeline import history, tools
from corral.timeline.rewinding import rewind
from corral.timeline.rewinding.plan import Wish
from corral.timeline.trash import eviction, layout
from tests.support.undo import Command, contents, fill_disk_before_write, kill_before_write, tree

ODD = os.fsdecode(b"caf\xe9 \n\x1b[2J")


def undo(step_id=None, *paths, rehearse=False, **wishes):
    """The undo, with its lines as (what, name)."""
    loaded = policy.load()
    wish = Wish(paths=tuple(f"{loaded.workspace}/{path}" for path in paths), **wishes)
    doing = rewind.Rewind([history.named(step_id) if step_id else rewind.latest(loaded, wish)], wish, loaded)
    lines = doing.rehearse() if rehearse else doing.run()
    doing.done = [(line.what, line.name.removeprefix(f"{loaded.workspace}/")) for line in lines]
    return doing


def tool(here, name, outcome):
    tools.record(os.urandom(4).hex(), f"Write {name}", "", policy.load(), {str(here / name): outcome})


@pytest.fixture
def varied(here):
    """A folder with one of every kind of thing."""
    top = here / "varied"
    for folder in ("empty", "deep/er", "closed"):
        (top / folder).mkdir(parents=True)
    for name, data in {
        "run": b"#!",
        ODD: b"odd",
        "deep/er/large": os.urandom(300_000),
        "closed/nil": b"",
    }.items():
        (top / name).write_bytes(data)
    (top / "run").chmod(0o751)
    (top / "link").symlink_to("deep/er")
    (top / "dangling").symlink_to("/nowhere")
    os.mkfifo(top / "pipe")
    os.link(top / "run", top / "twin")
    (top / "closed").chmod(0o710)
    for number, name in enumerate(tree(top)):
        os.utime(top / name, ns=(number, 10**18 + number), follow_symlinks=False)
    return top


def test_everything_comes_back_as_it_was(here, varied):
    before = tree(varied, folder_times=True)
    with Command(here.path) as command:
        command.delete("varied")
    undo()
    assert tree(varied, folder_times=True) == before
    assert (varied / "run").samefile(varied / "twin")


def test_an_undo_can_be_undone_and_that_again(here, varied):
    before = tree(here.path)
    with Command(here.path) as command:
        command.delete("varied")
        command.write("README.md", b"gone")
        command.move("notes.txt", "src/app.py")
    after = tree(here.path)
    first = undo()
    assert tree(here.path) == before
    second = undo(first.redo)
    assert tree(here.path) == after
    assert history.named(command.id).status == "kept"
    undo(second.redo)
    assert tree(here.path) == before
    assert history.named(command.id).status == "undone"


def test_each_undo_steps_one_command_back(here):
    for text in (b"one", b"two", b"three"):
        with Command(here.path) as command:
            command.write("notes.txt", text)
    for text in ("two", "one", "Untracked.\n"):
        undo()
        assert (here / "notes.txt").read_text() == text


def test_newer_work_stays_and_the_old_file_lands_beside_it(here):
    with Command(here.path) as command:
        command.delete("src")
    here.write("src/util.py", "newer")
    assert undo().done == [("restored", "src/app.py"), ("newer", "src/util.py")]
    assert (here / "src/util.py").read_text() == "newer"
    assert (here / f"src/util.py.before-{command.id}").read_text() == "PRICE = 3\n"


def test_force_sends_newer_work_to_the_trash(here):
    with Command(here.path) as command:
        command.write("notes.txt", b"the command's")
    here.write("notes.txt", "newer")
    forced = undo(force=True)
    assert (here / "notes.txt").read_text() == "Untracked.\n"
    undo(forced.redo)
    assert (here / "notes.txt").read_text() == "newer"


def test_single_paths_come_from_the_last_command_that_lost_them(here):
    with Command(here.path) as command:
        command.delete("src")
    with Command(here.path) as command:
        command.delete("notes.txt")
    assert undo(None, "src/app.py").done == [("restored", "src/app.py")]
    assert sorted(os.listdir(here / "src")) == ["app.py"]
    assert not (here / "notes.txt").exists()


def test_a_rehearsal_tells_the_same_and_changes_nothing(here):
    with Command(here.path) as command:
        command.delete("docs")
        command.move("notes.txt", "README.md")
    after = tree(here.path)
    told = undo(rehearse=True).done
    assert tree(here.path) == after
    assert told == undo().done


def test_damage_through_a_hard_link_is_mended_under_both_names(here):
    os.link(here / "notes.txt", here / "twin")
    with Command(here.path) as command:
        command.write("twin", b"")
    undo()
    assert (here / "notes.txt").read_text() == "Untracked.\n"


@pytest.mark.parametrize("planted", ["by the command", "later"])
@pytest.mark.parametrize("name", ["src", "src/app.py"])
def test_a_planted_symlink_is_never_followed(here, planted, name):
    outside = here.root / "outside"
    outside.mkdir()
    (outside / "app.py").write_text("not the workspace's")
    target, before, untouched = outside / name[4:], tree(here.path), tree(outside)
    with Command(here.path) as command:
        command.delete(name)
        if planted == "by the command":
            command.symlink(name, target)
    if planted == "later":
        (here / name).symlink_to(target)
        assert ("newer", name) in undo().done
        assert tree(outside) == untouched
    undo(command.id, force=planted == "later")
    assert tree(outside) == untouched
    assert before.items() <= tree(here.path).items()


def test_a_folder_in_a_files_place_is_set_aside(here):
    with Command(here.path) as command:
        command.delete("notes.txt")
        command.mkdir("notes.txt")
        command.write("notes.txt/new", b"new")
    undo()
    assert (here / "notes.txt").read_text() == "Untracked.\n"
    assert (here / f"notes.txt.after-{command.id}/new").read_text() == "new"


def test_a_folder_of_the_commands_own_gives_way_once_it_is_emptied(here):
    before = tree(here.path)
    with Command(here.path) as command:
        command.move("src", "old")
        command.mkdir("src")
        command.move("notes.txt", "src/notes.txt")
        command.delete("README.md")
    undo(wholly=True)
    assert tree(here.path) == before


def test_a_failed_rename_is_not_taken_for_done_when_its_inode_is_used_again(here):
    before = tree(here.path)
    with Command(here.path) as command:
        with pytest.raises(IsADirectoryError):
            command.move("README.md", "docs")
        command.move("docs", "old")
        command.move("notes.txt", "README.md")
        command.write("docs", b"new")
    undo(wholly=True)
    assert tree(here.path) == before


def test_a_tools_write_is_told_from_a_persons(here):
    for name in ("notes.txt", "README.md"):
        tool(here, name, b"the tool's")
        here.write(name, "the tool's")
    here.write("README.md", "a person's")
    assert undo().done == [("newer", "README.md")]
    assert undo().done == [("restored", "notes.txt")]


def test_a_folder_that_a_tool_deletes_comes_back(here):
    before = tree(here.path)
    tool(here, "src", tools.DELETED)
    shutil.rmtree(here / "src")
    undo()
    assert tree(here.path) == before


def test_a_tool_that_never_ran_is_passed_over(here):
    with Command(here.path) as command:
        command.delete("notes.txt")
    tool(here, "README.md", b"refused")
    assert undo().done == [("restored", "notes.txt")]


def test_a_command_whose_corral_was_killed_can_be_undone(here):
    before = tree(here.path)
    if (pid := os.fork()) == 0:
        command = Command(here.path)
        command.delete("src")
        command.write("notes.txt", b"overwritten")
        os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(pid, 0)
    assert [step.status for step in history.steps(None)] == ["interrupted"]
    undo()
    assert tree(here.path) == before


@pytest.mark.parametrize("wholly", [False, True], ids=["undo", "rewind"])
@pytest.mark.parametrize("fault", [kill_before_write, fill_disk_before_write], ids=["killed", "full disk"])
def test_stopped_at_any_point_it_loses_nothing_and_finishes_the_next_time(here, wholly, fault):
    os.link(here / "README.md", here / "twin")
    here.write("tests/large", "Kept by a link.\n" * 10_000)
    before = contents(here.path)
    call, stopped = 0, True
    while stopped:
        with Command(here.path) as command:
            command.delete("docs")
            command.write("twin", b"overwritten")
            command.write(".env", b"overwritten too")
            command.write("tests/large", b"Edited", at=0)
            command.move("notes.txt", "src/app.py")
            if wholly:
                command.mkdir("new")
                command.move("src", "new/src")
                command.move("tests", "src")
        stopped = fault(call, partial(undo, wholly=wholly))
        undo(command.id, wholly=wholly)
        assert contents(here.path) == before, call
        assert any(b"overwritten too" in pack.read_bytes() for pack in here.state.glob("trash/*/*/work"))
        eviction.prune(list(layout.entries()), policy.load().trash)
        call += 1
    assert call > 20


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("work", lambda data: data.replace(b"Untracked", b"Untrashed")),
        ("journal", lambda data: data.replace(b"notes.txt", b"nodes.txt")),
        ("journal", lambda data: data[: data.index(b"notes.txt")]),
    ],
)
def test_damage_to_the_trash_is_named_and_never_restored(here, part, damage):
    with Command(here.path) as command:
        command.delete("README.md")
        command.delete("notes.txt")
    path = Path(history.named(command.id).folder, part)
    path.write_bytes(damage(path.read_bytes()))
    done = here.corral("undo")
    assert (done.returncode, "damaged" in done.stdout) == (1, True)
    assert (here / "README.md").exists()
    assert not list(here.path.glob("no?es.txt"))


def test_a_rename_just_before_corral_was_killed_is_undone(here):
    before = tree(here.path)
    if (pid := os.fork()) == 0:
        try:
            Command(here.path).move("notes.txt", "README.md")
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    assert (here.corral("undo").returncode, tree(here.path)) == (0, before)


def test_files_that_come_and_go_take_no_memory(here):
    with Command(here.path) as command:
        command.write("first", b"")
        tracemalloc.start()
        for number in range(3000):
            command.mkdir(f"tmp{number}")
            command.write(f"tmp{number}/file", b"")
            command.delete(f"tmp{number}")
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 300_000


def test_a_new_file_whose_deletion_fails_or_that_is_made_again_is_still_taken_back(here):
    before = tree(here.path)
    with Command(here.path) as command:
        for name in ("stuck", "again"):
            command.write(name, b"new")
            command.keep(name, "delete")
        os.unlink(here / "again")
        command.step.creating(command.path("again"), command.source)
        for number in range(50):
            command.write(f"tmp{number}", b"")
            command.delete(f"tmp{number}")
        (here / "again").touch()
    assert here.corral("rewind", "--yes").returncode == 0
    assert tree(here.path) == before

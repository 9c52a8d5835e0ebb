import os
import subprocess
import time

import pytest

from corral.base import locations
from corral.model.policy import Policy
from corral.model.scope import Scope
from corral.store import provenance
from corral.timeline import tools
from tests.support.undo import Command


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def write(path, text):
    with Command(path.parent) as command:
        command.write(path.name, text.encode())


def move(work, old, new):
    with Command(work) as command:
        command.move(old, new)


def origin(path):
    return provenance.lookup([str(path)]).get(str(path))


def blob(text):
    run = subprocess.run(["git", "hash-object", "--stdin"], input=text, capture_output=True, text=True)
    return run.stdout.strip()


def test_looking_up_creates_nothing(work):
    assert origin(work / "file") is None
    assert provenance.moved_into(str(work)) == {}
    assert not os.path.exists(locations.state_dir())


@pytest.mark.parametrize("name", ["file", os.fsdecode(b"caf\xe9\n")])
def test_a_made_file_stays_a_commands_until_someone_else_changes_its_content(work, name):
    write(work / name, "one")
    write(work / name, "two!")
    (work / name).chmod(0o755)
    os.utime(work / name, (1, 1))
    assert origin(work / name).made_in_last_day
    (work / name).write_text("a person's")
    assert origin(work / name) is None
    write(work / name, "a command's again")
    assert origin(work / name) == (None, (blob("a person's"),))


def test_a_day_later_it_is_no_longer_recent(work, monkeypatch):
    write(work / "file", "one")
    later = time.time() + 86_401
    monkeypatch.setattr(time, "time", lambda: later)
    assert not origin(work / "file").made_in_last_day


def test_edits_remember_what_they_started_from(work):
    (work / "file").write_text("committed")
    for number in range(20):
        write(work / "file", "x" * number)
    bases = origin(work / "file").bases
    assert (bases[0], bases[-1], len(bases)) == (blob("committed"), blob("x" * 18), 16)


@pytest.mark.parametrize("backup", [False, True])
def test_saving_by_rename_is_an_edit(work, backup):
    (work / "file").write_text("a person's")
    with Command(work) as command:
        command.write("draft", b"edited")
        if backup:
            command.move("file", "file~")
        command.move("draft", "file")
    assert origin(work / "file") == (None, (blob("a person's"),))


def test_a_persons_file_is_not_laundered_by_moving_it(work):
    (work / "notes").write_text("a person's")
    (work / "build").mkdir()
    write(work / "copy", "a person's")
    write(work / "object", "a command's")
    move(work, "notes", "copy")
    assert origin(work / "copy") is None
    move(work, "copy", "build/x")
    move(work, "object", "build/y")
    move(work, "build", "dist")
    assert provenance.moved_into(str(work / "dist"))[str(work / "dist/x")] == str(work / "notes")
    assert str(work / "dist/y") not in provenance.moved_into(str(work / "dist"))
    assert origin(work / "dist/y").made_in_last_day


def test_a_tools_write_counts_only_if_it_happens(work):
    expected = {str(work / name): b"the tool's" for name in ("written", "refused")}
    tools.record("1234abcd", "Write", "", Policy(Scope(str(work))), expected)
    (work / "written").write_text("the tool's")
    (work / "refused").write_text("a person's")
    write(work / "written", "then a command's")
    assert origin(work / "written").made_in_last_day
    assert origin(work / "refused") is None

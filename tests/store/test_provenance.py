import os
import subprocess
import time

import pytest

from corral.base import locations
from corral.store import provenance
from corral.store.provenance import Recorder


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def write(path, text):
    """A command that writes one file."""
    recorder = Recorder(str(path.parent))
    (recorder.edited if path.exists() else recorder.made)(str(path))
    path.write_text(text)
    recorder.flush()


def move(old, new, recorder=None):
    recorder = recorder or Recorder(str(old.parent))
    recorder.moved(str(old), str(new))
    os.rename(old, new)
    recorder.flush()


def origin(path):
    return provenance.lookup([str(path)]).get(str(path))


def blob(text):
    run = subprocess.run(["git", "hash-object", "--stdin"], input=text, capture_output=True, text=True)
    return run.stdout.strip()


def test_looking_up_creates_nothing(work):
    Recorder(str(work)).flush()
    assert origin(work / "file") is None
    assert provenance.moved_into(str(work)) == {}
    assert not os.path.exists(locations.state_dir())


@pytest.mark.parametrize("name", ["file", os.fsdecode(b"caf\xe9\n")])
def test_a_made_file_stays_a_commands_until_someone_else_changes_it(work, name):
    write(work / name, "one")
    write(work / name, "two!")
    (work / name).chmod(0o755)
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
    for number in range(40):
        write(work / "file", "x" * number)
    bases = origin(work / "file").bases
    assert (bases[0], bases[-1], len(bases)) == (blob("committed"), blob("x" * 38), 16)


def test_saving_by_rename_is_an_edit(work):
    (work / "file").write_text("a person's")
    recorder = Recorder(str(work))
    recorder.made(str(work / "draft"))
    (work / "draft").write_text("edited")
    move(work / "draft", work / "file", recorder)
    assert origin(work / "file") == (None, (blob("a person's"),))


def test_a_persons_file_is_not_laundered_by_moving_it(work):
    (work / "notes").write_text("a person's")
    (work / "build").mkdir()
    write(work / "made", "a command's")
    write(work / "object", "a command's")
    move(work / "notes", work / "made")
    assert origin(work / "made") is None
    move(work / "made", work / "build/x")
    move(work / "object", work / "build/y")
    move(work / "build", work / "dist")
    assert provenance.moved_into(str(work / "dist"))[str(work / "dist/x")] == str(work / "notes")
    assert str(work / "dist/y") not in provenance.moved_into(str(work / "dist"))
    assert origin(work / "dist/y").made_in_last_day


def test_a_tools_write_counts_only_if_it_happens(work):
    recorder = Recorder(str(work))
    for name in ("written", "refused"):
        recorder.made(str(work / name))
        recorder.expect(str(work / name), b"the tool's")
    recorder.flush()
    (work / "written").write_text("the tool's")
    (work / "refused").write_text("a person's")
    write(work / "written", "then a command's")
    assert origin(work / "written").made_in_last_day
    assert origin(work / "refused") is None

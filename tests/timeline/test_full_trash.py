"""What a full trash lets go, what it holds on to, and what it says of both."""

import os

import pytest

from corral.model.policy import Trash
from corral.timeline import history
from corral.timeline.recording import trees
from corral.timeline.trash import eviction, layout
from corral.timeline.trash.writer import CannotKeep
from tests.support.undo import Command

LIMITS = Trash(max_size=100_000)


def lose(folder, size, **header):
    (folder / "file").write_bytes(b"x" * size)
    with Command(folder, limits=LIMITS, **header) as command:
        command.delete("file")
    return command.id


def test_a_range_with_an_evicted_step_names_it_and_exits_1(here):
    first = lose(here.path, 40_000)
    for _ in range(2):
        lose(here.path, 40_000)
    assert history.named(first).status == "evicted"
    assert first not in here.corral("trash").stdout
    for words in (("changes", "--json"), ("rewind", "--yes")):
        ran = here.corral(*words, "--since", "1h")
        assert ran.returncode == 1 and f"step {first}" in ran.stdout + ran.stderr


def test_stubs_are_few_take_no_room_and_stay_for_each_conversation(tmp_path):
    early = lose(tmp_path, 40_000, conversation="early")
    made = [lose(tmp_path, 40_000, conversation="late") for _ in range(30)]
    assert [step.id for step in history.steps(None)] == [*made[:7:-1], early]
    assert [step.status for step in history.steps(None)].count("kept") == 2
    assert eviction.held(layout.entries()) < 85_000


def test_unattended_steps_pin_only_what_needed_an_approval_and_leave_room_for_others(tmp_path):
    def scratch(*, unasked):
        with Command(tmp_path, limits=LIMITS, pinned=True) as command:
            command.write("scratch", os.urandom(20_000))
        with Command(tmp_path, limits=LIMITS, pinned=True) as command:
            if unasked:
                command.step.note("unasked", "it can be taken back")
            command.delete("scratch")
        return history.named(command.id).entry

    promised, work = scratch(unasked=True), lose(tmp_path, 40_000, pinned=True)
    plain = [scratch(unasked=False) for _ in range(4)]
    assert 60_000 < eviction.pinned_bytes() < 64_000
    with pytest.raises(CannotKeep, match="full of what unattended"):
        lose(tmp_path, 20_000, pinned=True)
    (tmp_path / "other").mkdir()
    assert lose(tmp_path / "other", 30_000)
    assert promised.has("own") and history.named(work).entry.has("work")
    assert not any(entry.has("own") for entry in plain)


def test_a_folder_of_tiny_files_counts_for_its_blocks(tmp_path):
    (folder := tmp_path / "tiny").mkdir()
    for number in range(20):
        (folder / str(number)).write_text("x")
    assert sum(trees.inspect(str(folder)).sizes) == sum(f.stat().st_blocks * 512 for f in folder.iterdir())

"""A file tool's step is told by content. The tests play the client, which acts after the hook has ended."""

import json
import os

import pytest

from corral import policy
from corral.agents.hook import events, tool_call
from corral.agents.hook.call import Call, Settings
from corral.model.policy import Options
from corral.timeline import history, review
from tests.support.hooks import event, hook
from tests.support.undo import Command, contents

LINES = "".join(f"{number}\n" for number in range(1, 10))


@pytest.fixture(autouse=True)
def slow_client(monkeypatch):
    """Every call is carried out long after its hook."""
    monkeypatch.setattr(history.Step, "last_moment", 0)


def call(here, tool, **arguments):
    read = events.read(json.dumps(event(here, tool, arguments)).encode())
    tool_call.admit(Call(read, Settings("codex", Options(), False, 30)))


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


def edit(here, name, old, new):
    call(here, "Edit", file_path=name, old_string=old, new_string=new)


def listed(here):
    """The changes of each step, oldest first."""
    steps = review.steps(str(here.path))[::-1]
    return [[" ".join(change.values()) for change in step["changes"]] for step in steps]


def rewind_all(here):
    *_, first = history.steps(str(here.path))
    return review.take_back(policy.load(), first.id, rewind=True).exit_code


def test_a_patch_is_taken_back_and_a_persons_lines_stay(here):
    # Before, the hunks, and as the client leaves it.
    files = {
        "plain": (LINES, "@@\n-1\n+one\n 2\n@@ 5\n 6\n-7", "one\n2\n3\n4\n5\n6\n8\n9\n"),
        "repeated": ("a\nx\nb\nx\nc\n", "@@ b\n-x\n+y", "a\nx\nb\ny\nc\n"),
        "last": ("x\nb\nx\n", "@@\n-x\n+y\n*** End of File", "x\nb\ny\n"),
        "indented": ("  a\n  b\n", "@@\n a\n-  b\n+  c", "a\n  c\n"),
        "appended": ("a\nb\n", "@@ a\n+c", "a\nb\nc\n"),
        "inserted": ("a\nb\n", "@@ a\n+c", "a\nc\nb\n"),
        "crlf": ("a\r\nb\r\nc\r\n", "@@\n a\n-b\n+B", "a\r\nB\r\nc\r\n"),
        "mixed": ("a\r\nb\r\nc\r\n", "@@\n a\n-b\n+B", "a\nB\nc\r\n"),
        "unended": ("a\nb", "@@\n-a\n+A", "A\nb\n"),
    }
    for name, (before, _, _) in files.items():
        here.write(name, before)
    parts = [f"*** Update File: {name}\n{hunks}" for name, (_, hunks, _) in files.items()]
    call(here, "apply_patch", command=patch(*parts, "*** Add File: new/file\n+made"))
    here.write("new/file", "made\n")
    for name, (_, _, after) in files.items():
        here.write(name, f"mine\n{after}")
    assert rewind_all(here) == 0
    assert {name: (here / name).read_bytes().decode() for name in files} == {
        name: f"mine\n{before}" for name, (before, _, _) in files.items()
    }
    assert not (here / "new").exists()


def test_a_patch_in_a_shell_command_is_read_too(project):
    project.write("src/list", LINES)
    text = patch("*** Update File: list", "@@", "-1", "+one")
    hook(project, "Bash", "--agent", "codex", command=f"cd src && apply_patch <<'EOF'\n{text}EOF")
    project.write("src/list", LINES.replace("1", "one") + "mine\n")
    assert project.corral("rewind", "--yes").returncode == 0
    assert (project / "src/list").read_text() == LINES + "mine\n"


def test_a_notebooks_edits_are_known_whatever_the_layout_and_the_new_id(here):
    def save(*cells, **layout):
        here.write("n.ipynb", json.dumps({"cells": cells, "nbformat": 4, "nbformat_minor": 5}, **layout))

    def cell(name, source, count=None):
        return {"cell_type": "code", "id": name, "source": source, "metadata": {}} | {
            "execution_count": count,
            "outputs": [],
        }

    save(cell("a", ["1"], 1), cell("b", "2"), indent=1)
    before = (here / "n.ipynb").read_text()
    call(here, "NotebookEdit", notebook_path="n.ipynb", cell_id="a", new_source="x\ny")
    save(cell("a", ["x\n", "y"]), cell("b", "2"), indent=2)
    call(here, "NotebookEdit", notebook_path="n.ipynb", cell_id="a", new_source="3", edit_mode="insert")
    save(cell("a", "x\ny"), cell("k3x9", "3"), cell("b", "2"), indent=1)
    call(here, "NotebookEdit", notebook_path="n.ipynb", cell_id="cell-2", new_source="", edit_mode="delete")
    save(cell("a", "x\ny"), cell("k3x9", "3"), indent=1)
    assert (rewind_all(here), (here / "n.ipynb").read_text()) == (0, before)


def test_edits_that_were_sent_together_all_count_and_refused_ones_do_not(here):
    here.write("list", LINES)
    for old, new in [("2", "refused"), ("2", "two"), ("4", "four"), ("6", "refused"), ("4", "four")]:
        edit(here, "list", old, new)
    here.write("list", LINES.replace("2", "two").replace("4", "four") + "mine\n")
    with Command(here.path) as command:
        command.chmod("list", 0o755)
    assert len(listed(here)) == 3
    assert (rewind_all(here), (here / "list").read_text()) == (0, LINES + "mine\n")


def test_an_edit_is_known_in_each_clients_manner(here):
    for name in ("kept", "mixed", "lines", "several", "served"):
        here.write(name, "a\r\nb\r\nc\r\n" if name in ("kept", "mixed") else "a\nb\nc\n")
    before = contents(here.path)
    edit(here, "kept", "a\nb", "a\nB\nX")
    here.write("kept", "a\r\nB\r\nX\r\nc\r\n")
    edit(here, "mixed", "b", "B\nX")
    here.write("mixed", "a\r\nB\nX\r\nc\r\n")
    edit(here, "mixed", "c", "C")
    here.write("mixed", "a\nB\nX\nC")
    edit(here, "lines", "b", "")
    here.write("lines", "a\nc\n")
    call(here, "str_replace_editor", command="insert", path="lines", insert_line=1, new_str="X")
    here.write("lines", "a\nX\nc\n")
    call(here, "MultiEdit", file_path="several", edits=[{"old_string": x, "new_string": "X"} for x in "ac"])
    here.write("several", "X\nb\nX\n")
    call(here, "mcp__fs__edit_file", path="served", edits=[{"oldText": "b", "newText": "B"}])
    here.write("served", "a\nB\nc\n")
    call(here, "mcp__fs__write_file", path="served", content="new")
    here.write("served", "new")
    assert (rewind_all(here), contents(here.path)) == (0, before)


def test_a_move_is_one_rename_and_nothing_if_it_never_happened(here):
    def move(old, new, *, refused=False):
        call(here, "mcp__fs__move_file", source=old, destination=new)
        if not refused:
            os.renames(here / old, here / new)

    for name in ("top/list", "top/other", "replaced"):
        here.write(name, f"{name}\n{LINES}")
    before = contents(here.path)
    move("top", "never", refused=True)
    move("top", "lib", refused=True)
    move("top", "lib")
    move("lib/other", "replaced")
    move("notes.txt", "replaced", refused=True)
    call(
        here, "apply_patch", command=patch("*** Update File: lib/list", "*** Move to: lib/new", "-1", "+one")
    )
    here.write("lib/new", (here / "lib/list").read_text().replace("1", "one"))
    (here / "lib/list").unlink()
    move("lib", "pkg")
    with Command(here.path) as command:
        command.move("pkg", "end")
    assert [sorted(step) for step in listed(here)] == [
        ["lib renamed top"],
        ["replaced deleted", "replaced renamed lib/other"],
        ["lib/new renamed lib/list"],
        ["pkg renamed lib"],
        ["end renamed pkg"],
    ]
    assert (rewind_all(here), contents(here.path)) == (0, before)
    assert ["lib renamed top"] in listed(here)


def test_a_file_that_never_arrives_comes_back_and_a_folder_is_missed(here):
    call(here, "mcp__fs__move_file", source="notes.txt", destination="new.txt")
    (here / "notes.txt").unlink()
    assert (rewind_all(here), (here / "notes.txt").read_text()) == (0, "Untracked.\n")
    call(here, "mcp__fs__move_file", source="src", destination="lib")
    (here / "src").rename(here / "elsewhere")
    assert rewind_all(here) == 1


@pytest.mark.parametrize(("last_moment", "code", "word"), [(0, 1, "before"), (2**63, 0, "after")])
def test_both_versions_stay_where_the_call_does_not_say_its_result(
    here, monkeypatch, last_moment, code, word
):
    monkeypatch.setattr(history.Step, "last_moment", last_moment)
    call(here, "mcp__fs__append_file", path="notes.txt", content="the tool's")
    here.write("notes.txt", "the tool's, and mine")
    (step,) = history.steps(str(here.path))
    report = review.take_back(policy.load(), step.id, rewind=True)
    beside = f"notes.txt.{word}-{step.id}"
    assert (report.exit_code, beside in "".join(report.lines)) == (code, True)
    assert {(here / name).read_text() for name in ("notes.txt", beside)} == {
        "Untracked.\n",
        "the tool's, and mine",
    }

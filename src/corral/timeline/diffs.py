"""The changes of some steps as text: a diff in git's form, or one line for each path."""

import difflib
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from corral.base import text
from corral.timeline import changes, state
from corral.timeline.changes import Change, Stretch
from corral.timeline.history import Composed
from corral.timeline.recording import git_watch
from corral.timeline.rewinding.plan import Wish
from corral.timeline.state import UNREAD, State

_NO_NEWLINE = "\\ No newline at end of file"


class Review(NamedTuple):
    files: list[Change]
    # How many paths of build output changed.
    output: int
    git: list[str]
    outward: list[str]
    # What passed without a question only because it can be taken back.
    unasked: list[str]
    gaps: list[str]


def review(composed: Composed, paths: tuple[str, ...] = ()) -> Review:
    wish, files, output = Wish(paths=paths), [], 0
    for change in changes.net(composed.changeset):
        if wish.covers(change.node) and change.tier != "git" and "/.git/" not in change.path:
            # Build output is listed only where a path asks for it.
            if change.tier == "output" and not paths:
                output += 1
            else:
                files.append(change)
    files.sort(key=lambda change: change.path.split("/"))
    lines = [line.record for line in composed.git if line.record["type"] == "git" and not paths]
    outward = [words for step in composed.chosen for words in step.summary["outward"]]
    unasked = [words for step in composed.chosen for words in step.summary.get("unasked", ())]
    gaps = [f"{name}: {why}" for name, why, _ in composed.gaps]
    return Review(
        files, output, git_watch.in_words(lines, composed.chosen[0].workspace), outward, unasked, gaps
    )


def notes(found: Review) -> Iterator[str]:
    """What a diff cannot show. `git apply` and `patch` skip these lines."""
    lines = [f"! not asked: {words}" for words in found.unasked]
    lines += [f"! cannot be taken back: {words}" for words in found.outward]
    lines += [f"! missing: {words}" for words in found.gaps]
    lines += [f"# git: {words}" for words in found.git]
    lines += [f"# build output: {text.count(found.output, 'path')} changed"] if found.output else []
    return map(text.printable, lines)


def unified(found: Review, workspace: str) -> Iterator[str]:
    """A file that somebody else changed between two steps has one part for each side of that."""
    yield from notes(found)
    for change in _without_plain_folders(found.files):
        new = _name(change.path, workspace)
        old = _name(change.origin, workspace) if change.what == "renamed" else new
        if change.is_folder:
            yield f"# folder {new}/ {_in_words(change, workspace)}"
            continue
        parts: list[Stretch | None] = [*change.stretches] or [None]
        for stretch in parts:
            yield f"diff --git a/{old} b/{new}"
            yield from (f"rename from {old}", f"rename to {new}") if old != new else ()
            yield from _part(stretch, old, new) if stretch else ()
            old = new


def _mode(found: State) -> str:
    return f"{stat.S_IFLNK if stat.S_ISLNK(found.mode) else found.mode:o}"


def _part(stretch: Stretch, old: str, new: str) -> Iterator[str]:
    before, after = stretch.before, stretch.after
    if stretch.last.is_open:
        yield "(how the step left it is not known)"
        return
    if before and after:
        if before.mode != after.mode:
            yield from (f"old mode {_mode(before)}", f"new mode {_mode(after)}")
        if not state.same_attributes(before._replace(mode=0), after._replace(mode=0)):
            yield "(its extended attributes changed)"
    elif found := before or after:
        yield f"{'deleted' if before else 'new'} file mode {_mode(found)}"
    if state.same_content(before, after):
        return
    labels = f"a/{old}" if before else "/dev/null", f"b/{new}" if after else "/dev/null"
    one, other = _lines(before), _lines(after)
    if one is None or other is None:
        yield f"Binary files {labels[0]} and {labels[1]} differ ({_sizes(stretch)})"
        return
    for line in difflib.unified_diff(one, other, *labels):
        yield "\t".join(map(text.printable, line.removesuffix("\n").split("\t")))
        yield from () if line.endswith("\n") else [_NO_NEWLINE]


def _lines(found: State | None) -> list[str] | None:
    """None for what is no text, too large to compare, or no longer kept."""
    if found is None or not found.is_file:
        return [found.digest] if found and stat.S_ISLNK(found.mode) else []
    if (data := state.text(found)) is None:
        return None
    *lines, last = os.fsdecode(data).split("\n")
    return [line + "\n" for line in lines] + ([last] if last else [])


def _sizes(stretch: Stretch) -> str:
    sides = (stretch.before, stretch.after)
    return " to ".join(text.size(found.size) for found in sides if found and found.size != UNREAD)


def stat_lines(found: Review, workspace: str) -> Iterator[str]:
    yield from notes(found)
    added = removed = 0
    listed = list(_without_plain_folders(found.files))
    for change in listed:
        plus, minus, detail = _counts(change)
        added, removed = added + plus, removed + minus
        name = _name(change.path, workspace) + "/" * change.is_folder
        origin = f"from {_name(change.origin, workspace)}" if change.what == "renamed" else ""
        details = ", ".join(filter(None, (origin, f"+{plus} -{minus}" if plus or minus else detail)))
        yield f"{change.what:<9} {name}" + (f"  ({details})" if details else "")
    yield f"{text.count(len(listed), 'path')} changed, {text.count(added, 'line')} added, {removed:,} removed"


def _counts(change: Change) -> tuple[int, int, str]:
    """The lines added and removed, and what to say if there are none."""
    plus = minus = 0
    detail = ""
    for stretch in change.stretches:
        before, after = stretch.before, stretch.after
        if before and after and before.mode != after.mode:
            detail = f"mode {stat.S_IMODE(before.mode):o} to {stat.S_IMODE(after.mode):o}"
        if stretch.last.is_open or state.same_content(before, after):
            continue
        one, other = _lines(before), _lines(after)
        if one is None or other is None:
            detail = _sizes(stretch)
            continue
        marks = [line[0] for line in difflib.unified_diff(one, other, n=0)][2:]
        plus, minus = plus + marks.count("+"), minus + marks.count("-")
    return plus, minus, detail


def _without_plain_folders(files: list[Change]) -> Iterator[Change]:
    """A folder that came or went with its files needs no line of its own."""
    for change, following in zip(files, [*files[1:], None], strict=False):
        has_files = following is not None and following.path.startswith(change.path + "/")
        if not (change.is_folder and has_files and change.what in ("created", "deleted")):
            yield change


def _in_words(change: Change, workspace: str) -> str:
    return f"renamed from {_name(change.origin, workspace)}/" if change.what == "renamed" else change.what


def _name(path: str, workspace: str) -> str:
    return text.printable(text.short_path(path, workspace))

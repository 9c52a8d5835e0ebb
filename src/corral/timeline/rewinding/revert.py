"""What one file should hold once some steps are taken back, and other people's changes are not."""

import os
import stat
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from corral.git.objects import blob_id
from corral.timeline import changes, databases, state
from corral.timeline.changes import Stretch
from corral.timeline.changeset import Edit, Node
from corral.timeline.rewinding import merge
from corral.timeline.state import UNREAD, State


class Reverted(NamedTuple):
    goal: State | None
    # Whether somebody's later change overlaps, so that it stays instead.
    conflicts: bool = False
    # The earlier versions that then belong beside it, newest first.
    earlier: tuple[State, ...] = ()
    is_merged: bool = False


class Reverter:
    """Merged text is held in a temporary file for as long as this lives."""

    def __init__(self, *, force: bool = False, keeps_created: bool = False) -> None:
        self._force, self._keeps_created = force, keeps_created
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def stretches(self, edits: Sequence[Edit]) -> list[Stretch]:
        found = (stretch for stretch in changes.stretches(edits) if not stretch.changes_nothing)
        keeps = self._keeps_created
        return [
            each
            for each in found
            if each.before or not keeps or (each.first.tier, each.first.how) == ("git", "create")
        ]

    def file(self, node: Node, now: State | None, *, force: bool = False) -> Reverted:
        versions, is_merged = [now], False
        for stretch in reversed(self.stretches(node.edits)):
            current = versions[-1]
            if force or self._force:
                versions[-1] = _with_content(stretch.before, current)
            elif self._keeps_created and current is None:
                # An undo gives back what was lost even if the file has since been deleted.
                last, left = node.edits[-1], None
                if not last.author.is_chosen and not state.same_content(last.before, stretch.after):
                    left = self._merged(last.before, stretch, node)
                versions[-1], is_merged = left or _with_content(stretch.before, None), left is not None
            elif not stretch.last.is_open and state.same_content(current, stretch.after):
                versions[-1] = _with_attributes(_with_content(stretch.before, current), current, stretch)
                if stretch.before and stretch.before.size == UNREAD and _has_newer_mode(current, stretch):
                    return Reverted(now, conflicts=True)
            elif state.same_content(current, stretch.before):
                versions[-1] = _with_attributes(current, current, stretch)
            elif merged := self._merged(current, stretch, node):
                versions[-1], is_merged = _with_attributes(merged, current, stretch), True
            elif _was_seen_alongside(current, stretch, node):
                versions[-1] = _with_content(stretch.before, current)
            elif not (stretch.before and stretch.before.size == UNREAD and current is None):
                versions.append(_with_content(stretch.before, None))
        earlier = tuple(version for version in versions[1:] if version and not version.is_folder)
        return Reverted(versions[0], len(versions) > 1, earlier, is_merged)

    def _merged(self, current: State | None, stretch: Stretch, node: Node) -> State | None:
        texts = [state.text(found) for found in (stretch.after, current, stretch.before)]
        base, one, other = texts
        if current is None or base is None or one is None or other is None:
            return None
        # Steps that ran together saw each other's lines, so taking one back may have removed some already.
        if (
            text := merge.merge(base, one, other, lenient=bool(_alongside(node.edits, stretch.last)))
        ) is None:
            return None
        self._folder = self._folder or tempfile.TemporaryDirectory()
        digest = blob_id(text)
        with open(path := os.path.realpath(f"{self._folder.name}/{digest}"), "wb") as file:
            file.write(text)
        return State(
            current.mode, len(text), 0, 0, 0, 0, 1, current.uid, current.gid, current.xattrs, digest, path
        )

    def copy(self, version: State) -> State:
        """One that outlasts the replacing of its file."""
        self._folder = self._folder or tempfile.TemporaryDirectory()
        with tempfile.NamedTemporaryFile(dir=self._folder.name, delete=False) as file:
            state.write_content(version, file.fileno())
        return version._replace(file=os.path.realpath(file.name), offset=-1, delta="", check=0)

    def database(self, members: Sequence[Node], now: list[State | None]) -> tuple[list[State | None], bool]:
        """The goals of a database's files, all or none. With a conflict, the version to put beside it."""
        edits = sorted((edit for node in members for edit in node.edits), key=lambda edit: -edit.began)
        current, conflicts = now, False
        for author in dict.fromkeys(edit.author for edit in edits if edit.author.is_chosen):
            parts = [changes.stretches(e for e in node.edits if e.author is author) for node in members]
            main = parts[0][0] if parts[0] else None
            if main and main.before and main.before.size == UNREAD:
                current = [_with_attributes(current[0], current[0], main), *current[1:]]
                continue
            # A step that touches the main file keeps all that exist.
            rest = [None] * len(members) if main else current
            before = [part[0].before if part else other for part, other in zip(parts, rest, strict=True)]
            after = [part[-1].after if part else other for part, other in zip(parts, rest, strict=True)]
            is_known = all(len(part) <= 1 and not any(each.last.is_open for each in part) for part in parts)
            if self._keeps_created and (before[0] is None or databases.same_data(current, before)):
                continue
            is_gone = self._keeps_created and not any(current)
            if self._force or is_gone or (is_known and databases.same_data(current, after)):
                current = before
            elif not databases.same_data(current, before):
                current, conflicts = before, True
        return current, conflicts


def _was_seen_alongside(current: State | None, stretch: Stretch, node: Node) -> bool:
    """Whether steps that ran together with these made `current`, so that it is no person's work."""
    seen = (found for edit in _alongside(node.edits, stretch.last) for found in (edit.before, edit.after))
    return any(state.same_content(current, found) for found in seen if found and found.size != UNREAD)


def _alongside(edits: Sequence[Edit], edit: Edit) -> list[Edit]:
    """The edits that overlap this one in time, directly or through one another."""
    group: list[Edit] = []
    end = 0
    for other in edits:
        if other.began >= end:
            if edit in group:
                break
            group = []
        group.append(other)
        end = max(end, other.ended)
    return group if len(group) > 1 else []


def _with_content(wanted: State | None, current: State | None) -> State | None:
    if wanted is None or wanted.size != UNREAD:
        return wanted
    is_alike = current is not None and current.is_file
    return current._replace(mode=wanted.mode, xattrs=wanted.xattrs) if current and is_alike else current


def _has_newer_mode(current: State | None, stretch: Stretch) -> bool:
    modes = {found.mode for found in (stretch.before, stretch.after) if found}
    return current is not None and len(modes) == 2 and current.mode not in modes


def _with_attributes(goal: State | None, current: State | None, stretch: Stretch) -> State | None:
    """The mode and each extended attribute go back unless somebody has set them since."""
    before, after = stretch.before, stretch.after
    if not (goal and current and before):
        return goal
    if not after or len({stat.S_IFMT(found.mode) for found in (current, before, after)}) > 1:
        return goal
    mode = before.mode if current.mode == after.mode else current.mode
    old, new, xattrs = before.xattrs, after.xattrs, current.xattrs
    if old is not None and new is not None and xattrs is not None:
        chosen = {name: (old if xattrs.get(name) == new.get(name) else xattrs) for name in old | xattrs}
        xattrs = {name: source[name] for name, source in chosen.items() if name in source}
    return goal._replace(mode=mode, xattrs=xattrs)

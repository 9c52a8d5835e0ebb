"""Writes one step while it runs.

It is told of each change before the syscall, with the host's path, and keeps what that would displace.
"""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from threading import RLock
from typing import Any, Literal

from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store import provenance
from corral.store.provenance import Origin
from corral.timeline import databases, state
from corral.timeline.changeset import ChangeSet, How, Node
from corral.timeline.recording.copies import Copies
from corral.timeline.recording.git_watch import GitWatch
from corral.timeline.recording.ledger import Ledger
from corral.timeline.recording.ownership import Ownership
from corral.timeline.recording.renames import Renames
from corral.timeline.recording.source import Source
from corral.timeline.recording.summary import Summary
from corral.timeline.recording.touches import (
    SETTLED_AT_ONCE,
    StillWritten,
    Touch,
    Touches,
    is_as_left,
    may_be_written,
    state_if_reachable,
)
from corral.timeline.state import UNREAD, State
from corral.timeline.trash.layout import TREE, Tier
from corral.timeline.trash.lines import Record
from corral.timeline.trash.writer import CannotKeep

_NOTES = 50


class Recorder:
    """Any thread may call it."""

    def __init__(
        self,
        header: Callable[[], Record],
        policy: Policy,
        still_written: StillWritten = lambda _: set(),
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._still_written = still_written
        self._lock = RLock()
        self._ledger = Ledger(header, policy.trash)
        self._ownership = Ownership()
        self._summary = Summary()
        self._copies = Copies(self._ledger.open)
        self._touches = Touches(self._ledger, self._copies, on_change)
        self._renames = Renames(self._ledger, self._touches, self._ownership)
        self.git = GitWatch(policy.scope, self._ledger.open)
        # Whether a creation or a rename fails unless its line is in the journal, as a loss always does.
        self.journals_first = False
        # The files that were still being written when the step ended.
        self.held: dict[str, Node] = {}

    def _changes(self) -> ChangeSet:
        """With the names as they are now."""
        if self._renames.waiting:
            self._renames.confirm()
        return self._ledger.changes

    # What the step has done so far

    @property
    def last_change(self) -> int:
        return self._touches.last_change

    @property
    def last_syscall(self) -> Any:
        return self._touches.last_syscall

    def made(self, path: str) -> bool:
        """Whether it created the file, and nobody else has changed it since."""
        with self._lock:
            return self._touches.is_made(self._changes().find(path))

    def origin(self, path: str) -> str:
        """Where `path` was when the step began."""
        with self._lock:
            changes = self._changes()
            if not changes.has_moves:
                return path
            node, rest = changes.nearest(path)
            return node.origin.rstrip("/") + rest

    def touched(self, path: str) -> bool:
        with self._lock:
            return self._changes().find(path) in self._touches.of

    def has_touched_inside(self, folder: str) -> bool:
        with self._lock:
            node = self._changes().find(folder)
            return bool(node and node.children)

    def lies_in_whole(self, path: str) -> bool:
        """Whether it lies in a new folder whose content is not listed. A repository there always is."""
        with self._lock:
            node: Node | None = self._changes().nearest(path.rpartition("/")[0] or "/")[0]
            while node and not (node.edits and node.edits[-1].how == "whole"):
                node = node.parent
            repository = f"{path}/".rfind("/.git/")
            return node is not None and (repository < 0 or len(node.path) > repository)

    # What it is about to do

    def creating(self, path: str, source: Source, *, whole: bool = False) -> None:
        with self._lock:
            self._touches.authors.note(path, source)
            node = self._changes().at(path)
            edit, touch = node.edits[-1] if node.edits else None, self._touches.of.get(node)
            # A file that takes the place of one set aside, or renamed away, is a new version of that.
            is_version = touch and not touch.is_made and (not edit or edit.how != "delete")
            if source.authors and not is_version:
                touch = Touch(None if source.output else Origin(time.time()), is_made=True)
            if not (edit and self._continues(node, whole=whole)):
                self._ledger.create(node, "whole" if whole else "create", source.tier(is_own=True))
            self._touches.add(node, touch or Touch(None), source)
            if self.journals_first:
                self._ledger.open()

    def _continues(self, node: Node, *, whole: bool) -> bool:
        """Whether a creation is part of the path's last edit, which is then open."""
        edit = node.edits[-1]
        with self._ledger.optional():
            if whole and edit.is_open and edit.packed_before:
                self._touches.note_after(node, None)
            elif not whole and edit.after is None:
                self._ledger.reopen(node)
        return edit.is_open

    def keep(self, path: str, how: How, source: Source) -> None:
        """Save a file, a symlink, or a folder without its content. Raises CannotKeep."""
        with self._lock:
            self._touches.authors.note(path, source)
            node = self._changes().find(path)
            if node and node in self._touches.pending and node.edits[-1].packed_before is None:
                self._touches.add(node, self._touches.of[node], source)
                if how == "delete":
                    self._touches.expect_gone(node)
                return
            try:
                if (found := state.at(path)) is None:
                    return
                self._keep(path, found, how, source)
                if found.is_file and how != "attributes" and not source.in_git_folder:
                    self._keep_database(path, source, found.size)
            except (OSError, CorralError) as error:
                raise CannotKeep.after(error) from None

    def _keep_database(self, path: str, source: Source, size: int) -> None:
        """If `path` is one of a database's files, save the others too."""
        if main := databases.main_file(path, size):
            for other in (main + ending for ending in databases.ENDINGS if main + ending != path):
                if (found := state.at(other)) and found.is_file:
                    self._keep(other, found, "edit", source)

    def _keep(self, path: str, found: State, how: How, source: Source) -> None:
        ledger, touches, node = self._ledger, self._touches, self._ledger.changes.at(path)
        edit, touch = node.edits[-1] if node.edits else None, touches.of.get(node)
        if ledger.writer and found.links > 1:
            ledger.writer.unshare(found.inode)
        if node in touches.unkept and node in touches.pending:
            touches.settle_one(node, with_text=False)
        if edit and touch and node not in touches.unkept and (edit.is_open or is_as_left(edit, found)):
            ledger.reopen(node)
            if (first := edit.before) and first.size == UNREAD and how != "attributes":
                self._store(path, found, how, source, touch)
        else:
            # After an edit of the step's own, somebody else has changed it.
            touch = Touch(None if edit else touch.origin if touch else self._ownership.origin(node, source))
            self._store(path, found, how, source, touch)
            touches.unkept.discard(node)
        touches.add(node, touch, source)

    def _store(self, path: str, found: State, how: How, source: Source, touch: Touch) -> None:
        tier, began = source.tier_of(touch.origin), time.monotonic_ns()
        if found.is_file and how != "attributes" and source.authors and tier in ("own", "work"):
            if found.size <= provenance.LARGEST_HASHED and how != "delete":
                found = found._replace(digest=state.digest(found))
            touch.origin = (touch.origin or Origin(None)).edited_from(found.digest)
        kept = self._copies.before(path, found, how, "work" if tier == "git" else tier)
        self._ledger.append({"type": "before", "path": path, "how": how, "tier": tier, "state": kept}, began)
        if source.output and how == "delete":
            self._summary.emptied.add(source.output)
        self.git.checkout = self.git.checkout or source.by_git

    def note_unkept(self, path: str, source: Source) -> None:
        """`keep` has failed. Should the change go ahead, an undo must not claim to have taken it back."""
        with self._lock, self._ledger.optional():
            node, found, touches = self._changes().at(path), state.at(path), self._touches
            if found and (node not in touches.of or node in touches.unkept) and node not in touches.pending:
                line = {"type": "before", "path": path, "how": "edit", "tier": source.tier()}
                self._ledger.append(line | {"state": found._replace(file="")})
                touches.add(node, Touch(None), source)
                touches.unkept.add(node)

    def drop_made(self, paths: Sequence[str], source: Source) -> bool:
        """Some files are about to be deleted, if the step made them all."""
        with self._lock:
            nodes = list(map(self._changes().find, paths))
            if not all(map(self._touches.is_made, nodes)):
                return False
            for path, node in zip(paths, nodes, strict=True):
                if node and self._ledger.is_unseen(node):
                    self._touches.forget(node, path)
                else:
                    self.keep(path, "delete", source)
            return True

    def take_tree(self, path: str, sizes: list[int], tier: Tier, source: Source) -> None:
        """Keep a whole folder by moving it into the trash. Raises CannotKeep, or OSError."""
        with self._lock:
            writer, size = self._ledger.open(), sum(sizes)
            writer.check_room(size, tier, max(sizes, default=0))
            self.keep(path, "delete", source)
            name = f"{writer.new_name(tier)}-{size}{TREE}"
            writer.append({"type": "tree", "path": path, "file": name, "tier": tier})
            folder, _, last = path.rpartition("/")
            with state.opened(folder or "/", os.O_PATH) as fd:
                os.rename(last, writer.path(name), src_dir_fd=fd)
            writer.count_tree(size, tier)
            self._summary.add_tree(len(sizes), tier)

    def moving(
        self,
        old: str,
        new: str,
        source: Source,
        *,
        exchange: bool = False,
        loses: bool = False,
        is_output: bool = False,
    ) -> None:
        """Keep `new` first, if the rename replaces it. `loses`: an undo is to reverse the rename."""
        with self._lock, nullcontext() if self.journals_first else self._ledger.optional():
            self._changes()
            if exchange or not self._renames.is_draft(old):
                self._renames.announce(old, new, source, exchange=exchange, loses=loses, is_output=is_output)
                return
            self.keep(old, "delete", source)
            if not os.path.lexists(new):
                self.creating(new, source)

    def revive(self, path: str, mark: int, *, absent: bool = False) -> None:
        """The file that a change set knows by `mark` is about to be created at `path`.

        If it stays `absent`, that is where it would come back.
        """
        with self._lock:
            if (node := self._changes().find(path)) and (node.edits or node.children):
                self.checkpoint()  # what it did to the name so far was done to another file
            self._ledger.open().append({"type": "revived", "path": path, "mark": mark, "absent": absent})

    def note(self, kind: Literal["outward", "unasked"], words: str) -> None:
        with self._lock, self._ledger.optional():
            if words not in (notes := self._summary.notes[kind]) and len(notes) < _NOTES:
                notes.append(words)
                self._ledger.notes.append({"type": kind, "words": words})
                if kind == "outward":  # the other kind matters only once something changes
                    self._ledger.open()

    def watch_git(self, git_dir: str, syscall: Any, *, index: bool, is_new: bool = False) -> None:
        """A repository's refs, and perhaps its index, are about to change. Raises CannotKeep."""
        with self._lock:
            self._changes()
            self._touches.note_change(syscall)
            try:
                self.git.before_refs(git_dir, is_new=is_new)
                if index:
                    self.git.before_index(git_dir)
            except (OSError, CorralError) as error:
                raise CannotKeep.after(error) from None

    # How it leaves things

    @property
    def is_settled(self) -> bool:
        return not (self._touches.pending or self._renames.waiting or self.git.is_watching)

    @property
    def is_bulky(self) -> bool:
        """Whether so many files are pending that settling them would slow the command."""
        return len(self._touches.pending) > 10 * SETTLED_AT_ONCE

    def settle(self, has_returned: Callable[[Any, float], bool]) -> None:
        """Between syscalls. See `Touches.settle`."""
        with self._lock, self._ledger.optional():
            self._changes()
            now = time.monotonic_ns()
            self._renames.expire(now)
            self._touches.settle(has_returned, now)
            self._ledger.write_overdue(now)
            if self._ledger.writer and (self._touches.pending or self.git.is_watching):
                self._ledger.writer.heartbeat()

    def set_background(self, is_background: Callable[[Any], bool]) -> bool:
        with self._lock:
            return self._touches.authors.set_background(is_background)

    def settle_git(self, if_last_change: int | None = None) -> None:
        with self._lock:
            if if_last_change in (None, self.last_change):
                self.git.settle()

    def settle_path(self, path: str) -> None:
        """Before a question: what happens to the file while that is open is somebody else's doing."""
        with self._lock, self._ledger.optional():
            node = self._changes().find(path)
            if node and node in self._touches.pending and not may_be_written(path):
                self._touches.settle_one(node, with_text=False)

    def publish(self) -> bool:
        """Let the judge see what the step has made, edited and moved so far. False if that is nothing."""
        with self._lock:
            self._changes()
            return self._ownership.publish(self._touches.take_unpublished(self._still_written))

    def checkpoint(self) -> None:
        """Settle every path and forget it, so that a long undo runs in little memory."""
        with self._lock:
            self._settle_all()
            self.publish()
            self._summary.add(self._ledger.changes)
            self._ledger.clear()
            self._touches.clear()

    def _settle_all(self) -> None:
        self._changes()
        with self._ledger.optional():
            self._renames.rejoin_saves()
        self._touches.settle_all()

    def finish(self, *, refused: bool = False, failed: bool = False) -> tuple[str | None, str]:
        """Returns the step's id if it has an entry, and what to say if there was no room for it.

        One that `failed` half-way, or whose journal lacks lines, is left as a kill would leave it.
        """
        with self._lock:
            touches, ledger = self._touches, self._ledger
            paths = {node.path: node for node in touches.pending if not node.is_displaced}
            self.held = {path: paths[path] for path in self._still_written(paths)} if paths else {}
            self.git.settle(at_end=True)
            self._settle_all()
            touches.pending = dict.fromkeys(self.held.values())
            self.publish()
            touches.pending, self._renames.waiting = {}, []
            self._ownership.index.close()
            self._summary.add(ledger.changes, astray=refused)
            if (writer := ledger.writer) is None:
                return None, ledger.warning
            summary = self._summary.finished(self.git, refused=refused, held=bool(self.held))
            if not (summary["changed"] or summary["outward"] or self.held or writer.holds_copy):
                ledger.writer = None
                writer.discard()
                return None, ledger.warning
            notice = ""
            with self._ledger.optional():  # the journal alone is enough for an undo
                if failed or ledger.warning:
                    writer.sync()
                else:
                    writer.seal(summary)
                notice = writer.account()
            self.release_closed()
            return writer.entry.id, ledger.warning or notice

    def release_closed(self, *, all_over: bool = False) -> None:
        """After `finish`: what the step's processes wrote to the files that they held is its doing too."""
        with self._lock:
            still_open = self._still_written(self.held) if self.held and not all_over else set()
            closed = self.held.keys() - still_open
            for path in closed:
                node = self.held.pop(path)
                with self._ledger.optional():
                    left, found = node.edits[-1].after, state_if_reachable(path)
                    if left and found and found.inode == left.inode and found.stamp != left.stamp:
                        self._touches.note_after(node, found, with_text=True)
            if closed:
                provenance.note_closed(closed)
            if self._ledger.writer and not self.held:
                self._ledger.writer.release()
                self._ledger.writer = None

"""Writes one step while it runs.

It is told of each change before the syscall, with the host's path, and keeps what that would displace.
No syscall says when the writing is over, so a path is pending until `settle` finds it closed and notes
its state. Whatever differs from that state later is somebody else's work.
"""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from threading import RLock
from typing import Any, Literal, NamedTuple

from corral.base import diagnostics
from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store import provenance
from corral.store.provenance import Origin
from corral.timeline import databases, state
from corral.timeline.changeset import Author, ChangeSet, Edit, How, Kind, Node
from corral.timeline.recording import ownership
from corral.timeline.recording.copies import Copies
from corral.timeline.recording.git_watch import GitWatch
from corral.timeline.recording.ownership import Ownership
from corral.timeline.recording.renames import Announced, Rename
from corral.timeline.recording.summary import Summary
from corral.timeline.state import UNREAD, State
from corral.timeline.trash import content
from corral.timeline.trash.layout import TREE, Tier
from corral.timeline.trash.lines import Record
from corral.timeline.trash.writer import CannotKeep, Writer

_NOTES = 50
# The command's next syscall waits for this many.
_SETTLED_AT_ONCE = 100
# Changes closer together than this need not each wake the thread that settles them.
_BURST_NS = 10**7
# How long the line of a creation may wait.
_UNWRITTEN_NS = 2 * 10**9
# The text that a step leaves is kept for diffs and merges: this many files at once, the rest at its end.
_EARLY_TEXTS = 200


class Source(NamedTuple):
    """Who makes a change, and where."""

    # Handed back to the `has_returned` of `settle`.
    syscall: Any = None
    # The build output that the path is or lies in.
    output: str = ""
    # git checks out a person's files and an undo restores them, so neither makes a file the agent's.
    authors: bool = True
    by_git: bool = False
    in_git_folder: bool = False


class _Touch:
    """What a running step knows of a path beyond its change set."""

    __slots__ = ("is_made", "origin", "syscall", "time")

    def __init__(self, origin: Origin | None, *, is_made: bool = False) -> None:
        self.origin = origin
        self.is_made = is_made
        self.syscall: Any = None
        self.time = 0


class Recorder:
    """Any thread may call it. It opens an entry only once there is something to write."""

    def __init__(
        self,
        header: Callable[[], Record],
        policy: Policy,
        still_written: Callable[[Collection[str]], set[str]] = lambda _: set(),
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        """`still_written` picks the files that the step's processes hold open for writing."""
        self._header, self._limits, self._still_written = header, policy.trash, still_written
        self._on_change = on_change
        self._lock = RLock()
        self._writer: Writer | None = None
        self._author = Author()
        self._ownership = Ownership()
        self._summary = Summary()
        self._copies = Copies(self._open)
        self._renames = Announced()
        self.git = GitWatch(policy.scope, self._open)
        # A creation loses nothing, so its line can wait. Temporary files then never get one.
        self.defers_creations = True
        self.last_change = 0
        self.last_syscall: Any = None
        # The files that were still being written when the step ended.
        self.held: dict[str, Node] = {}
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._changes = ChangeSet()
        self._touches: dict[Node, _Touch] = {}
        self._pending: dict[Node, None] = {}
        self._unwritten: dict[Node, None] = {}
        self._unpublished: dict[Node, None] = {}
        # For each name that a file was renamed away from, that file. Editors save that way.
        self._vacated: dict[Node, Node] = {}
        self._unkept: set[Node] = set()

    # What the step has done so far

    def made(self, path: str) -> bool:
        """Whether it created the file, and nobody else has changed it since."""
        with self._lock:
            self._confirm_moves()
            node = self._changes.find(path)
            if node is None or not (touch := self._touches.get(node)) or not touch.is_made:
                return False
            return node.edits[-1].is_open or self._is_as_left(node.edits[-1], state.at(path))

    def origin(self, path: str) -> str:
        """Where `path` was when the step began."""
        with self._lock:
            self._confirm_moves()
            node, rest = self._changes.nearest(path)
            return node.origin.rstrip("/") + rest

    def touched(self, path: str) -> bool:
        with self._lock:
            self._confirm_moves()
            return self._changes.find(path) in self._touches

    def lies_in_whole(self, path: str) -> bool:
        """Whether it lies in a new folder whose content is not listed."""
        with self._lock:
            self._confirm_moves()
            node: Node | None = self._changes.nearest(path.rpartition("/")[0] or "/")[0]
            while node and not (node.edits and node.edits[-1].how == "whole"):
                node = node.parent
            return node is not None

    # What it is about to do

    def creating(self, path: str, source: Source, *, whole: bool = False) -> None:
        with self._lock, _optional():
            self._confirm_moves()
            node = self._changes.at(path)
            edit, touch = node.edits[-1] if node.edits else None, self._touches.get(node)
            # A file that takes the place of one set aside, or renamed away, is a new version of that.
            is_made = source.authors and not (
                touch and not touch.is_made and (not edit or edit.how != "delete")
            )
            if is_made:
                touch = _Touch(None if source.output else Origin(time.time()), is_made=True)
            if edit and whole and edit.is_open and edit.packed_before:
                self._note_after(node, None)
            if edit and not whole and (edit.is_open or edit.after is None):
                self._reopen(node)
            elif not (edit and edit.is_open):
                tier = self._tier(source, Origin(time.time()))
                node.edits += (Edit(self._author, None, "whole" if whole else "create", tier, 0),)
                self._unwritten[node] = None
            self._touch(node, touch or _Touch(None), source)
            if not self.defers_creations:
                self._write_creations()

    def keep(self, path: str, how: How, source: Source) -> None:
        """Save a file, a symlink, or a folder without its content. Raises CannotKeep."""
        with self._lock:
            self._confirm_moves()
            node = self._changes.find(path)
            if node and node in self._pending and node.edits[-1].packed_before is None:
                self._touch(node, self._touches[node], source)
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

    def note_unkept(self, path: str, source: Source) -> None:
        """`keep` has failed. Should the change go ahead, an undo must not claim to have taken it back."""
        with self._lock, _optional():
            node, found = self._changes.at(path), state.at(path)
            if found and (node not in self._touches or node in self._unkept) and node not in self._pending:
                line = {"type": "before", "path": path, "how": "edit", "tier": self._tier(source, None)}
                self._append(line | {"state": found._replace(file="")})
                self._touch(node, _Touch(None), source)
                self._unkept.add(node)

    def drop_made(self, paths: Sequence[str], source: Source) -> bool:
        """A folder and its content are about to be deleted, if the step made them all."""
        with self._lock:
            if not all(map(self.made, paths)):
                return False
            for path in reversed(paths):
                if (
                    (node := self._changes.at(path)) in self._unwritten
                    and len(node.edits) == 1
                    and path != paths[0]
                ):
                    self._forget(node)
                else:
                    self.keep(path, "delete", source)
            return True

    def _keep(self, path: str, found: State, how: How, source: Source) -> None:
        node = self._changes.at(path)
        edit, touch = node.edits[-1] if node.edits else None, self._touches.get(node)
        if self._writer and found.links > 1:
            self._writer.unshare(found.inode)
        if node in self._unkept and node in self._pending:
            self._settle(node, with_text=False)
        if edit and touch and node not in self._unkept and (edit.is_open or self._is_as_left(edit, found)):
            self._reopen(node)
            first = edit.before
            needs_line = first is not None and first.size == UNREAD and how != "attributes"
        else:
            origin = (
                touch.origin if touch and not edit else None if edit else self._ownership.index.origin(path)
            )
            touch, needs_line = _Touch(origin), True
        if needs_line:
            tier, began = self._tier(source, touch.origin), time.monotonic_ns()
            if found.is_file and how != "attributes" and source.authors and tier in ("own", "work"):
                small = found.size <= provenance.LARGEST_HASHED
                found = found._replace(digest=state.digest(found) if small and how != "delete" else "")
                touch.origin = (touch.origin or Origin(None)).edited_from(found.digest)
            kept = self._copies.before(path, found, how, "work" if tier == "git" else tier)
            self._unkept.discard(node)
            self._append({"type": "before", "path": path, "how": how, "tier": tier, "state": kept}, began)
            if source.output and how == "delete":
                self._summary.emptied.add(source.output)
            self.git.checkout = self.git.checkout or source.by_git
        self._touch(node, touch, source)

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
        with self._lock, _optional():
            status = os.lstat(old)
            if self._is_draft(old) and not (exchange or stat.S_ISDIR(status.st_mode)):
                self.keep(old, "delete", source)
                if not os.path.lexists(new):
                    self.creating(new, source)
                return
            node = self._changes.find(old)
            origin = (
                self._touches[node].origin
                if node and node in self._touches
                else self._ownership.index.origin(old)
            )
            if (
                stat.S_ISREG(status.st_mode)
                and status.st_size <= state.LARGEST_TEXT
                and source.authors
                and not is_output
            ):
                blob = state.digest(state.of_status(status)._replace(file=old))
                origin = (origin or Origin(None)).edited_from(blob)
            line = {"type": "moving", "path": old, "to": new, "inode": status.st_ino}
            line |= {
                "exchange": exchange,
                "loses": loses or exchange,
                "folder": stat.S_ISDIR(status.st_mode),
                "into_output": bool(source.output),
            }
            self._renames.add(Rename(line, self._note_change(source.syscall), origin, is_output))
            self._open().append(line)

    def _is_draft(self, path: str) -> bool:
        """Whether the step created the file, so that renaming it only puts content somewhere else.

        That includes git's temporary files, which do not count as made.
        """
        self._confirm_moves()
        node = self._changes.find(path)
        if node and node in self._pending and node not in self._vacated and len(node.edits) == 1:
            return node.edits[0].packed_before is None or self.made(path)
        return self.made(path)

    def take_tree(self, path: str, sizes: list[int], tier: Tier, source: Source) -> None:
        """Keep a whole folder by moving it into the trash. Raises CannotKeep, or OSError."""
        with self._lock:
            writer, size = self._open(), sum(sizes)
            writer.check_room(size, tier, max(sizes, default=0))
            self.keep(path, "delete", source)
            name = f"{writer.new_name(tier)}-{size}{TREE}"
            writer.append({"type": "tree", "path": path, "file": name, "tier": tier})
            folder, _, last = path.rpartition("/")
            with state.opened(folder or "/", os.O_PATH) as fd:
                os.rename(last, writer.path(name), src_dir_fd=fd)
            writer.count_tree(size, tier)
            self._summary.add_tree(len(sizes), tier)

    def has_touched_inside(self, folder: str) -> bool:
        with self._lock:
            self._confirm_moves()
            node = self._changes.find(folder)
            return bool(node and node.children)

    def revive(self, path: str, mark: int, *, absent: bool = False) -> None:
        """The file that a change set knows by `mark` is about to be created at `path`.

        If it stays `absent`, that is where it would come back.
        """
        with self._lock:
            self._confirm_moves()
            self._open().append({"type": "revived", "path": path, "mark": mark, "absent": absent})

    def note(self, kind: Literal["outward", "unasked"], words: str) -> None:
        with self._lock, _optional():
            if words not in (notes := self._summary.notes[kind]) and len(notes) < _NOTES:
                self._open().append({"type": kind, "words": words})
                notes.append(words)

    def watch_git(self, git_dir: str, syscall: Any, *, index: bool, is_new: bool = False) -> None:
        """A repository's refs, and perhaps its index, are about to change. Raises CannotKeep."""
        with self._lock:
            self._confirm_moves()
            self._note_change(syscall)
            try:
                self.git.before_refs(git_dir, is_new=is_new)
                if index:
                    self.git.before_index(git_dir)
            except (OSError, CorralError) as error:
                raise CannotKeep.after(error) from None

    def settle_git(self, if_last_change: int | None = None) -> None:
        with self._lock:
            if if_last_change in (None, self.last_change):
                self.git.settle()

    # How it leaves things

    @property
    def is_settled(self) -> bool:
        return not (self._pending or self._renames.waiting or self.git.is_watching)

    @property
    def is_bulky(self) -> bool:
        """Whether so many files are pending that settling them would slow the command."""
        return len(self._pending) > 10 * _SETTLED_AT_ONCE

    def settle(self, has_returned: Callable[[Any, float], bool]) -> None:
        """Note each pending file that is closed, if the syscall (of that age) that touched it is over."""
        with self._lock, _optional():
            self._confirm_moves()
            now = time.monotonic_ns()
            self._renames.expire(now)
            for node in list(islice(self._pending, _SETTLED_AT_ONCE)):
                touch = self._touches[node]
                if not has_returned(touch.syscall, (now - touch.time) / 1e9):
                    break
                if _may_be_written(node.path):
                    self._pending[node] = self._pending.pop(node)  # behind the others
                else:
                    self._settle(node, with_text=self._copies.texts < _EARLY_TEXTS)
            if self._unwritten and now - self._touches[next(iter(self._unwritten))].time > _UNWRITTEN_NS:
                self._write_creations()
            if self._writer and (self._pending or self.git.is_watching):
                self._writer.heartbeat()

    def settle_path(self, path: str) -> None:
        """Before a question: what happens to the file while that is open is somebody else's doing."""
        with self._lock, _optional():
            if (node := self._changes.find(path)) and node in self._pending and not _may_be_written(path):
                self._settle(node, with_text=False)

    def _settle(self, node: Node, *, with_text: bool) -> None:
        del self._pending[node]
        try:
            found = None if node.is_displaced else state.at(node.path)
        except OSError:  # its folder has been closed, so the edit stays open
            return
        edit = node.edits[-1]
        came_and_went = found is None and edit.packed_before is None and len(node.edits) == 1
        if not (came_and_went and node in self._unwritten) and edit.is_open:
            self._note_after(node, found, with_text=with_text)
        if came_and_went and self._touches[node].is_made:
            self._forget(node)

    def _forget(self, node: Node) -> None:
        for table in (self._pending, self._unwritten, self._unpublished, self._touches):
            table.pop(node, None)
        self._changes.forget(node)

    def _note_after(self, node: Node, found: State | None, *, with_text: bool = False) -> None:
        edit = node.edits[-1]
        if found and found.is_file:
            found = self._copies.after(found, edit.before, with_text=with_text and edit.tier != "output")
        self._append({"type": "after", "path": node.path, "state": found})

    def _is_as_left(self, edit: Edit, found: State | None) -> bool:
        left = edit.after
        if left and found and left.stamp == found.stamp:
            return True
        return state.same_content(left, found)

    def publish(self) -> bool:
        """Let the judge see what the step has made, edited and moved so far. False if that is nothing."""
        with self._lock:
            self._confirm_moves()
            nodes = {node.path: node for node in self._unpublished if not node.is_displaced}
            written = self._still_written([path for path, node in nodes.items() if node in self._pending])
            rows = [
                ownership.row(
                    path,
                    self._touches[node].origin,
                    node.edits[-1] if node.edits else None,
                    is_written=path in written,
                )
                for path, node in nodes.items()
            ]
            # Those that are pending may change again.
            self._unpublished = {node: None for node in self._unpublished if node in self._pending}
            return self._ownership.publish(rows)

    def checkpoint(self) -> None:
        """Settle every path and forget it, so that a long undo runs in little memory."""
        with self._lock:
            self._settle_all()
            self.publish()
            self._summary.add(self._changes)
            # The collector seldom looks for cycles while a large plan is in memory.
            for node in list(self._changes.nodes()):
                node.children = None
            self._start_afresh()

    def _settle_all(self) -> None:
        self._confirm_moves()
        with _optional():
            for slot, file in self._vacated.items():
                self._rejoin(slot, file)
        for node in list(self._pending):
            with _optional():
                self._settle(node, with_text=True)
        for node in self._touches:
            left = node.edits[-1].after if node.edits and node.edits[-1].tier != "output" else None
            if left and left.is_file and left.size != UNREAD and not (left.digest or left.file):
                with _optional():
                    if (found := _state_if_reachable(node.path)) and found.stamp == left.stamp:
                        self._note_after(node, found, with_text=True)

    def _rejoin(self, slot: Node, file: Node) -> None:
        """A file was renamed away and deleted, and a new one took its name. That was one edit."""
        if not (len(slot.edits) == 1 and file.edits) or slot.is_displaced or slot.home or file.is_displaced:
            return
        path, touch = slot.path, self._touches[slot]
        is_ours = slot in self._pending or self._is_as_left(slot.edits[0], state.at(path))
        if is_ours and file.edits[-1].packed_before and not os.path.lexists(file.path):
            for node in (file, slot):
                self._pending.pop(node, None)
                self._note_after(node, None)
            self._append({"type": "revived", "path": path, "mark": file.mark})
            self._append({"type": "before", "path": path, "how": "create", "tier": "own", "state": None})
            self._touch(file, touch, Source())

    def finish(self, *, refused: bool = False) -> tuple[str | None, str]:
        """Returns the step's id if it has an entry, and what to say if that has pushed others out."""
        with self._lock:
            paths = {node.path: node for node in self._pending if not node.is_displaced}
            self.held = {path: paths[path] for path in self._still_written(paths)} if paths else {}
            self.git.settle(at_end=True)
            self._settle_all()
            self._pending = dict.fromkeys(self.held.values())
            self.publish()
            self._pending, self._renames = {}, Announced()
            self._ownership.index.close()
            self._summary.add(self._changes, astray=refused)
            writer, notice = self._writer, ""
            if writer is None:
                return None, ""
            summary = self._summary.finished(self.git, refused=refused, held=bool(self.held))
            if not (summary["changed"] or summary["outward"] or self.held or writer.holds_copy):
                self._writer = None
                writer.discard()
                return None, ""
            with _optional():  # the journal alone is enough for an undo
                writer.seal(summary)
                notice = writer.account()
            self.release_closed()
            return writer.entry.id, notice

    def release_closed(self, *, all_over: bool = False) -> None:
        """After `finish`: what the step's processes wrote to the files that they held is its doing too."""
        with self._lock:
            closed = self.held.keys() - (
                set() if all_over or not self.held else self._still_written(self.held)
            )
            for path in closed:
                node = self.held.pop(path)
                with _optional():
                    left, found = node.edits[-1].after, _state_if_reachable(path)
                    if left and found and found.inode == left.inode and found.stamp != left.stamp:
                        self._note_after(node, found, with_text=True)
            if closed:
                provenance.note_closed(closed)
            if self._writer and not self.held:
                self._writer.release()
                self._writer = None

    # The journal

    def _open(self) -> Writer:
        if self._writer is None:
            self._writer = Writer(self._header(), self._limits)
            self._author.folder = self._writer.entry.folder
        self._write_creations()
        return self._writer

    def _write_creations(self) -> None:
        if self._unwritten and self._writer is None:
            self._open()
        for node in list(self._unwritten):
            assert self._writer
            edit = node.edits[-1]
            line = {"type": "before", "path": node.path, "how": edit.how, "tier": edit.tier, "state": None}
            self._writer.append(line, self._touches[node].time)
            del self._unwritten[node]

    def _append(self, line: Record, moment: int = 0) -> Node:
        self._open().append(line, moment)
        return self._changes.apply(line, self._author)

    def _reopen(self, node: Node) -> None:
        if not node.edits[-1].is_open:
            self._append({"type": "again", "path": node.path})

    def _touch(self, node: Node, touch: _Touch, source: Source) -> None:
        touch.syscall, touch.time = source.syscall, self._note_change(source.syscall)
        self._touches[node] = touch
        self._pending.pop(node, None)  # the oldest come first
        self._pending[node] = None
        if source.authors:
            self._unpublished[node] = None
        else:
            self._unpublished.pop(node, None)

    def _note_change(self, syscall: Any) -> int:
        last, self.last_change, self.last_syscall = self.last_change, time.monotonic_ns(), syscall
        if self.last_change - last > _BURST_NS:
            self._on_change()
        return self.last_change

    def _tier(self, source: Source, origin: Origin | None) -> Kind:
        if source.in_git_folder or source.output:
            return "git" if source.in_git_folder else "output"
        return "own" if origin and origin.made_in_last_day else "work"

    def _confirm_moves(self) -> None:
        if self._renames.waiting:
            for rename in self._renames.happened():
                self._follow(rename)

    def _follow(self, move: Rename) -> None:
        old, new = move.line["path"], move.line["to"]
        line, replaces = move.line | {"type": "moved"}, self._changes.find(new) in self._touches
        with _optional():
            self._open().append(line, move.time)
        line.setdefault("t", move.time)
        node = self._changes.apply(line, self._author)
        touch = self._touches.setdefault(node, _Touch(move.origin))
        if not move.from_output:
            self._ownership.renamed(old, new, is_made=touch.is_made)
        elif not line["into_output"] and touch.origin is None and not replaces:
            self._ownership.promoted(new)
        if move.line["exchange"] or touch.is_made:
            self._unpublished |= dict.fromkeys(n for n in self._changes.nodes(node) if n in self._touches)
        elif not line["folder"]:
            self._vacated[slot := self._changes.at(old)] = node
            self._touches[slot] = _Touch(move.origin)


@contextmanager
def _optional() -> Iterator[None]:
    """For a line whose absence loses nothing that was there before."""
    try:
        yield
    except (OSError, CorralError, CannotKeep) as error:
        diagnostics.note("cannot write to the timeline", error=str(error))


def _state_if_reachable(path: str) -> State | None:
    with suppress(OSError):
        return state.at(path)
    return None


def _may_be_written(path: str) -> bool:
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(path).st_mode):
            with state.opened(path) as fd:
                return content.may_have_writers(fd)
    return False

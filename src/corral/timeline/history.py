"""The steps of a workspace, and the change set of any choice of them."""

import hashlib
import heapq
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from corral.base.errors import CorralError
from corral.timeline import completion, disk, state, unseen_moves
from corral.timeline.changeset import Author, ChangeSet, KeptInTree, Node
from corral.timeline.recording.authors import BACKGROUND
from corral.timeline.recording.summary import Summary
from corral.timeline.state import State
from corral.timeline.trash import journal, layout, lines, version1
from corral.timeline.trash.layout import Entry
from corral.timeline.trash.lines import Record

SEE_TIMELINE = "`corral timeline` lists the steps."
# Marks a step of which only some was taken back.
PARTLY = "partly"
_SHORTEST_PREFIX = 4
# How many earlier steps may still have been running when a range begins.
_OVERLAPPING = 100
# Where nobody could note how a step left a file, a change this soon after its last line is the step's.
_GRACE_NS, _TOOL_GRACE_NS = 10**9, 3 * 10**9


class Step(Author):
    """One command, one tool call, or a stretch of a background process's work."""

    # Whether it is what `without_background` has left of a step.
    is_partial = False

    def __init__(self, entry: Entry) -> None:
        super().__init__(entry.id, entry.folder, is_chosen=False)
        self.entry = entry
        self._moves: dict[int, unseen_moves.Outcome] = {}

    @cached_property
    def header(self) -> Record:
        return self.entry.header()

    @property
    def command(self) -> str:
        return str(self.header.get("command", "(damaged)"))

    @property
    def workspace(self) -> str:
        return str(self.header.get("workspace", "/"))

    @property
    def conversation(self) -> str:
        return str(self.header.get("conversation", ""))

    @property
    def time(self) -> float:
        return time.time() - self.entry.age()

    @property
    def is_foreground(self) -> bool:
        if self.header.get("background"):
            return False
        own = self.without_background()
        return own is self or bool(own.summary["changed"] or own.summary["outward"])

    def without_background(self) -> "Step":
        is_shared = self.entry.has(BACKGROUND) and not self.entry.has("evicted")
        return _CommandsPart(self.entry) if is_shared else self

    @property
    def marks(self) -> tuple[str, list[str]]:
        """An undo's or a rewind's: the mark that it gave to the steps that it took back, and their ids."""
        undoes = self.header.get("undoes")
        name, ids = self.header.get("marks") or ("undone", [undoes] if undoes else [])
        return name, ids

    @property
    def is_tool(self) -> bool:
        return bool(self.header.get("tool"))

    @property
    def is_version1(self) -> bool:
        return self.header.get("format") == 1

    @property
    def status(self) -> str:
        for mark in ("rewound", "undone", "evicted"):
            if self.entry.has(mark):
                return mark
        if self.entry.has("summary"):
            return "kept"
        return "running" if self.entry.in_use() else "interrupted"

    @property
    def is_taken_back(self) -> bool:
        return self.status in ("undone", "rewound") and not self.entry.has(PARTLY)

    @cached_property
    def summary(self) -> Record:
        """See `summary`. That of an unfinished step is worked out from its journal."""
        if stored := journal.summary(self.entry):
            first = [["modified", name, ""] for name in stored["names"]]
            old = {"changed": stored["lost"], "count": stored["files"], "git_changes": stored["git"]}
            return {"first": first, "output": 0, "outward": [], "unasked": [], **old, **stored}
        composed, summary = compose([self], alone=True), Summary()
        summary.add(composed.changeset)
        git = [loss for line in composed.git for loss in line.record.get("losses", ["whatever git changed"])]
        found = summary.finished() | {"git": git, "git_changes": git, "outward": composed.outward}
        doubtful = bool(git or composed.gaps)
        return found | {
            "changed": found["changed"] or doubtful or composed.git,
            "lost": found["lost"] or doubtful,
        }

    def records(self) -> Iterator[Record]:
        if self.is_version1:
            return version1.records(self.entry)
        found = journal.records(self.entry)
        return found if self.entry.has("summary") else unseen_moves.with_tried(found)

    def outcome_of(self, move: Record) -> unseen_moves.Outcome:
        if move["t"] not in self._moves:
            later = since(self)[1:]
            self._moves[move["t"]] = unseen_moves.outcome(move, lambda: _in_order(later))
        return self._moves[move["t"]]

    @cached_property
    def last_moment(self) -> int:
        grace = _TOOL_GRACE_NS if self.is_tool else _GRACE_NS
        return os.stat(f"{self.folder}/journal").st_mtime_ns + grace

    @cached_property
    def _left(self) -> version1.Left:
        return version1.Left(self.entry)

    def has_left(self, path: str, found: State) -> bool:
        if self.is_version1 and self.entry.has("summary"):
            left = self._left
            if left.expected.get(path) and found.is_file:
                with suppress(OSError), state.reading(found) as fd, open(fd, "rb", closefd=False) as file:
                    return bool(hashlib.file_digest(file, "sha256").hexdigest() == left.expected[path])
            if path not in left.expected:
                size = found.size if found.is_file else len(os.fsencode(found.digest))
                is_noted = (size, found.mtime) in left.stamps or (found.inode, found.mode) in left.modes
                return is_noted or (found.is_folder and found.ctime <= self.last_moment)
        return found.ctime <= self.last_moment


class _CommandsPart(Step):
    """A step without the work of the processes that its command left running."""

    is_partial = True

    def without_background(self) -> Step:
        return self

    def records(self) -> Iterator[Record]:
        left_out = set((lines.first_of(f"{self.folder}/{BACKGROUND}") or {}).get("paths", ()))
        return (
            line for line in super().records() if "git" in line["type"] or line.get("path") not in left_out
        )

    @cached_property
    def summary(self) -> Record:
        whole, changeset, part = Step(self.entry).summary, compose([self], alone=True).changeset, Summary()
        firsts = ((node, node.edits[0]) for node in changeset.nodes() if node.edits)
        part.emptied.update(
            node.path for node, edit in firsts if (edit.tier, edit.how) == ("output", "delete")
        )
        part.add(changeset, astray=whole.get("refused", False))
        found = part.finished()
        return whole | {
            "changed": whole["changed"] and bool(found["changed"] or whole["git_changes"]),
            "lost": whole["lost"] and bool(found["lost"] or whole["git"]),
        }


def steps(workspace: str | None) -> Iterator[Step]:
    """Newest first. An entry without a journal is on its way out."""
    return (Step(entry) for entry in _begun(layout.entries(workspace)) if entry.has("journal"))


def _begun(entries: Iterable[Entry]) -> Iterator[Entry]:
    return (entry for entry in entries if not entry.is_blank())


def named(word: str) -> Step | None:
    """The step with that id, in any workspace. The start of an id will do."""
    fitting = []
    for entry in layout.entries():
        if entry.id == word:
            return Step(entry)
        fitting += [entry] if len(word) >= _SHORTEST_PREFIX and entry.id.startswith(word) else []
    if len(fitting) > 1:
        raise CorralError(f"{word} starts {len(fitting)} ids", SEE_TIMELINE)
    return Step(fitting[0]) if fitting else None


def since(first: Step) -> list[Step]:
    """That step and all later ones of its workspace, oldest first."""
    later = takewhile(lambda entry: entry.time_ns > first.entry.time_ns, _siblings(first))
    return [first, *map(Step, _begun(reversed(list(later))))]


def _siblings(step: Step) -> Iterator[Entry]:
    return (entry for entry in layout.entries() if entry.workspace_key == step.entry.workspace_key)


def foreground(workspace: str) -> Iterator[Step]:
    """The steps that a bare undo or rewind chooses among, by when their commands were started.

    A server that was started in the morning is not the last command just because it wrote last.
    """
    waiting: list[tuple[int, int, Step]] = []
    for step in steps(workspace):
        while waiting and -waiting[0][0] >= step.entry.time_ns:
            yield heapq.heappop(waiting)[2]
        if not (step.header.get("background") or step.header.get("undoes")):
            started = step.header.get("started", step.entry.time_ns)
            heapq.heappush(waiting, (-started, -step.entry.time_ns, step.without_background()))
    yield from (step for *_, step in sorted(waiting))


class GitLine(NamedTuple):
    step: Step
    # The repository's git folder.
    node: Node
    record: Record


class Composed(NamedTuple):
    chosen: Sequence[Step]
    changeset: ChangeSet
    git: list[GitLine]
    # What the chosen steps, and those after them, did that cannot be taken back.
    outward: list[str]
    # What is missing from the record: a path, why, and whether it is only build output.
    gaps: list[tuple[str, str, bool]]


def compose(chosen: Sequence[Step], *, alone: bool = False, horizon: int | None = None) -> Composed:
    """The change set of steps that are given oldest first.

    Unless `alone`, the later steps are followed too, or the first `horizon` of them.
    """
    followed = {step.entry: type(step)(step.entry) for step in chosen}
    for step in followed.values():
        step.is_chosen = True
    composed = Composed(list(followed.values()), ChangeSet(), [], [], [])
    if not alone:
        later = [step for step in since(chosen[0])[:horizon] if step.entry not in followed]
        followed |= {step.entry: step for step in (*_overlapping(chosen[0]), *_without_round_trips(later))}
    for step, line in _in_order(sorted(followed.values(), key=lambda step: step.entry.time_ns)):
        _follow(composed, step, line)
    for step in composed.chosen:
        size = (journal.summary(step.entry) or {}).get("journal", 0)
        if step.entry.has("evicted"):
            composed.gaps.append((f"step {step.id}", "it was evicted from the trash", False))
        elif not step.header or os.path.getsize(f"{step.folder}/journal") < size:
            composed.gaps.append(_damage(step))
    completion.complete(composed.changeset)
    return composed


def _without_round_trips(later: list[Step]) -> list[Step]:
    """A rewind and its reversal leave every name as it was, but not on the file that the journals know."""
    left = {step.id: step for step in later}
    for step in reversed(later):
        reversed_ones = [left.get(each) for each in step.marks[1]] if step.id in left else []
        if reversed_ones and all(each and each.marks[1] and each.is_taken_back for each in reversed_ones):
            for gone in (step.id, *step.marks[1]):
                del left[gone]
    return [step for step in later if step.id in left]


def _overlapping(first: Step) -> list[Step]:
    earlier = (entry for entry in _siblings(first) if entry.time_ns < first.entry.time_ns)
    found = []
    with suppress(OSError):
        # The file system's clock is the coarser one.
        began = first.header["began"][0] - 0.02 if "began" in first.header else 0
        for entry in _begun(islice(earlier, _OVERLAPPING)):
            found += [Step(entry)] if os.path.getmtime(f"{entry.folder}/journal") >= began else []
    return found


def _in_order(followed: list[Step]) -> Iterator[tuple[Step, Record]]:
    """The lines of all journals by their times. Only those of steps that ran together are open at once."""
    heap: list[tuple[int, int, Record | None, Iterator[Record]]] = [
        (step.entry.time_ns, number, None, step.records()) for number, step in enumerate(followed)
    ]
    while heap:
        moment, number, line, rest = heapq.heappop(heap)
        if line:
            yield followed[number], line
        if following := next(rest, None):
            heapq.heappush(heap, (following.get("t", moment), number, following, rest))


def _damage(step: Step) -> tuple[str, str, bool]:
    return f"{step.folder}/journal", "it is damaged, so some of the step may stay", False


def _follow(composed: Composed, step: Step, line: Record) -> None:
    changeset, first = composed.changeset, composed.chosen[0]
    match line["type"]:
        case "moved" | "revived":
            changeset.apply(line, step)
        case "intended" if step.outcome_of(line) == "moved":
            changeset.apply(line | {"type": "moved"}, step)
        case "intended" if step.outcome_of(line) == "vanished":
            if edit := changeset.at(line["path"]).edit_by(step):
                edit.packed_after = None
        case "before" | "after" | "again":
            is_later = not step.is_chosen and step.entry.time_ns > first.entry.time_ns
            if not is_later or ((node := changeset.find(line["path"])) and node.edits):
                node = changeset.apply(line, step)
                if "others" in line and (edit := node.edit_by(step)):
                    versions = (State(*each) for each in (line["state"], *line["others"]))
                    step.foreseen[edit] = [
                        each._replace(file=each.file and f"{step.folder}/{each.file}") for each in versions
                    ]
        case "outward" if step.entry.time_ns >= first.entry.time_ns and line["words"] not in composed.outward:
            composed.outward.append(line["words"])
        case "tree" if step.is_chosen:
            _unfold(composed, step, line)
        case "git" if step.is_chosen:
            composed.git.append(GitLine(step, changeset.at(line["path"]), line))
        case "git-start" if step.is_chosen and (step.entry.has(line["file"])):
            composed.git.append(GitLine(step, changeset.at(line["path"]), line))
        case "damaged" if step.is_chosen and _damage(step) not in composed.gaps:
            composed.gaps.append(_damage(step))


def _unfold(composed: Composed, step: Step, line: Record) -> None:
    """A folder that was kept whole stands for the deletion of each thing in it."""
    top, time = f"{step.folder}/{line['file']}", line["t"]
    try:
        for folder, entries in groupby(disk.below(top), lambda found: os.path.dirname(found.path)):
            shared = os.fsencode(folder)
            for found in entries:
                node = composed.changeset.at(line["path"] + found.path[len(top) :])
                node.edits += (KeptInTree(step, shared, node.name, line["tier"], time),)
    except OSError:
        # In an unfinished step, the rename may never have happened.
        if step.entry.has("summary"):
            composed.gaps.append((line["path"], "it was evicted from the trash", line["tier"] == "output"))

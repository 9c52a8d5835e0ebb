"""Undo and rewind: choose the steps, and take them back on the record."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from corral.base import locations, text
from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store.audit.append import Log
from corral.store.files import locked
from corral.timeline import changes, completion, history
from corral.timeline.changeset import Node
from corral.timeline.history import PARTLY, SEE_TIMELINE, Step
from corral.timeline.recording.recorder import Recorder
from corral.timeline.rewinding import repositories, restore, writers
from corral.timeline.rewinding.plan import Line, Plan, Wish
from corral.timeline.rewinding.restore import Restorer
from corral.timeline.trash.lines import Record

_LOGGED_PATHS = 20
_SEE_TRASH = "`corral trash` lists what can be undone."


class NothingToTakeBack(CorralError):
    """No step fits."""


class Range(NamedTuple):
    """At most one is set. Without any, it is the last foreground step."""

    first: str = ""
    since: float | None = None
    # Or "last".
    conversation: str = ""


def choose(asked: Range, policy: Policy, wish: Wish) -> list[Step]:
    """The steps of a range, oldest first. Raises CorralError if there are none."""
    workspace = policy.workspace
    if asked.first:
        return history.since(step_named(asked.first))
    if asked.since is not None:
        found = [step for step in history.steps(workspace) if step.time >= asked.since][::-1]
        none = "no step has changed anything since then"
    elif asked.conversation:
        found = [step for step in of_conversation(asked.conversation, workspace) if step.status != "rewound"]
        found, none = found[::-1], f"the conversation {asked.conversation} has no step to take back"
    else:
        return [latest(policy, wish)]
    if not any(step.summary["changed"] for step in found):
        raise CorralError(f"{none} in {text.short_path(workspace)}", SEE_TIMELINE)
    return found


def step_named(word: str) -> Step:
    if step := history.named(word):
        return step
    raise CorralError(f"there is no step {word}", SEE_TIMELINE)


def of_conversation(name: str, workspace: str) -> list[Step]:
    """Newest first. The start of an id will do, and "last" is the one that last changed something."""
    steps = [step for step in history.steps(workspace) if step.conversation]
    if name == "last":
        recent = (step for step in steps if step.is_foreground and step.summary["changed"])
        name = next((step.conversation for step in recent), "")
    known = {step.conversation for step in steps}
    if name and name not in known and len(fitting := [each for each in known if each.startswith(name)]) == 1:
        name = fitting[0]
    return [step for step in steps if step.conversation == name]


def latest(policy: Policy, wish: Wish) -> Step:
    """The last foreground step that has something to take back, or the last of all that has for the paths."""
    workspace, word = policy.workspace, "rewind" if wish.wholly else "undo"
    if wish.paths:
        return _latest_for_paths(workspace, wish, word)
    for step in history.foreground(workspace):
        taken_back = ("rewound",) if wish.wholly else ("rewound", "undone")
        if not step.summary["changed" if wish.wholly else "lost"]:
            continue
        if step.status in taken_back:
            # What was in its way may have gone, or may now be replaced.
            lines = list(Rewind([step], wish, policy).rehearse()) if step.entry.has(PARTLY) else []
            if lines and not any(line.falls_short for line in lines):
                return step
            continue
        # An undo may have left nothing of it, and a tool's call may have been refused.
        may_be_void = step.status == "undone" or step.entry.has(PARTLY) or step.is_tool
        if not (may_be_void or step.is_version1) or any(Rewind([step], wish, policy).rehearse()):
            return step
    raise NothingToTakeBack(f"nothing to {word} in {text.short_path(workspace)}", SEE_TIMELINE)


def _latest_for_paths(workspace: str, wish: Wish, word: str) -> Step:
    names = ", ".join(text.short_path(path, workspace) for path in wish.paths)
    for step in history.steps(workspace):
        changeset = history.compose([step], alone=True).changeset
        is_open = not step.header.get("undoes") and step.status not in ("undone", "rewound")
        if is_open and any(wish.covers(c.node) and (wish.wholly or c.loses) for c in changes.net(changeset)):
            return step
        origins = (node.origin.rstrip("/") + rest for node, rest in map(changeset.nearest, wish.paths))
        wish = wish._replace(paths=tuple({*wish.paths, *origins}))
    raise NothingToTakeBack(f"nothing to {word}: the trash has no such id or path: {names}", _SEE_TRASH)


class Rewind:
    """Go through `run`; afterwards `redo` is the id of the step that it was."""

    def __init__(self, steps: Sequence[Step], wish: Wish, policy: Policy) -> None:
        self.steps, self.first = steps, steps[0]
        if "workspace" not in self.first.header:
            raise CorralError(
                f"the trash's entry {self.first.id} is damaged",
                f"What is left of it lies in {self.first.folder}."
                f" `corral trash prune {self.first.id}` removes it.",
            )
        self.word = "rewind" if wish.wholly else "undo"
        # An undo is reversed as a whole: what it added was somebody's loss.
        self.wish = wish._replace(wholly=wish.wholly or bool(self.first.header.get("undoes")))
        self.workspace = self.first.workspace
        # The steps may be another workspace's, whose programs are no more to be trusted than this one's.
        scope = policy.scope._replace(allowed=(*policy.scope.allowed, self.workspace))
        limits = policy.trash._replace(max_file_size=policy.trash.max_size)
        self._policy = policy._replace(scope=scope, trash=limits)
        self._id = os.urandom(4).hex()
        self.redo: str | None = None
        self.notice = ""
        self.outward: list[str] = []
        # Whether a process that writes to one of the files keeps anything from being done.
        self.is_blocked = False

    def rehearse(self) -> Iterator[Line]:
        plan = self._plan(self._compose())
        if stopping := self._writers(plan):
            yield from stopping
            return
        yield from Restorer(plan, Recorder(dict, self._policy), self.workspace).rehearse()
        yield from plan.notes
        yield from repositories.restore(plan, self._policy.scope, self.workspace, None)

    def run(self) -> Iterator[Line]:
        log, done = Log(self._policy), Counter[str]()
        with locked(f"{locations.state_folder('trash')}/undo.lock"):
            log.append("undo", self._record())
            running = {step.id for step in self.steps if step.status == "running"}
            step = Recorder(self._header, self._policy)
            step.journals_first = True  # the next try must know all that this one did
            try:
                for line in self._restore(step):
                    done[line.what] += 1
                    yield line
                if not done["failed"]:
                    self._mark([each for each in self.steps if each.id not in running], done["newer"] > 0)
            finally:
                self.redo, self.notice = step.finish(failed=done["failed"] > 0)
            exit_code = int(bool(done["failed"] or done["newer"] or done["gone"]))
            log.append("outcome", {"id": self._id, "exit_code": exit_code, "steps": dict(done)})

    def _mark(self, steps: list[Step], has_conflicts: bool) -> None:
        for step in reversed(steps):
            step.entry.mark(PARTLY, bool(has_conflicts or self.wish.paths))
            if not self.wish.paths:
                _mark(step, self._mark_name, True)
        # To finish a later one now would bring back what these had done.
        chosen = {step.entry for step in self.steps}
        for later in history.since(self.first):
            if later.entry not in chosen and later.status in ("undone", "rewound"):
                later.entry.mark(PARTLY, False)

    def _restore(self, step: Recorder) -> Iterator[Line]:
        composed, opened = self._compose(), dict[Node, int]()
        plan = self._plan(composed)
        if stopping := self._writers(plan):
            yield from stopping
            return
        while restore.open_folders(plan, step, opened):
            completion.complete(composed.changeset)
            plan = self._plan(composed, opened)
        repositories.watch_going(plan, step)
        yield from Restorer(plan, step, self.workspace).run()
        yield from plan.notes
        yield from repositories.restore(plan, self._policy.scope, self.workspace, step)

    def _compose(self) -> history.Composed:
        """An earlier try that failed or was killed is taken back with the rest, which finishes its work."""
        ids = {step.id for step in self.steps}
        since = history.since(self.first)
        tries = [step for step in since if step.id in ids or self._is_earlier_try(step, ids)]
        composed = history.compose(tries)
        self.outward = composed.outward
        for path in self.wish.paths:
            if not _has_changed(composed, (path,)):
                if _has_changed(composed, later := self._later_names(path)):
                    self.wish = self.wish._replace(paths=tuple(dict.fromkeys((*self.wish.paths, *later))))
                    continue
                name = text.short_path(path, self.workspace)
                raise CorralError(
                    f"{self.first.id} did not change {name}",
                    f"`corral changes {self.first.id}` shows what did.",
                )
        return composed

    def _later_names(self, path: str) -> tuple[str, ...]:
        """Where later steps have moved it."""
        nodes = history.compose(history.since(self.first)).changeset.nodes()
        return tuple(node.path for node in nodes if node.origin == path) or (path,)

    def _is_earlier_try(self, step: Step, ids: set[str]) -> bool:
        """A rewind counts an undo of its steps as one, and so takes only what that has left."""
        mark, undone = step.marks
        if self.wish.wholly and mark == "undone" and step.status == "kept" and ids.intersection(undone):
            return True
        is_same = step.header.get("undoes") == self.first.id and not step.is_version1
        return is_same and step.status == "interrupted" and step.header.get("paths") == list(self.wish.paths)

    def _plan(self, composed: history.Composed, opened: dict[Node, int] | None = None) -> Plan:
        plan = Plan(composed, self.wish, opened)
        repositories.spare_others_work(plan, self._policy.scope)
        return plan

    def _writers(self, plan: Plan) -> list[Line]:
        stopping = writers.stopping(plan)
        self.is_blocked = bool(stopping)
        return stopping

    @property
    def _mark_name(self) -> str:
        return "rewound" if self.word == "rewind" else "undone"

    def _header(self) -> Record:
        taken_back = [] if self.wish.paths else [step.id for step in self.steps]
        return {
            "id": self._id,
            "command": f"corral {self.word} {self.first.id}",
            "workspace": self.workspace,
            "started": time.monotonic_ns(),
            "undoes": self.first.id,
            "paths": list(self.wish.paths),
            "marks": [self._mark_name, taken_back],
        }

    def _record(self) -> dict[str, object]:
        return {
            "id": self._id,
            "command": f"corral {self.word} {self.first.id}",
            "undoes": self.first.id,
            "undone_command": self.first.command,
            "workspace": self.workspace,
            "paths": list(self.wish.paths[:_LOGGED_PATHS]),
            "force": self.wish.force,
            "step_count": len(self.steps),
        }


def _has_changed(composed: history.Composed, paths: tuple[str, ...]) -> bool:
    nodes = composed.changeset.nodes()
    touched = (node for node in nodes if node.home or any(edit.author.is_chosen for edit in node.edits))
    return any(map(Wish(paths=paths).covers, chain(touched, (line.node for line in composed.git))))


def _mark(step: Step, name: str, present: bool) -> None:
    """Taking back an undo makes its steps undoable again, and so on down the chain."""
    step.entry.mark(name, present)
    earlier_name, ids = step.marks
    for earlier in filter(None, map(history.named, ids[::-1] if not present else ids)):
        _mark(earlier, earlier_name, not present)

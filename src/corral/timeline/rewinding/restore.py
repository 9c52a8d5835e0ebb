"""Carries out a plan, as a step of its own.

Whatever is in the way goes into the trash first, and a file arrives by one rename. So a restore that is
killed has lost nothing, and the next one takes up its journal and finishes.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from corral.timeline import disk, state
from corral.timeline.changeset import Node
from corral.timeline.disk import Spot
from corral.timeline.recording import trees
from corral.timeline.recording.recorder import Recorder
from corral.timeline.recording.source import Source
from corral.timeline.rewinding.plan import Fix, Line, Plan
from corral.timeline.rewinding.twins import Twins
from corral.timeline.state import State
from corral.timeline.trash.writer import CannotKeep

_CHECKPOINT = 2_000
_Action = tuple[Line | None, Callable[[], None]]


def open_folders(plan: Plan, step: Recorder, opened: dict[Node, int]) -> bool:
    """Let their owner into the folders that the steps closed. True if there were any, so plan again."""
    closed = {node: found for node, found in plan.closed.items() if node not in opened}
    for node, found in closed.items():
        opened[node] = found.mode
        with suppress(OSError, CannotKeep), disk.spot(node.path) as spot:
            step.keep(node.path, "attributes", _source(node))
            spot.set_attributes(State(found.mode | stat.S_IRWXU))
    return bool(closed)


class Restorer:
    """It renames the plan's nodes as it renames their files, so a node's path is always the present one."""

    def __init__(self, plan: Plan, step: Recorder, workspace: str) -> None:
        self._plan, self._step = plan, step
        self._twins = Twins(plan, workspace)
        self._failed: set[Node] = set()

    def rehearse(self) -> Iterator[Line]:
        return (line for _, (line, _) in self._actions() if line)

    def run(self) -> Iterator[Line]:
        """One path's failure does not keep the others from coming back."""
        for number, (node, (line, act)) in enumerate(self._actions(), 1):
            if node in self._failed:
                continue
            name, is_output = line.name if line else node.path, _is_output(node)
            try:
                act()
                yield from [line] if line else ()
            except _NotKept as error:
                yield Line("gone", name, why=str(error), is_output=is_output)
            except OSError as error:
                self._failed.add(node)
                yield Line("failed", name, why=error.strerror or str(error))
            except CannotKeep as error:
                self._failed.add(node)
                yield Line("failed", name, why=f"what is there now would be lost: {error.why}")
            if number % _CHECKPOINT == 0:
                self._step.checkpoint()

    def _actions(self) -> Iterator[tuple[Node, _Action]]:
        plan = self._plan
        nodes = [node for node in plan.changeset.nodes() if node in plan.fixes or node in plan.moves]
        moved_from = {
            node: node.path for node in plan.moves if plan.present(node) and not _goes(plan.fixes.get(node))
        }
        for node in reversed(nodes):
            if action := self._leaving(node, node in moved_from):
                yield node, action
        nodes.sort(key=plan.depth)
        folders = []
        for node in nodes:
            fix, target, is_output = plan.fixes.get(node), plan.target(node), _is_output(node)
            if node in moved_from:
                line = Line("moved back", target, moved_from[node], is_output=is_output)
                yield node, (line, partial(self._move, node, *plan.moves[node]))
            if fix and (goal := fix.goal):
                yield node, (self._restored(node, target, goal), partial(self._put_back, node, goal))
                folders += [node] if goal.is_folder else []
            elif node.is_moved and node not in moved_from:
                yield node, (None, partial(self._rename_absent, node, target))
        for (folder, name), version in plan.beside:
            yield (
                (node := plan.changeset.slot(folder, name)),
                (None, partial(self._put_beside, node, version)),
            )
        # A folder gets its mode and times last, when nothing more is put in it.
        for node in reversed(folders):
            yield node, (None, partial(self._finish_folder, node))

    def _restored(self, node: Node, target: str, goal: State) -> Line | None:
        now = self._plan.fixes[node].now
        if now and goal.is_folder and now.mode == goal.mode and node in self._plan.closed:
            return None
        only_mode = (
            now and now.mode != goal.mode and (now.stamp == goal.stamp or now.is_folder & goal.is_folder)
        )
        why = f"mode {stat.S_IMODE(goal.mode):o}" if only_mode else ""
        name = target + "/" * goal.is_folder
        return Line("merged" if node in self._plan.merged else "restored", name, "", why, _is_output(node))

    def _leaving(self, node: Node, is_moving: bool) -> _Action | None:
        plan, fix = self._plan, self._plan.fixes.get(node)
        now, goal = (fix.now, fix.goal) if fix else (None, None)
        name, is_output = node.path + "/" * bool(now and now.is_folder), _is_output(node)
        if node in plan.aside:
            aside = plan.name_beside(node.name, "after")
            line = Line("set aside", node.path, f"{os.path.dirname(node.path)}/{aside}")
            return line, partial(self._set_aside, node, aside)
        if now and _goes(fix):
            removed = None if goal else Line("removed", name, is_output=is_output)
            return removed, partial(self._remove, node, now)
        return (None, partial(self._leave, node)) if is_moving else None

    # Taking away

    def _remove(self, node: Node, planned: State) -> None:
        path = node.path
        with disk.spot(path) as spot:
            if node in self._plan.whole:
                trees.remove(path, self._step, _source(node))
            elif _check(spot, planned):
                self._step.keep(path, "delete", _source(node))
                (os.rmdir if planned.is_folder else os.unlink)(spot.name, dir_fd=spot.folder)

    def _set_aside(self, node: Node, name: str) -> None:
        with disk.spot(node.path) as spot:
            self._rename(node.path, spot, f"{os.path.dirname(node.path)}/{name}", node)

    def _leave(self, node: Node) -> None:
        """Go home at once if nothing there is about to change. Else wait above all that is."""
        plan, (folder, name) = self._plan, self._plan.moves[node]

        def is_changing(each: Node) -> bool:
            return each in plan.fixes or each in plan.moves or each.is_displaced

        if not any(map(is_changing, folder.upward())) and not os.path.lexists(f"{folder.path}/{name}"):
            self._move(node, folder, name)
        else:
            *_, highest = filter(is_changing, node.upward())
            assert highest.parent
            self._move(node, highest.parent, f".corral-moving-{os.urandom(4).hex()}")

    def _move(self, node: Node, folder: Node, name: str) -> None:
        if (node.parent, node.name) != (folder, name) and os.path.lexists(node.path):
            with disk.spot(node.path) as source:
                self._rename(node.path, source, f"{folder.path}/{name}", node)
        if (node.parent, node.name) != (folder, name):
            self._plan.changeset.place(node, folder, name)

    def _rename(self, old: str, source: Spot, new: str, node: Node) -> None:
        with disk.spot(new, self._make_folder) as target:
            if target.status():
                raise OSError(errno.EEXIST, f"{new} is in the way, so it is at {old}")
            self._step.moving(old, new, _source(node))
            source.rename(target)

    # Putting back

    def _make_folder(self, spot: Spot, path: str) -> None:
        if not spot.status():
            self._step.creating(path, Source(authors=False))
            os.mkdir(spot.name, dir_fd=spot.folder)

    def _put_back(self, node: Node, goal: State) -> None:
        plan = self._plan
        planned = plan.fixes[node].now
        if node in plan.aside or (planned and planned.is_folder != goal.is_folder):
            planned = None
        if planned is None and (node.is_displaced or (node in plan.moves and node.is_moved)):
            assert node.parent
            plan.changeset.place(node, *plan.moves.get(node, (node.parent, node.name)))
            self._step.revive(node.path, node.mark)
        with disk.spot(node.path, self._make_folder) as spot:
            if not goal.is_folder:
                self._put_file(node, spot, planned, goal)
            elif not spot.is_folder():
                self._step.creating(node.path, _source(node), whole=_is_whole(node))
                os.mkdir(spot.name, 0o700, dir_fd=spot.folder)

    def _rename_absent(self, node: Node, target: str) -> None:
        self._step.revive(target, node.mark, absent=True)
        # What comes back inside a folder that is gone belongs under the earlier name too.
        if node.children and node in self._plan.moves and not any(map(os.path.lexists, (node.path, target))):
            occupant = self._plan.changeset.find(target)
            if not (occupant in self._plan.fixes or occupant in self._plan.moves):
                self._plan.changeset.place(node, *self._plan.moves[node])

    def _put_beside(self, node: Node, version: State) -> None:
        with disk.spot(node.path, self._make_folder) as spot:
            if not spot.status():
                self._put_file(node, spot, None, version._replace(inode=0))

    def _finish_folder(self, node: Node) -> None:
        fix = self._plan.fixes[node]
        goal, now = fix.goal, fix.now
        assert goal
        with disk.spot(node.path) as spot:
            self._step.keep(node.path, "attributes", _source(node))
            spot.set_attributes(goal._replace(mtime=0) if now and now.is_folder else goal)

    def _put_file(self, node: Node, spot: Spot, planned: State | None, goal: State) -> None:
        path, source = node.path, _source(node)
        # The same name on every try, so that the next clears away what a killed one left.
        draft = spot._replace(name=f".corral-undo-{self._plan.label}")
        draft.unlink()
        now = state.at(path)
        if now and state.same_content(now, goal) and goal.size != state.UNREAD:
            if not state.same_attributes(now, goal):
                self._step.keep(path, "attributes", source)
                spot.set_attributes(goal._replace(mtime=0))
        elif now and now.is_file and goal.is_file and now.links > 1 and _was_written_in_place(node):
            # Its other names show the change too, and a rename would mend only this one.
            _check(spot, planned)
            _require_content(goal)
            self._step.keep(path, "truncate", source)
            spot.set_attributes(State(now.mode | stat.S_IWUSR))
            with spot.open(os.O_WRONLY) as fd:
                os.ftruncate(fd, 0)
                state.write_content(goal, fd)
            spot.set_attributes(goal)
        else:
            try:
                self._write(draft, goal, source)
                if _check(spot, planned):
                    self._step.keep(path, "replace", source)
                else:
                    self._step.creating(path, source)
                draft.rename(spot)
            except BaseException:
                draft.unlink()
                raise
        self._twins.note_restored(node, goal)

    def _write(self, draft: Spot, goal: State, source: Source) -> None:
        if not source.output and (twin := self._twins.of(goal)):
            with suppress(OSError), disk.spot(twin) as other:
                folders = {"src_dir_fd": other.folder, "dst_dir_fd": draft.folder}
                os.link(other.name, draft.name, **folders, follow_symlinks=False)
                return
        if stat.S_ISLNK(goal.mode):
            os.symlink(goal.digest, draft.name, dir_fd=draft.folder)
        elif stat.S_ISFIFO(goal.mode):
            os.mkfifo(draft.name, dir_fd=draft.folder)
        else:
            _require_content(goal)
            with draft.open(os.O_WRONLY | os.O_CREAT | os.O_EXCL) as fd:
                state.write_content(goal, fd)
        draft.set_attributes(goal)


class _NotKept(Exception):
    """Another try would not help."""


def _require_content(goal: State) -> None:
    """Fails before anything is touched if the content is no longer kept."""
    if not all(map(os.path.lexists, (goal.file, *filter(None, [goal.delta])))):
        raise _NotKept("it was evicted from the trash" if goal.file else "it could not be kept at the time")
    if not os.access(goal.file, os.R_OK):  # a link to a file that its owner had closed
        os.chmod(goal.file, 0o600)


def _goes(fix: Fix | None) -> bool:
    """Whether what is there is removed first. No rename turns a file into a folder, or back."""
    now, goal = (fix.now, fix.goal) if fix else (None, None)
    return now is not None and (goal is None or goal.is_folder != now.is_folder)


def _check(spot: Spot, planned: State | None) -> bool:
    """Whether something is there. Raises OSError unless that is what the plan saw."""
    status = spot.status()
    if status is None:
        return False
    now = state.of_status(status)
    if planned is None or not (now.stamp == planned.stamp or (now.is_folder and planned.is_folder)):
        raise OSError(errno.EAGAIN, "it changed meanwhile")
    return True


def _was_written_in_place(node: Node) -> bool:
    pairs = ((edit.before, edit.after) for edit in node.edits if edit.author.is_chosen)
    return all(before and after and after.inode in (before.inode, 0) for before, after in pairs)


def _is_whole(node: Node) -> bool:
    return node.name == ".git" or any(edit.how == "whole" for edit in node.edits)


def _is_output(node: Node) -> bool:
    return bool(node.edits) and node.edits[0].tier == "output"


def _source(node: Node) -> Source:
    in_git_folder = bool(node.edits) and node.edits[0].tier == "git"
    return Source(output=node.path if _is_output(node) else "", authors=False, in_git_folder=in_git_folder)

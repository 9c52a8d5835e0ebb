"""What taking back some steps means for each path, worked out before anything is touched."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from corral.base.locations import inside
from corral.timeline import completion, databases, state
from corral.timeline.changeset import Edit, Node, Packed, pack, unpack
from corral.timeline.history import Composed, Step
from corral.timeline.rewinding import unlisted
from corral.timeline.rewinding.revert import Reverted, Reverter
from corral.timeline.state import State

Place = tuple[Node, str]


class Line(NamedTuple):
    """One line of a plan or a report. `other` is a path that completes it."""

    what: Literal[
        "restored", "merged", "moved back", "removed", "set aside", "stays", "newer", "gone", "failed"
    ]
    name: str
    other: str = ""
    why: str = ""
    is_output: bool = False

    @property
    def falls_short(self) -> bool:
        return self.what in ("newer", "gone", "failed")


class Wish(NamedTuple):
    # Take everything back. Else only what was lost: created files, renames and commits stay.
    wholly: bool = False
    # Absolute. Without any, it holds for every path.
    paths: tuple[str, ...] = ()
    # Send newer work to the trash instead of leaving it in place.
    force: bool = False

    def covers(self, node: Node) -> bool:
        """A database's name stands for its logs too."""
        return not self.paths or any(
            inside(place, wanted) or databases.without_ending(place) == wanted
            for place in (node.path, node.origin)
            for wanted in self.paths
        )


class Fix:
    """A path is to hold something else. Kept small, since a plan can have one for each of many files."""

    __slots__ = ("_goal", "_now")

    def __init__(self, node: Node, now: State | None, goal: State | None) -> None:
        self._now = pack(now and now._replace(file="", xattrs=None))
        if now and goal and goal.file == now.file:
            goal = goal._replace(file="")  # its content stays, and that name may soon be another file's
        first = next((edit for edit in node.edits if edit.author.is_chosen), None)
        self._goal: Edit | Packed = first if goal and first and first.before == goal else pack(goal)

    @property
    def now(self) -> State | None:
        return unpack(self._now, "")

    @property
    def goal(self) -> State | None:
        return self._goal.before if isinstance(self._goal, Edit) else unpack(self._goal, "")

    @property
    def removes(self) -> bool:
        return self._goal is None


class Plan:
    """`opened` has the real modes of folders that were opened to their owner, so that the plan sees in."""

    def __init__(self, composed: Composed, wish: Wish, opened: dict[Node, int] | None = None) -> None:
        self.composed, self.wish = composed, wish
        self.changeset = composed.changeset
        # Names the versions that are put beside a file.
        self.label = composed.chosen[0].id
        self.fixes: dict[Node, Fix] = {}
        self.moves: dict[Node, Place] = {}
        self.merged: set[Node] = set()
        # The folders that go with all their content, and those that are renamed out of the way.
        self.whole: set[Node] = set()
        self.aside: set[Node] = set()
        self.closed: dict[Node, State] = {}
        # Earlier versions, each with the folder and the name that it gets.
        self.beside: list[tuple[Place, State]] = []
        self.conflicts: list[Node] = []
        self.notes = [Line("gone", name, why=why, is_output=output) for name, why, output in composed.gaps]
        self._opened = opened or {}
        self._reverter = Reverter(force=wish.force, keeps_created=not wish.wholly)
        self._with_git = {line.step for line in composed.git if restores_git(line.record, wish)}
        self._with_git |= {
            step for step in composed.chosen if not wish.wholly and step.summary.get("checkout")
        }
        self._planned: set[Node] = set()
        self._homeward: list[Node] = []

        for node in list(self.changeset.nodes()):
            if (node.edits or node.home) and node not in self._planned and wish.covers(node):
                try:
                    self._plan(node)
                except OSError as error:
                    self.notes.append(Line("failed", node.path, why=error.strerror or str(error)))
        self._send_all_home()
        self._make_room()
        self._plan_folders()
        self._leave_new_paths()
        self._plan_closed_folders()

    @property
    def is_empty(self) -> bool:
        return not (self.fixes or self.moves or self.conflicts or self.notes)

    def target(self, node: Node) -> str:
        """Its path afterwards."""
        return "/" + "/".join([self._place(each)[1] for each in self._ancestry(node)][::-1])

    def _place(self, node: Node) -> Place:
        assert node.parent
        return self.moves.get(node) or (node.parent, node.name)

    def _ancestry(self, node: Node) -> Iterator[Node]:
        while node.parent:
            yield node
            node = self._place(node)[0]

    def depth(self, node: Node) -> int:
        return sum(1 for _ in self._ancestry(node))

    def present(self, node: Node) -> State | None:
        found = completion.present(node)
        return found._replace(mode=self._opened[node]) if found and node in self._opened else found

    def _will_exist(self, node: Node) -> bool:
        return not self.fixes[node].removes if node in self.fixes else self.present(node) is not None

    # Each path by itself

    def _plan(self, node: Node) -> None:
        chosen = [edit for edit in node.edits if edit.author.is_chosen]
        if not self.wish.wholly and any(e.tier == "git" and e.author not in self._with_git for e in chosen):
            return
        now = self.present(node)
        if chosen and (members := self._database(node, chosen[0])):
            self._plan_database(members)
        elif chosen:
            self._plan_file(node, now, chosen)
        if node.is_moved and node.home:
            self._plan_move(node, now, chosen)

    def _plan_file(self, node: Node, now: State | None, chosen: list[Edit]) -> None:
        is_output = chosen[0].tier == "output"
        new_folder = _new_folder_around(node)
        if new_folder and new_folder.edits[0].tier == "output" and not is_output and chosen[0].tier != "git":
            new_folder = None  # a checkout inside build output is listed like any files
        if new_folder and _is_new(new_folder) and not self.wish.paths and not node.home:
            return  # it was not there before, and stays or goes with that folder
        reverted = self._reverter.file(node, now, force=new_folder is not None)
        if now and _is_closed(now):
            self.closed[node] = now
        if node in self._opened or not state.same(reverted.goal, now):
            self.fixes[node] = Fix(node, now, reverted.goal)
            self.merged.update([node] if reverted.is_merged else [])
            if not (self.wish.force or is_output):
                self._keep_assumed(node, chosen, reverted.goal)
        if reverted.conflicts:
            self._conflict(node, Reverted(None) if is_output else reverted, is_output=is_output)

    def _keep_assumed(self, node: Node, chosen: list[Edit], goal: State | None) -> None:
        """A version that only passes for a tool's result may hold a person's work, so it stays beside."""
        assumed = (edit for edit in chosen if edit in edit.author.assumed)
        versions = [edit.after for edit in assumed if not state.same_content(edit.after, goal)]
        folder, name = node.home if node.home and self.wish.wholly else self._place(node)
        for number, version in enumerate(each for each in versions[::-1] if each and each.is_file):
            beside = self.name_beside(name, "after", number)
            self.beside.append(((folder, beside), self._reverter.copy(version)))
            why = f"as {beside}; corral cannot tell the tool's changes from later ones"
            self.notes.append(Line("set aside", node.path, f"{folder.path}/{beside}", why))

    def _plan_move(self, node: Node, now: State | None, chosen: list[Edit]) -> None:
        was_refused = any(
            step.summary.get("refused") for step in self.composed.chosen if not self.wish.wholly
        )
        is_new = bool(chosen) and chosen[0].packed_before is None
        if now is None and not chosen:
            if self.wish.wholly:
                self.notes.append(Line("newer", node.origin, why="it was renamed, and has gone since"))
        elif now is None or self.wish.wholly or node in self.changeset.astray or (was_refused and not is_new):
            self._homeward.append(node)

    def _send_all_home(self) -> None:
        """A folder's earlier place may lie inside it until another has gone home."""
        waiting = self._homeward
        while len(left := [node for node in waiting if not self._send_home(node)]) < len(waiting):
            waiting = left
        self.notes += [Line("newer", node.path, why="its earlier folder now lies inside it") for node in left]

    def _send_home(self, node: Node) -> bool:
        if node.home and node not in self._ancestry(node.home[0]):
            self.moves[node] = node.home
        return node in self.moves

    def _conflict(self, node: Node, reverted: Reverted, *, is_output: bool = False) -> None:
        self.conflicts.append(node)
        folder, name = node.home if node.home and self.wish.wholly else self._place(node)
        places = [(folder, self.name_beside(name, "before", n)) for n in range(len(reverted.earlier))]
        self.beside += zip(places, reverted.earlier, strict=True)
        other = f"{folder.path}/{places[0][1]}" if places else ""
        self.notes.append(Line("newer", node.path, other, is_output=is_output))

    def name_beside(self, name: str, word: str, number: int = 0) -> str:
        stem = os.fsdecode(os.fsencode(name)[:200])
        return f"{stem}.{word}-{self.label}" + (f"-{number + 1}" if number else "")

    def _database(self, node: Node, edit: Edit) -> list[Node]:
        """The nodes of its files, if `node` is one of a database."""
        if node.parent is None or node.is_displaced:
            return []
        main = node.parent.child(databases.without_ending(node.name))
        if main is None or not any(each.author.is_chosen for each in main.edits):
            return []
        states = (
            found for each in main.edits if each.author.is_chosen for found in (each.before, each.after)
        )
        if not any(
            found and databases.may_be_one(found.size) and databases.is_database(found) for found in states
        ):
            return []
        return [self.changeset.slot(node.parent, main.name + ending) for ending in databases.ENDINGS]

    def _plan_database(self, members: list[Node]) -> None:
        if members[0] in self._planned:
            return
        self._planned.update(member for member in members if not member.home)
        now = [self.present(member) for member in members]
        goals, conflicts = self._reverter.database(members, now)
        if not conflicts:
            for member, found, goal in zip(members, now, goals, strict=True):
                if not state.same(found, goal):
                    self.fixes[member] = Fix(member, found, goal)
        elif members[0] not in self.conflicts:
            self._conflict(members[0], Reverted(None, True, tuple(filter(None, goals[:1]))))
            self.conflicts += members[1:]
            if goals[0]:
                (folder, name), _ = self.beside[-1]
                logs = zip(databases.ENDINGS[1:3], goals[1:], strict=False)
                self.beside += [((folder, name + ending), log) for ending, log in logs if log]

    # Paths that want the same name

    def _make_room(self) -> None:
        arriving = [node for node in (*self.moves, *self.changeset.displaced) if self._is_needed(node)]
        taken: set[Place] = set()
        for node in dict.fromkeys(arriving):
            self._arrive(node, taken)

    def _is_needed(self, node: Node) -> bool:
        if node in self.fixes or not node.is_displaced:
            return self._will_exist(node)
        return False

    def _arrive(self, node: Node, taken: set[Place]) -> None:
        place = self._place(node)
        occupant = self.changeset.slot(*place)
        is_free = occupant is node or self._place(occupant) != place or not self._will_exist(occupant)
        if place not in taken and (is_free or self._give_way(occupant, taken)):
            taken.add(place)
            if occupant is not node and occupant in self.fixes and self._place(occupant) == place:
                self.aside.add(occupant)  # if it turns out to be a folder that cannot be emptied
            return
        # Somebody else's file has the name.
        if self.present(node):
            del self.moves[node]
            self.notes.append(Line("newer", f"{place[0].path}/{place[1]}", node.path))
        else:
            self.moves[node] = beside = place[0], self.name_beside(place[1], "before")
            self.notes.append(Line("newer", occupant.path, f"{place[0].path}/{beside[1]}"))
            if self.present(self.changeset.slot(*beside)):
                del self.moves[node], self.fixes[node]

    def _give_way(self, occupant: Node, taken: set[Place]) -> bool:
        """A rename or a creation that would otherwise stay is taken back if it defeats the restore."""
        # The first name of a file that the steps created may be an older file's.
        may_go_home = occupant.is_moved and (occupant.children is not None or not _is_created(occupant))
        if may_go_home and occupant not in self.moves and self._send_home(occupant):
            self._arrive(occupant, taken)
            return occupant in self.moves
        now = self.present(occupant)
        is_unlisted = now and any(_has_made(step, occupant.path, now) for step in self.composed.chosen)
        if now and (self.wish.force or is_unlisted or Reverter().file(occupant, now).goal is None):
            self.fixes[occupant] = Fix(occupant, now, None)
            return True
        return False

    # Folders, which go only once they are empty

    def _plan_folders(self) -> None:
        receiving = {self._place(node)[0] for node in self.moves if self._will_exist(node)}
        receiving |= {folder for (folder, _), _ in self.beside}
        going = [node for node, fix in self.fixes.items() if _removes_folder(fix)]
        for node in sorted(going, key=lambda node: -len(node.path)):
            is_whole = any(edit.how == "whole" and edit.author.is_chosen for edit in node.edits)
            must_go = node in self.aside or not self.fixes[node].removes
            self.aside.discard(node)
            if is_whole and (must_go or not self._stays_as_output(node)):
                self.whole.add(node)
            elif node in receiving or not self._empties(node):
                if must_go:
                    self.aside.add(node)
                else:
                    del self.fixes[node]
                    if not is_whole and not any(node in other.upward() for other in self.conflicts):
                        self.notes.append(Line("stays", node.path + "/", why="it holds other files"))
        self.aside &= set(going)
        # A file may come back to a folder that the same steps made and removed.
        for node in [*(node for node, fix in self.fixes.items() if not fix.removes), *receiving]:
            for folder in self._ancestry(node):
                if folder is not node and folder in self.fixes and not self.fixes[folder].removes:
                    break
                if folder is not node and folder in self.fixes and folder not in self.aside:
                    del self.fixes[folder]

    def _leave_new_paths(self) -> None:
        """What the steps created and has to stay keeps its name: it never had the earlier one before them."""
        wanted = {
            self._place(node) for node in (*self.moves, *self.changeset.displaced) if self._is_needed(node)
        }
        for node in [node for node in self.moves if node not in self.fixes]:
            if _is_created(node) and (node.parent, node.name) not in wanted and self.present(node):
                del self.moves[node]

    def _plan_closed_folders(self) -> None:
        """A read-only folder in which something changes is opened for that long."""
        changing = [*self.fixes, *self.moves]
        folders = {node.parent for node in changing if node.parent}
        folders |= {folder for folder, _ in (*self.moves.values(), *(place for place, _ in self.beside))}
        for folder in folders | self._opened.keys():
            with suppress(OSError):
                if (now := self.present(folder)) and _is_closed(now) and now.uid == os.geteuid():
                    self.closed[folder] = now
                    if folder in self._opened and folder not in self.fixes:
                        self.fixes[folder] = Fix(folder, now, now)

    def _stays_as_output(self, node: Node) -> bool:
        """New build output goes only with the new folder around it, or once it has another name."""
        if node.edits[-1].tier != "output":
            return False
        around = node.parent in self.fixes and _removes_folder(self.fixes[node.parent])
        if not (around or node.is_moved):
            return True
        if stays := not self.wish.force and unlisted.has_others_work(node, self.changeset):
            self.notes.append(Line("stays", node.path + "/", why="somebody has changed it since"))
        return stays

    def _empties(self, folder: Node) -> bool:
        def leaves(child: Node | None) -> bool:
            if child is None:
                return False
            return self._place(child)[0] is not folder or (child in self.fixes and self.fixes[child].removes)

        with suppress(OSError):
            return all(leaves(folder.child(name)) for name in os.listdir(folder.path))
        return False

    def spare(self, folder: Node, why: str) -> None:
        """A folder that was to go whole stays, and so do those around it."""
        self.whole.discard(folder)
        for node in (*self.changeset.nodes(folder), *folder.upward()):
            if node in self.fixes and self.fixes[node].removes:
                del self.fixes[node]
        self.notes = [n for n in self.notes if n.what != "stays" or not inside(n.name, folder.path)]
        self.notes.append(Line("newer", folder.path, why=why))


def restores_git(record: dict[str, object], wish: Wish) -> bool:
    """An undo leaves a repository alone where git only added to it."""
    return wish.wholly or bool(record.get("losses", True) or record["checkout"])


def _is_closed(found: State) -> bool:
    return found.is_folder and found.mode & stat.S_IRWXU != stat.S_IRWXU


def _removes_folder(fix: Fix) -> bool:
    now = fix.now
    return now is not None and now.is_folder and not ((goal := fix.goal) and goal.is_folder)


def _new_folder_around(node: Node) -> Node | None:
    """The folder with unlisted content around it that a chosen step made, perhaps in the place of another."""
    folders = node.parent.upward() if node.parent else ()
    return next((f for f in folders if any(e.how == "whole" and e.author.is_chosen for e in f.edits)), None)


def _is_created(node: Node) -> bool:
    return bool(node.edits) and node.edits[0].author.is_chosen and node.edits[0].packed_before is None


def _is_new(folder: Node) -> bool:
    return next(edit for edit in folder.edits if edit.author.is_chosen).how == "whole"


def _has_made(step: Step, path: str, found: State) -> bool:
    """Version 1 did not list the files that a command created."""
    return step.is_version1 and step.has_left(path, found)

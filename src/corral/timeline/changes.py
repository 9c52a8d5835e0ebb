"""What the chosen steps of a change set changed in all."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from corral.timeline import databases, state
from corral.timeline.changeset import ChangeSet, Edit, Kind, Node
from corral.timeline.state import UNREAD, State


class Stretch(NamedTuple):
    """Edits of one path between which nobody else changed it."""

    before: State | None
    # Meaningless if `last` is still open.
    after: State | None
    first: Edit
    last: Edit

    @property
    def changes_nothing(self) -> bool:
        """The syscall failed, or the file was opened for writing and only read."""
        return not self.last.is_open and state.same(self.before, self.after)


def stretches(edits: Iterable[Edit]) -> list[Stretch]:
    """Of the chosen edits, oldest first."""
    found: list[Stretch] = []
    for edit in edits:
        if not edit.author.is_chosen:
            continue
        before, after, last = edit.before, edit.after, found[-1] if found else None
        overlaps = last and edit.began < last.last.ended
        if not last or last.last.is_open or not (overlaps or state.same(last.after, before)):
            found.append(Stretch(before, after, edit, edit))
        elif edit.is_open or edit.ended >= last.last.ended:
            found[-1] = Stretch(_filled(last.before, before), _filled(after, last.after), last.first, edit)
    return found


def _filled(found: State | None, neighbour: State | None) -> State | None:
    """A state that holds only attributes takes its content from the one next to it in time."""
    if found and neighbour and found.size == UNREAD:
        return neighbour._replace(mode=found.mode, xattrs=found.xattrs)
    return found


class Change(NamedTuple):
    what: Literal["created", "modified", "deleted", "renamed"]
    path: str
    # Where a renamed path was.
    origin: str
    # Empty where a path was only renamed.
    stretches: list[Stretch]
    node: Node

    @property
    def tier(self) -> Kind | None:
        return self.stretches[0].first.tier if self.stretches else None

    @property
    def is_folder(self) -> bool:
        if not self.stretches:
            return self.node.children is not None
        found = self.stretches[-1].after or self.stretches[0].before
        return bool(found and found.is_folder)

    @property
    def loses(self) -> bool:
        """Whether something that was there is gone or changed. A new log changes its database."""
        main = next(iter(database_of(self.node)), None) if self.stretches else None
        return any(stretch.before for stretch in self.stretches) or bool(main and main.edits[0].packed_before)

    def to_json(self, workspace: str) -> dict[str, object]:
        def name(path: str) -> str:
            return path.removeprefix(workspace.rstrip("/") + "/")

        fields: dict[str, object] = {"path": name(self.path), "change": self.what}
        return fields | ({"from": name(self.origin)} if self.what == "renamed" else {})


def net(changeset: ChangeSet) -> Iterator[Change]:
    """One change for each path that the chosen steps left otherwise than they found it."""
    # What was deleted under another name, or replaced by a rename, may have a successor at its path.
    nodes = (node for node in changeset.nodes() if node.home or node.is_displaced)
    gone = {change.path: change for change in map(_change, nodes) if change and change.what == "deleted"}
    listed = {change.node for change in gone.values()}
    for node in changeset.nodes():
        if node in listed or not (change := _change(node)):
            continue
        if change.what == "created" and (earlier := gone.pop(change.path, None)):
            first, last = earlier.stretches[0], change.stretches[-1]
            joined = Stretch(first.before, last.after, first.first, last.last)
            if not joined.changes_nothing:
                yield change._replace(what="modified", stretches=[joined])
        else:
            yield change
    yield from gone.values()


def _change(node: Node) -> Change | None:
    if not (node.edits or node.home):
        return None
    every = stretches(node.edits)
    found = [stretch for stretch in every if not stretch.changes_nothing]
    if found and _is_only_checkpointed(node):
        found = []
    existed = not every or every[0].before is not None
    exists = not every or every[-1].after is not None or every[-1].last.is_open
    if not found and not (node.is_moved and existed and exists):
        return None
    if not exists:
        return Change("deleted", node.origin, "", found, node)
    if not existed:
        return Change("created", node.path, "", found, node)
    return Change("renamed" if node.is_moved else "modified", node.path, node.origin, found, node)


def database_of(node: Node) -> list[Node | None]:
    """The nodes of its files, if `node` is one of a database whose log a step has touched."""
    if node.parent is None or node.is_displaced:
        return []
    stem = databases.without_ending(node.name)
    members = [node.parent.child(stem + ending) for ending in databases.ENDINGS]
    return members if members[0] and members[0].edits and any(m and m.edits for m in members[1:]) else []


def _is_only_checkpointed(node: Node) -> bool:
    found = [stretches(member.edits) if member else [] for member in database_of(node)]
    if not found or not found[0] or any(stretch.last.is_open for each in found for stretch in each):
        return False
    before = [each[0].before if each else None for each in found]
    after = [each[-1].after if each else None for each in found]
    if not (before[0] and after[0] and state.same_attributes(before[0], after[0])):
        return False
    return databases.is_database(before[0]) and databases.same_data(before, after)

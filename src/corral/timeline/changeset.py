"""A change set: for each path that some steps touched, its states before and after, and where it went.

It is a tree of the names as they are now, so a folder's rename moves one node, and everything that is
known of its files follows. A running step and a range of finished ones are built from the same lines.
"""

import marshal
import os
from collections.abc import Iterator
from typing import Any, Literal, get_args

from corral.timeline import state
from corral.timeline.state import UNREAD, State
from corral.timeline.trash.layout import Tier
from corral.timeline.trash.lines import Record

# A "whole" folder is new, and what is put in it is not listed: build output, or a repository's own.
How = Literal["delete", "replace", "truncate", "edit", "attributes", "create", "whole"]
# "git" is a file of a repository's own folder, such as its config or the state of a merge.
Kind = Tier | Literal["git"]

# A state, in a third of the memory.
Packed = bytes | None
# The after state of a change that is still going on, or whose end nobody noted.
OPEN = b""
# One copy of each word, for the many edits that are read from a journal.
_WORDS: dict[str, Any] = {word: word for word in (*get_args(How), *get_args(Tier), "git")}


def pack(found: State | None) -> Packed:
    return found and marshal.dumps(tuple(found), 2)


def unpack(packed: Packed, folder: str) -> State | None:
    if not packed:
        return None
    found = State(*marshal.loads(packed))
    if not found.file:
        return found
    return found._replace(
        file=os.path.join(folder, found.file), delta=found.delta and f"{folder}/{found.delta}"
    )


class Author:
    """The step that made a change."""

    def __init__(self, step_id: str = "", folder: str = "", *, is_chosen: bool = True) -> None:
        self.id = step_id
        # Where its content is kept.
        self.folder = folder
        # The others are only followed, so that the chosen ones are taken back in the right place.
        self.is_chosen = is_chosen
        # A tool's: the versions that each of its edits may have left.
        self.foreseen: dict[Edit, list[State]] = {}
        # Those that the call did not describe. What came next passes for their result, and may be a person's.
        self.assumed: set[Edit] = set()

    @property
    def is_tool(self) -> bool:
        return False

    def has_left(self, path: str, found: State) -> bool:
        """For want of an after state: whether `found` is the step's own doing."""
        return False


class Edit:
    """One stretch in which a step, and nobody else, changed one path."""

    __slots__ = ("author", "began", "ended", "how", "packed_after", "packed_before", "tier")

    def __init__(self, author: Author, before: Packed, how: How, tier: Kind, time: int) -> None:
        self.author = author
        self.packed_before = before
        self.packed_after: Packed = OPEN
        self.how = how
        self.tier = tier
        self.began = self.ended = time

    @property
    def before(self) -> State | None:
        return unpack(self.packed_before, self.author.folder)

    @property
    def after(self) -> State | None:
        return unpack(self.packed_after, self.author.folder)

    @property
    def is_open(self) -> bool:
        return self.packed_after == OPEN


class KeptInTree(Edit):
    """The deletion of something in a folder that was kept whole. The kept file is its own record."""

    __slots__ = ("_name",)

    def __init__(self, author: Author, folder: bytes, name: str, tier: Kind, time: int) -> None:
        """The files of one `folder` share that object, and `name` is their node's."""
        super().__init__(author, folder, "delete", tier, time)
        self.packed_after, self._name = None, name

    @property
    def before(self) -> State | None:
        return state.at(f"{os.fsdecode(self.packed_before or b'')}/{self._name}")


class Node:
    __slots__ = ("children", "edits", "home", "mark", "name", "parent")

    def __init__(self, parent: "Node | None", name: str) -> None:
        self.parent = parent
        self.name = name
        # None unless it is known to be, or have been, a folder.
        self.children: dict[str, Node] | None = None
        self.edits: tuple[Edit, ...] = ()
        # Its folder and name before a chosen step first renamed it.
        self.home: tuple[Node, str] | None = None
        # Names it in a "revived" line: the time of its last rename, negative if that replaced it.
        self.mark = 0

    def child(self, name: str) -> "Node | None":
        return self.children.get(name) if self.children else None

    def upward(self) -> Iterator["Node"]:
        """Itself and its folders, without the root."""
        node = self
        while node.parent:
            yield node
            node = node.parent

    @property
    def path(self) -> str:
        return "/" + "/".join([node.name for node in self.upward()][::-1])

    @property
    def origin(self) -> str:
        """Its path before the chosen steps."""
        names, node, passed = [], self, set()
        while node.parent:
            # Steps that were not chosen can have put a folder inside what was once inside it.
            parent, name = node.home if node.home and node not in passed else (node.parent, node.name)
            passed.add(node)
            names.append(name)
            node = parent
        return "/" + "/".join(names[::-1])

    @property
    def is_displaced(self) -> bool:
        """Whether a rename has given its name to something else."""
        return self.parent is not None and self.parent.child(self.name) is not self

    @property
    def is_moved(self) -> bool:
        return self.home is not None and self.home != (self.parent, self.name)

    def edit_by(self, author: Author) -> Edit | None:
        for edit in reversed(self.edits):
            if edit.author is author:
                return edit
        return None


class ChangeSet:
    def __init__(self) -> None:
        self.root = Node(None, "")
        self.displaced: dict[Node, None] = {}
        # Renamed by a chosen step in a way that is itself a loss.
        self.astray: set[Node] = set()
        self.has_moves = False
        self._marked: dict[int, Node] = {}
        self._folders: dict[str, Node] = {}

    def find(self, path: str) -> Node | None:
        node, rest = self.nearest(path)
        return None if rest else node

    def nearest(self, path: str) -> tuple[Node, str]:
        """The deepest node on the way to `path`, and the rest of the way."""
        folder, _, name = path.rpartition("/")
        node = self._folders.get(folder) if folder else self.root
        if node is None:
            node, rest = self.nearest(folder)
            if rest:
                return node, f"{rest}/{name}"
            if node.children is not None:
                self._folders[folder] = node
        found = node.child(name)
        return (found, "") if found else (node, f"/{name}")

    def at(self, path: str) -> Node:
        folder, _, name = path.rpartition("/")
        node = self._folders.get(folder) if folder else self.root
        if node is None:
            node = self._folders[folder] = self.at(folder)
        return self.slot(node, name)

    def slot(self, folder: Node, name: str) -> Node:
        if folder.children is None:
            folder.children = {}
        return folder.children.get(name) or folder.children.setdefault(name, Node(folder, name))

    def forget(self, node: Node) -> None:
        """Drop a file that came and went."""
        node.edits = ()
        if node.parent and node.parent.children and not (node.children or node.is_displaced):
            del node.parent.children[node.name]
            if node.children is not None:
                self._folders.pop(node.path, None)

    def nodes(self, top: Node | None = None) -> Iterator[Node]:
        """Each folder comes before its content."""
        pending = [top] if top else [*self.displaced, self.root]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children.values()) if node.children else ()

    def place(self, node: Node, folder: Node, name: str) -> Node | None:
        """Give a node another name. Returns the node that had it."""
        self.has_moves = True
        self._folders.clear()
        if node.parent and node.parent.children and not node.is_displaced:
            del node.parent.children[node.name]
        self.displaced.pop(node, None)
        if replaced := folder.child(name):
            self.displaced[replaced] = None
        node.parent, node.name = folder, name
        if folder.children is None:
            folder.children = {}
        folder.children[name] = node
        return replaced

    def apply(self, line: Record, author: Author) -> Node:
        """Follow one line of a journal that names a path."""
        node, time = self.at(line["path"]), line["t"]
        edit = node.edit_by(author)
        match line["type"]:
            case "before" if edit and edit.is_open:
                if (first := edit.before) and first.size == UNREAD and line["state"]:
                    edit.packed_before = pack(State(*line["state"]).with_attributes_of(first))
                    edit.how, edit.tier = line["how"], line["tier"]
            case "before":
                before = line["state"] and pack(State(*line["state"]))
                how, tier = (_WORDS[line[field]] for field in ("how", "tier"))
                node.edits += (Edit(author, before, how, tier, time),)
            case "after" if edit:
                edit.packed_after, edit.ended = line["state"] and pack(State(*line["state"])), time
            case "again" if edit:
                edit.packed_after = OPEN
            case "moved":
                self._move(node, self.at(line["to"]), line, author)
            case "revived" if (earlier := self._marked.get(line["mark"])) and earlier is not node:
                self._move(earlier, node, line, author)
                if line.get("absent") and node in self.displaced and node.parent:
                    self.place(node, node.parent, node.name)
        return node

    def _move(self, node: Node, target: Node, line: Record, author: Author) -> None:
        if not (node.parent and target.parent) or node in target.upward():
            return
        old_place = node.parent, node.name
        if author.is_chosen:
            node.home = node.home or old_place
            self.astray.update([node] if line.get("loses") else [])
        self.place(node, target.parent, target.name)
        node.mark, target.mark = line["t"], -line["t"]
        if line.get("folder"):
            node.children = node.children or {}
        # Tools fill a folder under a temporary name, and then rename it to that of their output.
        for each in self.nodes(node) if line.get("into_output") else ():
            if (edit := each.edit_by(author)) and each.edits[0] is edit and edit.packed_before is None:
                edit.tier = "output"
        if line.get("exchange"):
            if author.is_chosen:
                target.home = target.home or (target.parent, target.name)
                self.astray.add(target)
            self.place(target, *old_place)
        elif not (target.edits or target.children or target.home):
            del self.displaced[target]
        elif (edit := target.edit_by(author)) and edit.is_open and line["type"] == "moved":
            edit.packed_after, edit.ended = None, line["t"]
        self._marked |= {node.mark: node, target.mark: target}

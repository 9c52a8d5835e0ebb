"""Files that had several names get their hard links back."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from corral.timeline import disk, state
from corral.timeline.changeset import Node
from corral.timeline.rewinding.plan import Plan
from corral.timeline.state import State


class Twins:
    """It knows a file by its earlier inode, and links to it only if content and time are the same too."""

    def __init__(self, plan: Plan, workspace: str) -> None:
        self._plan, self._workspace = plan, workspace
        self._restored: dict[int, Node] = {}

    def of(self, goal: State) -> str | None:
        """Another name of the same file: one that is back already, or one that never went."""
        if not goal.is_file or goal.inode not in self._names:
            return None
        node = self._restored.get(goal.inode)
        path = node.path if node else self._survivors.get(goal.inode)
        found = state.at(path) if path else None
        return path if found and found.mtime == goal.mtime and state.same(found, goal) else None

    def note_restored(self, node: Node, goal: State) -> None:
        if goal.inode in self._names:
            self._restored[goal.inode] = node

    def _goals(self) -> Iterator[State]:
        return (goal for fix in self._plan.fixes.values() if (goal := fix.goal) and goal.is_file)

    @cached_property
    def _names(self) -> dict[int, int]:
        """How many each such file had. The last of them to be deleted knows nothing of the others."""
        names: dict[int, int] = {}
        for goal in self._goals():
            if goal.links > 1:
                names[goal.inode] = max(goal.links, names.get(goal.inode, 0))
        return names

    @cached_property
    def _survivors(self) -> dict[int, str]:
        """Only a search can find them, so there is one for the whole restore, and only if one is missing."""
        coming = Counter(goal.inode for goal in self._goals() if goal.inode in self._names)
        wanted = {inode for inode, number in coming.items() if number < self._names[inode]}
        found = {}
        with suppress(OSError):
            for entry in disk.below(self._workspace) if wanted else ():
                if entry.inode() in wanted:
                    found[entry.inode()] = entry.path
        return found

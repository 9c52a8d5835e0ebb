"""Build output goes without a question, so a command must not be able to pass a person's file off as it."""

import os
from functools import lru_cache

from corral.base.locations import inside
from corral.guard.files.zones import Zones
from corral.guard.process.command import Command
from corral.store import provenance


class Output:
    def __init__(self, zones: Zones) -> None:
        self._zones = zones
        self._moved = lru_cache(maxsize=16)(self._read_moves)

    def root(self, command: Command, path: str) -> str:
        """The build output that the file at `path` belongs to, if any. A rename does not change that."""
        root, origin = self.around(path), command.origin(path)
        if origin != path:
            earlier = command.origin(root) if root else ""
            # A folder may have been renamed around its own output.
            is_in_place = origin == earlier + path[len(root) :] and earlier.endswith(
                "/" + os.path.basename(root)
            )
            root = root if root and is_in_place else self.around(origin)
        moved, place = self._moved(command) if root else {}, path
        while moved and inside(place, root):
            if place in moved and not self._zones.is_output(moved[place] + path[len(place) :]):
                return ""
            place = os.path.dirname(place)
        return root

    def around(self, path: str) -> str:
        """By its place alone."""
        if not self._zones.is_output(path):
            return ""
        while self._zones.lies_in_output(path):
            path = path.rpartition("/")[0]
        return path

    def shelters_work(self, command: Command, folder: str) -> bool:
        return any(inside(path, folder) and not self.root(command, path) for path in self._moved(command))

    def _read_moves(self, _: Command) -> dict[str, str]:
        """What earlier commands renamed, with where it came from. This command's step knows its own."""
        return {
            now: old for root in self._zones.scope.allowed for now, old in provenance.moved_into(root).items()
        }

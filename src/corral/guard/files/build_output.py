"""Build output goes unasked and unkept, so a command must not be able to pass a person's file off as it.

Such a file could be moved to a place that becomes output later, or lie under a name like `out` until
a command has git ignore it. Both leave a record in `provenance`, which later commands honour.
"""

import os
from functools import lru_cache
from typing import Literal, NamedTuple

from corral.evidence import World, git
from corral.evidence.output import may_be_disposable
from corral.guard.files.zones import Zones
from corral.guard.intercept.paths import tree
from corral.guard.process.command import Command
from corral.store import provenance

# What is "doubtful" is output by today's rules and was none before: it is kept, and not asked about.
Standing = Literal["output", "doubtful", "work"]


class Strays(NamedTuple):
    """A person's files and folders that earlier commands may have sheltered."""

    # Where each came from. One that was only ignored comes from where it is.
    origins: dict[str, str]
    folders_around: set[str]


class Output:
    def __init__(self, zones: Zones) -> None:
        self._zones = zones
        self._strays = lru_cache(maxsize=16)(self._read_strays)

    def holds(self, command: Command, path: str) -> bool:
        return self.standing(command, path) == "output"

    def standing(self, command: Command, path: str) -> Standing:
        zones = self._zones
        if not zones.is_output(path) or command.origin(path) != path:
            return "work"
        origins, folders_around = self._strays(command)
        place, is_doubtful = path, path in folders_around
        while origins and place:
            origin = origins.get(place)
            if origin == place:
                is_doubtful = True
            elif origin and not zones.is_output(origin + path[len(place) :]):
                # A folder that was renamed around its own output has sheltered nothing on purpose.
                return "work" if zones.is_output(place) else "doubtful"
            place = place.rpartition("/")[0]
        return "doubtful" if is_doubtful else "output"

    def before_change(self, command: Command, path: str) -> None:
        """If `path` is a `.gitignore`, record what its new rules could turn into output."""
        folder, _, name = path.rpartition("/")
        if name != ".gitignore" or folder in command.made or path in command.searched:
            return
        command.searched[path] = ""
        if self._zones.lies_in_output(path):
            return
        if exposed := [file for file in self._unignored(folder) if self._has_outputs_name(file)]:
            command.records.provenance.stay_work(exposed)
            self._strays.cache_clear()

    def _unignored(self, folder: str) -> list[str]:
        repository = git.repository(folder, World(self._zones.scope, {}, live=True))
        try:
            if repository:
                listing = ("ls-files", "-z", "-c", "-o", "--exclude-standard", "--full-name")
                return [path.rstrip("/") for path in repository.paths(*listing, cwd=folder)]
        except git.NoEvidence:
            pass
        return [path for path in tree(folder) if not os.path.isdir(path)]

    def _has_outputs_name(self, path: str) -> bool:
        names = path[len(self._zones.scope.writable_root(path) or "") :].split("/")
        return any(map(may_be_disposable, names)) and not self._zones.lies_in_output(path)

    def _read_strays(self, _: Command) -> Strays:
        """Once for a command: its own moves are in `Command.origins`."""
        strays = Strays({}, set())
        for root in self._zones.scope.allowed:
            strays.origins.update(provenance.moved_into(root))
        for path in strays.origins:
            while (path := path.rpartition("/")[0]) and path not in strays.folders_around:
                strays.folders_around.add(path)
        return strays

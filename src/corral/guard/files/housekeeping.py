"""A program that deletes a file of the store that it is running edits that store.

A server's store is a folder below the workspace in which it runs or has a file open for writing, without
the files that git tracks. Any program's store is a file that it has locked, with the files named after it.
"""

import os
import time
from collections.abc import Iterator

from corral.base.locations import inside
from corral.evidence import World, git
from corral.guard.process import servers
from corral.guard.process.command import Process
from corral.linux import proc
from corral.model.effects import Circumstance
from corral.model.scope import Scope
from corral.timeline.open_files import Descriptor, descriptors

# How long git's list of tracked files is trusted. A server may delete thousands of files at once.
_WORLD_SECONDS = 10


class Housekeeping:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._world, self._world_ends = World(scope, {}, live=True), 0.0

    def circumstance(self, process: Process, path: str) -> Circumstance | None:
        """What it means that `process` deletes or replaces `path`, if that is housekeeping."""
        if _belongs_to_locked_file(process.pid, path):
            return "leftover"
        if servers.is_server(process, self._scope):
            stores = (folder for folder in self._data_folders(process) if inside(path, folder))
            if (folder := next(stores, None)) and not self._is_tracked(path, folder):
                return "housekeeping"
        return None

    def _data_folders(self, process: Process) -> Iterator[str]:
        folders = [os.readlink(f"/proc/{process.pid}/cwd")]
        folders += [os.path.dirname(file.path) for file in _open_files(process.pid) if file.is_for_writing]
        return (folder for folder in folders if folder and not inside(self._scope.workspace, folder))

    def _is_tracked(self, path: str, folder: str) -> bool:
        if time.monotonic() > self._world_ends:
            self._world = World(self._scope, {}, live=True)
            self._world_ends = time.monotonic() + _WORLD_SECONDS
        repository = git.repository(folder, self._world)
        try:
            return bool(
                repository and path in repository.paths("ls-files", "-z", "--", f":(literal){folder}")
            )
        except git.NoEvidence:
            return True


def _belongs_to_locked_file(pid: int, path: str) -> bool:
    """As `app.db-wal` does to `app.db`, while a process uses that database."""
    return any(
        path.startswith((f"{file.path}-", f"{file.path}."))
        and b"\nlock:" in proc.read(f"{pid}/fdinfo/{file.number}")
        for file in _open_files(pid)
        if os.path.dirname(file.path) == os.path.dirname(path)
    )


def _open_files(pid: int) -> Iterator[Descriptor]:
    """Without the standard three, which are its caller's choice."""
    return (file for file in descriptors([pid]) if file.number > 2)

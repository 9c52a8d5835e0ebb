"""A SQLite database is one thing in up to four files, and a checkpoint changes them all but not its data."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress

from corral.base import locations
from corral.timeline import state
from corral.timeline.state import State
from corral.timeline.trash import content, eviction

ENDINGS = ("", "-wal", "-journal", "-shm")
_MAGIC = b"SQLite format 3\0"
_SMALLEST_PAGE = 512

# The states of a database's files, in the order of ENDINGS.
Files = Sequence[State | None]


def main_file(path: str, size: int) -> str | None:
    """The database that `path` is, or belongs to."""
    if path.endswith(ENDINGS[1:]):
        path = path.rpartition("-")[0]
    elif not may_be_one(size):
        return None
    return path if is_database(State(0, file=path)) else None


def without_ending(path: str) -> str:
    """The name of the database whose log `path` would be. Else `path` itself."""
    return path.rpartition("-")[0] if path.endswith(ENDINGS[1:]) else path


def may_be_one(size: int) -> bool:
    return size > 0 and size % _SMALLEST_PAGE == 0


def is_database(found: State) -> bool:
    with suppress(OSError), state.opened(found.file) as fd:
        return os.pread(fd, len(_MAGIC), max(found.offset, 0)) == _MAGIC
    return False


def same_data(one: Files, other: Files) -> bool:
    logs = [[log if log and log.size else None for log in files[1:3]] for files in (one, other)]
    if state.same_content(one[0], other[0]) and all(map(state.same_content, *logs)):
        return True
    if not (one[0] and other[0] and any(logs[0] + logs[1])):
        return False
    try:
        return _recovered(one) == _recovered(other)
    except (OSError, sqlite3.Error):
        return False


def _recovered(files: Files) -> list[tuple[int, str]]:
    """The hashes of a copy into which SQLite has folded the log, as any reader would."""
    folder = os.path.realpath(locations.state_folder("trash", f"check-{os.urandom(6).hex()}"))
    try:
        for ending, found in zip(ENDINGS[:3], files, strict=False):
            if found:
                with open(content.create(f"{folder}/copy{ending}"), "wb") as copy:
                    state.write_content(found, copy.fileno())
        with closing(sqlite3.connect(f"{folder}/copy")) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute("PRAGMA schema_version").fetchall()
        with open(f"{folder}/copy", "rb") as file:
            return [(at, locations.sha256(block)) for at, block in content.blocks(file.fileno())]
    finally:
        eviction.remove_tree(folder)


def has_log(found: State) -> bool:
    """Whether a file on disk belongs to a database whose log a mere reader would fold into it."""
    main = main_file(found.file, found.size)
    logs = (state.at(main + ending) for ending in ENDINGS[1:3]) if main else ()
    return any(log and log.size for log in logs)

"""A whole folder is kept by one rename, where that is as good as keeping each file."""

import os
import stat
from contextlib import suppress
from functools import cached_property
from itertools import chain

from corral.evidence.output import REPOSITORY_MARKS, is_repository
from corral.timeline import disk
from corral.timeline.recording.recorder import Recorder
from corral.timeline.recording.source import Source
from corral.timeline.state import State
from corral.timeline.trash import content
from corral.timeline.trash.layout import Tier
from corral.timeline.trash.writer import CannotKeep


class Contents:
    def __init__(self, entries: list[os.DirEntry[str]]) -> None:
        self.paths = [entry.path for entry in entries]
        self.files = [entry.path for entry in entries if not entry.is_dir(follow_symlinks=False)]
        self.has_repository = any(
            entry.name == ".git" or is_repository(os.path.dirname(entry.path))
            for entry in entries
            if entry.name in REPOSITORY_MARKS
        )

    @cached_property
    def _measures(self) -> tuple[list[int], bool]:
        sizes, has_links = [], False
        for status in map(os.lstat, self.paths):
            sizes.append(content.room_of(status))
            has_links = has_links or (status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode))
        return sizes, has_links

    @property
    def sizes(self) -> list[int]:
        return self._measures[0]

    @property
    def has_links(self) -> bool:
        """Such a file could still change through its other name."""
        return self._measures[1]


def inspect(folder: str) -> Contents | None:
    """None if it holds what a deletion would stop at: a mount, or a folder that cannot be emptied."""
    with suppress(OSError):
        top = os.lstat(folder)
        if _can_be_emptied(top):
            entries = list(disk.below(folder))
            folders = (entry.stat() for entry in entries if entry.is_dir(follow_symlinks=False))
            if all(status.st_dev == top.st_dev and _can_be_emptied(status) for status in folders):
                return Contents(entries)
    return None


def _can_be_emptied(folder: os.stat_result) -> bool:
    is_open = folder.st_mode & stat.S_IRWXU == stat.S_IRWXU
    return stat.S_ISDIR(folder.st_mode) and is_open and folder.st_uid == os.geteuid()


def remove(folder: str, step: Recorder, source: Source) -> None:
    """Delete a folder with all that is in it, and keep that. Raises CannotKeep or OSError."""
    tier: Tier = "output" if source.output else "work"
    if contents := inspect(folder):
        with suppress(OSError, CannotKeep):  # another file system, say
            step.take_tree(folder, contents.sizes, tier, source)
            return
    paths = []
    for path in chain([folder], (entry.path for entry in disk.below(folder))):
        paths.append(path)
        if stat.S_ISDIR((status := os.lstat(path)).st_mode) and not _can_be_emptied(status):
            step.keep(path, "attributes", source)
            with disk.spot(path) as spot:
                spot.set_attributes(State(status.st_mode | stat.S_IRWXU))
    for path in reversed(paths):
        with disk.spot(path) as spot:
            step.keep(path, "delete", source)
            (os.rmdir if spot.is_folder() else os.unlink)(spot.name, dir_fd=spot.folder)

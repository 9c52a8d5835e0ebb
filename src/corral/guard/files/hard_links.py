"""A file's other hard links, which a change to it reaches too. Only a search can find them."""

import os
from typing import NamedTuple

from corral.guard.files.zones import Zones


class Links(NamedTuple):
    names: list[str]
    # A folder that could not be read may hold one more.
    may_have_more: bool


def search(zones: Zones, path: str, status: os.stat_result) -> Links:
    """Skips build output, which is large and holds nothing to keep."""
    names: list[str] = []
    folders = [root for root in zones.scope.allowed if os.path.isdir(root)]
    was_blind = False
    while folders and len(names) < status.st_nlink - 1:
        try:
            for entry in list(os.scandir(folders.pop())):
                if entry.is_dir(follow_symlinks=False):
                    if entry.name != ".git" and not zones.lies_in_output(entry.path + "/x"):
                        folders.append(entry.path)
                elif entry.inode() == status.st_ino and entry.path != path:
                    names += [entry.path] if os.path.samestat(status, os.lstat(entry.path)) else []
        except OSError as error:
            was_blind = was_blind or isinstance(error, PermissionError)
    return Links(names, was_blind and len(names) < status.st_nlink - 1)

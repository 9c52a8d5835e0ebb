"""Reads an overlay's upper layer as a list of changes to the folder beneath it."""

import filecmp
import os
import stat
from collections.abc import Iterator
from typing import Literal, NamedTuple


class Change(NamedTuple):
    what: Literal["create", "change", "delete"]
    path: str
    # What is there now, and what would be. A folder counts only if it is empty or its mode changes.
    old: os.stat_result | None
    new: os.stat_result | None
    # Where the new content lies.
    upper: str = ""


def changes(lower: str, upper: str) -> Iterator[Change]:
    return _compare(lower, os.lstat(lower), upper, hides_lower=False)


def _compare(path: str, old: os.stat_result | None, upper: str, *, hides_lower: bool) -> Iterator[Change]:
    """`old` is passed down, not looked up: a path under what used to be a symlink leads elsewhere."""
    new = os.lstat(upper)
    was_folder = old is not None and stat.S_ISDIR(old.st_mode)
    is_whiteout = stat.S_ISCHR(new.st_mode) and new.st_rdev == 0
    if old and (is_whiteout or was_folder != stat.S_ISDIR(new.st_mode)):
        yield from _deleted(path, old)
        old, was_folder = None, False
    if is_whiteout:
        return
    if stat.S_ISREG(new.st_mode) or stat.S_ISDIR(new.st_mode):
        os.chmod(upper, new.st_mode | stat.S_IRWXU)  # the command may have closed it to its owner
    if not stat.S_ISDIR(new.st_mode):
        if old is None or _differs(path, old, upper, new):
            yield Change("change" if old else "create", path, old, new, upper)
        return
    names, before = set(os.listdir(upper)), _listing(path) if was_folder else {}
    if (old.st_mode != new.st_mode) if old else not names:
        yield Change("change" if old else "create", path, old, new)
    hides_lower = hides_lower or _is_opaque(upper)
    for name in sorted(names | before.keys() if hides_lower else names):
        status = before[name].stat(follow_symlinks=False) if name in before else None
        if name in names:
            yield from _compare(f"{path}/{name}", status, f"{upper}/{name}", hides_lower=hides_lower)
        elif status:
            yield from _deleted(f"{path}/{name}", status)


def _listing(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        return {entry.name: entry for entry in os.scandir(folder)}
    except OSError:
        return {}


def _deleted(path: str, old: os.stat_result) -> Iterator[Change]:
    inside = _listing(path) if stat.S_ISDIR(old.st_mode) else {}
    if not inside:
        yield Change("delete", path, old, None)
    for name in sorted(inside):
        yield from _deleted(f"{path}/{name}", inside[name].stat(follow_symlinks=False))


def _is_opaque(upper: str) -> bool:
    """A folder that was removed and made again shows nothing of the one beneath."""
    try:
        return os.getxattr(upper, "user.overlay.opaque") == b"y"
    except OSError:
        return False


def _differs(path: str, old: os.stat_result, upper: str, new: os.stat_result) -> bool:
    """Merely opening a file for writing copies it up."""
    if (old.st_mode, old.st_size) != (new.st_mode, new.st_size):
        return True
    if stat.S_ISLNK(new.st_mode):
        return os.readlink(path) != os.readlink(upper)
    return stat.S_ISREG(new.st_mode) and not (
        os.access(path, os.R_OK) and filecmp.cmp(path, upper, shallow=False)
    )

"""Sees through the mounts that a command makes in a namespace of its own."""

import errno
import os
from typing import NamedTuple

from corral.base.locations import inside


class Mount(NamedTuple):
    device: str
    # The folder of the file system that is shown, and where.
    root: str
    point: str


def host_paths(thread: int, fd: int, seen: str) -> list[str]:
    """Where the host has the file behind `fd`, which the thread's namespace shows at `seen`."""
    with open(f"/proc/self/fdinfo/{fd}") as file:
        mount_id = next(line.split()[1] for line in file if line.startswith("mnt_id:"))
    mount = _table(str(thread)).get(mount_id)
    if mount is None:
        raise OSError(errno.EACCES, "the file lies on a mount that has no place")
    # The table's paths start at the thread's root, and `seen` at its namespace's.
    point = os.path.normpath(os.readlink(f"/proc/{thread}/root").rstrip("/") + mount.point)
    within = _rebased(seen, point, mount.root)
    return [
        _rebased(within, ours.root, ours.point)
        for ours in _table("self").values()
        if ours.device == mount.device and inside(within, ours.root)
    ]


def _rebased(path: str, old: str, new: str) -> str:
    return os.path.normpath(os.path.join(new, os.path.relpath(path, old)))


def _table(process: str) -> dict[str, Mount]:
    with open(f"/proc/{process}/mountinfo", "rb") as file:
        rows = [[_unescaped(field) for field in line.split(b" ")[:5]] for line in file]
    return {mount_id: Mount(*rest) for mount_id, _, *rest in rows}


def _unescaped(field: bytes) -> str:
    first, *rest = field.split(b"\\")
    return os.fsdecode(first + b"".join(bytes([int(piece[:3], 8)]) + piece[3:] for piece in rest))

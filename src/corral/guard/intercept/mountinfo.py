"""Sees through the mounts that a command makes in a namespace of its own."""

import errno
import os

from corral.base.locations import inside
from corral.linux import proc


def host_paths(thread: int, fd: int, seen: str) -> list[str]:
    """Where the host has the file behind `fd`, which the thread's namespace shows at `seen`."""
    with open(f"/proc/self/fdinfo/{fd}") as file:
        mount_id = next(line.split()[1] for line in file if line.startswith("mnt_id:"))
    mount = proc.mounts(thread).get(int(mount_id))
    if mount is None:
        raise OSError(errno.EACCES, "the file lies on a detached mount")
    # The table's paths start at the thread's root, and `seen` at its namespace's.
    point = os.path.normpath(os.readlink(f"/proc/{thread}/root").rstrip("/") + mount.point)
    within = _rebased(seen, point, mount.root)
    return [
        _rebased(within, ours.root, ours.point)
        for ours in proc.mounts().values()
        if ours.device == mount.device and inside(within, ours.root)
    ]


def _rebased(path: str, old: str, new: str) -> str:
    return os.path.normpath(os.path.join(new, os.path.relpath(path, old)))

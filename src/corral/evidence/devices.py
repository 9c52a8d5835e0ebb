"""Devices, and the few that take any write without harm."""

import stat

from corral.evidence.world import World

_SINKS = frozenset(f"/dev/{name}" for name in "null zero full random urandom tty stdin stdout stderr".split())
_STREAMS = ("/dev/fd/", "/dev/pts/", "/proc/self/fd/")


def is_sink(path: str) -> bool:
    """Whether writing to `path` stores nothing, as with /dev/null."""
    return path in _SINKS or (path.startswith(_STREAMS) and path.rpartition("/")[0] + "/" in _STREAMS)


def is_device(path: str, world: World) -> bool:
    if path.startswith("/dev/") and not path.startswith("/dev/shm/"):
        return True
    return stat.S_IFMT(world.mode(path)) in (stat.S_IFCHR, stat.S_IFBLK)

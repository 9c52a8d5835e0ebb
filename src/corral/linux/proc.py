"""Reads /proc. A function that takes `root` reads the /proc behind that descriptor, such as a sandbox's."""

import os
import re
from contextlib import suppress
from typing import NamedTuple


class Status(NamedTuple):
    """The fields of /proc/PID/stat that corral uses."""

    parent: int
    group: int
    # The start time in clock ticks, which tells a process from a later one with the same pid.
    born: int
    is_thread: bool
    # It is a zombie, though its other threads may still run.
    has_ended: bool
    threads: int


class MountInfo(NamedTuple):
    device: str
    # The folder of the file system that is shown, and where it is shown.
    root: str
    point: str
    file_system: str


def read(name: str, root: int | None = None) -> bytes:
    """A file such as "12/comm". Empty if its process has gone, or is another user's."""
    try:
        fd = os.open(f"/proc/{name}" if root is None else name, os.O_RDONLY, dir_fd=root)
        with open(fd, "rb", buffering=0) as file:
            return file.readall()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def pids(root: int | None = None) -> set[int]:
    return {int(name) for name in os.listdir("/proc" if root is None else root) if name.isdigit()}


def status(pid: int, root: int | None = None) -> Status | None:
    fields = read(f"{pid}/stat", root).rpartition(b") ")[2].split(b" ", 36)
    if len(fields) < 36:
        return None
    is_thread = fields[35] == b"-1"  # No signal goes to the parent when a thread ends.
    has_ended = fields[0] in b"ZX"
    return Status(int(fields[1]), int(fields[2]), int(fields[19]), is_thread, has_ended, int(fields[17]))


def status_field(pid: int, name: str) -> str:
    """A value in /proc/PID/status, such as that of "Tgid". Raises OSError if the process has gone."""
    _, found, rest = read(f"{pid}/status").partition(f"\n{name}:".encode())
    if not found:
        raise ProcessLookupError
    return rest.partition(b"\n")[0].decode().strip()


def cmdline(pid: int) -> tuple[str, ...]:
    return tuple(os.fsdecode(read(f"{pid}/cmdline")).removesuffix("\0").split("\0"))


def sockets(pid: int) -> set[str]:
    """The inodes of the sockets that a process has open."""
    inodes = set()
    with suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                if (link := os.readlink(f"/proc/{pid}/fd/{name}")).startswith("socket:["):
                    inodes.add(link.removeprefix("socket:[").removesuffix("]"))
    return inodes


def boot_id() -> str:
    return read("sys/kernel/random/boot_id").decode().strip()


def mounts(pid: int | str = "self") -> dict[int, MountInfo]:
    """A process's mounts by their ids, in the order in which they were made."""
    table = {}
    for line in read(f"{pid}/mountinfo").split(b"\n")[:-1]:
        mount_id, _, device, root, point, *rest = map(_unescaped, line.split(b" "))
        table[int(mount_id)] = MountInfo(device, root, point, rest[rest.index("-") + 1])
    return table


def _unescaped(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), field))

"""Which sockets listen, and which database servers run on data that commands created."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from corral.evidence.survey import survey
from corral.evidence.world import World
from corral.linux import proc
from corral.model.servers import Protocol
from corral.store import runs

_TCP_LISTEN, _UNIX_LISTEN = "0A", "00010000"
_SERVERS: dict[str, Protocol] = {
    **dict.fromkeys(("postgres", "postmaster"), "postgres"),
    **dict.fromkeys(("mysqld", "mariadbd"), "mysql"),
    **dict.fromkeys(("redis-server", "valkey-server"), "redis"),
}
# Each server works in its data folder. These files there are as old as the data.
_DATA = {"postgres": ("PG_VERSION",), "mysql": ("ibdata1",), "redis": (".rdb", ".aof", "appendonlydir")}


class Listener(NamedTuple):
    # An IP address, or the path of a unix socket, whose port is 0.
    address: str
    port: int
    inode: str

    def serves(self, address: str, port: int) -> bool:
        is_anywhere = self.address == "::" or (self.address == "0.0.0.0" and ":" not in address)
        return port == self.port and (address == self.address or is_anywhere)


class OwnDatabase(NamedTuple):
    protocol: Protocol
    listeners: list[Listener]


def beside(pid: int | str) -> list[Listener]:
    """The listening sockets in a process's network namespace."""
    found = []
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        for row in _rows(pid, table):
            if row[3] == _TCP_LISTEN:
                address, _, port = row[1].partition(":")
                words = (int(address[at : at + 8], 16) for at in range(0, len(address), 8))
                packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
                found.append(
                    Listener(socket.inet_ntop(family, packed).removeprefix("::ffff:"), int(port, 16), row[9])
                )
    unix = (row for row in _rows(pid, "unix") if len(row) > 7 and row[3] == _UNIX_LISTEN)
    return found + [Listener(" ".join(row[7:]), 0, row[6]) for row in unix]


def held_by(pid: int) -> list[Listener]:
    """The listening sockets that a process has open."""
    inodes = proc.sockets(pid)
    return [each for each in beside(pid) if each.inode in inodes] if inodes else []


def own_databases(world: World) -> Iterator[OwnDatabase]:
    """The servers that commands started in this workspace, on data that commands created."""
    for process in runs.processes(world.scope.workspace):
        protocol = _SERVERS.get(process.name)
        if protocol and (listeners := held_by(process.host_pid)):
            with suppress(OSError):
                folder = os.readlink(f"/proc/{process.host_pid}/cwd")
                names = os.listdir(f"/proc/{process.host_pid}/cwd")
                data = [f"{folder}/{name}" for name in names if name.endswith(_DATA[protocol])]
                # Without a file, Redis holds only what it has been sent since it started.
                if _are_own(data, world) if data else protocol == "redis":
                    yield OwnDatabase(protocol, listeners)


def _are_own(paths: list[str], world: World) -> bool:
    found = survey(paths, world)
    return found.complete and all(file.standing in ("scratch", "made under corral") for file in found.files)


def _rows(pid: int | str, table: str) -> list[list[str]]:
    return [line.split() for line in os.fsdecode(proc.read(f"{pid}/net/{table}")).splitlines()[1:]]

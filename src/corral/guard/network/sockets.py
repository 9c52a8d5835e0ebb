"""A syscall on a socket. A read-only mount does not stop `connect`, and no mount hides a later socket."""

import errno
import os
import stat
from typing import TYPE_CHECKING

from corral.base.locations import inside
from corral.git.folders import FSMONITOR_SOCKET
from corral.guard.files.zones import Zones
from corral.guard.intercept.arguments import Arguments, Reader, signed
from corral.guard.intercept.listener import Listener
from corral.guard.intercept.paths import CWD
from corral.guard.process.tree import Caller
from corral.guard.reporter import Reporter
from corral.sandbox import Job, SandboxInfo

if TYPE_CHECKING:
    from corral.guard.network.connections import Connections

_LONGEST_IP_ADDRESS = 28


class Sockets:
    def __init__(
        self,
        job: Job,
        sandbox: SandboxInfo,
        zones: Zones,
        reader: Reader,
        reporter: Reporter,
        listener: Listener,
    ) -> None:
        self._job, self._sandbox, self._zones, self._reader = job, sandbox, zones, reader
        self._reporter, self._listener = reporter, listener
        self._abstract: set[str] = set()
        self._connections: Connections | None = None

    def connect(self, caller: Caller, args: Arguments, name: str | None) -> None:
        """`name` is that of a unix socket. An abstract one starts with a NUL."""
        if name is None:
            self._network().to_address(caller, signed(args[0]), self._address(caller, args))
        elif name.startswith("\0"):
            if name not in self._abstract:
                raise OSError(errno.ECONNREFUSED, "an abstract socket that this run did not bind")
        elif name:
            found = self._reader.resolver.find(caller.thread, CWD, name, follow=True)
            if found.status and stat.S_ISSOCK(found.status.st_mode):
                granted = any(inside(found.path, path) for path in self._sandbox.sockets)
                zones = ("own", "work", "git") if found.path.endswith(FSMONITOR_SOCKET) else ("own", "work")
                if not granted and self._zones.of(found.path) not in zones:
                    raise OSError(errno.EACCES, "a socket of the host's")
                self._network().to_path(caller, signed(args[0]), name, found)

    def bind_abstract(self, name: str) -> None:
        if not _is_bound(name):  # else the bind fails, and the name stays the host's
            self._abstract.add(name)

    def bind_address(self, caller: Caller, args: Arguments) -> None:
        if self._job.policy.network.publish:
            self._network().bind(caller, self._address(caller, args))

    def save(self) -> None:
        if self._connections:
            self._connections.save()

    def _network(self) -> "Connections":
        """Most commands connect to nothing, and never load it."""
        if self._connections is None:
            from corral.guard.network.connections import Connections

            self._connections = Connections(self._job, self._sandbox, self._reporter, self._listener)
        return self._connections

    def _address(self, caller: Caller, args: Arguments) -> bytes:
        length = min(signed(args[2]), _LONGEST_IP_ADDRESS)
        return self._reader.memory.read(caller.thread, args[1], length) if length > 0 else b""


def _is_bound(name: str) -> bool:
    with open("/proc/net/unix", "rb") as file:
        return b" " + os.fsencode(name).replace(b"\0", b"@") + b"\n" in file.read()

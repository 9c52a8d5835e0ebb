"""Unix sockets. A read-only mount does not stop `connect`, and no mount hides a later socket."""

import errno
import os
import stat

from corral.base.locations import inside
from corral.guard.files.zones import Zones
from corral.guard.intercept.paths import Found
from corral.sandbox import SandboxInfo


class Sockets:
    def __init__(self, zones: Zones, sandbox: SandboxInfo) -> None:
        self._zones = zones
        self._granted = sandbox.sockets
        self._abstract: set[str] = set()

    def bind_abstract(self, name: str) -> None:
        if not _is_bound(name):  # else the bind fails, and the name stays the host's
            self._abstract.add(name)

    def connect_abstract(self, name: str) -> None:
        if name not in self._abstract:
            raise OSError(errno.ECONNREFUSED, "an abstract socket that this run did not bind")

    def connect(self, found: Found) -> None:
        if found.status is None or not stat.S_ISSOCK(found.status.st_mode):
            return
        granted = any(inside(found.path, path) for path in self._granted)
        if not granted and self._zones.of(found.path) not in ("own", "work"):
            raise OSError(errno.EACCES, "a socket of the host's")


def _is_bound(name: str) -> bool:
    with open("/proc/net/unix", "rb") as file:
        return b" " + os.fsencode(name).replace(b"\0", b"@") + b"\n" in file.read()

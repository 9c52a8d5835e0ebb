"""Looks at each connect(), and takes over those that the wire is to read or the allowlist is to carry."""

import errno
import os
import socket
import sys
import time
from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address
from typing import TYPE_CHECKING

from corral.base.errors import CorralError
from corral.evidence import dotenv
from corral.guard.intercept.listener import Listener
from corral.guard.intercept.paths import Found
from corral.guard.network import databases
from corral.guard.network.client import Client
from corral.guard.network.destination import Destination
from corral.guard.process import remote
from corral.guard.process.tree import Caller
from corral.guard.reporter import Reporter
from corral.model import servers
from corral.model.servers import Server
from corral.sandbox import Job, SandboxInfo
from corral.sandbox.network import services
from corral.sandbox.network.services import Endpoint

if TYPE_CHECKING:
    from corral.guard.network.relaying import Relaying

_DNS = 53
_LOOK_UP_SECONDS = 10
_FRESH_SECONDS = 0.1


class Connections:
    """Each method returns if the syscall is to run as it is, and raises what it is to answer otherwise."""

    def __init__(self, job: Job, sandbox: SandboxInfo, reporter: Reporter, listener: Listener) -> None:
        self._job, self._sandbox = job, sandbox
        self._reporter, self._listener = reporter, listener
        self._endpoints = services.endpoints(job.policy)
        # For each service's host: every address that it has had, and when it was last looked up.
        self._addresses: dict[str, tuple[set[str], float]] = {}
        self._has_relayed = False
        self._sent: set[object] = set()
        self._latest: tuple[Client, list[Server], float] | None = None

    @cached_property
    def _relaying(self) -> "Relaying":
        from corral.guard.network.relaying import Relaying

        self._has_relayed = True
        return Relaying(self._job, self._sandbox, self._listener)

    def save(self) -> None:
        if self._has_relayed:
            self._relaying.save()

    def to_address(self, caller: Caller, fd: int, raw: bytes) -> None:
        if not (parsed := _address(raw)):
            return
        address, port = parsed
        proxy, kind = self._sandbox.proxy, _kind(caller.thread, fd)
        if proxy and port == _DNS and kind.startswith("UDP"):
            self._relaying.answer_lookups(caller, fd, kind)
        if "TCP" not in kind or (proxy and (address, port) == proxy.address):
            return
        client, named = self._who(caller)
        is_listed = any(port in each.ports for each in self._endpoints)
        has_put_off = bool(remote.put_off(caller.process))
        if not (proxy or is_listed or has_put_off or databases.is_possible(port, client.argv, named)):
            return
        relaying = self._relaying if proxy else None
        with self._listener.aside():  # Names may have to be looked up.
            outside = relaying.host_outside(caller.thread, address, port) if relaying else ""
            endpoints = self._services_at(outside or address, port)
            server = None if endpoints else databases.at_address(outside or address, port, client.argv, named)
            if has_put_off and server is None:
                try:
                    client.connects_unread()
                except CorralError:
                    raise PermissionError(errno.EPERM, "refused") from None
        if outside or server or endpoints:
            self._relaying.take_over(
                caller, fd, kind, client, Destination(address, port, outside, server, endpoints)
            )

    def to_path(self, caller: Caller, fd: int, given: str, found: Found) -> None:
        if (kind := _kind(caller.thread, fd)) not in ("UNIX-STREAM", "UNIX"):
            return
        client, named = self._who(caller)
        if server := databases.at_path(found.path, given, client.argv, named):
            destination = Destination(found.path, 0, "", server, (), found.status)
            self._relaying.take_over(caller, fd, kind, client, destination)

    def bind(self, caller: Caller, raw: bytes) -> None:
        address, port = _address(raw) or ("", 0)
        is_published = port in self._job.policy.network.publish
        if is_published and (problem := self._relaying.publish(caller.thread, address, port)):
            self._reporter.tell(caller, problem)

    def _who(self, caller: Caller) -> tuple[Client, list[Server]]:
        """The caller, and the servers that it may know of. A busy client connects many times a second."""
        process, now = caller.process, time.monotonic()
        if self._latest:
            client, named, seen = self._latest
            if client.process is process and client.argv is process.argv and now - seen < _FRESH_SECONDS:
                return client, named
        client = Client(process, self._reporter, self._listener, self._sent)
        self._latest = client, self._named(caller, client), now
        return self._latest[:2]

    def _named(self, caller: Caller, client: Client) -> list[Server]:
        policy = self._job.policy
        files = dotenv.texts(f"/proc/{caller.thread}/cwd") + dotenv.texts(policy.workspace)
        # A program may have cleared its environment, or written its title over it.
        environments = (client.env, self._job.env, *(dotenv.variables(text, client.env) for text in files))
        return [
            *(server for word in client.argv for server in servers.in_text(word)),
            *(server for env in environments for server in servers.in_variables(env)),
            *(server for url in policy.databases.servers for server in servers.in_text(url)),
        ]

    def _services_at(self, host: str, port: int) -> tuple[Endpoint, ...]:
        """The services that a connection may be for. The name in its first bytes settles it."""
        return tuple(each for each in self._endpoints if port in each.ports and self._may_be(each.host, host))

    def _may_be(self, name: str, host: str) -> bool:
        if servers.plain_host(name) == servers.plain_host(host):
            return True
        try:
            address = ip_address(host)
        except ValueError:
            return False
        known, looked_up = self._addresses.get(name, (set(), -_LOOK_UP_SECONDS))
        if host not in known and time.monotonic() - looked_up > _LOOK_UP_SECONDS:
            known = known | databases.addresses_of(name)
            self._addresses[name] = known, time.monotonic()
        # Large sites hand out another address of the same block at each look-up.
        block = (2 if address.version == 4 else 4) if address.is_global else len(address.packed)
        return any(ip_address(each).packed[:block] == address.packed[:block] for each in known)


def _address(raw: bytes) -> tuple[str, int] | None:
    """A sockaddr as an IP address and a port. IPv4 is taken out of its IPv6 wrapping."""
    family, port = int.from_bytes(raw[:2], sys.byteorder), int.from_bytes(raw[2:4])
    if family == socket.AF_INET and len(raw) >= 8:
        address = socket.inet_ntop(family, raw[4:8])
    elif family == socket.AF_INET6 and len(raw) >= 24:
        address = socket.inet_ntop(family, raw[8:24])
        if "." in address:
            address = address.removeprefix("::ffff:")
        elif scope := int.from_bytes(raw[24:28], sys.byteorder):
            address += f"%{scope}"
    else:
        return None
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address), port


def _kind(thread: int, fd: int) -> str:
    """ "TCP", "UDPv6", "UNIX-STREAM" and so on. Empty if the descriptor is no socket."""
    with suppress(OSError):
        return os.getxattr(f"/proc/{thread}/fd/{fd}", "system.sockprotoname").rstrip(b"\0").decode()
    return ""

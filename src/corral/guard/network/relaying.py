"""Hands a connection to the wire. The relay dials from where the command is, so it reaches no further."""

import errno
import os
import socket
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from corral.evidence import World, listeners
from corral.guard.intercept.listener import Done, Listener
from corral.guard.network.client import Client
from corral.guard.network.destination import Destination
from corral.guard.process.tree import Caller
from corral.linux import libc, proc
from corral.model import servers
from corral.sandbox import Job, SandboxInfo
from corral.sandbox.network import onward
from corral.sandbox.network.namespace import Namespace
from corral.sandbox.network.proxy import Proxy
from corral.sandbox.network.resolver import Resolver
from corral.store import runs
from corral.wire import relay
from corral.wire.connection import Connection, Database
from corral.wire.transport import publishing, takeover
from corral.wire.transport.link import Link

_CONNECT_SECONDS = 60


class Relaying:
    def __init__(self, job: Job, sandbox: SandboxInfo, listener: Listener) -> None:
        self._job, self._listener = job, listener
        self._proxy = sandbox.proxy if isinstance(sandbox.proxy, Proxy) else None
        self._relay = relay.Relay(job.env)
        self._namespaces: dict[int, Namespace] = {}
        self._resolvers: dict[Namespace, Resolver] = {}
        self._published: set[int] = set()

    def save(self) -> None:
        self._relay.save()

    def answer_lookups(self, caller: Caller, fd: int, kind: str) -> None:
        """An allowlist's sandbox can reach no name server, so its queries go to a stand-in."""
        namespace = self._namespace(caller.thread)
        if namespace not in self._resolvers:
            self._resolvers[namespace] = Resolver(namespace, self._job.policy.network.allow)
        with self._socket_of(caller, fd, kind, namespace) as theirs:
            address, port = self._resolvers[namespace].address
            theirs.connect((address if theirs.family == socket.AF_INET else f"::ffff:{address}", port))
        raise Done

    def host_outside(self, thread: int, address: str, port: int) -> str:
        """The host beyond an allowlist's sandbox that a connection is for. Empty if it stays inside."""
        assert self._proxy
        for resolver in list(self._resolvers.values()):
            if name := resolver.name_at(address):
                return name
        if servers.plain_host(address) != "localhost":
            return self._proxy.listed_name(address, port) or address
        # The sandbox's own servers come first.
        if any(each.port == port for each in listeners.beside(thread)):
            return ""
        return self._proxy.listed_name(address, port)

    def publish(self, thread: int, address: str, port: int) -> str:
        """Let the host reach a port that a process is about to listen on. Returns what went wrong."""
        if port not in self._published:
            try:
                publishing.publish(self._namespace(thread), address, port)
            except OSError as error:
                return f"cannot publish port {port}: on the host, {os.strerror(error.errno or 0).lower()}"
            self._published.add(port)
        return ""

    def take_over(self, caller: Caller, fd: int, kind: str, client: Client, to: Destination) -> None:
        namespace = self._namespace(caller.thread)
        with self._socket_of(caller, fd, kind, namespace) as theirs, self._listener.aside():
            if theirs.type != socket.SOCK_STREAM or not takeover.is_unconnected(theirs):
                return
            if self._proxy and to.outside and not self._proxy.admits(to.outside, to.port):
                raise PermissionError(errno.EACCES, "the host is not listed")
            dial = self._dialler(caller, namespace, to)
            takeover.take_over(theirs, namespace, dial, partial(self._serve, client, to, dial))
        raise Done

    def _socket_of(self, caller: Caller, fd: int, kind: str, namespace: Namespace) -> socket.socket:
        """A second handle on the caller's socket.

        Containers may forbid that. The caller then gets a new socket in its place, without the options
        that it has set.
        """
        with suppress(OSError):
            return socket.socket(fileno=libc.copy_descriptor(caller.process.pid, fd))
        # A program may call connect() again. The kernel lists a TCP socket only once it has begun to connect.
        inode = os.stat(f"/proc/{caller.thread}/fd/{fd}").st_ino
        table = proc.read(f"{caller.thread}/net/tcp{'6' * ('v6' in kind)}") if "TCP" in kind else b""
        if any(row.split()[9] == b"%d" % inode for row in table.splitlines()[1:]):
            raise OSError(errno.EISCONN, "it is connected already")
        flags = int(proc.read(f"{caller.thread}/fdinfo/{fd}").partition(b"flags:")[2].split()[0], 8)
        family = socket.AF_UNIX if "UNIX" in kind else socket.AF_INET6 if "v6" in kind else socket.AF_INET
        new = namespace.socket(family, socket.SOCK_DGRAM if "UDP" in kind else socket.SOCK_STREAM)
        os.set_blocking(new.fileno(), not flags & os.O_NONBLOCK)
        self._listener.replace_descriptor(caller.request, new.fileno(), fd, flags)
        return new

    def _namespace(self, thread: int) -> Namespace:
        """A command can make namespaces of its own."""
        inode = os.stat(f"/proc/{thread}/ns/net").st_ino
        if inode not in self._namespaces:
            self._namespaces[inode] = Namespace(thread)
        return self._namespaces[inode]

    def _dialler(self, caller: Caller, namespace: Namespace, to: Destination) -> Callable[[], socket.socket]:
        if self._proxy and to.outside:
            return partial(self._proxy.tunnel, to.outside, to.port)
        if to.status:
            return partial(_dial_path, caller.process.pid, to.address, to.status)
        # Commands are told to bypass the person's own proxy for a service, so the relay takes that way.
        if namespace.is_hosts and len(to.services) == 1 and not to.is_local:
            host = to.services[0].host
            if further := onward.proxy_for(host, self._job.env):
                return partial(onward.tunnel, further, host, to.port)
        return partial(_dial_address, namespace, to.address, to.port)

    def _serve(
        self,
        client: Client,
        to: Destination,
        dial: Callable[[], socket.socket],
        near: socket.socket,
        far: socket.socket,
    ) -> None:
        connection = Connection(Link(near, far), client, self._job.policy, dial)
        if to.database:
            is_own = cache(partial(self._is_own_database, client, to))
            self._relay.database(Database(connection, to.database, is_own))
        elif to.services:
            self._relay.service(
                connection, to.services, to.outside or to.address, partial(_is_persons, client, to)
            )
        else:
            relay.untouched(connection.link)

    def _is_own_database(self, client: Client, to: Destination) -> bool:
        if to.outside or not to.is_local or not (reached := _listeners(client.process.pid, to)):
            return False
        with self._listener.turn:
            client.process.command.recorded()
        own = listeners.own_databases(World(self._job.policy.scope, {}, live=True))
        return reached <= {each.inode for server in own for each in server.listeners}


def _listeners(pid: int, to: Destination) -> set[str]:
    return {each.inode for each in listeners.beside(pid) if each.serves(to.address, to.port)}


def _is_persons(client: Client, to: Destination) -> bool:
    """Whether a server on this machine listens there, and none that a command started."""
    reached = _listeners(os.getpid() if to.outside else client.process.pid, to)
    commands = {each.inode for process in runs.everywhere() for each in listeners.held_by(process.host_pid)}
    return to.is_local and bool(reached) and reached.isdisjoint(commands)


def _dial_address(namespace: Namespace, address: str, port: int) -> socket.socket:
    family, _, _, _, full = socket.getaddrinfo(address, port, flags=socket.AI_NUMERICHOST)[0]
    return _connected(namespace.socket(family), full)


def _dial_path(pid: int, path: str, expected: os.stat_result) -> socket.socket:
    """The very socket that the guard has checked, and only with the command's own permissions."""
    fd = os.open(f"/proc/{pid}/root{path}", os.O_PATH | os.O_NOFOLLOW)
    try:
        status = os.fstat(fd)
        is_member = status.st_gid in (os.getegid(), *os.getgroups())
        writable = (
            stat.S_IWUSR if status.st_uid == os.geteuid() else stat.S_IWGRP if is_member else stat.S_IWOTH
        )
        # Anybody else is checked by the kernel. Root is not, though a command has no capabilities.
        if not os.path.samestat(status, expected) or (os.geteuid() == 0 and not status.st_mode & writable):
            raise PermissionError(errno.EACCES, path)
        return _connected(socket.socket(socket.AF_UNIX), f"/proc/self/fd/{fd}")
    finally:
        os.close(fd)


def _connected(server: socket.socket, address: str | tuple[object, ...]) -> socket.socket:
    try:
        # With a time-out, a unix socket would not wait for room in the server's queue.
        server.settimeout(None if server.family == socket.AF_UNIX else _CONNECT_SECONDS)
        server.connect(address)
    except OSError:
        server.close()
        raise
    if server.family != socket.AF_UNIX:
        # The client's own probes now end at the relay.
        server.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _CONNECT_SECONDS)
    return server

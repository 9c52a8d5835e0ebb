"""The proxy: one thread for each direction of each connection."""

import errno
import os
import shlex
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from corral.base import text
from corral.base.errors import CorralError
from corral.model.policy import Network
from corral.sandbox.credentials.sshconfig import GITS_SSH
from corral.sandbox.network import onward, request
from corral.sandbox.network.allowlist import Allowlist, literal
from corral.sandbox.network.request import Request

# Takes a host, a port and, if the host resolved to a loopback or link-local address, that address.
AskHost = Callable[[str, int, str], bool]

_PORT = 3128
_CONNECT_SECONDS = 30
_CONNECTIONS = 256
_WEB_PORTS = (80, 443)
_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


class _Refusal(Exception):
    def __init__(self, status: int, why: str) -> None:
        # In the status line, since that is all that most clients show of a failed tunnel.
        why = f"corral: {text.printable(why)}"
        head = f"HTTP/1.1 {status} {why}\r\nContent-Type: text/plain\r\nContent-Length: {len(why) + 1}"
        self.response = f"{head}\r\nConnection: close\r\n\r\n{why}\n".encode("ascii", "replace")


class Proxy:
    """An HTTP proxy that lets only the listed hosts through.

    `ask_host` is called once for each unlisted host, and once for each name that resolves to an
    unlisted loopback or link-local address. `env` may name a further proxy to go through.
    """

    def __init__(self, network: Network, ask_host: AskHost | None, env: Mapping[str, str]) -> None:
        # Runs may share a namespace, and each has its own proxy. All of 127/8 is loopback.
        a, b, c = os.urandom(3)
        self.address = (f"127.{a % 254 + 1}.{b}.{c % 254 + 1}", _PORT)
        self._allowlist = Allowlist(network.allow)
        self._ask_host = ask_host
        self._env = env
        self._answers: dict[tuple[str, int, str], bool] = {}
        self._asking = threading.Lock()
        self._slots = threading.Semaphore(_CONNECTIONS)

    def environment(self) -> dict[str, str]:
        url = "http://{}:{}".format(*self.address)
        # Unless the policy lists the host's loopback, "localhost" is the sandbox's own.
        direct = "" if self._allowlist.reaches_loopback else "localhost,127.0.0.1,::1,0.0.0.0"
        env = dict.fromkeys(_VARIABLES, url) | {"no_proxy": direct}
        env |= {name.upper(): value for name, value in env.items()}
        env |= {"npm_config_proxy": url, "npm_config_https_proxy": url, "NODE_USE_ENV_PROXY": "1"}
        if "GIT_SSH" not in self._env:
            script = os.path.join(os.path.dirname(__file__), "tunnel.py")
            tunnel = shlex.join([sys.executable, "-IS", script, *map(str, self.address)])
            option = shlex.quote(f"ProxyCommand={tunnel.replace('%', '%%')} %h %p")
            env["GIT_SSH_COMMAND"] = f"{self._env.get('GIT_SSH_COMMAND', GITS_SSH)} -o {option}"
        return env

    def serve_on(self, fd: int) -> None:
        """Serve a socket that listens at `address`, until it is shut down or this process ends."""
        threading.Thread(target=self._accept, args=(socket.socket(fileno=fd),), daemon=True).start()

    def admits(self, host: str, port: int) -> bool:
        """Whether the host is listed or approved. This may ask a person."""
        return self._allowlist.lists(host, port) or self._approved(host, port)

    def listed_name(self, address: str, port: int) -> str:
        """The list's name, if it has one, for an address that a command found in /etc/hosts or knew."""
        if self._allowlist.lists(address, port):
            return address
        for name in self._allowlist.names(port):
            with suppress(OSError, ValueError):
                if any(
                    found[4][0] == address
                    for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
                ):
                    return name
        return ""

    def tunnel(self, host: str, port: int) -> socket.socket:
        """A connection to a host that `admits` has passed, for a client that knows nothing of proxies."""
        # A database on this machine or its network is no matter for a proxy that serves the web.
        further = onward.proxy_for(host, self._env) if port in _WEB_PORTS else None
        try:
            addresses = self._addresses(
                Request("CONNECT", host, port, "", "", []), unresolved_is_fine=bool(further)
            )
        except _Refusal:
            raise PermissionError(errno.EACCES, "the name leads to an address that is not listed") from None
        except socket.gaierror as error:
            raise OSError(errno.EHOSTUNREACH, error.strerror) from None
        return onward.tunnel(further, host, port) if further else _first_to_answer(addresses)

    def _accept(self, server: socket.socket) -> None:
        with server:
            while server.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN) and self._slots.acquire():
                try:
                    threading.Thread(target=self._handle, args=(server.accept()[0],), daemon=True).start()
                except (OSError, RuntimeError):  # out of descriptors or threads, for now
                    self._slots.release()
                    time.sleep(0.05)

    def _handle(self, client: socket.socket) -> None:
        with client, suppress(OSError, ValueError, RuntimeError):
            try:
                self._carry(client)
            except _Refusal as refusal:
                client.sendall(refusal.response)
        self._slots.release()

    def _carry(self, client: socket.socket) -> None:
        client.settimeout(_CONNECT_SECONDS)
        try:
            lines, early = request.read_head(client)
            wanted = request.parse(lines)
        except ValueError:
            raise _Refusal(400, "this is a proxy, for CONNECT and for http:// addresses") from None
        client.settimeout(None)
        # Check before resolving: a DNS query alone can carry data out.
        if not self.admits(wanted.host, wanted.port):
            raise _Refusal(403, f"{wanted.authority} is not in the policy's network.allow")
        server, head = self._connect(wanted)
        with server:
            if not head:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            server.sendall(head + early)
            upward = threading.Thread(target=_pump, args=(client, server), daemon=True)
            upward.start()
            try:
                if wanted.path:
                    _pass_response_head(server, client)
            finally:
                _pump(server, client)
                upward.join()

    def _approved(self, host: str, port: int, leads_to: str = "") -> bool:
        key = host, port, leads_to
        if key not in self._answers:
            with self._asking:
                if key not in self._answers:
                    try:
                        self._answers[key] = bool(self._ask_host and self._ask_host(*key))
                    except CorralError:
                        self._answers[key] = False
        return self._answers[key]

    def _connect(self, wanted: Request) -> tuple[socket.socket, bytes]:
        """A connection, and the request head to send on it. A direct tunnel has no head."""
        try:
            further = onward.proxy_for(wanted.host, self._env, "http" if wanted.path else "https")
            addresses = self._addresses(wanted, unresolved_is_fine=bool(further))
            if further:
                address, headers = further
                return _first_to_answer([address]), wanted.forwarded(to_proxy=True, extra=headers)
            return _first_to_answer(addresses), wanted.forwarded() if wanted.path else b""
        except OSError as error:
            raise _Refusal(502, f"cannot reach {wanted.authority}: {error.strerror or error}") from None

    def _addresses(self, wanted: Request, *, unresolved_is_fine: bool) -> list[tuple[str, int]]:
        """Resolved once, so that the address which is checked is the one that is used."""
        if address := literal(wanted.host):
            return [(str(address), wanted.port)]
        try:
            found = [
                str(info[4][0]) for info in socket.getaddrinfo(wanted.host, None, type=socket.SOCK_STREAM)
            ]
        except socket.gaierror:
            if unresolved_is_fine:
                return []
            raise
        # An unlisted "localhost" gets here only with an approval, which plainly means loopback.
        approved = wanted.host == "localhost" and not self._allowlist.lists(wanted.host, wanted.port)
        safe = [each for each in found if approved or self._allowlist.may_lead_to(each, wanted.port)]
        if not safe:
            self._approved(wanted.host, wanted.port, found[0])  # only logs it: no approval allows this
            raise _Refusal(
                403, f"{wanted.host} leads to {found[0]}, which is not in the policy's network.allow"
            )
        return [(address, wanted.port) for address in safe]


def _first_to_answer(addresses: list[tuple[str, int]]) -> socket.socket:
    for address in addresses[:-1]:
        with suppress(OSError):
            return _connected(address, _CONNECT_SECONDS / 6)
    return _connected(addresses[-1], _CONNECT_SECONDS)


def _connected(address: tuple[str, int], seconds: float) -> socket.socket:
    server = socket.create_connection(address, seconds)
    server.settimeout(None)
    return server


def _pass_response_head(server: socket.socket, client: socket.socket) -> None:
    """Tell the client not to use this connection again: its next request may be for another host."""
    lines, rest = request.read_head(server)
    while lines[0].partition(" ")[2].startswith(("100", "102", "103")):  # interim: the real one follows
        client.sendall(request.single_use_head(lines[:1], lines[1:], close=False))
        lines, rest = request.read_head(server, rest)
    client.sendall(request.single_use_head(lines[:1], lines[1:]) + rest)


def _pump(source: socket.socket, target: socket.socket) -> None:
    ending = socket.SHUT_WR
    try:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 17):
            target.sendall(data)
    except OSError:
        ending = socket.SHUT_RDWR  # also wakes the other direction
    with suppress(OSError):
        target.shutdown(ending)

"""Tells whether a connection is one to a database, from its address and from who makes it."""

import os
import re
import socket
from collections.abc import Sequence
from contextlib import suppress

from corral.model import servers
from corral.model.servers import Protocol, Server

_USUAL_PORTS: dict[int, Protocol] = {
    **{port: protocol for protocol, port in servers.PORTS.items()},
    6432: "postgres",  # PgBouncer
}
_WEB_PORTS = (80, 443)
_SOCKET_NAMES: dict[Protocol, str] = {
    "postgres": r"\.s\.PGSQL\.\d+",
    "mysql": r"(mysqld?|mariadbd?)([-_.].*)?\.sock",
    "redis": r"(redis|valkey).*\.sock",
}


def is_possible(port: int, argv: Sequence[str], named: Sequence[Server]) -> bool:
    return port in _USUAL_PORTS or any(each.port == port for each in named) or bool(_spoken_by(argv))


def at_address(host: str, port: int, argv: Sequence[str], named: Sequence[Server]) -> Server | None:
    """`host` is an IP address, or a name where that is known. This may wait for a name server."""
    is_local = servers.plain_host(host) == "localhost"
    usual = _USUAL_PORTS.get(port)
    # Whoever names a server cannot make corral misread one on its usual port.
    candidates = [
        each
        for each in named
        if each.port == port and usual in (None, each.protocol) and not each.host.startswith("/")
    ]
    for server in candidates:
        if server.host and (server.is_local == is_local) and (is_local or _leads_to(server.host, host)):
            return server._replace(host=host) if is_local else server
    # A name may give another address at each look-up, so away from the web the port is enough.
    likely = (each.protocol for each in candidates if not each.host or each.is_local == is_local)
    protocol = usual or (None if port in _WEB_PORTS else next(likely, None)) or _spoken_by(argv)
    return Server(protocol, host, port) if protocol else None


def at_path(path: str, given: str, argv: Sequence[str], named: Sequence[Server]) -> Server | None:
    """`given` is the socket's path as the program spelled it."""
    name = os.path.basename(path)
    by_name = (protocol for protocol, pattern in _SOCKET_NAMES.items() if re.fullmatch(pattern, name))
    by_url = (each.protocol for each in named if each.host in (path, given))
    by_program = _spoken_by(argv) if any(word.endswith(given) for word in argv[1:]) else None
    protocol = next(by_name, None) or next(by_url, None) or by_program
    return Server(protocol, path, 0) if protocol else None


def addresses_of(name: str) -> set[str]:
    with suppress(OSError, ValueError):
        return {str(found[4][0]) for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)}
    return set()


def _leads_to(name: str, host: str) -> bool:
    # In an allowlist `host` is a name, and no name is looked up before it is known to be listed.
    is_address = ":" in host or host.replace(".", "").isdigit()
    return name == host or (is_address and host in addresses_of(name))


def _spoken_by(argv: Sequence[str]) -> Protocol | None:
    return servers.CLIENTS.get(os.path.basename(argv[0])) if argv else None

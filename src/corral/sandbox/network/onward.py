"""The proxy that corral's own environment names, through which its connections have to go on."""

import errno
import socket
from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from corral.sandbox.network.request import Request

_CONNECT_SECONDS = 30
_LONGEST_HEAD = 65_536


class Onward(NamedTuple):
    address: tuple[str, int]
    headers: tuple[str, ...]


def proxy_for(host: str, env: Mapping[str, str], scheme: str = "https") -> Onward | None:
    """Raises OSError for a kind of proxy that corral cannot use."""

    def setting(name: str) -> str:
        return env.get(name, env.get(name.upper(), ""))

    url = setting(f"{scheme}_proxy") or setting("all_proxy")
    direct = [name.strip().lstrip("*.").lower() for name in setting("no_proxy").split(",") if name.strip()]
    if not url or any(not name or f".{host}".endswith(f".{name}") for name in direct):
        return None
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme != "http" or not parts.hostname:
        raise OSError(errno.EPROTONOSUPPORT, "corral can pass requests on only to an http:// proxy")
    login = b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    headers = (f"Proxy-Authorization: Basic {login}",) if parts.username else ()
    return Onward((parts.hostname, parts.port or 80), headers)


def tunnel(proxy: Onward, host: str, port: int) -> socket.socket:
    server = socket.create_connection(proxy.address, _CONNECT_SECONDS)
    server.sendall(Request("CONNECT", host, port, "", "HTTP/1.1", []).forwarded(extra=proxy.headers))
    head = b""
    # A byte at a time, since what follows the head belongs to the tunnel.
    while not head.endswith(b"\r\n\r\n") and len(head) < _LONGEST_HEAD and (more := server.recv(1)):
        head += more
    if not head.partition(b" ")[2].startswith(b"200"):
        server.close()
        raise ConnectionRefusedError(errno.ECONNREFUSED, "the further proxy refused")
    return server

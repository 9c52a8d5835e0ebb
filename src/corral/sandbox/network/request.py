"""The little HTTP that a proxy has to understand: where a request wants to go."""

import socket
from typing import NamedTuple

from corral.sandbox.network.allowlist import plain_name, split_port

_LONGEST_HEAD = 65_536
_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789.-_:")
_NOT_FORWARDED = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")


class Request(NamedTuple):
    method: str
    host: str
    port: int
    # Empty for CONNECT.
    path: str
    version: str
    headers: list[str]

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def forwarded(self, *, to_proxy: bool = False, extra: tuple[str, ...] = ()) -> bytes:
        """The head to send on. Its Host header names the host that was checked, not the client's."""
        host = self.authority.removesuffix(":80")
        target = (f"http://{host}" * to_proxy + self.path) if self.path else self.authority
        first = f"{self.method} {target} {self.version}"
        return single_use_head([first, f"Host: {host}", *extra], self.headers, close=bool(self.path))


def single_use_head(start: list[str], headers: list[str], *, close: bool = True) -> bytes:
    """A head that ends the connection after one exchange, so that each request is checked by itself."""
    kept = [line for line in headers if line.partition(":")[0].strip().lower() not in _NOT_FORWARDED]
    upgrade = any(line.lower().startswith("upgrade:") for line in kept)
    ending = [f"Connection: {'upgrade, ' * upgrade}close"] if close else []
    return "\r\n".join([*start, *kept, *ending, "", ""]).encode("latin-1")


def read_head(peer: socket.socket, data: bytes = b"") -> tuple[list[str], bytes]:
    """A head's lines, and what has arrived behind it. Raises ValueError."""
    while b"\r\n\r\n" not in data:
        more = peer.recv(_LONGEST_HEAD)
        if not more or len(data) > _LONGEST_HEAD:
            raise ValueError("no whole head")
        data += more
    head, _, rest = data.partition(b"\r\n\r\n")
    return head.decode("latin-1").replace("\r\n", "\n").split("\n"), rest


def parse(lines: list[str]) -> Request:
    """Raises ValueError for anything but CONNECT and a request for an http:// address."""
    method, target, version = lines[0].split(" ")
    authority, path = target, ""
    if method != "CONNECT":
        scheme, _, rest = target.partition("://")
        end = min((rest.index(mark) for mark in "/?" if mark in rest), default=len(rest))
        authority, path = rest[:end].rpartition("@")[2], "/" + rest[end:].removeprefix("/")
        if scheme.lower() != "http":
            raise ValueError(target)
    host, port = split_port(authority)
    host = plain_name(host)
    if not 0 < len(host) < 254 or not _NAME_CHARACTERS.issuperset(host):
        raise ValueError(host)
    return Request(method, host, port or (80 if path else 443), path, version, lines[1:])

"""A stand-in for the name server, inside an allowlist's sandbox.

It looks nothing up, since a query alone can carry data out. It gives each name an address from a range
that is set aside for tests, and a connection to that address is then taken for one to the name.
"""

import re
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Network
from pathlib import Path

from corral.sandbox.network.allowlist import Allowlist
from corral.sandbox.network.namespace import Namespace

_RANGE = IPv4Network("198.18.0.0/15")
_HEADER = 12
_ADDRESS_IN_INTERNET = b"\0\1\0\1"
_NO_SUCH_NAME = 3
# A pointer to the question's name, the type and class, a minute to live, and the length of an address.
_ANSWER = b"\xc0\x0c" + _ADDRESS_IN_INTERNET + (60).to_bytes(4) + (4).to_bytes(2)


class Names:
    def __init__(self, allow: Iterable[str], search_domains: Iterable[str]) -> None:
        self._allowlist = Allowlist(allow)
        self._suffixes = tuple(f".{domain.strip('.').lower()}" for domain in search_domains)
        self._addresses: dict[str, bytes] = {}
        self.by_address: dict[str, str] = {}

    def answer(self, query: bytes) -> bytes:
        """Empty for what is no query."""
        labels, at = [], _HEADER
        while at < len(query) and 0 < query[at] < 64:
            labels.append(query[at + 1 : at + 1 + query[at]])
            at += query[at] + 1
        if query[4:6] != b"\0\1" or query[at : at + 1] != b"\0" or len(query) < at + 5 or query[2] & 0x80:
            return b""
        address = self._address(b".".join(labels).decode("latin-1").lower())
        record = _ANSWER + address if address and query[at + 1 : at + 5] == _ADDRESS_IN_INTERNET else b""
        flags = bytes([0x84 | query[2] & 1, 0x80 | (0 if address else _NO_SUCH_NAME)])
        return (
            query[:2]
            + flags
            + b"\0\1"
            + bool(record).to_bytes(2)
            + bytes(4)
            + query[_HEADER : at + 5]
            + record
        )

    def _address(self, name: str) -> bytes:
        if name not in self._addresses:
            # A resolver tries a name with each search domain, and must get as far as the name itself.
            is_guess = name.endswith(self._suffixes) and not self._allowlist.lists_on_any_port(name)
            is_full = len(self._addresses) >= _RANGE.num_addresses - 2
            if is_guess or is_full or name.endswith(".arpa") or not re.fullmatch(r"[a-z0-9_.-]{1,253}", name):
                return b""
            address = _RANGE[len(self._addresses) + 1]
            self._addresses[name], self.by_address[str(address)] = address.packed, name
        return self._addresses[name]


class Resolver:
    def __init__(self, namespace: Namespace, allow: Iterable[str]) -> None:
        self._names = Names(allow, _search_domains())
        self._socket = namespace.socket(kind=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.address: tuple[str, int] = self._socket.getsockname()
        threading.Thread(target=self._serve, daemon=True).start()

    def name_at(self, address: str) -> str:
        return self._names.by_address.get(address, "")

    def _serve(self) -> None:
        while True:
            with suppress(OSError):
                query, asker = self._socket.recvfrom(4096)
                if answer := self._names.answer(query):
                    self._socket.sendto(answer, asker)


def _search_domains() -> list[str]:
    with suppress(OSError):
        lines = re.findall(r"(?m)^(?:search|domain)[ \t]+(.*)", Path("/etc/resolv.conf").read_text("latin-1"))
        return [domain for line in lines for domain in line.split() if domain.strip(".")]
    return []

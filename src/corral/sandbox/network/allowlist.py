"""Which names are listed, and which addresses a name may lead to. No connection is made here."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple

Address = IPv4Address | IPv6Address

_LOOPBACK = (ip_network("127.0.0.1"), ip_network("::1"))
# Connecting to "this network" reaches the machine itself. The last two are cloud metadata
# services whose addresses lie outside the link-local range.
_ALSO_INWARD = tuple(map(ip_network, ("0.0.0.0/8", "::/96", "fd00:ec2::/32", "100.100.100.200")))
_NAT64 = ip_network("64:ff9b::/96")


class _Entry(NamedTuple):
    # A name, or "*." and a domain. Empty for an address.
    name: str
    networks: tuple[IPv4Network | IPv6Network, ...]
    port: int | None


def split_port(text: str) -> tuple[str, int | None]:
    """Split "example.com:443", "[::1]:80" or "::1". Raises ValueError for an invalid port."""
    host, colon, port = text.rpartition(":")
    if not colon or (":" in host and not host.endswith("]")):
        return text.strip("[]"), None
    if not (port.isascii() and port.isdigit() and 0 < int(port) < 65536):
        raise ValueError(text)
    return host.strip("[]"), int(port)


def plain_name(host: str) -> str:
    return host.lower().removesuffix(".")


def literal(host: str) -> Address | None:
    """The address that `host` spells, with IPv4 taken out of any IPv6 wrapping."""
    try:
        address = ip_address(host.partition("%")[0])
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


def is_inward(address: Address) -> bool:
    """Whether `address` is this machine's loopback, or a link-local service that trusts this machine."""
    if address in _NAT64:
        return is_inward(IPv4Address(int(address) & 0xFFFFFFFF))
    return address.is_loopback or address.is_link_local or any(address in net for net in _ALSO_INWARD)


def _entry(text: str) -> _Entry:
    host, port = split_port(text)
    name = plain_name(host)
    try:
        return _Entry("", (ip_network(name, strict=False),), port)
    except ValueError:
        return _Entry(name, _LOOPBACK if name == "localhost" else (), port)


class Allowlist:
    def __init__(self, allow: Iterable[str]) -> None:
        self._entries = [_entry(text) for text in allow]

    @property
    def reaches_loopback(self) -> bool:
        return any(net.network_address.is_loopback for entry in self._entries for net in entry.networks)

    def lists(self, host: str, port: int) -> bool:
        """Whether the host is listed as the command spelled it."""
        address, name = literal(host), plain_name(host)
        for entry in self._on_port(port):
            if address is not None:
                if not entry.name and address in entry.networks[0]:
                    return True
            elif name == entry.name or (entry.name.startswith("*") and name.endswith(entry.name[1:])):
                return True
        return False

    def lists_on_any_port(self, name: str) -> bool:
        return any(self.lists(name, entry.port or 0) for entry in self._entries)

    def names(self, port: int) -> list[str]:
        return [entry.name for entry in self._on_port(port) if entry.name and "*" not in entry.name]

    def may_lead_to(self, address: str, port: int) -> bool:
        """Whether a listed name may resolve to `address`. Whoever owns the name can point it anywhere."""
        found = literal(address)
        if found is None:
            return False
        listed = (found in net for entry in self._on_port(port) for net in entry.networks)
        return not is_inward(found) or any(listed)

    def _on_port(self, port: int) -> list[_Entry]:
        return [entry for entry in self._entries if entry.port in (None, port)]

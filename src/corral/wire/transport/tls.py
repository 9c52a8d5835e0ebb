"""Opens a connection's TLS: the relay is the client to the server, and the server to the client."""

import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from ipaddress import ip_address

from cryptography import x509

from corral.linux import libc
from corral.sandbox.network import authority, trust
from corral.sandbox.network.authority import Authority
from corral.wire.transport.link import End

_HANDSHAKE_SECONDS = 30


def server_name(client: End) -> str | None:
    """The name that the client's hello asks for. The hello stays unread."""
    client.socket.setblocking(True)
    whole = socket.MSG_PEEK | socket.MSG_WAITALL
    length = int.from_bytes(client.socket.recv(5, whole)[3:])
    hello, names = ssl.MemoryBIO(), []
    hello.write(client.socket.recv(5 + length, whole))
    client.socket.setblocking(False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = lambda _, name, __: names.append(name)
    with suppress(ssl.SSLError):
        context.wrap_bio(hello, ssl.MemoryBIO(), server_side=True).do_handshake()
    return names[0] if names else None


def connect(
    server: socket.socket, name: str | None, ca: str | None, protocols: tuple[str, ...], *, check_name: bool
) -> ssl.SSLSocket:
    """Verifies the server against the roots that the CA called `ca` stands for. With None, not at all."""
    server.settimeout(_HANDSHAKE_SECONDS)
    return _client_context(ca, protocols, check_name).wrap_socket(server, server_hostname=name)


def accept(client: End, context: ssl.SSLContext) -> None:
    client.socket.settimeout(_HANDSHAKE_SECONDS)
    client.use(context.wrap_socket(client.socket, server_side=True))


@lru_cache(64)
def posing_as_server(certificate: bytes, ca: str | None, protocols: tuple[str, ...]) -> ssl.SSLContext:
    """With the names in the server's own certificate, so that the client still checks them."""
    real = x509.load_der_x509_certificate(certificate)
    names = [
        name
        for each in real.extensions
        if isinstance(each.value, x509.SubjectAlternativeName)
        for name in each.value
    ]
    context = _server_context(_authority(ca).issue(real.subject, names), protocols)
    # A client's certificate cannot be passed on. Asking for one makes the handshake fail if there is any.
    context.verify_mode = ssl.CERT_OPTIONAL
    return context


@lru_cache(64)
def posing_as_host(host: str, address: str, ca: str) -> ssl.SSLContext:
    names = map(_general_name, {host, address, *["localhost"] * (address in ("127.0.0.1", "::1"))})
    return _server_context(_authority(ca).issue(authority.common_name(host), names), ["http/1.1"])


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


@cache
def _authority(ca: str | None) -> Authority:
    """With None, one that no client trusts."""
    return Authority.load(trust.folder(ca)) if ca else Authority.new()


@cache
def _client_context(ca: str | None, protocols: tuple[str, ...], check_name: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = check_name
    if ca is None:
        context.verify_mode = ssl.CERT_NONE
    else:
        context.load_verify_locations(f"{trust.folder(ca)}/{authority.ROOTS}")
    if protocols:
        context.set_alpn_protocols(protocols)
    return context


def _server_context(pem: bytes, protocols: Sequence[str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.num_tickets = 0
    if protocols:
        context.set_alpn_protocols(protocols)
    # The ssl module loads a key only from a file. This one is on no disk.
    with open(libc.memfd_create("key"), "wb", buffering=0) as file:
        file.write(pem)
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return context

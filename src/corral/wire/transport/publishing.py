"""Lets the host's loopback reach a server inside a sandbox that has a network of its own."""

import socket
import threading
from contextlib import suppress

from corral.sandbox.network.namespace import Namespace
from corral.wire.transport.link import Closed, Link


def publish(namespace: Namespace, address: str, port: int) -> None:
    """Listen on the host, for as long as this process lives. `address` is the server's own."""
    door = socket.create_server(("127.0.0.1", port))
    threading.Thread(target=_accept, args=(door, namespace, address, port), daemon=True).start()


def _accept(door: socket.socket, namespace: Namespace, address: str, port: int) -> None:
    while True:
        with suppress(OSError, RuntimeError):
            threading.Thread(
                target=_carry, args=(door.accept()[0], namespace, address, port), daemon=True
            ).start()


def _carry(visitor: socket.socket, namespace: Namespace, address: str, port: int) -> None:
    # The server may have been started again, on the other loopback address.
    for each in (address, "127.0.0.1", "::1"):
        with (
            suppress(OSError),
            namespace.socket(socket.AF_INET6 if ":" in each else socket.AF_INET) as server,
        ):
            server.connect((each, port))
            link = Link(visitor, server)
            with suppress(Closed, OSError):
                link.pass_untouched()
            link.close()
            break
    visitor.close()

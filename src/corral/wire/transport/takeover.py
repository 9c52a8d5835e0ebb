"""Connects a command's own socket to the relay, in place of the server that it asked for.

The socket is the command's throughout, with its options and its place in an event loop. The server is
dialled first, so that a refusal or a time-out reaches the command as its own connect() would have.
"""

import errno
import os
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue

from corral.base import locations
from corral.sandbox.network.namespace import Namespace

# How long a connect() that should not block may wait for the server.
_PATIENCE_SECONDS = 0.1
_ACCEPT_SECONDS = 140
_TCP_CLOSE = 7


def is_unconnected(theirs: socket.socket) -> bool:
    """A program may call connect() again, to learn how the first call went."""
    if theirs.family != socket.AF_UNIX:
        return theirs.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == _TCP_CLOSE
    with suppress(OSError):
        theirs.getpeername()
        return False
    return True


def take_over(
    theirs: socket.socket,
    namespace: Namespace,
    dial: Callable[[], socket.socket],
    serve: Callable[[socket.socket, socket.socket], None],
) -> None:
    """Raises OSError as connect() would, EINPROGRESS included. `serve` gets the client and the server."""
    dialled: SimpleQueue[socket.socket | OSError] = SimpleQueue()

    def call_server() -> None:
        try:
            dialled.put(dial())
        except OSError as error:
            dialled.put(error if error.errno else OSError(errno.ETIMEDOUT, str(error)))

    threading.Thread(target=call_server, daemon=True).start()
    may_wait = os.get_blocking(theirs.fileno()) or theirs.family == socket.AF_UNIX
    try:
        result = dialled.get(timeout=None if may_wait else _PATIENCE_SECONDS)
    except Empty:
        result = None
    if isinstance(result, OSError):
        raise result

    with ExitStack() as stack:
        if result:
            stack.enter_context(result)
        if theirs.family == socket.AF_UNIX:
            door, outcome = _knock_by_path(theirs, stack)
        else:
            door, outcome = _knock_on_loopback(theirs, namespace, stack, is_ready=result is not None)
        if outcome not in (0, errno.EINPROGRESS):
            raise OSError(outcome, os.strerror(outcome))
        port = 0 if theirs.family == socket.AF_UNIX else theirs.getsockname()[1]
        opened = stack.pop_all()

    def carry() -> None:
        with opened, suppress(OSError):
            server = result or dialled.get()
            if not isinstance(server, OSError):
                client = _accept(door, port)
                door.close()
                serve(client, server)

    threading.Thread(target=carry, daemon=True).start()
    if outcome:
        raise OSError(outcome, os.strerror(outcome))


def _knock_on_loopback(
    theirs: socket.socket, namespace: Namespace, stack: ExitStack, *, is_ready: bool
) -> tuple[socket.socket, int]:
    only_ipv6 = theirs.family == socket.AF_INET6 and theirs.getsockopt(
        socket.IPPROTO_IPV6, socket.IPV6_V6ONLY
    )
    family, address = (socket.AF_INET6, "::1") if only_ipv6 else (socket.AF_INET, "127.0.0.1")
    door = stack.enter_context(namespace.socket(family))
    door.bind((address, 0))
    door.listen(8 if is_ready else 0)
    if not is_ready:
        # With the queue full, the command's connect() stays in progress. It succeeds at its next try after
        # the relay accepts, and is refused if the relay closes the door.
        stack.enter_context(namespace.socket(family)).connect(door.getsockname())
    if theirs.family != family:
        address = f"::ffff:{address}"
    return door, theirs.connect_ex((address, door.getsockname()[1]))


def _knock_by_path(theirs: socket.socket, stack: ExitStack) -> tuple[socket.socket, int]:
    door = stack.enter_context(socket.socket(socket.AF_UNIX))
    # No command can reach the state folder. Its own path may be too long for a socket's address.
    folder = os.open(locations.state_folder(), os.O_PATH)
    path = f"/proc/self/fd/{folder}/relay-{os.urandom(8).hex()}"
    try:
        door.bind(path)
        door.listen()
        return door, theirs.connect_ex(path)
    finally:
        with suppress(OSError):
            os.unlink(path)
        os.close(folder)


def _accept(door: socket.socket, port: int) -> socket.socket:
    """The command's connection. Anyone on the machine can connect to a port on loopback."""
    door.settimeout(_ACCEPT_SECONDS)
    while True:
        client, peer = door.accept()
        if not port or peer[1] == port:
            return client
        client.close()

"""Both sockets of a relayed connection, served by one thread without ever blocking on either."""

import select
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

# The first byte of a TLS handshake.
TLS_RECORD = b"\x16"
# No more is read from one side while this much waits to be sent to the other.
_BACKLOG = 1 << 18
_CHUNK = 1 << 17
_LAST_WORDS_SECONDS = 5
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Closed(Exception):
    """One side has hung up."""


class Malformed(Exception):
    """A peer has broken its protocol, or sent more than the relay will hold. The message says how."""


class End:
    """One socket, with what has arrived on it and what is still to be sent."""

    def __init__(self, peer: socket.socket) -> None:
        self.inbox = bytearray()
        self.outbox = bytearray()
        self.has_ended = False
        self.use(peer)

    def use(self, peer: socket.socket) -> None:
        self.socket, self.fd = peer, peer.fileno()
        self.is_encrypted = isinstance(peer, ssl.SSLSocket)
        peer.setblocking(False)
        if peer.family != socket.AF_UNIX:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def take(self, length: int) -> bytes:
        data = bytes(self.inbox[:length])
        del self.inbox[:length]
        return data

    def flush(self) -> None:
        try:
            while self.outbox:
                del self.outbox[: self.socket.send(self.outbox)]
        except _WOULD_BLOCK:
            pass
        except OSError:
            # What the peer said before it left, such as the reason, can still be read.
            self.outbox.clear()

    def receive(self, buffer: memoryview) -> None:
        received = 0
        try:
            # TLS gives one record at a time. The buffer is larger than any, so none is left half read.
            while received < _CHUNK and (length := self.socket.recv_into(buffer)):
                self.inbox += buffer[:length]
                received += length
                if not self.is_encrypted or length < 1024:
                    return
            self.has_ended = received < _CHUNK
        except _WOULD_BLOCK:
            pass
        except OSError:
            self.has_ended = True

    def has_hung_up(self) -> bool:
        poll = select.poll()
        poll.register(self.fd, select.POLLRDHUP)
        return bool(poll.poll(0))

    def stop_sending(self) -> None:
        with suppress(OSError):
            # Not SSLSocket's own method, which also stops decrypting.
            socket.socket.shutdown(self.socket, socket.SHUT_WR)


class Link:
    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        self.client, self.server = End(client), End(server)
        # Moves what it can from the server's inbox to the client's outbox, whenever more has arrived.
        self.on_reply: Callable[[], None] = lambda: None
        self._buffer = memoryview(bytearray(_CHUNK))

    def wait(self, *, for_client: bool = True) -> None:
        """Send what can be sent, then wait until a side has more. Raises Closed if the server has left."""
        client, server = self.client, self.server
        client.flush()
        server.flush()
        if server.has_ended:
            raise Closed
        hears_client = for_client and not client.has_ended and len(server.outbox) < _BACKLOG
        hears_server = len(client.outbox) < _BACKLOG
        poll = select.poll()
        poll.register(client.fd, select.POLLIN * hears_client | select.POLLOUT * bool(client.outbox))
        poll.register(server.fd, select.POLLIN * hears_server | select.POLLOUT * bool(server.outbox))
        for fd, events in poll.poll():
            if events == select.POLLOUT:
                continue
            if fd == server.fd:
                server.receive(self._buffer)
                self.on_reply()
            elif client.has_ended:
                raise Closed
            else:
                client.receive(self._buffer)

    def more_from_client(self) -> None:
        if self.client.has_ended:
            self.finish()
        self.wait()

    def read(self, end: End, length: int) -> bytes:
        self.fill(end, length)
        return end.take(length)

    def fill(self, end: End, length: int) -> None:
        while len(end.inbox) < length:
            if end is self.client:
                self.more_from_client()
            else:
                self.wait(for_client=False)

    def peek(self) -> bytes:
        """The client's first bytes, left unread for TLS. Empty if the server speaks first."""
        poll = select.poll()
        poll.register(self.client.fd, select.POLLIN)
        poll.register(self.server.fd, select.POLLIN)
        first = self.client if self.client.fd in dict(poll.poll()) else self.server
        if not (data := first.socket.recv(1 << 14, socket.MSG_PEEK)):
            raise Closed
        return data if first is self.client else b""

    def hear(self, end: End) -> None:
        end.receive(self._buffer)

    def finish(self) -> NoReturn:
        """The client has said all that it will. Pass on the remaining replies, then raise Closed."""
        self.server.flush()
        while self.server.outbox:
            self.wait()
            self.server.flush()
        self.server.stop_sending()
        while True:
            self.wait()

    def pass_untouched(self) -> NoReturn:
        """Carry the rest of the connection as it is, then raise Closed."""
        self.on_reply = self.pass_replies
        self.pass_replies()
        while True:
            self.server.outbox += self.client.inbox
            self.client.inbox.clear()
            self.more_from_client()

    def pass_replies(self) -> None:
        self.client.outbox += self.server.inbox
        self.server.inbox.clear()

    def drain(self, end: End, seconds: float | None = _LAST_WORDS_SECONDS) -> None:
        """Send all that waits in an outbox."""
        end.socket.settimeout(seconds)
        end.socket.sendall(end.outbox)
        end.outbox.clear()
        end.socket.setblocking(False)

    def close(self) -> None:
        # The server first, so that it rolls back while a slow client reads.
        self.server.socket.close()
        with self.client.socket, suppress(OSError):
            self.drain(self.client, None)
            if isinstance(self.client.socket, ssl.SSLSocket):
                with suppress(ssl.SSLError):
                    self.client.socket.unwrap()  # It says goodbye, and would then wait for an answer.
            self.client.stop_sending()
            # Closing with unread input resets the connection, and the client may lose the last error.
            socket.socket.recv_into(self.client.socket, self._buffer)

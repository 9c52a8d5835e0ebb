"""Makes sockets inside a sandbox's network namespace, for use outside it.

A socket stays in the namespace where it was made. So the sandbox needs no helper process, and no
file that another sandbox could find.
"""

import fcntl
import os
import socket
import threading

from corral.base.errors import CorralError
from corral.linux import libc

_NS_GET_USERNS = 0xB701
# Lets the socket bind before bubblewrap has brought the loopback up, and needs no capability.
_IP_FREEBIND = 15
# Each visit to a namespace costs a fork.
_BATCH = 16


class Namespace:
    """The network namespace of a process. It may be corral's own."""

    def __init__(self, pid: int) -> None:
        self._fd = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        self.is_hosts = os.path.samestat(os.fstat(self._fd), os.stat("/proc/self/ns/net"))
        self._spare: dict[tuple[int, int], list[int]] = {}
        self._lock = threading.Lock()

    def socket(self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM) -> socket.socket:
        if self.is_hosts:
            return socket.socket(family, kind)
        with self._lock:
            if not self._spare.get((family, kind)):
                self._spare[family, kind] = self._make(family, kind)
            return socket.socket(fileno=self._spare[family, kind].pop())

    def close(self) -> None:
        for fd in (self._fd, *(fd for spare in self._spare.values() for fd in spare)):
            os.close(fd)

    def _make(self, family: int, kind: int) -> list[int]:
        """A child process enters the namespace, so that this one stays put."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            if (child := os.fork()) == 0:
                try:
                    self._enter()
                    socket.send_fds(
                        theirs, [b"\0"], [socket.socket(family, kind).detach() for _ in range(_BATCH)]
                    )
                except OSError as error:
                    theirs.send(bytes([error.errno or 0]))
                finally:
                    os._exit(0)
            theirs.close()
            failure, fds, _, _ = socket.recv_fds(ours, 1, _BATCH)
        os.waitpid(child, 0)
        if not fds:
            number = int.from_bytes(failure)
            raise OSError(number, os.strerror(number))
        for fd in fds:
            os.set_inheritable(fd, False)
        return fds

    def _enter(self) -> None:
        owner = fcntl.ioctl(self._fd, _NS_GET_USERNS)
        if not os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user")):
            libc.enter_namespace(owner)
        libc.enter_namespace(self._fd)


def listener_beside(pid: int, address: tuple[str, int]) -> int:
    """Listen in the network namespace of `pid`."""
    try:
        namespace = Namespace(pid)
        if namespace.is_hosts:
            raise OSError(0, "the sandbox has no network of its own")
        server = namespace.socket()
        namespace.close()
        server.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
        server.bind(address)
        server.listen(256)
    except OSError as error:
        raise CorralError(
            f"cannot open the proxy for the network allowlist: {error.strerror}",
            "`corral doctor` checks the sandbox. `network: none` and `network: host` need no proxy.",
        ) from None
    return server.detach()

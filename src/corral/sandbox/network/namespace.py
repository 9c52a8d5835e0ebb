"""Opens a listening socket inside a sandbox's network namespace, for use outside it.

A socket stays in the namespace where it was made. So the sandbox needs no helper process, and no
file that another sandbox could find.
"""

import fcntl
import os
import socket

from corral.base.errors import CorralError
from corral.linux import libc

_NS_GET_USERNS = 0xB701
# Lets the socket bind before bubblewrap has brought the loopback up, and needs no capability.
_IP_FREEBIND = 15


def _listener(address: tuple[str, int]) -> int:
    server = socket.socket()
    server.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
    server.bind(address)
    server.listen(256)
    return server.detach()


def listener_beside(pid: int, address: tuple[str, int]) -> int:
    """Listen in the network namespace of `pid`. A child process enters it, so that this one stays put."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        if (child := os.fork()) == 0:
            try:
                _enter(pid)
                socket.send_fds(theirs, [b"ok"], [_listener(address)])
            except OSError as error:
                theirs.send(str(error.strerror).encode())
            finally:
                os._exit(0)
        theirs.close()
        message, fds, _, _ = socket.recv_fds(ours, 200, 1)
    os.waitpid(child, 0)
    if not fds:
        raise CorralError(
            f"cannot open the proxy for the network allowlist: {message.decode()}",
            "`corral doctor` checks the sandbox. `network: none` and `network: host` need no proxy.",
        )
    os.set_inheritable(fds[0], False)
    return fds[0]


def _enter(pid: int) -> None:
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    if os.path.samestat(os.fstat(network), os.stat("/proc/self/ns/net")):
        raise OSError(0, "the sandbox has no network of its own")
    owner = fcntl.ioctl(network, _NS_GET_USERNS)
    in_owner = os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user"))
    for namespace in (network,) if in_owner else (owner, network):
        libc.enter_namespace(namespace)

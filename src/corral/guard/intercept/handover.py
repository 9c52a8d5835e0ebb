"""The command's process makes the listener, and must give it to the supervisor before it can go on."""

import os
import socket
import struct

from corral.guard.intercept.listener import Listener
from corral.linux import bpf, libc, proc

_POLL_SECONDS = 0.25


class Handover:
    """Made before the forks, so that both processes have it."""

    def __init__(self) -> None:
        self._ours, self._theirs = socket.socketpair()

    def install(self, program: bytes) -> None:
        fd = bpf.install_with_listener(program)
        try:
            # Not send_fds, which in newer Pythons imports a module. Nothing can be imported in the sandbox.
            self._theirs.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", fd))])
        finally:
            os.close(fd)  # After a failure too, or this process's exit would wait for its own answer.

    def receive(self, pid: int) -> Listener | None:
        """None if the process failed before it was confined, which the sandbox reports."""
        self._theirs.close()
        with self._ours:
            while not libc.wait_for([self._ours.fileno()], timeout=_POLL_SECONDS):
                if (status := proc.status(pid)) is None or status.has_ended:
                    return None
            _, fds, _, _ = socket.recv_fds(self._ours, 1, 1)
        if not fds:
            return None
        os.set_inheritable(fds[0], False)
        return Listener(fds[0])

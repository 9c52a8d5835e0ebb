"""The command's process makes the listener, and must give it to the supervisor before it can go on."""

import _socket
import os
from typing import TYPE_CHECKING

from corral.guard.intercept import kernel

if TYPE_CHECKING:
    from corral.guard.intercept.listener import Listener

_LOOK_SECONDS = 0.25


class Handover:
    """Made before the forks, so that both processes have it."""

    def __init__(self) -> None:
        self._ours, self._theirs = _socket.socketpair()

    def install(self, program: bytes) -> None:
        fd = kernel.install(program)
        self._theirs.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, fd.to_bytes(4, "little"))])
        os.close(fd)

    def receive(self, pid: int) -> "Listener | None":
        """None if the process failed before it was confined, which the sandbox reports."""
        from corral.guard.intercept.listener import Listener
        from corral.guard.process import tree

        self._theirs.close()
        self._ours.settimeout(_LOOK_SECONDS)
        try:
            while True:
                try:
                    _, rights, _, _ = self._ours.recvmsg(1, _socket.CMSG_SPACE(4), _socket.MSG_CMSG_CLOEXEC)
                    return Listener(int.from_bytes(rights[0][2][:4], "little")) if rights else None
                except TimeoutError:
                    if (status := tree.status(pid)) is None or status.has_ended:
                        return None
        finally:
            self._ours.close()

"""Lends the terminal, which the front owns, to whichever thread of the supervisor has a question."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from corral.sandbox.process.ipc import MessageSocket, Notice


class TerminalLender:
    def connect(self, front: MessageSocket) -> None:
        """Called in the supervisor, before any question."""
        self._front = front
        self._turn = threading.Lock()
        self._answered, self._answer = os.pipe()
        self.is_closed = False

    @contextmanager
    def borrow(self) -> Iterator[None]:
        if self.is_closed:
            yield
            return
        with self._turn:
            self._front.send(Notice.PAUSE)
            os.read(self._answered, 1)
            try:
                yield
            finally:
                self._front.send(Notice.RESUME)

    def lend(self) -> None:
        """Called when the front has paused the terminal."""
        os.write(self._answer, b".")

    def give_up_terminal(self) -> None:
        """Leave the session, once a question that is open has its answer. Later ones find no terminal."""
        with self._turn:
            os.setsid()
            self.close()

    def close(self) -> None:
        """Called when the front has gone, so that no question waits for it."""
        if not self.is_closed:
            self.is_closed = True
            os.close(self._answer)

"""Lends the terminal, which the front owns, to whichever thread of the supervisor has a question."""

import _thread
import os
from collections.abc import Iterator
from contextlib import contextmanager

from corral.sandbox.process.ipc import Channel


class Screen:
    def connect(self, front: Channel) -> None:
        """Called in the supervisor, before any question."""
        self._front = front
        self._turn = _thread.allocate_lock()
        self._answered, self._answer = os.pipe()
        self.is_closed = False

    @contextmanager
    def __call__(self) -> Iterator[None]:
        if self.is_closed:
            yield
            return
        with self._turn:
            self._front.send("pause")
            os.read(self._answered, 1)
            try:
                yield
            finally:
                self._front.send("resume")

    def lend(self) -> None:
        """The front has let go of the terminal."""
        os.write(self._answer, b".")

    def give_up_terminal(self) -> None:
        """Leave the session, once a question that is open has its answer. Later ones find no terminal."""
        with self._turn:
            os.setsid()
            self.close()

    def close(self) -> None:
        """The front has gone, and nobody need wait for it again."""
        if not self.is_closed:
            self.is_closed = True
            os.close(self._answer)

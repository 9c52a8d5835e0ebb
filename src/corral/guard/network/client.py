"""A process that has connected, as the wire sees it: its effects go to the same reporter as a syscall's."""

import os
from collections.abc import Callable, Sequence
from functools import partial

from corral import judge
from corral.base.errors import Refused
from corral.guard.intercept.listener import Listener
from corral.guard.process import remote
from corral.guard.process.command import Process
from corral.guard.process.executables import as_shown
from corral.guard.process.tree import Caller
from corral.guard.reporter import Attempt, Reporter
from corral.linux import proc
from corral.model.effects import Effect


class Client:
    """Its methods take the guard's turn, so they are called without it."""

    def __init__(self, process: Process, reporter: Reporter, listener: Listener, sent: set[object]) -> None:
        """`sent` is shared by the run's clients: what the gate foretold, and the wire has since seen."""
        self._sent = sent
        self.process = process
        self.argv = process.argv
        entries = os.fsdecode(proc.read(f"{process.pid}/environ")).split("\0")
        self.env = dict(entry.partition("=")[::2] for entry in entries)
        self._reporter = reporter
        self._turn = listener.turn

    def admit(self, effects: Sequence[Effect], text: str, has_left: Callable[[], bool]) -> None:
        judged = partial(judge.effects, effects, text, self._reporter.policy, live=True)
        with self._turn:
            self._credit(effects)
            earlier = self.process.command.refusal
            try:
                self._reporter.settle(Caller.absent(self.process), Attempt(text, judged, has_left=has_left))
            except PermissionError as error:
                if earlier:
                    raise Refused(
                        "refused, as is all that would ask after this command's first refusal", earlier
                    ) from None
                raise Refused(self.process.command.refusal or f"refused: {error.strerror}") from None

    def _credit(self, effects: Sequence[Effect]) -> None:
        """A request that was counted against a limit when its program started is not counted again."""
        process, policy = self.process, self._reporter.policy
        for effect in effects if policy.rules else ():
            key = process.pid, process.born, effect.targets
            if (written := remote.foretold(process, effect)) and key not in self._sent:
                self._sent.add(key)
                counted = {tally.key for tally in judge.effects(written, "", policy, live=True).tallies}
                for tally in judge.effects([effect], "", policy, live=True).tallies:
                    if tally.key in counted:
                        process.command.prepaid[tally.key] = (
                            process.command.prepaid.get(tally.key, 0) + tally.amount
                        )

    def has_loaded(self, library: str) -> bool:
        return f"/{library}".encode() in proc.read(f"{self.process.pid}/maps")

    def tell(self, message: str) -> None:
        with self._turn:
            if message not in self.process.command.said:
                self.process.command.said.add(message)
                self._reporter.tell(Caller.absent(self.process), message)

    def connects_unread(self) -> None:
        if effects := remote.put_off(self.process):
            self.admit(effects, as_shown(self.argv), lambda: not self.process.is_alive())

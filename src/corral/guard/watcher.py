"""The guard as the sandbox sees it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from corral.gate import Act, Admission
from corral.guard.intercept import kernel, seccomp
from corral.guard.intercept.handover import Handover
from corral.model.effects import Verdict
from corral.sandbox import Box, Job

if TYPE_CHECKING:
    from corral.approval import Channel
    from corral.guard.session import Session


class Means(NamedTuple):
    """The run's act, and how its questions may be put."""

    act: Act
    terminal: bool
    preview: Callable[[], str] | None = None
    ask: "Channel | None" = None


class Guard:
    def __init__(
        self, job: Job, means: Means, verdict: Verdict, admission: Admission, *, wrapped: bool
    ) -> None:
        self._job = job
        self._means = means
        self._verdict = verdict
        self._admission = admission
        self._wrapped = wrapped
        self._handover = Handover()
        self._session: Session | None = None

    def confine(self, backend: str) -> None:
        scope, unmounted = self._job.policy.scope, backend != "bubblewrap"
        # Landlock cannot hide a path beneath one that it allows.
        reads = unmounted and any(scope.writable_root(rule.base or rule.pattern) for rule in scope.hidden)
        self._handover.install(seccomp.program(kernel.MACHINE, seccomp.Extras(unmounted, reads)))

    def prepare(self) -> None:
        """Most of the guard loads now, while the command's process enters the sandbox."""
        __import__("corral.guard.session")

    def watch(self, box: Box) -> None:
        from corral.guard.session import Session

        if listener := self._handover.receive(box.pid):
            self._session = Session(self._job, self._means, box, listener, wrapped=self._wrapped)
            self._session.start(self._verdict, self._admission)

    def command_ended(self) -> str | None:
        return self._session.command_ended() if self._session else None

    def blocked_path(self) -> str:
        return self._session.blocked_path() if self._session else ""

    def close(self) -> None:
        if self._session:
            self._session.close()

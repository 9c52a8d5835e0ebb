"""The guard as the sandbox sees it."""

from typing import TYPE_CHECKING

from corral.base.errors import CorralError
from corral.guard.intercept import seccomp, support
from corral.guard.intercept.handover import Handover
from corral.guard.run import Run
from corral.linux import bpf
from corral.sandbox import SandboxInfo

if TYPE_CHECKING:
    from corral.guard.session import Session


class Guard:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._handover = Handover()
        self._obstacle = support.obstacle_under_landlock()
        self._session: Session | None = None

    def confine(self, backend: str) -> None:
        scope, unmounted = self._run.job.policy.scope, backend != "bubblewrap"
        if unmounted and self._obstacle:
            raise CorralError(
                f"the guard cannot run under Landlock here: {self._obstacle}",
                "`corral doctor` says how to make bubblewrap work, which this setting does not hinder.",
            )
        # Landlock cannot hide a path beneath one that it allows.
        reads = unmounted and any(scope.writable_root(rule.base or rule.pattern) for rule in scope.hidden)
        self._handover.install(seccomp.program(bpf.MACHINE, seccomp.Extras(unmounted, reads)))

    def prepare(self) -> None:
        """Most of the guard loads now, while another process enters the sandbox."""
        from corral.guard.session import Session

        self._new_session = Session

    def watch(self, sandbox: SandboxInfo) -> None:
        if listener := self._handover.receive(sandbox.pid):
            self._session = self._new_session(self._run, sandbox, listener)
            self._session.start()

    def command_ended(self) -> str | None:
        return self._session.command_ended() if self._session else None

    def blocked_path(self) -> str:
        return self._session.blocked_path() if self._session else ""

    def close(self) -> None:
        if self._session:
            self._session.close()

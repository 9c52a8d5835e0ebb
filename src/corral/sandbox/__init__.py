"""A policy in, a confined process out.

    front ── supervisor ── leader ── command
    terminal   the guard    session,   enters the namespaces that bubblewrap built,
    and signals             timeout    or restricts itself with Landlock

The caller waits for the front. The supervisor and the leader stay while background processes do,
and each ends the command's processes if its neighbour is killed.
"""

import sys
from collections.abc import Iterable

from corral.base.errors import CorralError
from corral.model.effects import Effect
from corral.sandbox.job import Job, Outcome, SandboxInfo, Watcher
from corral.store import runs

__all__ = ["Job", "Outcome", "SandboxInfo", "Watcher", "advice", "explain_failure", "require_linux"]


def require_linux() -> None:
    if sys.platform != "linux":
        raise CorralError(
            f"the sandbox needs Linux, and this is {sys.platform}",
            "Run corral in a Linux container or virtual machine.",
        )


def explain_failure(job: Job, effects: Iterable[Effect], outcome: Outcome) -> str | None:
    """One line on how the sandbox may have made a command fail."""
    from corral.sandbox.diagnose import explain

    return explain.failure(job, effects, outcome)


def advice(job: Job, *, guarded: bool) -> str | None:
    """One line on what the command is about to look for, and will not see."""
    looking = sorted(job.programs.intersection(("lsof", "fuser", "ss", "netstat")))
    if guarded or not looking or not runs.count(job.policy.workspace):
        return None
    return (
        f"without the guard, {looking[0]} cannot see what earlier commands left running; use pgrep or pkill"
    )

"""The third layer: programs and changes to files are judged at the moment of their syscall.

intercept/          stops a syscall, reads its arguments and answers it
process/            which process made it, as part of which command
dispatch            hands it to the part that it concerns:
programs, sockets   a program's start, a connection
files/, git/        a change to a file, and to a repository
reporter            takes the effects to the judge and the gate
"""

from corral.base.errors import CorralError
from corral.base.text import say
from corral.guard.intercept.support import obstacle
from corral.guard.run import Run
from corral.guard.watcher import Guard
from corral.sandbox import Job, Watcher

__all__ = ["Run", "create", "for_dry_run", "obstacle"]


def create(run: Run) -> Watcher | None:
    """The guard for an admitted command. None where the policy turns it off, or can do without it."""
    job = run.job
    if job.policy.guard == "off":
        return None
    if why := obstacle():
        if job.policy.guard == "required":
            raise CorralError(
                f"the policy requires the guard, which cannot run here: {why}",
                "Run corral elsewhere, or set `guard: auto` to go on with the gate and the sandbox alone.",
            )
        say(f"running without the guard ({why}): what scripts delete is neither asked about nor kept")
        return None
    return Guard(run)


def for_dry_run(job: Job) -> Watcher | None:
    """A guard that only keeps outward programs from starting. It serves one run."""
    if job.policy.guard == "off" or obstacle():
        return None
    from corral.guard.dry_run import DryRunGuard

    return DryRunGuard(job)

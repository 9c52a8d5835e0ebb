"""A dry run: the real command, on an overlay that takes its writes, with no way to reach anything else."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from corral.base import locations, text
from corral.base.errors import CorralError
from corral.model.effects import Verdict
from corral.model.policy import Network, Policy
from corral.sandbox import Job, Watcher, launch
from corral.sandbox.plan import mounts
from corral.timeline.dry_run import overlay, report
from corral.timeline.dry_run.overlay import Change
from corral.timeline.trash import eviction

# A person is waiting at a question.
_SECONDS_FOR_A_QUESTION = 30
_LAST_OUTPUT = 600


class Preview(NamedTuple):
    changes: tuple[Change, ...]
    exit_code: int
    text: str


def run(job: Job, verdict: Verdict, watcher: Watcher | None = None) -> Preview:
    """Run with the job's own input and output. Raises CorralError where there is no overlay."""
    with _layers() as folder:
        job = job._replace(policy=cut_off(job.policy), overlay=folder)
        outcome = launch.run(job, watcher)
        try:
            found = [change for layer in mounts.overlay_layers(job) for change in overlay.changes(*layer)]
            lines = [report.describe(found, job.policy.scope)]
        except (OSError, RecursionError) as error:
            raise CorralError(f"cannot read the dry run's changes: {error}") from None
    outward = dict.fromkeys(text.command_line(e.argv) for e in verdict.effects if e.risk == "outward")
    notes = [f"not carried out, since it reaches outside: {command}" for command in outward]
    if outcome.timed_out:
        notes.append("it ran out of time, so a real run may change more")
    elif outcome.exit_code:
        notes.append(f"it failed (exit code {outcome.exit_code}), so a real run may change more")
    heading = "".join(f"\n  {text.printable(note)}" for note in notes)
    described = f"dry run; nothing was changed, and there was no network{heading}\n" + "\n".join(lines)
    return Preview(tuple(found), outcome.exit_code, described)


def for_question(job: Job, verdict: Verdict, watcher: Watcher | None = None) -> str:
    """The same, unseen and for a limited time. The command's input is left for the real run."""
    with open(os.devnull, "rb") as nothing, tempfile.TemporaryFile() as output:
        seconds = min(job.timeout or _SECONDS_FOR_A_QUESTION, _SECONDS_FOR_A_QUESTION)
        stdio = nothing.fileno(), output.fileno(), output.fileno()
        preview = run(job._replace(stdio=stdio, timeout=seconds), verdict, watcher)
        output.seek(max(0, output.seek(0, os.SEEK_END) - _LAST_OUTPUT))
        last = os.fsdecode(output.read()).splitlines() if preview.exit_code else []
    ending = ["", "its last output:", *(f"  | {text.printable(line)}" for line in last)] if last else []
    return "\n".join([preview.text, *ending])


def without_overlay(error: CorralError, verdict: Verdict) -> str:
    """What to say instead of a dry run: why there is none, and what the gate can tell from the text."""
    lines = [f"no dry run is possible here, so nothing ran: {error.message}", *filter(None, [error.hint])]
    lines.append("From the command's text alone" + (":" if verdict.findings else ", no loss is to be seen."))
    for finding in verdict.findings:
        lines.append(f"  {finding.command}: {finding.reason} ({finding.decision})")
        why = {loss.name: f"  ({loss.why})" for loss in finding.losses}
        lines += [f"    {name}{why.get(name, '')}" for name in dict.fromkeys([*finding.targets, *why])]
    return "\n".join(map(text.printable, lines))


def cut_off(policy: Policy) -> Policy:
    """Without network and credentials, or the allowed devices and sockets, which no overlay covers."""
    allowed = tuple(
        path
        for path in policy.scope.allowed
        if (os.path.isdir(path) and not locations.inside(path, "/dev")) or locations.inside(path, "/dev/shm")
    )
    return policy._replace(
        network=Network("none"), credentials=(), scope=policy.scope._replace(allowed=allowed)
    )


@contextmanager
def _layers() -> Iterator[str]:
    """An empty folder. Whichever dry run finds itself alone clears away those of killed ones."""
    top = locations.state_folder("dry-runs")
    lock = os.open(top, os.O_RDONLY)
    try:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for name in os.listdir(top):
                eviction.remove_tree(f"{top}/{name}")
        fcntl.flock(lock, fcntl.LOCK_SH)
        folder = tempfile.mkdtemp(dir=top)
        try:
            yield folder
        finally:
            eviction.remove_tree(folder)
    finally:
        os.close(lock)

"""What a tool call will do to files, before the client carries it out."""

import os
import tempfile

from corral import guard, runner, sandbox
from corral.agents.hook import outcomes, paths, tools
from corral.agents.hook.events import Event
from corral.agents.hook.paths import Access
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.model.effects import Verdict
from corral.model.policy import Policy
from corral.timeline.dry_run import preview, report
from corral.timeline.dry_run.overlay import Change


def describe(event: Event, verdict: Verdict, policy: Policy) -> str:
    """Raises CorralError if the changes are unknown."""
    if not event.is_shell:
        return _of_tool(event, tools.accesses(event), policy)
    return _of_command(*event.command(), verdict, policy)


def _of_tool(event: Event, touched: list[Access], policy: Policy) -> str:
    """The changes of a file tool, worded as those of a dry run."""
    if event.tool == "apply_patch":
        return event.required("command", "input", "patch")
    # A write goes through a link, to a path that is listed as well.
    changed = [a for a in touched if a.how == "delete" or (a.how != "read" and not os.path.islink(a.path))]
    if not changed:
        raise CorralError(f"corral cannot tell what {event.tool} changes")
    changes = []
    with tempfile.TemporaryDirectory() as folder:
        for number, (how, path) in enumerate(changed):
            old, copy = os.lstat(path) if os.path.lexists(path) else None, f"{folder}/{number}"
            if how == "delete":
                changes.append(Change("delete", path, old, None))
                continue
            if not (paths.is_known(event) and (new := outcomes.versions(event, path))):
                raise CorralError(f"corral cannot tell what {short_path(path, policy.workspace)} would hold")
            with open(copy, "wb") as file:
                file.write(new[0])
            # The file keeps its mode, whatever that of the copy.
            status = os.stat_result((old.st_mode, *os.stat(copy)[1:])) if old else os.stat(copy)
            changes.append(Change("change" if old else "create", path, old, status, copy))
        return report.describe(changes, policy.scope)


def _of_command(command: str, cwd: str, verdict: Verdict, policy: Policy) -> str:
    """A dry run of a command that the client will run unconfined."""
    argv = ("bash", "-c", "--", command)
    job = sandbox.Job("", argv, cwd, runner.original_environment(), policy)
    return preview.for_question(job, verdict, guard.for_dry_run(job))

"""What a tool call will do to files, before the client carries it out."""

import os

from corral.agents.hook.events import Event
from corral.agents.hook.tools import Access
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.model.effects import Verdict
from corral.model.policy import Policy

_LARGEST_EDITED = 4_000_000


def content(event: Event, path: str) -> bytes | None:
    """What the file will hold, if the call's arguments say."""
    arguments = event.arguments
    whole = arguments.get("content", arguments.get("file_text"))
    old = arguments.get("old_string", arguments.get("old_str"))
    new = arguments.get("new_string", arguments.get("new_str"))
    try:
        if isinstance(whole, str):
            return whole.encode()
        if not (isinstance(old, str) and isinstance(new, str)):
            return None
        if not os.path.lexists(path):
            return new.encode()
        if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_EDITED:
            return None
        with open(path, "rb") as file:
            before = file.read()
        return before.replace(old.encode(), new.encode()) if old and old.encode() in before else None
    except (OSError, UnicodeEncodeError):
        return None


def of_tool(event: Event, touched: list[Access], policy: Policy) -> str:
    """The changes of a file tool, worded as those of a dry run. Raises CorralError if they are unknown."""
    import tempfile

    from corral.undo import diffs
    from corral.undo.overlay import Change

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
            if (new := content(event, path)) is None:
                raise CorralError(f"corral cannot tell what {short_path(path, policy.workspace)} would hold")
            with open(copy, "wb") as file:
                file.write(new)
            # The file keeps its mode, whatever that of the copy.
            status = os.stat_result((old.st_mode, *os.stat(copy)[1:])) if old else os.stat(copy)
            changes.append(Change("change" if old else "create", path, old, status, copy))
        return diffs.describe(changes, policy.scope)


def of_command(command: str, cwd: str, verdict: Verdict, policy: Policy) -> str:
    """A dry run of a command that the client will run unconfined, and so with a writable .git."""
    from corral import guard, runner, sandbox
    from corral.undo import preview

    argv = ("bash", "-c", "--", command)
    job = sandbox.Job("", argv, cwd, runner.original_environment(), policy, git_writable=True)
    return preview.for_question(job, verdict, guard.for_dry_run(job))

"""`corral stop` and `corral resume`: the emergency brake of a workspace."""

import click

from corral import gate, policy
from corral.approval.question import user_name
from corral.base.text import count, printable, short_path
from corral.cli.options import policy_options
from corral.model.policy import Options
from corral.policy import workspace
from corral.store import halt
from corral.store.audit.append import Log, record_afterwards


@click.command("stop")
@click.option("--reason", default="", metavar="TEXT", help="Why. Refused agents read it.")
@policy_options
def stop_command(reason: str, options: Options) -> None:
    """End everything that runs under corral in this workspace, and refuse new commands."""
    # Stop first: that must work without a readable policy or a writable log.
    folder = workspace.find(options.workspace, workspace.current_folder()).path
    ended = gate.stop(folder, f"by {user_name()}" + (f": {reason}" if reason else ""))
    print(
        f"Stopped {printable(short_path(folder))}, and ended {count(ended, 'process', 'processes')}."
        " Nothing runs there until `corral resume`.",
        flush=True,
    )
    fields = {"workspace": folder, "by": user_name(), "reason": reason}
    record_afterwards(lambda: policy.load(options), "stop", fields)


@click.command("resume")
@policy_options
def resume_command(options: Options) -> None:
    """Let commands run again after a stop."""
    loaded = policy.load(options)
    stopped = halt.stopped(loaded.workspace)
    if stopped is None:
        print(f"{printable(short_path(loaded.workspace))} is not stopped.")
    while stopped:
        Log(loaded).append("resume", {"workspace": stopped[0], "by": user_name()})
        halt.resume(stopped[0])
        print(f"Resumed {printable(short_path(stopped[0]))}.")
        stopped = halt.stopped(loaded.workspace)

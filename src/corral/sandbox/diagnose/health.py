"""Tries this machine's sandbox ahead of time, for `corral doctor`."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.linux import landlock
from corral.model.policy import Policy
from corral.model.scope import Scope
from corral.sandbox import launch
from corral.sandbox.backends.bubblewrap import spawn
from corral.sandbox.backends.bubblewrap.backend import HAS_OVERLAY, OLDEST, offers_pid_namespace
from corral.sandbox.backends.landlock import own_folder
from corral.sandbox.diagnose import explain, host_resources, remedies
from corral.sandbox.job import Backend, Job, Unavailable, Watcher

Watch = Callable[[Job], Watcher | None]


class Report(NamedTuple):
    # Only a "fail" keeps commands from running.
    level: Literal["ok", "note", "fail"]
    text: str
    fix: str = ""


def reports(
    policy: Policy, *, guarded: bool, watch: Watch = lambda _: None, landlock_obstacle: str | None = None
) -> Iterator[Report]:
    """`watch` gives a test command its guard. `landlock_obstacle` keeps the guard from working there."""
    yield from _about_back_ends(policy, guarded, watch, landlock_obstacle)
    if line := explain.foreign_workspace(policy.scope):
        yield Report("note", line)
    for root in explain.missing_allowed(policy.scope):
        if not locations.inside(root, "/tmp"):
            yield Report("note", f"{short_path(root)} is allowed but missing", "No command can create it.")
    if line := host_resources.about_gpu(policy.scope):
        yield Report("note", line)


def _about_back_ends(
    policy: Policy, guarded: bool, watch: Watch, landlock_obstacle: str | None
) -> Iterator[Report]:
    remedy = None
    if policy.sandbox != "landlock":
        if (error := _trial("bubblewrap", policy, watch)) is None:
            yield from _about_bubblewrap(policy.scope)
            return
        if not isinstance(error, Unavailable):
            yield Report("fail", error.message, "" if "corral doctor" in error.hint else error.hint)
            return
        remedy = Report("fail", str(error), remedies.for_bubblewrap(policy.scope))
    if policy.sandbox == "bubblewrap":
        error = None
    elif not guarded or landlock_obstacle:
        why = f": {landlock_obstacle}" if guarded else ""
        error = CorralError(f"Landlock cannot protect the denied paths without the guard{why}")
    elif (error := _trial("landlock", policy, watch)) is None:
        yield from [remedy._replace(level="note")] if remedy else []
        yield Report("ok", f"sandbox: Landlock (version {landlock.version()}), weaker than bubblewrap")
        return
    yield from filter(None, [remedy, error and Report("fail", error.message, error.hint)])


def _trial(backend: Backend, policy: Policy, watch: Watch) -> CorralError | None:
    """Run a real command, which must be able to write inside a made-up workspace and not beside it."""
    with tempfile.TemporaryDirectory(prefix="corral-doctor-") as folder, open(os.devnull, "r+b") as null:
        outside = os.path.realpath(folder)
        workspace = f"{outside}/workspace"
        os.mkdir(workspace)
        scope = Scope(workspace, allowed=(workspace,), readable=(outside,), cache=policy.scope.cache)
        network = policy.network._replace(mode="host" if policy.network.mode == "host" else "none")
        argv = ["/bin/sh", "-c", "echo > inside; echo > ../beside"]
        stdio = (null.fileno(),) * 3
        trial = Policy(scope, network=network, old_landlock=policy.old_landlock)
        job = Job("doctor", argv, workspace, {}, trial, timeout=30, stdio=stdio)
        try:
            launch.run_with(backend, job, watch(job), quiet=True)
        except CorralError as error:
            return error
        finally:
            shutil.rmtree(locations.workspace_state(workspace), ignore_errors=True)
            shutil.rmtree(own_folder(workspace), ignore_errors=True)
        if sorted(os.listdir(outside) + os.listdir(workspace)) != ["inside", "workspace"]:
            return CorralError(f"{backend} started, but a test command did not run as it should")
    return None


def _about_bubblewrap(scope: Scope) -> Iterator[Report]:
    program = spawn.Program(scope)
    version = program.version()
    yield Report("ok", f"sandbox: bubblewrap {'.'.join(map(str, version))}")
    if version < OLDEST:
        yield Report("fail", "corral needs bubblewrap 0.4 or later", remedies.NEWER_BUBBLEWRAP)
    elif version < HAS_OVERLAY:
        yield Report("note", "dry runs need bubblewrap 0.11 or later", remedies.NEWER_BUBBLEWRAP)
    if not offers_pid_namespace(program):
        yield Report("note", remedies.NO_PID_NAMESPACE)
    if landlock.version() < landlock.HAS_SCOPES:
        yield Report(
            "note",
            "before Linux 6.12, only the guard keeps commands from the host's abstract sockets (X11)",
            "`network: none` shuts them out.",
        )

"""Tries this machine's sandbox ahead of time, for `corral doctor`."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import Literal, NamedTuple

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.linux import landlock
from corral.model.policy import Policy
from corral.model.scope import Scope
from corral.sandbox import launch
from corral.sandbox.backends.bubblewrap import spawn
from corral.sandbox.backends.bubblewrap.backend import HAS_OVERLAY
from corral.sandbox.backends.landlock import own_folder
from corral.sandbox.diagnose import explain, remedies
from corral.sandbox.job import Backend, Job, Unavailable


class Report(NamedTuple):
    # Only a "fail" keeps commands from running.
    level: Literal["ok", "note", "fail"]
    text: str
    fix: str = ""


def reports(policy: Policy, *, guarded: bool) -> Iterator[Report]:
    yield from _about_back_ends(policy, guarded)
    if line := explain.foreign_workspace(policy.scope):
        yield Report("note", line)
    for root in explain.missing_allowed(policy.scope):
        if not locations.inside(root, "/tmp"):
            yield Report("note", f"{short_path(root)} is allowed but missing", "No command can create it.")


def _about_back_ends(policy: Policy, guarded: bool) -> Iterator[Report]:
    obstacle = None if policy.sandbox == "landlock" else _trial("bubblewrap", policy)
    if policy.sandbox != "landlock" and obstacle is None:
        yield from _about_bubblewrap(policy.scope)
    elif obstacle is not None and (policy.sandbox == "bubblewrap" or not obstacle.allows_fallback):
        yield Report("fail", obstacle.text, obstacle.fix)
    else:
        fallback = _trial("landlock", policy)
        if obstacle is not None:
            yield Report("fail" if fallback or not guarded else "note", obstacle.text, obstacle.fix)
        if fallback is not None:
            yield Report("fail", fallback.text, fallback.fix if obstacle is None else "")
        elif not guarded:
            yield Report("fail", "Landlock cannot protect the denied paths without the guard")
        else:
            yield Report("ok", f"sandbox: Landlock (version {landlock.version()}), weaker than bubblewrap")


class _Obstacle(NamedTuple):
    text: str
    fix: str
    allows_fallback: bool = False


def _trial(backend: Backend, policy: Policy) -> _Obstacle | None:
    """Run a real command, which must be able to write inside a made-up workspace and not beside it."""
    with tempfile.TemporaryDirectory(prefix="corral-doctor-") as folder, open(os.devnull, "r+b") as null:
        outside = os.path.realpath(folder)
        workspace = f"{outside}/workspace"
        os.mkdir(workspace)
        scope = Scope(workspace, allowed=(workspace,), readable=(outside,), cache=policy.scope.cache)
        network = policy.network._replace(mode="host" if policy.network.mode == "host" else "none")
        argv = ["/bin/sh", "-c", "echo > inside; echo > ../beside"]
        stdio = (null.fileno(),) * 3
        job = Job("doctor", argv, workspace, {}, Policy(scope, network=network), timeout=30, stdio=stdio)
        try:
            launch.run_with(backend, job)
        except Unavailable as error:
            return _Obstacle(str(error), remedies.for_bubblewrap(), allows_fallback=True)
        except CorralError as error:
            return _Obstacle(error.message, "")
        finally:
            shutil.rmtree(locations.workspace_state(workspace), ignore_errors=True)
            shutil.rmtree(own_folder(workspace), ignore_errors=True)
        if sorted(os.listdir(outside) + os.listdir(workspace)) != ["inside", "workspace"]:
            return _Obstacle(f"{backend} started, but did not confine a test command", "")
    return None


def _about_bubblewrap(scope: Scope) -> Iterator[Report]:
    version = spawn.Program(scope).version()
    yield Report("ok", f"sandbox: bubblewrap {'.'.join(map(str, version))}")
    if version < HAS_OVERLAY:
        yield Report("note", "dry runs need bubblewrap 0.11 or later", "conda-forge has it.")
    if landlock.version() < landlock.HAS_SCOPES:
        yield Report(
            "note",
            "before Linux 6.12, only the guard keeps commands from the host's abstract sockets (X11)",
            "`network: none` shuts them out.",
        )

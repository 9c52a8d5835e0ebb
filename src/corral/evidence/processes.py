"""The processes that a command could signal, and which of them were started under corral."""

import os
from typing import NamedTuple

import psutil

from corral.evidence.world import World
from corral.store import runs


class Process(NamedTuple):
    # As the command sees it.
    pid: int
    host_pid: int
    name: str
    cmdline: str
    under_corral: bool


def visible(world: World) -> list[Process]:
    return world.once("processes", lambda: _look(world))


def _look(world: World) -> list[Process]:
    started = runs.processes(world.scope.workspace)
    # With a PID namespace of its own, a command reaches no process of the host's.
    if world.sandboxed and any(process.pid != process.host_pid for process in started):
        return [
            # The first process holds the namespace for every run of the workspace.
            Process(each.pid, each.host_pid, each.name, " ".join(each.cmdline), each.pid != 1)
            for each in started
        ]

    ours = {process.host_pid for process in started}
    found = ((each.pid, each.info) for each in psutil.process_iter(["name", "cmdline"]))
    return [
        Process(pid, pid, info["name"] or "", " ".join(info["cmdline"] or ()), pid in ours)
        for pid, info in found
        if pid != os.getpid()
    ]


def on_port(port: int, world: World) -> list[Process] | None:
    """Those with a socket at either end of `port`. None if a socket's owner is not visible."""
    sockets = psutil.net_connections("inet")
    owners = {
        each.pid
        for each in sockets
        if port in (*each.laddr[1:], *each.raddr[1:]) and each.status != "TIME_WAIT"
    }
    found = [process for process in visible(world) if process.host_pid in owners]
    return None if None in owners and not found else found

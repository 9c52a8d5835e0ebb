"""The policy's caps. The kernel holds each process to them, and the leader the run as a whole."""

import resource

from corral.base import text
from corral.linux import proc
from corral.model.policy import Limits

# The leader counts as one of the user namespace's processes.
_OWN_PROCESSES = 1


def apply(limits: Limits, *, own_user_namespace: bool) -> None:
    """Limit this process, and each that it starts."""
    wanted = {
        # Not RLIMIT_AS: browsers and JavaScript engines reserve far more addresses than they use.
        resource.RLIMIT_DATA: limits.memory,
        resource.RLIMIT_FSIZE: limits.file_size,
    }
    if limits.processes is not None and own_user_namespace:
        # Anywhere else the kernel would count all of the user's processes.
        wanted[resource.RLIMIT_NPROC] = limits.processes + _OWN_PROCESSES
    for kind, value in wanted.items():
        if value is not None:
            ceiling = resource.getrlimit(kind)[1]
            value = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
            resource.setrlimit(kind, (value, value))


def need_watching(limits: Limits) -> bool:
    """Without a cgroup the kernel limits memory only by process, and root's processes not at all."""
    return limits.memory is not None or limits.processes is not None


def exceeded(limits: Limits, root: int, members: list[int]) -> str | None:
    if limits.processes is not None and len(members) > limits.processes:
        return (
            f"it started more than {text.count(limits.processes, 'process', 'processes')} (limits.processes)"
        )
    if limits.memory is not None and sum(_memory(root, pid) for pid in members) > limits.memory:
        return f"it used more than {text.size(limits.memory)} of memory (limits.memory)"
    return None


def _memory(root: int, pid: int) -> int:
    """A process's share of what it has in memory, without cached files."""
    lines = proc.read(f"{pid}/smaps_rollup", root).splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith((b"Pss_Anon", b"Pss_Shmem")))

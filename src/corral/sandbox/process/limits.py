"""The policy's caps. The kernel holds each process to them, and the leader the run as a whole."""

from corral.base import text
from corral.model.policy import Limits
from corral.store.runs import read_proc

# The leader counts as one of the user namespace's processes.
_OWN_PROCESSES = 1


def for_each_process(limits: Limits, *, own_user_namespace: bool) -> list[tuple[int, int]]:
    """(resource, value) pairs for setrlimit."""
    if limits == Limits():
        return []
    import resource

    wanted = {
        # Not RLIMIT_AS: browsers and JavaScript engines reserve far more addresses than they use.
        resource.RLIMIT_DATA: limits.memory,
        resource.RLIMIT_FSIZE: limits.file_size,
    }
    if limits.processes is not None and own_user_namespace:
        # Anywhere else the kernel would count all of the user's processes.
        wanted[resource.RLIMIT_NPROC] = limits.processes + _OWN_PROCESSES
    found = []
    for kind, value in wanted.items():
        ceiling = resource.getrlimit(kind)[1]
        if value is not None:
            found.append((kind, value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)))
    return found


def need_watching(limits: Limits) -> bool:
    """The kernel adds up no memory without a cgroup, and lets root have any number of processes."""
    return limits.memory is not None or limits.processes is not None


def exceeded(limits: Limits, proc: int, members: list[int]) -> str | None:
    if limits.processes is not None and len(members) > limits.processes:
        return (
            f"it started more than {text.count(limits.processes, 'process', 'processes')} (limits.processes)"
        )
    if limits.memory is not None and sum(_memory(proc, pid) for pid in members) > limits.memory:
        return f"it used more than {text.size(limits.memory)} of memory (limits.memory)"
    return None


def _memory(proc: int, pid: int) -> int:
    """A process's share of what it has in memory, without cached files."""
    lines = read_proc(proc, f"{pid}/smaps_rollup").splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith((b"Pss_Anon", b"Pss_Shmem")))

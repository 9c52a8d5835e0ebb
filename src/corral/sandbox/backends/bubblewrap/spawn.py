"""Mounts in, a running bubblewrap out.

bubblewrap builds the namespaces around a shell that only waits. The command's process then enters
them itself, so no signal, exit code or error message of the command passes through bubblewrap.
"""

import os
from collections.abc import Generator, Iterator, Sequence

from corral.base.errors import CorralError
from corral.sandbox.plan.mounts import Mount
from corral.sandbox.process import descriptors
from corral.sandbox.process.ipc import Unavailable, collect

# As process 1, bash reaps orphans while it waits, and takes no signal that it has no handler for.
_WAIT = "trap '' INT; printf '\\0'; exec >&- 2>&-; read"

_FLAGS = {"read": "--ro-bind", "write": "--bind", "device": "--dev-bind", "link": "--symlink"}
# How bubblewrap says that it may not make or use a user namespace. Only these allow a fallback:
# a command could cause other errors, to get the weaker back end.
_FORBIDDEN = (
    "No permissions to creat",
    "Creating new namespace failed",
    "setting up uid map",
    "setting up gid map",
    "error writing to setgroups",
    "loopback: Failed RTM_NEW",
    "Failed to make / slave",
    "Failed to mount tmpfs",
    "pivot_root",
    "Unexpected capabilities",
)

_children: list[int] = []


class NoFreshProc(CorralError):
    """A container hides parts of its /proc, so the kernel refuses to mount another."""


def mount_arguments(mounts: Sequence[Mount], *, own_pids: bool) -> Iterator[str]:
    for kind, path, source, layer in mounts:
        if kind in _FLAGS:
            yield from (_FLAGS[kind], source, path)
        elif kind == "overlay":
            yield from ("--overlay-src", source, "--overlay", f"{layer}/upper", f"{layer}/work", path)
        elif kind == "dev":
            yield from ("--dev", path)
        elif kind == "proc":
            yield from ("--proc", path) if own_pids else ("--ro-bind", path, path)
        else:
            yield from ("--perms", "0700" if kind == "memory" else "0755", "--tmpfs", path)
    for mount in mounts:
        if mount.kind == "blank":
            yield from ("--remount-ro", mount.path)


def start(
    bwrap: str, bash: str, arguments: Sequence[str], stdin: int, passed: Sequence[int] = ()
) -> Generator[None, None, int]:
    """Build a sandbox that lasts until `stdin` ends. Returns the pid of the shell that waits in it.

    It yields once bubblewrap is at work, so that the caller can do something else meanwhile.
    """
    _reap()
    output, output_end = os.pipe()
    info, info_end = os.pipe()
    argv = [bwrap, "--cap-drop", "ALL", "--info-fd", str(info_end), *arguments]
    actions: list[tuple[int, ...]] = [(os.POSIX_SPAWN_CLOSE, fd) for fd in descriptors.inherited()]
    # bubblewrap holds `info` too: with no reader left, it would die at its report and strand its child.
    moves = {0: stdin, 1: output_end, 2: output_end} | {fd: fd for fd in (info, info_end, *passed)}
    actions += [(os.POSIX_SPAWN_DUP2, source, target) for target, source in moves.items()]
    try:
        try:
            shell = ["--chdir", "/", "--", bash, "--norc", "-c", _WAIT, "corral"]
            pid = os.posix_spawn(bwrap, argv + shell, {}, file_actions=actions, setsid=True)
        finally:
            os.close(output_end)
            os.close(info_end)
        _children.append(pid)
        yield
        said = _read_until(output, b"\0")
        if not said.endswith(b"\0"):
            collect(pid)
            raise _failure(os.fsdecode(said).strip().removeprefix("bwrap: "))
        return int(_read_until(info, b"}").partition(b'"child-pid":')[2].split()[0].rstrip(b","))
    finally:
        os.close(output)
        os.close(info)


def start_and_wait(bwrap: str, bash: str, arguments: Sequence[str], stdin: int) -> int:
    steps = start(bwrap, bash, arguments, stdin)
    try:
        while True:
            next(steps)
    except StopIteration as done:
        return int(done.value)


def _read_until(fd: int, end: bytes) -> bytes:
    data = b""
    while end not in data and (more := os.read(fd, 4096)):
        data += more
    return data


def _failure(said: str) -> CorralError:
    if said.startswith(_FORBIDDEN):
        return Unavailable(
            "user namespaces are forbidden here", f"bubblewrap says: {said.partition('. ')[0]}"
        )
    if said.startswith("Can't mount proc"):
        return NoFreshProc(f"bubblewrap failed: {said}")
    if said.startswith("Unknown option --overlay"):
        return CorralError(
            "a dry run needs bubblewrap 0.11 or later", "Install a newer one; conda-forge has it."
        )
    if said.startswith("Can't make overlay mount"):
        return CorralError(
            "the file system of corral's state folder cannot hold an overlay",
            "In a container, mount a volume there; elsewhere, point XDG_STATE_HOME at a local disk.",
        )
    return CorralError(
        f"bubblewrap failed: {said or 'no reason given'}", "`corral doctor` checks this machine."
    )


def _reap() -> None:
    """Collect earlier bubblewraps, for a caller that runs many commands."""
    for pid in list(_children):
        try:
            if not os.waitpid(pid, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            pass
        if pid in _children:
            _children.remove(pid)

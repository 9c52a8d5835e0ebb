"""Mounts in, a running bubblewrap out.

bubblewrap builds the namespaces around a shell that only waits. The command's process then enters
them itself, so no signal, exit code or error message of the command passes through bubblewrap.
"""

import json
import os
from collections.abc import Iterator, Sequence

from corral.base.errors import CorralError
from corral.model.scope import Scope
from corral.sandbox.job import Unavailable
from corral.sandbox.plan.mounts import Mount
from corral.sandbox.process import descriptors, ipc

# As process 1, bash reaps orphans while it waits, and takes no signal that it has no handler for.
_WAIT = "trap '' INT; printf '\\0'; exec >&- 2>&-; read"
_FLAGS = {"read": "--ro-bind", "write": "--bind", "device": "--dev-bind", "link": "--symlink"}


class StartFailed(CorralError):
    """The message is what bubblewrap printed. It is for people, and nothing is concluded from it."""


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
            yield from ("--tmpfs", path)
    for mount in mounts:
        if mount.kind == "blank":
            yield from ("--remount-ro", mount.path)


class Program:
    """The machine's bubblewrap."""

    def __init__(self, scope: Scope) -> None:
        try:
            self.path = scope.trusted_program("bwrap")
        except CorralError:
            raise Unavailable("there is no bubblewrap outside the writable paths") from None
        self._bash = "/bin/bash" if os.path.exists("/bin/bash") else scope.trusted_program("bash")

    def start(self, arguments: Sequence[str], stdin: int, passed: Sequence[int] = ()) -> "Building":
        """Have a sandbox built that lasts until `stdin` ends."""
        info, info_end = os.pipe()
        shell = ["--new-session", "--chdir", "/", "--", self._bash, "--norc", "-c", _WAIT, "corral"]
        # bubblewrap holds `info` too: with no reader left, SIGPIPE would kill it and orphan its child.
        fds = {0: stdin} | {fd: fd for fd in (info, info_end, *passed)}
        try:
            pid, output = self._spawn(
                ["--cap-drop", "ALL", "--info-fd", str(info_end), *arguments, *shell], fds
            )
        finally:
            os.close(info_end)
        return Building(pid, output, info)

    def failure_with(self, flags: Sequence[str]) -> str | None:
        """Try flags on a fixed sandbox, in which no command has a say. Returns the error, if any."""
        reader, writer = os.pipe()
        building = self.start(["--ro-bind", "/", "/", *flags], reader)
        try:
            building.wait()
        except StartFailed as error:
            return error.message
        finally:
            os.close(reader)
            os.close(writer)
        ipc.collect(building.pid)
        return None

    def version(self) -> tuple[int, ...]:
        with open(self._spawn(["--version"], {})[1]) as output:
            return tuple(int(part) for part in output.read().split()[-1].split(".") if part.isdigit())

    def _spawn(self, arguments: list[str], fds: dict[int, int]) -> tuple[int, int]:
        """Returns its pid and its output's pipe. `subprocess` is too slow to import for every command."""
        output, output_end = os.pipe()
        actions: list[tuple[int, ...]] = [(os.POSIX_SPAWN_CLOSE, fd) for fd in descriptors.inherited()]
        moves = fds | {1: output_end, 2: output_end}
        actions += [(os.POSIX_SPAWN_DUP2, source, target) for target, source in moves.items()]
        try:
            pid = os.posix_spawn(self.path, [self.path, *arguments], {}, file_actions=actions, setpgroup=0)
        finally:
            os.close(output_end)
        ipc.collect_later(pid)
        return pid, output


class Building:
    """A bubblewrap at work, while its caller does something else."""

    def __init__(self, pid: int, output: int, info: int) -> None:
        self.pid = pid
        self._fds = [output, info]

    def wait(self) -> int:
        """Returns the pid of the shell that waits in the finished sandbox."""
        output, info = self._fds
        try:
            said = _read_until(output, b"\0")
            if not said.endswith(b"\0"):
                ipc.collect(self.pid)
                raise StartFailed(os.fsdecode(said).strip().removeprefix("bwrap: ") or "no reason given")
            return int(json.loads(_read_until(info, b"}"))["child-pid"])
        finally:
            self.close()

    def close(self) -> None:
        while self._fds:
            os.close(self._fds.pop())


def _read_until(fd: int, end: bytes) -> bytes:
    data = b""
    while end not in data and (more := os.read(fd, 4096)):
        data += more
    return data

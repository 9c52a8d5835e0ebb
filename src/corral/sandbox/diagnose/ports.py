"""Who listens on a port, for programs that cannot find out.

`lsof` and its kin read /proc/PID/fd, and the kernel closes that of another command's process.
"""

import os
from collections.abc import Iterable, Sequence

from corral.linux import proc
from corral.sandbox.plan import host_sockets
from corral.store import runs

_LISTEN = "0A"


def advice(workspace: str, commands: Iterable[Sequence[str]]) -> str | None:
    """The answer that the command is after: the servers that earlier commands left on its ports."""
    looking = [argv for argv in commands if argv and _asks_for_owners(argv)]
    if not looking:
        return None
    named = {port for argv in looking for word in argv[1:] for port in _ports_in(word)}
    held = [
        f"port {port} is held by process {process.pid} ({process.name})"
        for process in runs.processes(workspace)
        for port in sorted(_listened_on(process.host_pid))
        if port in named or not named
    ]
    if not held:
        return None
    program = os.path.basename(looking[0][0])
    return f"{program} cannot see what an earlier command left running: {', '.join(held)}; `kill` works by id"


def _asks_for_owners(argv: Sequence[str]) -> bool:
    letters = "".join(word for word in argv[1:] if word.startswith("-") and not word.startswith("--"))
    name = os.path.basename(argv[0])
    if name == "lsof":
        return "i" in letters
    if name == "fuser":
        return any(word.endswith("tcp") for word in argv[1:])
    return name in ("ss", "netstat") and ("p" in letters or not {"--processes", "--program"}.isdisjoint(argv))


def _ports_in(word: str) -> list[int]:
    """Of `:80`, `-ti:80,443`, `tcp:80` or `80/tcp`."""
    numbers = word.rpartition(":")[2].partition("/")[0].split(",")
    return [int(number) for number in numbers if number.isdecimal() and len(number) <= 5]


def _listened_on(host_pid: int) -> set[int]:
    held = host_sockets.held_by(host_pid)
    tables = (proc.read(f"{host_pid}/net/{name}").decode() for name in ("tcp", "tcp6"))
    rows = (line.split() for table in tables for line in table.splitlines())
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTEN and row[9] in held}

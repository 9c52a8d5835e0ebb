"""Runs `lsof -i`, `fuser`, `ss -p` or `netstat -p` for a command, from where all commands can be seen.

These programs read /proc/PID/fd, which the kernel closes between one command and another. So the
system's own copy runs in their place, outside the command's user namespace. It may be asked about
TCP and UDP sockets only: any other option could show a process's files, or read or write one.
"""

import os
import re
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from corral.base.errors import CorralError
from corral.model.scope import Scope
from corral.sandbox.job import SandboxInfo
from corral.store import runs

_SECONDS = 20
_ADDRESS = r"[46]?(?i:tcp|udp)?(@(localhost|[\d.]+|\[[\da-f:]+\]))?(:[\w,-]+)?"
_LSOF = rf"-[tnPwalb]+|-[tnPwalb]*i ?{_ADDRESS}|-s ?(?i:tcp|udp):[\w^,]+|-F\w*|-p ?[\d,]+|\+c ?\d+"
# As fuser spells them. It takes -4 and -6 for versions of IP.
_SIGNALS = {
    f"-{spelling}": number
    for number in signal.Signals
    for spelling in (number.name, number.name.removeprefix("SIG"), number.value)
    if spelling not in (4, 6)
}
_TABLE = r"-[ltunpaHe46]+|--(tcp|udp|listening|numeric|processes|program|all)"
# By program: each word that it may be given, and what must be among them. No host name is accepted,
# since looking it up would be a way out of a closed network.
_QUERIES = {
    "lsof": (_LSOF, r" -[tnPwalb]*i"),
    "fuser": (rf"-[ksvu46]+|-[ksvu46]*n (tcp|udp)|\d+(/(tcp|udp))?|{'|'.join(_SIGNALS)}", r"tcp|udp"),
    "ss": (rf"{_TABLE}|[sd]port|src|state|listening|[=()]|eq|or|:\d+", r" -\w*[tu]| --(tcp|udp)"),
    "netstat": (_TABLE, r" -\w*[tu]| --(tcp|udp)"),
}


def is_query(name: str, args: Sequence[str]) -> bool:
    if name not in _QUERIES or (name != "ss" and any(" " in arg for arg in args)):
        return False
    word, required = _QUERIES[name]
    line = "".join(f" {arg}" for arg in args)
    # Without -a, `lsof -p` adds all of a process's files to the sockets.
    shows_files = name == "lsof" and " -p" in line and not re.search(r" -[tnPwlb]*a", line)
    return not shows_files and bool(
        re.fullmatch(rf"(?> ({word})(?= |$))+", line, re.A) and re.search(required, line)
    )


def answer(
    name: str, args: Sequence[str], scope: Scope, sandbox: SandboxInfo, caller: int, streams: Sequence[int]
) -> int:
    """Run a query for the process `caller`, with its stdout and stderr, and return its exit code."""
    enter = [scope.trusted_program("nsenter"), *sandbox.nsenter, "--"] if sandbox.nsenter else []

    def run(words: Sequence[str], stdout: int, stderr: int) -> subprocess.CompletedProcess[bytes]:
        argv = [*enter, scope.trusted_program(name), *words]
        try:
            return subprocess.run(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env={},
                cwd="/",
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise CorralError(f"it took more than {_SECONDS} seconds") from None

    if name != "fuser":
        return run(args, *streams).returncode
    # fuser itself must not kill: without a PID namespace it would reach the host's processes too.
    named = [_SIGNALS[arg] for arg in args if arg in _SIGNALS]
    looking = _without("k", [arg for arg in args if arg not in _SIGNALS])
    exit_code = run(looking, *streams).returncode
    if not any("k" in arg for arg in args):
        return exit_code
    pids = set(map(int, run(_without("s", looking), subprocess.PIPE, subprocess.DEVNULL).stdout.split()))
    for process in runs.processes(scope.workspace):
        with suppress(OSError):
            # Commands with another kind of network number their processes separately.
            if process.pid in pids and os.path.samefile(
                f"/proc/{process.host_pid}/ns/pid", f"/proc/{caller}/ns/pid"
            ):
                os.kill(process.host_pid, named[-1] if named else signal.SIGKILL)
                pids.remove(process.pid)
    return exit_code or int(bool(pids))


def _without(letter: str, args: Sequence[str]) -> list[str]:
    return [rest for arg in args if (rest := arg.replace(letter, "")) != "-"]

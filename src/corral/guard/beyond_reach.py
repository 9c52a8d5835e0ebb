"""What a command cannot reach from its sandbox: says so for sockets and devices, and looks up ports."""

import errno
import os
from contextlib import ExitStack

from corral.base.errors import CorralError
from corral.guard.intercept import forced_exit
from corral.guard.intercept.arguments import Start
from corral.guard.intercept.listener import Listener
from corral.guard.process.tree import Caller
from corral.guard.reporter import Reporter
from corral.linux import stderr
from corral.sandbox import SandboxInfo
from corral.sandbox.diagnose import host_resources
from corral.store import runs

_PORT_PROGRAMS = ("lsof", "fuser", "ss", "netstat")


class BeyondReach:
    def __init__(self, sandbox: SandboxInfo, listener: Listener, reporter: Reporter) -> None:
        self._sandbox = sandbox
        self._listener = listener
        self._reporter = reporter
        self._scope = reporter.policy.scope

    def explain(self, caller: Caller, path: str) -> None:
        """For a socket or a device that is being opened. Programs say only that there is no such file."""
        said = caller.process.command.said
        if "host resource" in said or not path.startswith("/") or self._is_reached(caller, path):
            return
        if line := host_resources.about(path, self._scope):
            said.add("host resource")
            self._reporter.tell(caller, line)

    def _is_reached(self, caller: Caller, path: str) -> bool:
        is_own = path.startswith(self._sandbox.private) and os.path.exists(
            f"/proc/{caller.thread}/root{path}"
        )
        return is_own or path in self._sandbox.sockets or path.startswith(self._sandbox.git_folders)

    def look_up_ports(self, caller: Caller, start: Start) -> None:
        """If the program that starts asks who holds a port, answer in its place. Raises OSError then."""
        name = start.file.path.rpartition("/")[2]
        if name not in _PORT_PROGRAMS or runs.count(self._scope.workspace) < 2:
            return
        from corral.sandbox.process import port_owners

        if self._scope.writable_root(start.file.path) or not port_owners.is_query(name, start.argv[1:]):
            return
        with ExitStack() as stack:
            streams = []
            for number in (1, 2):
                fd = stderr.open_for(caller.process.pid, number)
                streams.append(os.open(os.devnull, os.O_WRONLY) if fd is None else fd)
                stack.callback(os.close, streams[-1])
            try:
                with self._listener.aside():
                    exit_code = port_owners.answer(
                        name, start.argv[1:], self._scope, self._sandbox, caller.process.pid, streams
                    )
            except CorralError as error:
                self._reporter.tell(
                    caller, f"{name} cannot see what earlier commands left running: {error.message}"
                )
                return
        forced_exit.exit_instead(caller.thread, caller.request, self._listener, exit_code)
        raise OSError(errno.EPERM, "the guard has run it")

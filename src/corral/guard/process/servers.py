"""Which processes are servers. A server and the processes that it forks count as one program."""

import os
from weakref import WeakSet

from corral.base.interpreters import is_interpreter
from corral.guard.process.command import Process, Starts
from corral.guard.process.executables import SHELLS
from corral.model.scope import Scope

_listening: WeakSet[Process] = WeakSet()


def note_listen(process: Process) -> None:
    _listening.add(program(process))


def running(scope: Scope) -> set[Process]:
    return {process for process in _listening if is_server(process, scope) and process.is_alive()}


def listens(process: Process) -> bool:
    """Whether its program has listened for connections. It may have stopped, to shut down."""
    return program(process) in _listening


def program(process: Process) -> Process:
    """The process that started the program which this one runs."""
    while not process.has_executed and process.parent and process.parent.command is process.command:
        process = process.parent
    return process


def is_server(process: Process, scope: Scope) -> bool:
    """Whether it listens for connections, and is an installed program in its own right.

    An interpreter, or a binary that was just built, may be a test suite or an agent that listens on the side.
    """
    if not listens(process) or process.starts == Starts.ALL:
        return False
    try:
        executable = os.readlink(f"/proc/{process.pid}/exe")
    except OSError:
        return False
    folder, name = os.path.split(executable)
    is_installed = folder.endswith("/bin") or scope.access(executable) == "outside"
    return is_installed and name not in SHELLS and not is_interpreter(name)

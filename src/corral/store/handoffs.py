"""What a hook leaves for the shell prefix that the same client starts next.

A hook never learns what the person chose in the client's dialog: the client's starting the command
is the only sign of a yes. So a handoff is good once, for a short time, for one command of one
living process. It lies in the state folder, which no command can reach.
"""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from corral.base import locations
from corral.linux import proc

FORMAT = 1
LONGEST_LIFE_SECONDS = 600
_SWEPT_AFTER_SECONDS = 86_400


class Handoff(NamedTuple):
    # Where to look for the workspace, whatever the command's own folder.
    project: str
    # The hash of the question that the client was given to ask, if any, and how it went.
    question: str = ""
    approved: bool = False
    channel: str = ""
    # How long the client waits for the command.
    seconds: float | None = None
    # Set by `take`.
    expired: bool = False
    # Whether the client has a dialog, in which it could ask on a retry.
    dialog: bool = False
    # The requests from inside an earlier run that the client's dialog showed too.
    requests: Sequence[str] = ()


def leave(client: int, command: str, handoff: Handoff, lifetime: float) -> None:
    folder = locations.state_folder("handoffs")
    _sweep(folder)
    if name := _name(client, command):
        until = _now() + min(lifetime, LONGEST_LIFE_SECONDS)
        stored = {"version": FORMAT, "until": until, **handoff._asdict()}
        locations.write_whole(f"{folder}/{name}", json.dumps(stored).encode())


def take(client: int, command: str) -> Handoff | None:
    """Read and remove a handoff. If several processes try at once, one gets it."""
    name = _name(client, command)
    if not name:
        return None
    path = f"{locations.state_dir()}/handoffs/{name}"
    taken = f"{path}.{os.urandom(6).hex()}"
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        os.rename(path, taken)
        with open(taken, "rb") as file:
            os.unlink(taken)
            stored = json.loads(file.read())
        if stored.pop("version") == FORMAT:
            expired = _now() > stored.pop("until")
            return Handoff(**stored)._replace(expired=expired)
    return None


def retry_key(command: str, conversation: str) -> str:
    """Names a command as its client sends it, for `HowToAsk.retry_key`."""
    return locations.sha256(f"{conversation}\n{command}")


def expect_retry(key: str) -> None:
    """Mark a command that left a request, so that the hook need not open the queue for any other."""
    locations.write_whole(f"{locations.state_folder('handoffs')}/retry-{key}", b"")


def is_retry(key: str) -> bool:
    return os.path.exists(f"{locations.state_dir()}/handoffs/retry-{key}")


def _now() -> float:
    # Nobody can set this clock, and it counts the time that a laptop sleeps.
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _name(client: int, command: str) -> str | None:
    """None once the client is gone. Its start time tells it from a later process with its id."""
    status = proc.status(client)
    if status is None or status.has_ended:
        return None
    return locations.sha256(f"{proc.boot_id()} {client} {status.born} {command}")


def _sweep(folder: str) -> None:
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):
            if abs(time.time() - entry.stat().st_mtime) > _SWEPT_AFTER_SECONDS:
                os.unlink(entry.path)

"""Telling a person that a request needs them.

The message is sent by a process of its own, `python -m corral.approval.notifier`. So a slow service
delays neither an answer nor a hook's deadline, and a command that cannot wait is still announced.
"""

import json
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit

from corral.base import locations
from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store import host_command, queue
from corral.store.host_command import HostCommand

# The exit code of a notifier process that reached nobody.
NOBODY_TOLD = 1


class Notification:
    """One request's message, on its way."""

    def __init__(self, request_id: str, policy: Policy) -> None:
        job = {"request": request_id, "notifiers": notifiers(policy), "page": _page(policy)}
        self._process = subprocess.Popen(
            [sys.executable, "-E", "-P", "-m", "corral.approval.notifier"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=host_command.environment(policy.scope),
            start_new_session=True,
        )
        # Not as an argument, which every user can read: a notifier's URL holds its password.
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as stdin:
            stdin.write(json.dumps(job).encode())

    def failure(self) -> str:
        """What went wrong, once the process has ended. It is returned only once."""
        output = self._process.stdout
        if self._process.poll() is None or not output or output.closed:
            return ""
        with output:
            said = output.read().decode(errors="replace").strip()
        return said or ("the notifier could not run" if self._process.returncode else "")

    @property
    def reached_nobody(self) -> bool:
        return bool(self._process.returncode)


def notifiers(policy: Policy) -> list[str | list[str]]:
    """The policy's notifiers, with each command's program found. Raises if the sandbox could write one."""
    return [
        entry if isinstance(entry, str) else HostCommand.checked(entry, policy.scope, "approval.notify").argv
        for entry in policy.approval.notify
    ]


def address_file() -> str:
    """Where `corral serve` leaves the address of its page."""
    return f"{locations.state_folder('serve')}/address"


def _page(policy: Policy) -> str:
    """The page on which a request can be answered, without any password or token."""
    if webhook := policy.approval.webhook:
        parts = urlsplit(webhook)
        path = parts.path.rstrip("/").removesuffix("/approvals")
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    with suppress(OSError, CorralError), queue.serving_lock() as lock, open(address_file()) as file:
        return file.read().strip() if lock.held_by_another() else ""
    return ""

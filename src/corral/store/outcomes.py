"""Approvals that the guard obtained, kept until the runner, in another process, knows the exit code."""

import json
import os
from contextlib import suppress

from corral.base import locations
from corral.store import files


@files.checked()
def expect(run_id: str, request_id: str, channel: str) -> None:
    with open(f"{locations.state_folder('outcomes')}/{run_id}", "a") as file:
        file.write(json.dumps([request_id, channel]) + "\n")


def take(run_id: str) -> list[list[str]]:
    """Each request of that run, with its channel."""
    with suppress(OSError, ValueError), open(path := f"{locations.state_dir()}/outcomes/{run_id}") as file:
        os.unlink(path)
        return [json.loads(line) for line in file]
    return []

"""What the checks of each client have in common."""

import re
import subprocess
from collections.abc import Iterator

from corral.base.errors import CorralError
from corral.model.policy import Policy

PROBE_SECONDS = 60

# What is wrong, and how to mend it.
Problems = Iterator[tuple[str, str]]


def is_older(program: str, version: tuple[int, ...], policy: Policy) -> bool:
    """Whether the client is installed, and its version is below this one."""
    try:
        argv = [policy.scope.trusted_program(program), "--version"]
        said = subprocess.run(argv, capture_output=True, text=True, timeout=PROBE_SECONDS).stdout
    except (CorralError, OSError, subprocess.TimeoutExpired):
        return False
    return () < tuple(map(int, re.findall(r"\d+", said)[:3])) < version

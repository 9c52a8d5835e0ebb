"""Tells from the kernel's counters whether a connection failed in the sandbox's own network."""

import os
from contextlib import suppress

from corral.sandbox.backends.base import Sandbox

# No route out; refused on the loopback; a question to a name server on the host's loopback.
_FAILURES = {b"Ip:": b"OutNoRoutes", b"Tcp:": b"AttemptFails", b"Udp:": b"NoPorts"}


class Counters:
    def __init__(self, sandbox: Sandbox) -> None:
        self._fd = -1
        if sandbox.init_pid and sandbox.job.policy.network.mode != "host":
            with suppress(OSError):  # They serve only an explanation.
                self._fd = sandbox.hold(os.open(f"/proc/{sandbox.init_pid}/net/snmp", os.O_RDONLY))
        self._before = self._failures()

    def has_failed(self) -> bool:
        return self._failures() > self._before

    def _failures(self) -> int:
        if self._fd < 0:
            return 0
        rows = [line.split() for line in os.pread(self._fd, 1 << 16, 0).splitlines()]
        # Each protocol has a row of names and then one of values.
        return sum(
            int(value)
            for names, values in zip(rows[::2], rows[1::2], strict=False)
            for name, value in zip(names, values, strict=False)
            if _FAILURES.get(names[0]) == name
        )

"""Tells whether a command ran into the edge of its own network, by the kernel's counters."""

import os

from corral.sandbox.backends.base import Enclosure

# No route out; refused on the loopback; a question to a name server on the host's loopback.
_FAILURES = {b"Ip:": b"OutNoRoutes", b"Tcp:": b"AttemptFails", b"Udp:": b"NoPorts"}


class Counters:
    def __init__(self, enclosure: Enclosure) -> None:
        self._fd = -1
        if enclosure.backup:
            try:
                self._fd = enclosure.hold(os.open(f"/proc/{enclosure.backup}/net/snmp", os.O_RDONLY))
            except OSError:
                pass  # They serve only an explanation.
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

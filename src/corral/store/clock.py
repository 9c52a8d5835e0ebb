"""Ages that setting the wall clock cannot shorten: within one boot, uptime is checked too."""

import time
from typing import NamedTuple

from corral.linux import proc

# How far two machines' clocks may disagree.
SKEW_SECONDS = 60


class Moment(NamedTuple):
    wall: float
    boot: str
    uptime: float

    def age(self) -> float:
        """The most time that can have passed, so that no jump lengthens an approval's life."""
        present = now()
        by_wall = present.wall - self.wall
        if self.boot and self.boot == present.boot:
            return max(by_wall, present.uptime - self.uptime)
        return max(by_wall, 0) if by_wall > -SKEW_SECONDS else float("inf")

    def elapsed(self) -> float:
        """The likeliest time that has passed: by uptime, unless the machine has been restarted."""
        present = now()
        same_boot = self.boot and self.boot == present.boot
        return max(0, present.uptime - self.uptime if same_boot else present.wall - self.wall)


def now() -> Moment:
    return Moment(time.time(), proc.boot_id(), time.clock_gettime(time.CLOCK_BOOTTIME))

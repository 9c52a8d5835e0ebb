"""Former names of what is now in `corral.linux` and `support`."""

from corral.guard.intercept import support
from corral.linux.bpf import MACHINE
from corral.linux.proc import stderr_of

__all__ = ["MACHINE", "obstacle", "stderr_of"]


def obstacle() -> OSError | None:
    return OSError(0, why) if (why := support.obstacle()) else None

"""corral inside corral. The inner one has no state folder, so it relies on the outer one."""

import errno
import os
from typing import Literal

# No process has this number, so getsid() fails with ESRCH everywhere but under the sandbox's
# seccomp filter. No variable or file can imitate the filter's answer, and no command can shed it.
PROBE = 0x7C0441A1
GUARDED, UNGUARDED = errno.EOWNERDEAD, errno.ENOTRECOVERABLE


def confinement() -> Literal["guarded", "unguarded"] | None:
    """Whether this process already runs in corral's sandbox, and whether the guard watches it."""
    try:
        os.getsid(PROBE)
    except OSError as error:
        if error.errno in (GUARDED, UNGUARDED):
            return "guarded" if error.errno == GUARDED else "unguarded"
    return None

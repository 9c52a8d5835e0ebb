"""corral inside corral. The inner one has no state folder, so it relies on the outer one."""

import errno
import os
from typing import Literal

from corral.base.errors import CorralError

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


def call_guard(request: bytes) -> bytes:
    """Send the outer guard a message, and wait for its reply.

    The message lies in a nameless file. The guard sees every ftruncate, and takes one to the length
    PROBE as a call: it reads the file, and leaves its reply there instead.
    """
    with open(os.memfd_create("corral"), "r+b", buffering=0) as file:
        file.write(request)
        file.truncate(PROBE)
        if file.seek(0, os.SEEK_END) == PROBE:
            raise CorralError("the outer corral takes no calls, as in a dry run")
        file.seek(0)
        return file.read()

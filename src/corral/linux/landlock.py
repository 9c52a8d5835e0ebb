"""Landlock's system calls. A ruleset lists what is allowed; it cannot deny beneath that."""

import os
import stat
import struct
from collections.abc import Iterable

from corral.linux import libc

_CREATE, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
MAKE_CHAR, MAKE_BLOCK = 1 << 6, 1 << 11
REFER, TRUNCATE, CONNECT = 1 << 13, 1 << 14, 1 << 16
# Every right of the first three versions, up to TRUNCATE.
FILES = (1 << 15) - 1
_FOR_A_FILE = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | CONNECT

ABSTRACT_SOCKETS, SIGNALS = 1, 2

# The versions of Landlock that brought REFER (Linux 5.19), TRUNCATE (6.2), scopes (6.12) and CONNECT (7.1).
HAS_REFER, HAS_TRUNCATE, HAS_SCOPES, HAS_CONNECT = 2, 3, 6, 9


def version() -> int:
    """0 where the kernel, or a container's filter, does not offer Landlock."""
    try:
        return libc.syscall(_CREATE, None, 0, 1)
    except OSError:
        return 0


def restrict(handled: int, rules: Iterable[tuple[str, int]], scopes: int) -> None:
    """Take the `handled` rights from this process, except where a (path, rights) rule gives them.

    What this kernel's Landlock does not know is left out, so callers check `version` first.
    """
    known = version()
    for right, since in ((FILES, 1), (REFER, HAS_REFER), (TRUNCATE, HAS_TRUNCATE), (CONNECT, HAS_CONNECT)):
        handled &= ~right if known < since else ~0
    scopes = scopes if known >= HAS_SCOPES else 0
    if not handled and not scopes:
        return
    attributes = struct.pack("3Q", handled, 0, scopes)
    ruleset = libc.syscall(_CREATE, attributes, len(attributes), 0)
    for path, rights in rules:
        _allow(ruleset, path, rights & handled)
    libc.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        # A rule on a link gives nothing. Following it could give a hidden path away.
        fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(fd).st_mode):
        rights &= _FOR_A_FILE
    if rights:
        libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, fd), 0)
    os.close(fd)

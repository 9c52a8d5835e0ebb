"""Whether a command gets `.git` writable. Mounts are fixed at launch, so this is settled before."""

import os
from collections.abc import Sequence

from corral.git.subcommands import changes_repository
from corral.model.scope import GitMode

_CANNOT_WRITE = frozenset(
    ": [ cat cd date echo exit false grep head ls printf pwd set tail test true wc".split()
)


def is_writable(mode: GitMode, starts: Sequence[tuple[str, ...]], *, guarded: bool) -> bool:
    """`starts` are the programs that the command visibly runs."""
    if mode == "readonly":
        return False
    if mode == "guarded" and guarded:
        return True
    if all(argv[0] in _CANNOT_WRITE for argv in starts):
        return False

    if not any(map(changes_repository, starts)):
        return False
    # With no guard to tell git's writes from others', nothing else in the command may be able to write.
    return guarded or all(argv[0] in _CANNOT_WRITE or os.path.basename(argv[0]) == "git" for argv in starts)

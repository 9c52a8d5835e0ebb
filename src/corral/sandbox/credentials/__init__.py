"""Hidden secrets that a policy shows to the programs that need them."""

import os
from collections.abc import Iterable, Sequence

from corral.git import commandline


def calls(starts: Iterable[Sequence[str]]) -> frozenset[str]:
    """The names that a grant's `programs` can match: "git" and "git push" for `git -C sub push -u`."""
    names = set()
    for program, *args in starts:
        name = os.path.basename(program)
        operands = [word for word in args if not word.startswith("-")]
        subcommand = [commandline.parse([name, *args]).subcommand] if name == "git" else operands[:1]
        names |= {name, " ".join([name, *subcommand])}
    return frozenset(names)

"""Keep a project's settings file out of git: with corral in it, it holds this machine's paths."""

import os
import re
from typing import Literal

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.git import readonly, worktrees
from corral.model.scope import Scope

_COMMENT = b"# Added by corral init\n"


def state(path: str, scope: Scope) -> Literal["tracked", "untracked", "ignored"] | None:
    """None outside a repository."""
    folder, name = os.path.split(path)

    def lists(*options: str) -> bool:
        return bool(
            readonly.run(scope, ["-C", folder, "--literal-pathspecs", "ls-files", *options, "--", name])
        )

    try:
        return "tracked" if lists() else "untracked" if lists("--others", "--exclude-standard") else "ignored"
    except readonly.NoEvidence:
        return None


def add(path: str) -> str:
    """Ignore it in this clone only. Returns the file that says so."""
    exclude, old, entry = _exclusion(path)
    _write(exclude, old + b"\n" * (old[-1:] not in (b"", b"\n")) + entry)
    return exclude


def remove(path: str) -> None:
    if next(worktrees.around(os.path.dirname(path)), None):
        exclude, old, entry = _exclusion(path)
        if entry in old:
            _write(exclude, old.replace(entry, b""))


def _exclusion(path: str) -> tuple[str, bytes, bytes]:
    """The repository's exclude file, its content, and the lines that it needs for `path`."""
    path = f"{os.path.realpath(os.path.dirname(path))}/{os.path.basename(path)}"
    checkout = next(worktrees.around(path))
    exclude = f"{checkout.common_dir}/info/exclude"
    pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", path.removeprefix(checkout.root))
    try:
        with open(exclude, "rb") as file:
            old = file.read()
    except FileNotFoundError:
        old = b""
    return exclude, old, _COMMENT + os.fsencode(pattern) + b"\n"


def _write(exclude: str, data: bytes) -> None:
    try:
        os.makedirs(os.path.dirname(exclude), exist_ok=True)
        locations.write_whole(os.path.realpath(exclude), data, 0o644)
    except OSError as error:
        raise CorralError(f"cannot write {short_path(exclude)}: {error.strerror}") from None

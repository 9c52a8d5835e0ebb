"""How far a yes reaches when it covers a running command's further deletions."""

import os
import time
from contextlib import suppress

from corral.approval.question import Further
from corral.base.text import short_path
from corral.model.policy import Policy

_COUNTING_SECONDS = 1.0


def measure(kind: str, path: str, policy: Policy) -> Further:
    """Measure the project's topmost folder around `path`, or else the project."""
    scope = policy.scope
    root = scope.writable_root(path) or os.path.dirname(path)
    top = os.path.join(root, os.path.relpath(path, root).partition("/")[0])
    folder = top if os.path.isdir(top) and not os.path.islink(top) else root
    files = size = largest = 0
    deadline, left = time.monotonic() + _COUNTING_SECONDS, [folder]
    while left and time.monotonic() < deadline:
        with suppress(OSError), os.scandir(left.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    length = entry.stat(follow_symlinks=False).st_size
                    files, size, largest = files + 1, size + length, max(largest, length)
                elif scope.access(entry.path) == "allowed":
                    left.append(entry.path)
    fits = size <= policy.trash.max_size and largest <= policy.trash.max_file_size
    return Further(kind, short_path(folder, scope.workspace), files, size, not left, fits)

"""From a path as a policy spells it to the places that it means."""

import os
import sys

from corral.base import locations
from corral.base.locations import inside, overlaps
from corral.model.scope import PathRule
from corral.policy.layer import profiles_folder

OWN = "corral's own files"


def absolute(text: str, workspace: str, home: str) -> str:
    if text == "~" or text.startswith("~/"):
        text = home + text[1:]
    elif text.startswith("~"):
        text = os.path.expanduser(text)
    return "/" + os.path.normpath(os.path.join(workspace, text)).lstrip("/")


def _base(pattern: str, workspace: str) -> str:
    """The folders before the first glob. The workspace's own name may hold a bracket."""
    start = len(workspace) if inside(pattern, workspace) else 0
    globs = [at for char in "*?[" if (at := pattern.find(char, start)) >= 0]
    if not globs or os.path.lexists(pattern):
        return pattern
    return pattern[: pattern.rindex("/", 0, min(globs))] or "/"


def first_link(path: str, *resolved: str) -> str | None:
    """The first symlink on the way to `path`. The `resolved` folders are known to have none."""
    at = max((len(folder) for folder in resolved if inside(path, folder)), default=0)
    while at < len(path):
        at = (path + "/").index("/", at + 1)
        try:
            os.readlink(path[:at])
        except FileNotFoundError:
            return None
        except OSError:
            continue
        return path[:at]
    return None


def rules(text: str, origin: str, workspace: str, home: str, *, fixed: bool = False) -> list[PathRule]:
    """The rule for a path, and a second one for where it leads if symlinks are on the way."""
    pattern = absolute(text, workspace, home)
    base = _base(pattern, workspace)
    bases = [base]
    if first_link(base, workspace, home):
        bases.append(os.path.realpath(base))
    return [PathRule(folder + pattern[len(base) :], origin, fixed, folder) for folder in bases]


def own(allowed: tuple[str, ...]) -> list[PathRule]:
    """What corral runs or reads at its next start, as far as a command could otherwise write it."""
    code = [
        os.path.dirname(locations.PACKAGE),
        os.path.dirname(os.__file__),
        os.path.dirname(sys.executable),
        sys.executable,
        profiles_folder(),
        *(folder for folder in sys.path if folder.endswith(("/site-packages", "/dist-packages"))),
    ]
    if sys.argv and sys.argv[0].endswith("/corral-main"):
        code.append(os.path.dirname(sys.argv[0]))
    found = [locations.config_dir(), os.path.dirname(locations.SYSTEM_POLICY)]
    for path in map(os.path.realpath, code):
        if any(overlaps(path, root) for root in allowed):
            found.append(path)
    # A prefix such as /usr may well hold the workspace; it is denied only where it lies within.
    for prefix in map(os.path.realpath, {sys.prefix, sys.base_prefix}):
        if any(inside(prefix, root) for root in allowed):
            found.append(prefix)
    outermost = {path for path in found if not any(path != other and inside(path, other) for other in found)}
    return [PathRule(path, OWN, True, path) for path in sorted(outermost)]

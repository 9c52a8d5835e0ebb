"""How a sandbox shows git's folders.

With a guard they are read-only, and the supervisor writes there on git's behalf. They are writable
only in a dry run, where an overlay takes the writes, and for git alone where there is no guard.
"""

import os
from itertools import islice

from corral.base.locations import inside
from corral.git import folders
from corral.model.scope import Scope
from corral.sandbox.job import Job

# These make git run code, so they stay read-only in a writable git folder.
_RUNS_CODE = ("hooks", "config", "config.worktree", "commondir")
_MOST_ENTRIES = 500


def writable(job: Job) -> list[str]:
    """The git folders that the command itself may write. In a dry run, the hooks too."""
    scope = job.policy.scope
    if job.overlay and scope.git != "readonly":
        # A real run lets a package's installer go through the motions, so it must not fail here either.
        hooks = [rule.pattern for rule in scope.denied if rule.origin == folders.HOOKS]
        real = [path for path in hooks if os.path.exists(path) and path == os.path.realpath(path)]
        return [*_protected(scope, job.cwd), *real]
    if not job.git_writable or scope.git == "readonly" or not scope.writable_root(scope.workspace):
        return []
    # Without a guard a command could repoint a symlinked `.git`, so outside only a link back counts.
    linked = folders.linked_repository(scope.workspace)
    return [folder for folder in _own(scope) if scope.writable_root(folder) or folder == linked]


def supervised(job: Job, *, guarded: bool) -> tuple[str, ...]:
    """The git folders in which the supervisor carries out git's writes."""
    scope = job.policy.scope
    return _protected(scope, job.cwd) if guarded and not job.overlay and scope.git != "readonly" else ()


def read_only(job: Job, *, guarded: bool) -> list[str]:
    """What needs a read-only mount besides the policy's denied paths."""
    scope = job.policy.scope
    if guarded and scope.git != "readonly":
        # The guard keeps the others by name. As mounts, git could neither move nor remove them.
        return list(supervised(job, guarded=guarded))
    paths = [f"{folder}/{name}" for folder in writable(job) for name in _RUNS_CODE]
    around = [*folders.submodules(scope.workspace), *(() if guarded else _top_folders(scope.workspace))]
    return paths + _nested(scope, job.cwd, *around)


def _protected(scope: Scope, cwd: str) -> tuple[str, ...]:
    """The git folders of writable checkouts that are known at the start, and are not plainly allowed."""
    own = _own(scope) if scope.writable_root(scope.workspace) else []
    found = [folder for folder in own if scope.denying(folder) or not scope.writable_root(folder)]
    nested = (folders.repository(os.path.dirname(dot_git)) for dot_git in _nested(scope, cwd))
    found += [folder for folder in nested if folder and scope.writable_root(folder)]
    # A submodule's folder lies in its superproject's.
    outermost = (folder for folder in found if not any(inside(os.path.dirname(folder), it) for it in found))
    return tuple(dict.fromkeys(outermost))


def _own(scope: Scope) -> list[str]:
    """The workspace's repositories."""
    checkout = folders.checkout_around(scope.workspace)
    found = (checkout and folders.repository(checkout), f"{scope.workspace}/{folders.JJ_STORE}")
    return [path for path in found if path and os.path.isdir(path) and not scope.hiding(path)]


def _nested(scope: Scope, cwd: str, *others: str) -> list[str]:
    """The `.git` of the allowed paths, of the folders that `cwd` is in, and of `others`."""
    checkouts = {*scope.allowed, *others}
    while cwd != "/" and scope.writable_root(cwd):
        checkouts.add(cwd)
        cwd = os.path.dirname(cwd)
    paths = (f"{checkout}/.git" for checkout in checkouts if checkout != scope.workspace)
    return sorted(path for path in paths if os.path.exists(path) and scope.denying(path))


def _top_folders(workspace: str) -> list[str]:
    with os.scandir(workspace) as entries:
        first = islice(entries, _MOST_ENTRIES)
        return [entry.path for entry in first if entry.is_dir(follow_symlinks=False)]

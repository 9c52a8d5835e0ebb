"""What it means to deny `.git`: which other paths go with it, and when it is writable all the same."""

import os
from collections.abc import Iterator, Sequence

from corral.base.locations import inside
from corral.git import folders
from corral.git.subcommands import changes_repository
from corral.model.scope import GitMode, PathRule, Scope
from corral.policy.paths import first_link

_CANNOT_WRITE = frozenset(
    ": [ cat cd date echo exit false grep head ls printf pwd set tail test true wc".split()
)
_MOST_LINKS = 40


def is_writable(mode: GitMode, starts: Sequence[tuple[str, ...]], *, guarded: bool) -> bool:
    """Whether a command gets `.git` as a writable mount. `starts` are the programs that it visibly runs.

    A guard writes on git's behalf. Without one, nothing tells git's writes from those of another
    program, so the command must hold no other program that can write.
    """
    if guarded or mode == "readonly":
        return False
    gits = [argv for argv in starts if argv[0] not in _CANNOT_WRITE]
    return all(os.path.basename(argv[0]) == "git" for argv in gits) and any(map(changes_repository, gits))


def with_repository(scope: Scope) -> Scope:
    """The scope with the paths that depend on where the workspace's repository keeps its files."""
    return _deny_trusted_paths(_show_repository(scope))


def _show_repository(scope: Scope) -> Scope:
    if scope.visible != "all":
        needed = [folders.linked_repository(scope.workspace)]
    elif checkout := folders.checkout_around(scope.workspace):
        # With only a part of its checkout in sight, git would take the other files for deleted.
        paths = filter(None, (checkout, folders.repository(checkout)))
        needed = [path for path in paths if scope.in_private_tmp(path) or scope.in_private_cache(path)]
    else:
        needed = []
    return scope._replace(readable=(*scope.readable, *filter(None, needed)))


def _deny_trusted_paths(scope: Scope) -> Scope:
    """Where `.git` is denied, so is all else that the host's git runs or obeys, unless allowed by name."""
    if not scope.denying(f"{scope.workspace}/.git"):
        return scope
    for named, origin in folders.trusted_paths(scope.workspace):
        for path in _spellings(named, scope.workspace):
            holds_allowed = any(inside(root, path) for root in scope.allowed)
            if scope.writable_root(path) and not holds_allowed and not scope.denying(path):
                scope = scope._replace(denied=(*scope.denied, PathRule(path, origin, base=path)))
    return scope


def _spellings(path: str, workspace: str) -> Iterator[str]:
    """A path as it reads after each symlink on its way, so that no command can repoint one of them."""
    spelled = path
    for _ in range(_MOST_LINKS):
        yield spelled
        if (link := first_link(spelled, workspace)) is None:
            break
        target = os.path.join(os.path.dirname(link), os.readlink(link))
        spelled = os.path.normpath(target + spelled[len(link) :])
    if spelled != path:
        yield os.path.realpath(path)

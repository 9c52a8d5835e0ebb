"""A dry run's changes as text: a list of files, then their diffs."""

import difflib
import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence

from corral.base import text
from corral.evidence import World, disposable
from corral.model.scope import Scope
from corral.timeline.dry_run.overlay import Change

_FILES_LISTED = 200
_LARGEST_COMPARED = 500_000
_LINES_PER_FILE = 200
_LINES_IN_ALL = 2000
_WIDEST_LINE = 400
# The worst first, since a long list is cut.
_ORDER = ("delete", "change", "create")


def describe(changes: Sequence[Change], scope: Scope) -> str:
    if not changes:
        return "it would change no file"
    # git rewrites and removes its own files all the time, which would drown what a person cares about.
    counted = [change for change in changes if "/.git/" not in change.path] or changes
    totals: Counter[str] = Counter(change.what for change in counted)
    lines = [
        "it would "
        + ", ".join(f"{what} {text.count(totals[what], 'file')}" for what in _ORDER if totals[what])
    ]
    world = World(scope, {})
    bulk: Counter[tuple[str, str]] = Counter()
    single = []
    for change in sorted(changes, key=lambda change: _ORDER.index(change.what)):
        if folder := _bulk_folder(change.path, world):
            bulk[change.what, folder] += 1
        else:
            single.append(change)
    lines += [
        f"  {change.what}  {_name(change, scope)}{_detail(change)}" for change in single[:_FILES_LISTED]
    ]
    if len(single) > _FILES_LISTED:
        lines.append(f"  and {len(single) - _FILES_LISTED:,} more")
    for (what, folder), number in bulk.items():
        lines.append(f"  {what}  {text.count(number, 'file')} in {text.short_path(folder, scope.workspace)}/")
    return "\n".join(map(text.printable, [*lines, *_diffs(single[:_FILES_LISTED], scope)]))


def _bulk_folder(path: str, world: World) -> str | None:
    """The `.git` or build output that `path` lies in. Their files are counted, not listed."""
    folder = world.scope.writable_root(path) or ""
    for name in path[len(folder) :].split("/")[1:-1]:
        folder += f"/{name}"
        if name == ".git" or (world.exists(folder) and disposable(folder, world)):
            return folder
    return None


def _name(change: Change, scope: Scope) -> str:
    status = change.new or change.old
    return text.short_path(change.path, scope.workspace) + "/" * bool(status and stat.S_ISDIR(status.st_mode))


def _detail(change: Change) -> str:
    old, new = change.old, change.new
    if new and stat.S_ISLNK(new.st_mode):
        return f"  (a symlink to {os.readlink(change.upper)})"
    if old and new and old.st_mode != new.st_mode:
        return f"  ({stat.filemode(old.st_mode)} to {stat.filemode(new.st_mode)})"
    sizes = [text.size(status.st_size) for status in (old, new) if status and stat.S_ISREG(status.st_mode)]
    return f"  ({' to '.join(sizes)})" if sizes else ""


def _diffs(changes: Sequence[Change], scope: Scope) -> Iterator[str]:
    room = _LINES_IN_ALL
    for change in changes:
        old, new = _lines(change.path, change.old), _lines(change.upper, change.new)
        if old is None or new is None or old == new or scope.hiding(change.path):
            continue
        if room <= 0:
            yield "(the other diffs are left out)"
            return
        name = _name(change, scope)
        labels = f"a/{name}" if change.old else "/dev/null", f"b/{name}" if change.new else "/dev/null"
        diff = list(difflib.unified_diff(old, new, *labels))
        yield ""
        for line in diff[:_LINES_PER_FILE]:
            yield line.removesuffix("\n")[:_WIDEST_LINE].replace("\t", "    ") + "..." * (
                len(line) > _WIDEST_LINE + 1
            )
        if len(diff) > _LINES_PER_FILE:
            yield f"(and {text.count(len(diff) - _LINES_PER_FILE, 'more line')})"
        room -= min(len(diff), _LINES_PER_FILE)


def _lines(path: str, status: os.stat_result | None) -> list[str] | None:
    """None for what is no text, or too large to compare."""
    if status is None:
        return []
    if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_COMPARED:
        return None
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            lines = file.readlines()
    except OSError:
        return None
    return None if any(b"\0" in line for line in lines) else [os.fsdecode(line) for line in lines]

"""Takes back entries of git's index, with their flags."""

import os
import stat
import tempfile

from corral.timeline.repository import ASSUMED, INTENT, SKIPPED, Index, Repository
from corral.timeline.rewinding.plan import Line

_MARKS = (SKIPPED, ASSUMED)


def reverted(current: list[str], old: list[str], new: list[str]) -> list[str]:
    """One path's entries. The content and the marks each go back unless somebody has changed them since."""
    content = _unmarked(old if _unmarked(current) == _unmarked(new) else current)
    marks = _marks(old if _marks(current) == _marks(new) else current)
    return [" ".join([content[0], *marks])] if len(content) == 1 else content


def _unmarked(entries: list[str]) -> list[str]:
    return [" ".join(word for word in entry.split(" ") if word not in _MARKS) for entry in entries]


def _marks(entries: list[str]) -> list[str]:
    return [mark for mark in _MARKS if any(mark in entry for entry in entries)]


def gone(path: str) -> Line:
    return Line("gone", f"what was staged of {path}", why="git has dropped it, and the trash has no copy")


def write(found: Repository, goals: Index, staged: Index) -> None:
    # Removals first, since a path may be another's folder.
    updates = [f"0 {'0' * len(staged[path][0].split()[1])} 0\t{path}\0" for path in goals if path in staged]
    intended = {}
    for path, entries in goals.items():
        for mode, oid, stage, *flags in map(str.split, entries):
            if INTENT in flags:
                intended[path] = int(mode, 8)
            else:
                updates.append(f"{mode} {oid} {stage}\t{path}\0")
    if updates:
        found.feed(updates, "update-index", "-z", "--index-info")
    if intended:
        _intend(found, intended)
    for mark in _MARKS:
        if paths := [f"{path}\0" for path, entries in goals.items() if mark in _marks(entries)]:
            found.feed(paths, "update-index", f"--{mark}", "-z", "--stdin")


def _intend(found: Repository, modes: dict[str, int]) -> None:
    """Only `git add` sets this flag, and only for files that exist. It gets empty stand-ins."""
    with tempfile.TemporaryDirectory() as top:
        # Symlinks last, so that no other path leads through one.
        for path, mode in sorted(modes.items(), key=lambda item: (stat.S_ISLNK(item[1]), -len(item[0]))):
            if {"", ".."} & set(path.split("/")):
                raise OSError(0, f"the index names {path}, which lies outside the repository")
            os.makedirs(os.path.dirname(file := f"{top}/{path}"), exist_ok=True)
            if stat.S_ISLNK(mode):
                os.symlink("nowhere", file)
            else:
                os.close(os.open(file, os.O_CREAT | os.O_EXCL, mode & 0o700 | 0o600))
        paths = (f"{path}\0" for path in modes)
        options = ("-N", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
        found.feed(paths, "--work-tree", top, "--literal-pathspecs", "add", *options)

"""What may be written inside a repository's own folder.

This lists what git needs, not what is dangerous, because new versions of git read more files.
git can also be told to write any file (`git log --output=...`), so being git is not enough.
"""

import os
from fnmatch import fnmatchcase

from corral.git.commandline import CommandLine
from corral.guard.change import Change
from corral.guard.intercept.paths import beside, open_exactly

CONFIGS = ("config", "config.worktree")
TODO_LIST = "rebase-merge/git-rebase-todo"

_FOLDERS = frozenset(
    """objects refs logs reftable rebase-merge rebase-apply sequencer rr-cache lfs
    NOTES_MERGE_WORKTREE lost-found fsmonitor--daemon""".split()
)
_FILES = frozenset(
    """HEAD *_HEAD COMMIT_EDITMSG index index.* index_* next-index-* sharedindex* packed-refs packed-refs.new
    shallow shallow_* MERGE_* AUTO_MERGE BISECT_* NOTES_MERGE_* head-name gc.pid gc.log
    description locked fast_import_crash_* info/exclude info/refs info/refs_*
    info/sparse-checkout hooks/*.sample hooks/docs.url fsmonitor--daemon.ipc""".split()
)
# git, libgit2 and gitoxide make files and symlinks of these names to learn what the file system can do.
_PROBES = ("t" + "[0-9A-Za-z]" * 6, "_git2_*", "__file_link*", "_test_executable_bit*", "\xe4[0-9]*")
# These have git built in, and write the configuration in place. They get a draft of it.
_LIBRARIES = ("jj", "cargo")
# What an editor or a hook that git started may write, with the editors' temporary files.
_MESSAGES = frozenset(
    """*EDITMSG* *_MSG* EDIT_DESCRIPTION* *.patch addp-hunk-edit.diff* git-rebase-todo*
    final-commit*""".split()
)
# Claude Code notes here which commit a worktree began at. git never reads it.
_CLAUDES_NOTE = "CLAUDE_BASE*"
_TEMPORARY = frozenset(""".*.sw? *~ #*# .#* sed?????? 4913 *.tmp""".split())
# git itself only replaces these by a rename. A write in place comes from an option such as --output.
_NEVER_IN_PLACE = ("objects", "refs", "reftable", "index", "packed-refs")
# Only these delete objects. Another subcommand would do so only with --work-tree aimed at the store.
_TIDIES_OBJECTS = frozenset(
    "gc maintenance repack prune prune-packed multi-pack-index pack-objects index-pack clone".split()
)
_WORKTREE_LINKS = ("commondir", "gitdir")
_LINKS_CHECKOUTS = ("worktree", "submodule--helper", "mv")


def objection(
    folder: str, path: str, change: Change, git: CommandLine | None, *, under_git: bool
) -> str | None:
    """Why `path`, in the git folder `folder`, may not be changed. `git` is None for another program."""
    parts = path[len(folder) + 1 :].split("/")
    name = _within_repository(folder, parts)
    if _is_hook(name) and change != "mkdir":
        return "git would run that hook outside the sandbox; a person can install it outside corral"
    if git is None:
        # git-subtree is a shell script.
        is_left_to_it = _is_message(name) or name.partition("/")[0] == "subtree-cache"
        if ((under_git and is_left_to_it) or _fits(name, _CLAUDES_NOTE)) and change != "symlink":
            return None
        return "only git writes in a repository's own folder"
    if git.subcommand == "clean":
        return "it belongs to a nested repository"
    if change == "mkdir" or (change == "attributes" and os.path.isdir(path)):
        return None
    if path == folder:
        return (
            None if _links_checkouts(git) else "a .git file would point git at a folder that is not guarded"
        )
    if change == "remove" and (parts[0] == "worktrees" or os.path.isdir(path)):
        return None
    links_worktree = git.subcommand == "worktree" and parts[-3:-2] == ["worktrees"]
    if change != "symlink" and (
        _is_needed(name, change, git) or _is_message(name) or (links_worktree and name in _WORKTREE_LINKS)
    ):
        return None
    if any(_fits(name, pattern) for pattern in _PROBES):
        return None
    return "git could later run or obey that file outside the sandbox"


def is_config(folder: str, path: str) -> bool:
    return _within_repository(folder, path[len(folder) + 1 :].split("/")) in CONFIGS


def is_hook(folder: str, path: str) -> bool:
    """Whether `path` is a hook, the hooks' folder, or lefthook's record of the hooks."""
    if "hook" not in path:
        return False
    name = _within_repository(folder, path[len(folder) + 1 :].split("/"))
    return name in ("hooks", "info/lefthook.checksum") or _is_hook(name)


def may_move_folder(folder: str, old: str, new: str) -> bool:
    """Its files were checked only for their old place, so the same rules must hold at the new one."""
    tops = {
        _within_repository(folder, path[len(folder) + 1 :].split("/")).partition("/")[0]
        for path in (old, new)
    }
    return len(tops) == 1 and tops <= _FOLDERS


def _is_needed(name: str, change: Change, git: CommandLine) -> bool:
    top = name.partition("/")[0]
    if change == "write" and top in _NEVER_IN_PLACE and not name.endswith((".promisor", ".keep")):
        return False
    if change == "remove" and _is_object(name):
        return git.subcommand in _TIDIES_OBJECTS
    if name in CONFIGS:
        return change == "attributes" or (git.subcommand in _LIBRARIES and change != "remove")
    name = name.removesuffix(".lock")
    # The plain names first, since each pattern takes a while to compile.
    return (
        top in _FOLDERS
        or name in CONFIGS
        or name in _FILES
        or any(_fits(name, pattern) for pattern in _FILES)
    )


def _is_hook(name: str) -> bool:
    return name.startswith("hooks/") and not name.endswith((".sample", "/docs.url"))


def _is_object(name: str) -> bool:
    if _fits(name, "objects/??/*"):
        return not name.rpartition("/")[2].strip("0123456789abcdef")
    return _fits(name, "objects/pack/pack-*.pack")


def _fits(name: str, pattern: str) -> bool:
    return name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)


def _is_message(name: str) -> bool:
    folder, _, last = name.rpartition("/")
    if folder not in ("", "rebase-merge", "rebase-apply"):
        return False
    return any(fnmatchcase(last, pattern) for pattern in _MESSAGES | _TEMPORARY)


def _links_checkouts(git: CommandLine) -> bool:
    if git.subcommand in _LINKS_CHECKOUTS:
        return True
    # A submodule is cloned with its git folder inside the superproject's.
    named = [word for word in git.args if "/.git/modules/" in word or "/.git/worktrees/" in word]
    before = git.args[git.args.index(named[0]) - 1] if len(named) == 1 else ""
    separations = sum(word.startswith("--sep") for word in git.args)
    return (
        git.subcommand == "clone"
        and before == "--separate-git-dir"
        and separations == 1
        and "/.." not in named[0]
    )


def _within_repository(folder: str, parts: list[str]) -> str:
    """A path relative to the innermost git folder: submodules and worktrees have theirs inside."""
    while len(parts) > 2 and parts[0] in ("modules", "worktrees"):
        # A submodule's name may hold slashes, so only its HEAD tells where the name ends.
        ends = range(2, len(parts) if parts[0] == "modules" else 3)
        end = next((end for end in ends if os.path.exists("/".join([folder, *parts[:end], "HEAD"]))), None)
        if end is None:
            return "/".join(parts[-2:] if parts[-2] in ("hooks", "info") and len(parts) > 3 else parts[-1:])
        folder, parts = "/".join([folder, *parts[:end]]), parts[end:]
    # `git refs migrate` builds the new refs in a folder of their own, and then moves them up.
    is_migration = len(parts) > 1 and parts[0].startswith("ref_migration.") and parts[1] != "rebase-merge"
    return "/".join(parts[is_migration:])


def disarm_todo_list(path: str, before: frozenset[bytes]) -> bool:
    """Turn new `exec` lines into comments, since a person may continue the rebase on the host."""
    lines = todo_lines(path)
    safe = [b"# " + line if _executes(line) and line not in before else line for line in lines]
    if safe == lines:
        return False
    # As a new file, since the command may have made the old one read-only or still have it open.
    with beside(path) as (folder, name):
        os.unlink(name, dir_fd=folder)
    with open(open_exactly(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as file:
        file.write(b"\n".join(safe))
    return True


def todo_lines(path: str) -> list[bytes]:
    try:
        with open(open_exactly(path, os.O_RDONLY), "rb") as file:
            return file.read().split(b"\n")
    except OSError:
        return []


def _executes(line: bytes) -> bool:
    return line.split()[:1] in ([b"x"], [b"exec"])

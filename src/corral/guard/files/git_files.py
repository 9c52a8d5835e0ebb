"""What the timeline notes of a write in a repository's own folder.

Refs and the index are compared by meaning. The settings and the state of a merge or rebase are kept
like any file. Objects, logs and caches only ever serve those, and are left alone.
"""

import os
from typing import Literal

from corral.guard.files.losses import Losses
from corral.guard.files.zones import Zones
from corral.guard.intercept.paths import Found
from corral.guard.process.tree import Caller
from corral.timeline.changeset import How
from corral.timeline.recording.source import Source

_REFS = ("HEAD", "packed-refs", "refs/", "logs/refs/", "reftable/tables.list")
_KEPT = tuple(
    """config MERGE_ CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD SQUASH_MSG BISECT_ rebase-merge
    rebase-apply sequencer shallow info/sparse-checkout gitdir locked worktrees modules""".split()
)
# Each folder in these is a git folder of its own.
_NESTING = ("worktrees/", "modules/")


class GitFiles:
    def __init__(self, zones: Zones, losses: Losses) -> None:
        self._zones = zones
        self._losses = losses

    def before(self, caller: Caller, found: Found, how: How | Literal["mkdir"]) -> None:
        path, command = found.path, caller.process.command
        if how != "mkdir":
            command.repositories.before(path, found.status, removes=how == "delete")
        is_temporary = path in command.git_drafts
        if how == "delete":
            command.git_drafts.discard(path)
        elif found.status is None and "/objects/" not in path:
            command.git_drafts.add(path)
        is_new_object = "/objects/" in path and (how != "delete" or "tmp" in os.path.basename(path))
        if path.endswith(".lock") or is_new_object or command.lies_in_new_folder(path):
            return
        git_dir = self._git_dir(path)
        name = path[len(git_dir) + 1 :]
        is_torn_down = how == "delete" and not is_temporary and "/worktrees/" in path[len(self._top(path)) :]
        if name.startswith("objects/") or (not name and how == "delete"):
            # What the step has done so far is noted before git prunes objects, or takes a worktree apart.
            if command.has_unsaved_work:
                command.step.settle_git()
        elif is_torn_down or name == "index" or name.startswith(_REFS):
            self._watch(caller, git_dir, with_index=is_torn_down or name == "index")
        if how == "mkdir" and (not name or name.startswith(_NESTING)):
            command.step.creating(path, self._source(caller, name), whole=True)
            command.repositories.add(path)
            self._watch(caller, path, is_new=True)
        elif is_torn_down or not name or name.startswith(_KEPT):
            if found.status is None:
                command.step.creating(path, self._source(caller, name))
            elif how != "mkdir":
                self._losses.keep_or_ask(caller, found, how, self._source(caller, name))

    def _source(self, caller: Caller, name: str) -> Source:
        """The `.git` file of a worktree or a submodule belongs with the files around it."""
        return Source(caller.syscall, in_git_folder=bool(name))

    def _watch(self, caller: Caller, git_dir: str, *, with_index: bool = False, is_new: bool = False) -> None:
        step = caller.process.command.step
        self._losses.ask_unless_kept(
            caller, git_dir, lambda: step.watch_git(git_dir, caller.syscall, index=with_index, is_new=is_new)
        )

    def _top(self, path: str) -> str:
        return self._zones.git_folder(path)

    def _git_dir(self, path: str) -> str:
        """The innermost one: a worktree or a submodule has its own."""
        top, folder = self._top(path), os.path.dirname(path)
        while len(folder) > len(top):
            is_git_dir = any(os.path.lexists(f"{folder}/{name}") for name in ("objects", "commondir"))
            if is_git_dir and os.path.lexists(f"{folder}/HEAD"):
                return folder
            folder = os.path.dirname(folder)
        return top

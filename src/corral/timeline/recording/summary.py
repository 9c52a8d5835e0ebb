"""A finished step in a few fields, so that lists and the choice of a step open no journal.

changed, lost   whether `rewind`, and whether `undo`, has anything to take back
count, first    how many paths changed, and the first few changes
files, names    how many of them lost something, and the first few
output          how many paths of build output changed
git_changes     what changed in repositories, in words, and under "git" the losses among that
checkout        whether git displaced working files
outward         what cannot be taken back
unasked         what passed without a question only because it can
refused, held   whether it was stopped half-way, and whether it left processes writing to files
"""

from corral.timeline import changes
from corral.timeline.changeset import ChangeSet
from corral.timeline.recording.git_watch import GitWatch
from corral.timeline.trash.layout import Tier
from corral.timeline.trash.lines import Record

_SHOWN = 3


class Summary:
    def __init__(self) -> None:
        self.notes: dict[str, list[str]] = {"outward": [], "unasked": []}
        # The build output in which something was deleted. That is a loss unless it is part of a rebuild.
        self.emptied: set[str] = set()
        self._cleared: list[str] = []
        self._count = self._files = self._output = self._in_git = 0
        self._first: list[list[str]] = []
        self._names: list[str] = []

    def add(self, changeset: ChangeSet, *, astray: bool = False) -> None:
        """`astray`: the step may have moved files aside and then been kept from deleting them."""
        rebuilds = False
        for change in changes.net(changeset):
            if change.tier in ("output", "git") and change.node not in changeset.astray:
                self._output += change.tier == "output"
                self._in_git += change.tier == "git"
                rebuilds = rebuilds or (change.tier == "output" and change.what != "deleted")
                continue
            self._count += 1
            self._first += [[change.what, change.path, change.origin]][: _SHOWN - len(self._first)]
            is_astray = change.what == "renamed" and (astray or change.node in changeset.astray)
            if change.loses or is_astray:
                self._files += 1
                self._names += [change.origin or change.path][: _SHOWN - len(self._names)]
        for root in sorted(self.emptied):
            first = node.edits[0] if (node := changeset.find(root)) and node.edits else None
            is_new = first and first.packed_before is None
            went_whole = first and first.how == "delete" and (before := first.before) and before.is_folder
            if not is_new and self._output and (went_whole or not rebuilds):
                self._cleared.append(root)
        self.emptied.clear()

    def add_tree(self, files: int, tier: Tier) -> None:
        if tier == "output":
            self._output += files
        else:
            self._count += files
            self._files += files

    def finished(self, git: GitWatch | None = None, *, refused: bool = False, held: bool = False) -> Record:
        git_changes, git_losses = (git.changes, git.losses) if git else ([], [])
        if self._in_git and not git_changes:
            git_changes = ["its settings, or the state of a merge"]
        return {
            "changed": bool(self._count or self._output or git_changes or self._cleared),
            "lost": bool(self._files or git_losses or self._cleared),
            "count": self._count,
            "first": self._first,
            "files": self._files + len(self._cleared),
            "names": (self._names + self._cleared)[:_SHOWN],
            "output": self._output,
            "git_changes": git_changes,
            "git": git_losses,
            **self.notes,
            "checkout": bool(git and git.checkout),
            "refused": refused,
            "held": held,
        }

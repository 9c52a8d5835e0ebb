"""What the recorder is told about a change, besides its path."""

from typing import Any, NamedTuple

from corral.store.provenance import Origin
from corral.timeline.changeset import Kind


class Source(NamedTuple):
    """Who makes a change, and where."""

    # Handed back to the `has_returned` of `Recorder.settle`. Its last item is the process that made it.
    syscall: Any = None
    # The build output that the path is or lies in.
    output: str = ""
    # git checks out a person's files and an undo restores them, so neither makes a file the agent's.
    authors: bool = True
    by_git: bool = False
    in_git_folder: bool = False

    def tier(self, *, is_own: bool = False) -> Kind:
        if self.in_git_folder or self.output:
            return "git" if self.in_git_folder else "output"
        return "own" if is_own else "work"

    def tier_of(self, origin: Origin | None) -> Kind:
        return self.tier(is_own=origin is not None and origin.made_in_last_day)

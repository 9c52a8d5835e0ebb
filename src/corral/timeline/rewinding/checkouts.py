"""Which branch a working tree is on, so that no rewind moves or deletes a branch under somebody."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from corral.timeline.history import GitLine, Step


class Checkout(NamedTuple):
    git_dir: str
    # As it will be after the rewind.
    head: str
    # What the steps did in its git folder.
    lines: Sequence[GitLine] = ()
    # The steps made it, and it stays as they left it.
    is_spared: bool = False

    def took_up(self, branch: str, step: Step, shared: Sequence[GitLine]) -> bool:
        """Whether it is on the branch only since that step. `shared` are the main git folder's lines."""
        if self.head != f"ref: {branch}":
            return False
        name, moment = os.path.basename(self.git_dir), step.entry.time_ns
        seen = [(line, line.record.get("head")) for line in self.lines]
        seen += [(line, line.record.get("heads", {}).get(name)) for line in shared]
        was_on_it = any(head == self.head and line.step.entry.time_ns <= moment for line, head in seen)
        return self.is_spared or not was_on_it

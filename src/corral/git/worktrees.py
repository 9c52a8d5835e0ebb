"""Which checkouts belong to one repository."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from corral.base.locations import upward
from corral.git import folders


class Checkout(NamedTuple):
    root: str
    # Where refs and objects live. All worktrees of a repository share it.
    common_dir: str
    # Whether its repository lies elsewhere, as after `git worktree add`.
    linked: bool

    @property
    def main_root(self) -> str:
        """The root of the main checkout. A bare repository has none, so this one's own."""
        folder, name = os.path.split(self.common_dir)
        return folder if self.linked and name == ".git" else self.root


def around(path: str) -> Iterator[Checkout]:
    """The checkouts that a real path lies in, the nearest first."""
    for folder in upward(path):
        if os.path.lexists(f"{folder}/.git") and (common_dir := folders.repository(folder)):
            yield Checkout(folder, common_dir, linked=folders.linked_repository(folder) is not None)

"""New build output is not listed, so there is no state to compare its files with."""

import os
from functools import cache

from corral.timeline import disk
from corral.timeline.changeset import ChangeSet, Node


def has_others_work(folder: Node, changeset: ChangeSet) -> bool:
    """Whether anything in it was changed after the chosen step that answers for it had ended.

    Times only ever spare a folder here. What goes is kept all the same.
    """
    ended = cache(lambda entry: os.stat(f"{entry}/summary").st_mtime_ns)
    try:
        for found in disk.below(folder.path):
            edits = (edit for node in changeset.nearest(found.path)[0].upward() for edit in node.edits[::-1])
            author = next(edit.author for edit in edits if edit.author.is_chosen)
            status = found.stat(follow_symlinks=False)
            # A package store's file gets a new change time whenever another project links to it.
            changed = status.st_ctime_ns if status.st_nlink == 1 else status.st_mtime_ns
            if not found.is_dir(follow_symlinks=False) and changed > ended(author.folder):
                return True
    except OSError:  # a closed folder, or a step that never ended
        return True
    return False

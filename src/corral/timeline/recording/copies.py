"""What a step keeps of a file's content: all that it displaces, and the text that it leaves."""

import os
from collections.abc import Callable
from contextlib import suppress

from corral.git.objects import blob_id
from corral.timeline import databases, state
from corral.timeline.changeset import How
from corral.timeline.state import UNREAD, State
from corral.timeline.trash.layout import Tier
from corral.timeline.trash.writer import CannotKeep, Writer

_TEXT_BYTES = 64_000_000
# A smaller file is read again even if its times are the same, since those can be coarse.
_ALWAYS_READ = 4096


class Copies:
    """Each method takes a file's state on the disk, and returns the state for the journal."""

    def __init__(self, writer: Callable[[], Writer]) -> None:
        self._writer = writer
        self._folder_times: dict[str, State] = {}
        self._text_bytes = 0
        self.texts = 0

    def before(self, path: str, found: State, how: How, tier: Tier) -> State:
        """Raises CannotKeep or OSError."""
        if found.is_file:
            found = (
                found._replace(size=UNREAD, file="") if how == "attributes" else self._store(found, how, tier)
            )
        return self._with_folder_times(path, found) if how == "delete" else found

    def _store(self, found: State, how: How, tier: Tier) -> State:
        writer = self._writer()
        try:
            with state.opened(found.file) as fd:
                return writer.store(fd, found, how, tier)
        except PermissionError:
            if how not in ("delete", "replace") or found.links > 1:
                raise
        writer.check_room(found.size, tier, found.size)
        with state.opened(found.file, os.O_PATH) as fd:
            if linked := writer.link(fd, found, tier):
                return linked
        raise CannotKeep("it cannot be read")

    def _with_folder_times(self, path: str, kept: State) -> State:
        """A folder comes back with the times that it had before its content was deleted."""
        folder = path.rpartition("/")[0]
        if folder and folder not in self._folder_times:
            self._folder_times[folder] = state.of_status(os.lstat(folder))
        first = self._folder_times.pop(path, kept)
        return kept._replace(mtime=first.mtime, atime=first.atime)

    def after(self, found: State, before: State | None, *, with_text: bool) -> State:
        if before and before.size == UNREAD:
            return found._replace(size=UNREAD, file="")
        if (
            before
            and (before.stamp, before.ctime) == (found.stamp, found.ctime)
            and found.size > _ALWAYS_READ
        ):
            names = os.path.basename(before.file), os.path.basename(before.delta)
            return before._replace(file=names[0], delta=names[1]).with_attributes_of(found)
        return self._with_text(found) if with_text else found._replace(file="")

    def _with_text(self, found: State) -> State:
        """With its hash, and with its content if a diff, a merge or a database's check will need that."""
        self.texts += 1
        with suppress(OSError, CannotKeep), state.opened(found.file) as fd:
            if found.size <= state.LARGEST_TEXT and self._text_bytes < _TEXT_BYTES:
                data = os.pread(fd, found.size, 0)
                self._text_bytes += len(data)
                return self._writer().store_bytes(data, found._replace(digest=blob_id(data)), "own")
            if databases.has_log(found):
                return self._writer().store(fd, found, "edit", "own")
        return found._replace(digest=state.digest(found), file="")

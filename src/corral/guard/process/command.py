"""What the guard remembers of one command: its answers, its files and its entry in the trash."""

import _thread
import os
import time
from functools import cached_property
from typing import TYPE_CHECKING

from corral.guard.process.created import CreatedFiles
from corral.model.policy import Policy

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from corral.guard.files.rewrites import Promise
    from corral.guard.process.open_files import Writers
    from corral.guard.process.tree import Process
    from corral.store.provenance import Recorder
    from corral.store.trash import Backup
    from corral.undo.refs import Snapshot

_REMEMBERED = 10_000
_SQLITE_COMPANIONS = ("-journal", "-wal", "-shm")


class Recent(dict[str, str]):
    """A mapping that forgets its oldest entries. Forgetting can cost a question, never a file."""

    def __setitem__(self, key: str, value: str) -> None:
        if len(self) >= _REMEMBERED:
            for old in list(self)[: _REMEMBERED // 2]:
                del self[old]
        super().__setitem__(key, value)


class Command:
    def __init__(
        self, run_id: str, text: str, policy: Policy, peers: "list[Command]", writers: "Writers"
    ) -> None:
        self.run_id = run_id
        self.text = text
        self._policy = policy
        # All open commands of the run.
        self._peers = peers
        self._writers = writers
        # It lasts while one of these lives.
        self.leaders: list[Process] = []
        self.is_open = True
        self.last_active = time.monotonic()
        self.has_unsaved_work = False

        # One question at a time: the answer may settle the next.
        self.asking = _thread.allocate_lock()
        self.refusal: str | None = None
        # The rules about which a yes covers the rest of the command.
        self.granted: set[str] = set()
        # By counter: what was spent for the command as a whole, and its parts have yet to use.
        self.prepaid: dict[str, int] = {}
        # The kinds of message that it has been given.
        self.said: set[str] = set()

        self.made = CreatedFiles()
        # Where a person's files were before the command moved them.
        self.origins = Recent()
        # A person's files that it opened for writing, or removed: a new file there is an edit.
        self.touched = Recent()
        # Files that earlier commands made, judged in one go, with the change time that they had then.
        self.cleared: dict[str, int] = {}
        # Searches that need no repeating: for a hard link's other names, or under a `.gitignore`.
        self.searched = Recent()
        self.promises: dict[str, Promise] = {}
        self._snapshot: Snapshot | None = None

    @cached_property
    def backup(self) -> "Backup":
        from corral.store.trash import Backup

        return Backup(self.run_id, self.text, self._policy.workspace, self._policy.trash)

    @cached_property
    def recorder(self) -> "Recorder":
        from corral.store.provenance import Recorder

        return Recorder(self._policy.workspace, self._writers.among)

    def origin(self, path: str) -> str:
        """Where `path` was when the command began."""
        folder = path
        while self.origins and folder:
            if folder in self.origins:
                return self.origins[folder] + path[len(folder) :]
            folder = folder.rpartition("/")[0]
        return path

    def is_leftover(self, path: str) -> bool:
        """Whether it is the backup of a file that was then saved, or the journal of a database in use."""
        if (origin := self.origin(path)) != path:
            return origin in self.touched and os.path.lexists(origin)
        return path.endswith(_SQLITE_COMPANIONS) and path.rpartition("-")[0] in self.touched

    def before_git(self, argv: "Sequence[str]", cwd: str, env: "Mapping[str, str]") -> str | None:
        """Returns why the refs could not be kept, if so."""
        from corral.undo.refs import Snapshot

        self._snapshot = self._snapshot or Snapshot(self.backup, self._policy.scope)
        self.has_unsaved_work = True
        return self._snapshot.before(argv, cwd, env)

    def recorded(self) -> bool:
        """Let the judge see what the run has made so far. False if there was nothing to add."""
        busy = [command for command in self._peers if command.has_unsaved_work]
        for command in busy:
            command.recorder.flush()
        return bool(busy)

    def save(self) -> None:
        """Finish its entry in the trash. Whatever it does later starts another."""
        if self.has_unsaved_work:
            self.has_unsaved_work = False
            if self._snapshot:
                self._snapshot.finish()
            self.backup.close(refused=self.refusal is not None)
            # A new backup, because a file that was the command's own may be a person's by then.
            del self.backup
            self._snapshot = None
            self.recorder.flush()

"""What the guard remembers of one command and its processes: answers, files and the entry in the trash."""

import os
import threading
import time
from collections.abc import Mapping
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from corral.guard.process.created import CreatedFiles
from corral.guard.process.open_files import OpenFiles
from corral.guard.process.permits import Permit
from corral.guard.process.records import Records
from corral.linux import proc
from corral.model.policy import Policy

_SET_ASIDE_SECONDS = 5
_REMEMBERED = 10_000
_SQLITE_COMPANIONS = ("-journal", "-wal", "-shm")


class Recent(dict[str, str]):
    """A mapping that forgets its oldest entries. Forgetting can cost a question, never a file."""

    def __setitem__(self, key: str, value: str) -> None:
        if len(self) >= _REMEMBERED:
            for old in list(self)[: _REMEMBERED // 2]:
                del self[old]
        super().__setitem__(key, value)


class Starts(Enum):
    """Which of a process's children begin a command of their own."""

    NONE = 0
    # An unknown program may be an agent, and an agent hands its commands to `sh -c`.
    SHELLS = 1
    ALL = 2


class Process:
    """A guarded process. A child starts with its parent's program and permits."""

    def __init__(self, pid: int, born: int, command: "Command", parent: "Process | None" = None) -> None:
        self.pid = pid
        self.born = born
        self.parent = parent
        self.command = command
        self.argv: tuple[str, ...] = parent.argv if parent else ()
        self.starts: Starts = parent.starts if parent else Starts.NONE
        # What was approved for a script, for as long as only the script's own programs run.
        self.offered: tuple[Permit, ...] = parent.offered if parent else ()
        # What was approved, or found harmless, for this very program.
        self.permits: tuple[Permit, ...] = parent.permits if parent else ()
        self.under_git: bool = parent.under_git if parent else False
        # Whether the program that it runs is its own, and not its parent's after a fork.
        self.has_executed = False
        # Whether a git that it started has saved the working tree's edits, as a patch or a stash.
        self.has_shelved_edits = False

    @property
    def name(self) -> str:
        return self.argv[0].rpartition("/")[2] if self.argv else "a process"

    def is_alive(self) -> bool:
        now = proc.status(self.pid)
        return now is not None and now.born == self.born and not now.has_ended


class Deletion(NamedTuple):
    """One that has been set aside."""

    process: Process
    since: float
    # Another name of the deleted file.
    spare: str

    def is_overdue(self) -> bool:
        return time.monotonic() - self.since > _SET_ASIDE_SECONDS or not self.process.is_alive()


class Launch(NamedTuple):
    """How a program was started, so that a dry run can repeat it."""

    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str]


class Command:
    def __init__(
        self, run_id: str, text: str, policy: Policy, peers: "list[Command]", open_files: OpenFiles
    ) -> None:
        self.run_id = run_id
        self.text = text
        self._policy = policy
        # All open commands of the run.
        self._peers = peers
        self._open_files = open_files
        # It lasts while one of these lives.
        self.leaders: list[Process] = []
        # Its first programs, by pid. None for one that a pipeline feeds, which cannot be run by itself.
        self.launches: dict[int, Launch | None] = {}
        self.is_open = True
        self.last_active = time.monotonic()
        self.has_unsaved_work = False

        # One question at a time: the answer may settle the next.
        self.asking = threading.Lock()
        self.refusal: str | None = None
        # What a yes has settled for the rest of the command. See `approved.extent`.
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
        self.set_aside: dict[str, Deletion] = {}

    @cached_property
    def records(self) -> Records:
        return Records(self.run_id, self.text, self._policy, self._open_files)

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

    def recorded(self) -> bool:
        """Let the judge see what the run has made so far. False if there was nothing to add."""
        busy = [command for command in self._peers if command.has_unsaved_work]
        for command in busy:
            command.records.provenance.flush()
        return bool(busy)

    def save(self) -> None:
        """Finish its entry in the trash. Whatever it does later starts another."""
        if self.has_unsaved_work:
            self.has_unsaved_work = False
            self.records.close(refused=self.refusal is not None)
            # Afresh, because a file that was the command's own may be a person's by then.
            del self.records

"""Where the steps lie.

    trash/usage                            the bytes held, and the oldest entry's time
    trash/newest                           the newest entry's time
    trash/copies/KEY                       the last copy of a large file that is changed in place
    trash/HOUR/TIME-WORKSPACE-ID/          one step's entry
        journal                            JSON Lines; see `journal`
        TIER                               small files, end to end
        TIER-1, TIER-2, ...                large files, deltas and git's objects
        TIER-3-BYTES.tree/                 a whole folder, kept by one rename
        summary                            written when the step ends
        background                         the "paths" that only processes left running have touched
        undone, rewound, partly, evicted   marks

An evicted step leaves a stub: the mark, the summary and the journal's first line.

Names sort by age, so the newest and the oldest entries are found without opening any. A name's
time never runs backward, even if the clock does; an entry's true age comes from its journal.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from corral.base import locations
from corral.store import clock
from corral.timeline.trash import lines

# Whose content it is, in the order of eviction: build output, the agent's own files, a person's work.
Tier = Literal["output", "own", "work"]
TREE = ".tree"


class Entry(NamedTuple):
    folder: str
    time_ns: int
    workspace_key: str
    id: str

    def has(self, name: str) -> bool:
        return os.path.exists(f"{self.folder}/{name}")

    def mark(self, name: str, present: bool = True) -> None:
        # On a full disk an undo matters more than its marks.
        with suppress(OSError):
            if present:
                os.close(os.open(f"{self.folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o600))
            else:
                os.unlink(f"{self.folder}/{name}")

    def header(self) -> lines.Record:
        return lines.first_of(f"{self.folder}/journal") or {}

    def is_blank(self) -> bool:
        """Whether its writer has yet to write the first line. If that was killed, it had changed nothing."""
        with suppress(OSError):
            if os.path.getsize(f"{self.folder}/journal"):
                return False
        return set(names(self.folder)) <= {"journal"}

    def in_use(self) -> bool:
        """Whether a running command still adds to it: its writer holds a lock on the journal."""
        try:
            with open(f"{self.folder}/journal", "rb") as journal:
                fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            # Its writer may be between making the folder and making the journal.
            return not self.has("summary") and abs(time.time_ns() - self.time_ns) < 60 * 10**9
        return False

    def age(self) -> float:
        """In seconds. Within one boot, no setting of the clock makes an entry old."""
        return clock.Moment(*self.header().get("began") or (self.time_ns / 1e9, "", 0)).elapsed()

    def expired(self, days: float) -> bool:
        return self.age() > days * 86_400


def root() -> str:
    return os.path.realpath(f"{locations.state_dir()}/trash")


def names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def new_entry(workspace: str, entry_id: str) -> Entry:
    now, key = _next_time(), locations.workspace_key(workspace)
    hour = time.strftime("%Y-%m-%dT%H", time.gmtime(now // 10**9))
    folder = f"{root()}/{hour}/{now}-{key}-{entry_id}"
    os.makedirs(folder, 0o700)
    return Entry(folder, now, key, entry_id)


def _next_time() -> int:
    fd = os.open(f"{locations.state_folder('trash')}/newest", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        last = lines.decode(os.read(fd, 200).lstrip()) or {"time": 0}
        now, moment = time.time_ns(), clock.now()
        # After the clock is set back, entries stay as far apart as they really are.
        passed = moment.uptime - last["uptime"] if last.get("boot") == moment.boot else 0
        now = max(now, last["time"] + 1 + int(max(passed, 0) * 10**9))
        os.pwrite(fd, lines.encode({"time": now, "boot": moment.boot, "uptime": moment.uptime}).rjust(200), 0)
        return now
    finally:
        os.close(fd)


def entries(workspace: str | None = None, *, newest_first: bool = True) -> Iterator[Entry]:
    top, wanted = root(), workspace and locations.workspace_key(workspace)
    for hour in sorted((name for name in names(top) if name[0].isdigit()), reverse=newest_first):
        for name in sorted(names(f"{top}/{hour}"), reverse=newest_first):
            started, _, rest = name.partition("-")
            key, _, entry_id = rest.partition("-")
            if started.isdecimal() and wanted in (None, key):
                yield Entry(f"{top}/{hour}/{name}", int(started), key, entry_id)

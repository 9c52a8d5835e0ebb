"""Some programs save a file by deleting it and making it anew, and an edit must not ask.

The deletion does not say what will follow. So where a rewrite is likely, it passes on trust. If no
new file appears, the old one is put back and the question is asked after all.
"""

import os
import stat
import time
from typing import NamedTuple

from corral.base.locations import inside
from corral.guard.files.losses import Losses
from corral.guard.intercept.paths import Found, beside, open_exactly
from corral.guard.process.command import Command
from corral.guard.process.tree import Caller, Process
from corral.guard.reporter import DELETIONS
from corral.store import provenance

PATIENCE_SECONDS = 5
_OPEN_PROMISES = 16
# Linkers, archivers and editors that unlink their output first.
_REWRITERS = frozenset(
    """ld lld mold as ar ranlib strip objcopy rustc link go install cp ln tar bsdtar cpio unzip
    patch vi vim nvim emacs""".split()
)
# These read a file in order to delete it.
_COMPRESSORS = ("gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz", "zstd", "zip")
_MOVING_OPTIONS = frozenset({"--remove-files", "--remove-source-files", "--recursive-unlink"})
_SAMPLE, _SHORTEST_SAMPLE = 200, 8
_SEARCHED_BYTES = 256_000_000
_CHUNK = 1 << 20


class Promise(NamedTuple):
    process: Process
    since: float
    status: os.stat_result
    # The deleted file, still open; or a symlink's text.
    content: int | str

    @property
    def caller(self) -> Caller:
        """Stands for the process, which no longer waits in a syscall."""
        return Caller(0, self.process.pid, self.process)

    def is_overdue(self) -> bool:
        return time.monotonic() - self.since > PATIENCE_SECONDS or not self.process.is_alive()

    def release(self) -> None:
        if isinstance(self.content, int):
            os.close(self.content)

    def put_back(self, path: str) -> None:
        """Raises OSError if the place is taken or gone. The trash has the file in any case."""
        if isinstance(self.content, str):
            with beside(path, create=True) as (folder, name):
                os.symlink(self.content, name, dir_fd=folder)
            return
        fd = open_exactly(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, create_folders=True)
        with open(fd, "wb") as file:
            while data := os.pread(self.content, _CHUNK, file.tell()):
                file.write(data)
            file.flush()
            if os.geteuid() == 0:
                os.fchown(file.fileno(), self.status.st_uid, self.status.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(self.status.st_mode))
            os.utime(file.fileno(), ns=(self.status.st_atime_ns, self.status.st_mtime_ns))


class Rewrites:
    """Each `redeem` method raises PermissionError after a no, with the file back in its place."""

    def __init__(self, losses: Losses) -> None:
        self._losses = losses

    def trust(self, caller: Caller, found: Found) -> bool:
        """Whether the deletion passes for now. The file is then kept."""
        process = caller.process
        command = process.command
        # A program that rewrites finishes one file before it deletes the next.
        broken = [path for path, promise in command.promises.items() if promise.process is process]
        self._redeem_all(caller, broken)
        if broken or DELETIONS in command.granted or not (promise := _promise(process, found)):
            return False
        try:
            # Put back, a file that an earlier command made would seem a person's.
            if (origin := provenance.lookup([found.path]).get(found.path)) and origin.made_in_last_day:
                return False
            self._losses.admit(caller, [found], "replace", "rules")
            command.recorder.edited(found.path)
            command.touched[found.path] = ""
            command.promises[found.path] = promise
            return True
        finally:
            if command.promises.get(found.path) is not promise:
                promise.release()

    def fulfil(self, command: Command, path: str) -> None:
        if promise := command.promises.pop(path, None):
            promise.process.rewrites = True
            promise.release()

    def redeem_abandoned(self, caller: Caller) -> None:
        """Before a program starts: the command's next step must not build on a deletion nobody approved."""
        promises = caller.process.command.promises
        self._redeem_all(caller, [path for path, promise in promises.items() if promise.is_overdue()])

    def redeem_at(self, caller: Caller, folder: str) -> None:
        """Before a folder is made, moved or removed, which would leave no place to put a file back."""
        if promises := caller.process.command.promises:
            self._redeem_all(caller, [path for path in promises if inside(path, folder)])

    def _redeem_all(self, caller: Caller, paths: list[str]) -> None:
        for path in paths:
            if promise := caller.process.command.promises.get(path):
                # The question names the process that deleted the file.
                is_same = promise.process is caller.process
                self.redeem(caller if is_same else promise.caller, path)

    def redeem(self, caller: Caller, path: str) -> None:
        """Ask about a file that was deleted on trust and not made again."""
        command = caller.process.command
        promise = command.promises.pop(path)
        promise.process.rewrites = False
        try:
            promise.put_back(path)
        except OSError:
            return
        finally:
            promise.release()
        self._losses.admit(caller, [Found(path, os.lstat(path))], "delete", "table")
        with beside(path) as (folder, name):
            os.unlink(name, dir_fd=folder)


def _promise(process: Process, found: Found) -> Promise | None:
    """None unless the process is likely to make the file again."""
    path, status, _ = found
    if status is None or len(process.command.promises) >= _OPEN_PROMISES:
        return None
    if process.name in _COMPRESSORS or not _MOVING_OPTIONS.isdisjoint(process.argv):
        return None
    # x86_64-linux-gnu-ld.bfd is ld.
    known = process.replacing == path or process.name.rpartition("-")[2].partition(".")[0] in _REWRITERS
    if stat.S_ISLNK(status.st_mode):
        return Promise(process, time.monotonic(), status, os.readlink(path)) if known else None
    try:
        fd = open_exactly(path, os.O_RDONLY)
    except OSError:
        return None
    if known or process.rewrites or _has_read(process.pid, os.pread(fd, _SAMPLE, 0)):
        return Promise(process, time.monotonic(), status, fd)
    os.close(fd)
    return None


def _has_read(pid: int, sample: bytes) -> bool:
    """A formatter has the file's text in its memory. A cleaner knows only the name."""
    if len(set(sample)) < 3 or len(sample) < _SHORTEST_SAMPLE:
        return False
    try:
        with open(f"/proc/{pid}/maps", "rb") as maps:
            regions = [line.split()[0].split(b"-") for line in maps if b" rw-p 00000000 00:00 " in line]
        spans = sorted(((int(start, 16), int(end, 16)) for start, end in regions), key=lambda s: s[1] - s[0])
        chunks = (
            range(at, min(at + _CHUNK + _SAMPLE, end))
            for start, end in spans
            for at in range(start, end, _CHUNK)
        )
        searched = 0
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            for chunk in chunks:
                if sample in os.pread(memory.fileno(), len(chunk), chunk.start):
                    return True
                if (searched := searched + len(chunk)) > _SEARCHED_BYTES:
                    break
    except OSError:
        pass
    return False

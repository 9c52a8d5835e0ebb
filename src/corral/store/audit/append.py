"""Adding a record. It costs the same whatever the log's length: only the last line is read."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping

from corral.base import locations, text
from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store.audit import layout
from corral.store.audit.layout import Head
from corral.store.audit.mask import masked
from corral.store.files import locked, sync_folder


class Log:
    """The log, with its signing key ready. If this cannot be made or appended to, nothing may run."""

    def __init__(self, policy: Policy) -> None:
        self._rotate_size = policy.audit.rotate_size
        self._folder = locations.state_folder("log")
        self._path = f"{self._folder}/{layout.CURRENT}"
        # cryptography is slow to load, and by now bubblewrap is starting in the background.
        from corral.store.audit import signer

        self._signer = signer.of(policy)

    def append(self, event: str, fields: Mapping[str, object]) -> None:
        """Returns once the record is on the disk. Empty fields are left out, and secrets masked."""
        content = {name: masked(value) for name, value in fields.items() if value not in (None, "", [], {})}
        try:
            with locked(f"{self._folder}/{layout.HEAD}") as head_fd:
                self._append({"event": event, **content}, head_fd)
        except OSError as error:
            raise CorralError(
                f"cannot write the audit log {self._path}: {error.strerror}",
                "Nothing runs without a record. Free some space or mend the folder's permissions.",
            ) from None

    def _append(self, content: dict[str, object], head_fd: int) -> None:
        fd = self._open()
        try:
            end = _drop_unfinished_line(fd)
            last, prev, broken = _link(Head.read(head_fd), self._lines_backward(fd, end))
            secret = os.urandom(16).hex()
            record = {"v": layout.VERSION, "seq": last + 1, "time": _timestamp(), **content}
            if broken:
                record["broken"] = broken
            line = self._signed(record | {"prev": prev, "seal": locations.sha256(secret)})
            if end >= self._rotate_size and self._rotate(last):
                old, fd, end = fd, self._open(), 0
                os.close(old)
            if last == 0:
                Head(0, prev, secret).write(head_fd)
                os.fdatasync(head_fd)
            _write_durably(fd, line + b"\n", end)
            if end == 0:
                sync_folder(self._folder)
            # Not synced: a head may lag behind the log. It must only never be ahead of it.
            Head(last + 1, locations.sha256(line), secret).write(head_fd)
        finally:
            os.close(fd)

    def _lines_backward(self, fd: int, end: int) -> Iterator[bytes]:
        yield from layout.lines_backward(fd, end)
        yield from layout.files_backward(layout.rotated_files(self._folder))

    def _open(self) -> int:
        return os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)

    def _signed(self, record: dict[str, object]) -> bytes:
        record["key"] = self._signer.fingerprint
        body = json.dumps(record, separators=(",", ":")).encode()[:-1]
        signature = self._signer.sign(layout.SIGNED_PREFIX + body)
        return body + layout.SIGNATURE_FIELD + signature.encode() + b'"}'

    def _rotate(self, last_seq: int) -> bool:
        rotated = f"{self._folder}/{layout.rotated_name(last_seq)}"
        if os.path.exists(rotated):
            return False
        os.rename(self._path, rotated)
        return True


def record_afterwards(policy: Callable[[], Policy], event: str, fields: Mapping[str, object]) -> None:
    """Log a stop, a rejection or a revocation. These must work even while the policy or the log is broken."""
    try:
        Log(policy()).append(event, fields)
    except CorralError as error:
        text.say(f"done, but not on record: {error.message}")


def _drop_unfinished_line(fd: int) -> int:
    """Remove what a killed writer left. Its command never started, since its record was not done."""
    stat = os.fstat(fd)
    if stat.st_mode & 0o077:
        os.fchmod(fd, 0o600)
    end = layout.line_start(fd, stat.st_size)
    if end < stat.st_size:
        os.ftruncate(fd, end)
    return end


def _link(head: Head | None, lines: Iterator[bytes]) -> tuple[int, str, str]:
    """The number and hash of the record to follow, and what is wrong with the log's end, if anything.

    The new record must say what is wrong, since writing a new head removes the evidence.
    """
    line = next(lines, None)
    if line is None:
        if head is None or head.seq == 0:
            return 0, layout.BEFORE_FIRST, ""
        return head.seq, head.sha256, "the records before this one were gone"
    sha256 = locations.sha256(line)
    if head and head.sha256 == sha256 and _sealed_by(head, line):
        return head.seq, sha256, ""
    seq = _seq_of(line)
    if head is None:
        return seq, sha256, "the head was missing or damaged, so records may have been cut off"
    if seq < head.seq or seq == 0:
        return head.seq, head.sha256, "the end of the log had been cut off or edited"
    # A writer that was killed between its record and its head leaves the head behind.
    for _ in range(seq - max(head.seq, 1)):
        if not (line := next(lines, b"")):
            break
    return seq, sha256, "" if _sealed_by(head, line) else "the head did not fit the log"


def _sealed_by(head: Head, line: bytes) -> bool:
    return f',"seal":"{locations.sha256(head.secret)}","key":'.encode() in line


def _seq_of(line: bytes) -> int:
    digits = line[:64].partition(b'"seq":')[2].partition(b",")[0]
    return int(digits) if digits.isdigit() else 0


def _write_durably(fd: int, data: bytes, end: int) -> None:
    try:
        while data:
            data = data[os.write(fd, data) :]
        os.fdatasync(fd)
    except OSError:
        os.ftruncate(fd, end)
        raise


def _timestamp() -> str:
    now = time.time()
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1000):03}Z"

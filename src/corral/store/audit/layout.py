"""The stored format of the log, version 1.

    log/audit.jsonl                 the newest records
    log/audit-000000001234.jsonl    older ones, up to record 1234
    log/head                        which record is the last

A line is `{"v":1,"seq":N,...,"prev":P,"seal":S,"key":K,"sig":G}`. P is the SHA-256 of the line
before. G signs the line's own bytes up to `,"sig"`, so nothing has to be put in a canonical form.

A chain cannot show that its end was cut off; the head does. S is the SHA-256 of a random secret
that only the head holds, and only until the next record. Whoever cuts records off cannot write the
head of an earlier one, and that costs no second signature.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

VERSION = 1
CURRENT = "audit.jsonl"
HEAD = "head"
BEFORE_FIRST = "0" * 64
SIGNED_PREFIX = b"corral-audit-v1\n"
SIGNATURE_FIELD = b',"sig":"'


class Head(NamedTuple):
    """A head with `seq` 0 is written before the first record, so that no record is ever without one."""

    seq: int
    sha256: str
    secret: str

    @classmethod
    def read(cls, fd: int) -> "Head | None":
        try:
            version, seq, sha256, secret = os.pread(fd, 256, 0).decode("ascii").split()
            return cls(int(seq), sha256, secret) if version == str(VERSION) and seq.isdigit() else None
        except ValueError:
            return None

    def write(self, fd: int) -> None:
        # Always the same length, within one sector: the write is atomic, and needs no free space.
        os.pwrite(fd, f"{VERSION} {self.seq:020} {self.sha256} {self.secret}".ljust(255).encode() + b"\n", 0)


def rotated_name(last_seq: int) -> str:
    return f"audit-{last_seq:012}.jsonl"


def rotated_files(folder: str) -> list[str]:
    """Oldest first."""
    names = (name for name in os.listdir(folder) if name.startswith("audit-") and name.endswith(".jsonl"))
    return [f"{folder}/{name}" for name in sorted(names)]


def line_start(fd: int, end: int) -> int:
    """The offset after the last newline before `end`."""
    while end > 0:
        start = max(0, end - 4096)
        found = os.pread(fd, end - start, start).rfind(b"\n")
        if found >= 0:
            return start + found + 1
        end = start
    return 0


def lines_backward(fd: int, end: int) -> Iterator[bytes]:
    """The whole lines before `end`, last first, without their newlines."""
    end = line_start(fd, end)
    while end > 0:
        start = line_start(fd, end - 1)
        yield os.pread(fd, end - 1 - start, start)
        end = start


def files_backward(paths: list[str]) -> Iterator[bytes]:
    for path in reversed(paths):
        with open(path, "rb") as file:
            yield from lines_backward(file.fileno(), os.fstat(file.fileno()).st_size)

"""Reading the log while others write to it, and rotate it."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, NamedTuple

from corral.base import locations
from corral.base.errors import CorralError
from corral.store.audit import layout
from corral.store.audit.layout import Head
from corral.store.files import locked

Record = dict[str, Any]
_FOLLOW_SECONDS = 0.3


class Snapshot(NamedTuple):
    """The log as it was at one moment."""

    head: Head | None
    rotated: list[str]
    current: BinaryIO | None
    end: int

    def lines(self) -> Iterator[bytes]:
        """Oldest first. A last line that was never finished is left out."""
        for path in self.rotated:
            with open(path, "rb") as file:
                yield from (line.removesuffix(b"\n") for line in file)
        position = 0
        for line in self.current or ():
            position += len(line)
            if position > self.end:
                return
            yield line[:-1]

    def lines_backward(self) -> Iterator[bytes]:
        if self.current:
            yield from layout.lines_backward(self.current.fileno(), self.end)
        yield from layout.files_backward(self.rotated)


@contextmanager
def snapshot(path: str | None = None) -> Iterator[Snapshot]:
    """`path` is a copy of the log's folder, or one of its files. None: this user's own log."""
    path = path or locations.state_folder("log")
    if os.path.basename(path) == layout.CURRENT:
        path = os.path.dirname(path) or "."
    with ExitStack() as stack:
        try:
            found = _of_folder(path, stack) if os.path.isdir(path) else _of_file(path, None, [], stack)
        except OSError as error:
            raise CorralError(f"cannot read {error.filename or path}: {error.strerror}") from None
        yield found


def follow(after: int, path: str | None = None) -> Iterator[Record]:
    """Each record that comes after the one numbered `after`, as it is written. It never ends."""
    while True:
        with snapshot(path) as log:
            fresh: list[Record] = []
            for record in filter(None, map(parse, log.lines_backward())):
                # A lower number in last place means that the log was moved away, and has started again.
                after = 0 if not fresh and record["seq"] < after else after
                if record["seq"] <= after:
                    break
                fresh.append(record)
        yield from reversed(fresh)
        after = fresh[0]["seq"] if fresh else after
        time.sleep(_FOLLOW_SECONDS)


def parse(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) and type(record.get("seq")) is int else None


def _of_folder(folder: str, stack: ExitStack) -> Snapshot:
    with ExitStack() as pause:
        head = None
        if os.path.exists(f"{folder}/{layout.HEAD}"):
            head = Head.read(pause.enter_context(locked(f"{folder}/{layout.HEAD}", shared=True)))
        rotated = layout.rotated_files(folder)
        if not os.path.exists(f"{folder}/{layout.CURRENT}"):
            return Snapshot(head, rotated, None, 0)
        return _of_file(f"{folder}/{layout.CURRENT}", head, rotated, stack)


def _of_file(path: str, head: Head | None, rotated: list[str], stack: ExitStack) -> Snapshot:
    file = stack.enter_context(open(path, "rb"))  # noqa: SIM115
    return Snapshot(head, rotated, file, layout.line_start(file.fileno(), os.fstat(file.fileno()).st_size))

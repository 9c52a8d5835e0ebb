"""The step of an agent's file tool. The client carries it out after corral's hook has ended."""

import os
import stat
import time
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from corral import evidence
from corral.base.errors import CorralError
from corral.evidence.output import root_of
from corral.git.objects import blob_id
from corral.model.policy import Policy
from corral.store import provenance
from corral.store.provenance import Origin
from corral.timeline import disk, state
from corral.timeline.recording.ledger import Ledger
from corral.timeline.recording.summary import Summary
from corral.timeline.state import State
from corral.timeline.trash.layout import Tier
from corral.timeline.trash.lines import Record
from corral.timeline.trash.writer import CannotKeep


class Gone(Enum):
    DELETED = "deleted"


DELETED = Gone.DELETED


class Moved(NamedTuple):
    to: str
    # What a file holds there, as in `Expected`. None if the move leaves it as it is.
    versions: list[bytes] | None = None


# What a path will hold, or the versions of which it will hold one. None or none if the call does not say.
Expected = bytes | list[bytes] | Gone | Moved | None


def record(
    step_id: str, text: str, conversation: str, policy: Policy, expected: Mapping[str, Expected]
) -> str:
    """Keep what the tool is about to displace. Returns what to say if that has pushed other steps out.

    Raises CannotKeep. A call that the client then refuses is told from its files' being untouched.
    """
    header = {"id": step_id, "command": text, "workspace": policy.workspace, "conversation": conversation}
    try:
        step = _ToolStep(header | {"started": time.monotonic_ns(), "tool": True}, policy)
        try:
            for path, outcome in expected.items():
                step.expect(path, outcome)
            return step.finish()
        except BaseException:
            step.writer.discard()
            raise
    except (OSError, CorralError) as error:
        raise CannotKeep.after(error) from None


class _ToolStep:
    def __init__(self, header: Record, policy: Policy) -> None:
        self._ledger = Ledger(lambda: header, policy.trash)
        self.writer = self._ledger.open()
        self._world = evidence.World(policy.scope, {}, sandboxed=False, live=True)
        self._changes, self._summary = self._ledger.changes, Summary()
        self._rows: list[tuple[str, str, Origin]] = []
        self._renames: list[tuple[str, str, str]] = []

    def expect(self, path: str, outcome: Expected) -> None:
        found = state.at(path)
        origin = provenance.lookup([path]).get(path) if found else Origin(time.time())
        output = root_of(path, self._world)
        tier: Tier = "output" if output else "own" if origin and origin.made_in_last_day else "work"
        if outcome is DELETED:
            inner = [entry.path for entry in disk.below(path)] if found and found.is_folder else []
            for doomed in reversed([path, *inner]):
                self._note(doomed, state.at(doomed), "delete", "work" if inner and not output else tier)
                self._ledger.append({"type": "after", "path": doomed, "state": None})
            self._summary.emptied.update([output] if output else [])
        elif not isinstance(outcome, Moved):
            if found is None:
                self._expect_folder(os.path.dirname(path), tier)
            self._note(path, found, "truncate", tier)
            self._expect_one_of(
                [outcome] if isinstance(outcome, bytes) else outcome or [], path, found, origin
            )
        elif found:
            self._expect_move(path, outcome, found, origin, tier)

    def _expect_one_of(
        self, versions: list[bytes], path: str, found: State | None, origin: Origin | None, to: str = ""
    ) -> None:
        states = [self._stored(data, found) for data in dict.fromkeys(versions)]
        if states:
            self._ledger.append({"type": "after", "path": path, "state": states[0], "others": states[1:]})
            origin = (origin or Origin(None)).edited_from(state.digest(found) if found else "")
            self._rows.append((to or path, f"={states[0].digest}", origin))

    def _stored(self, data: bytes, found: State | None) -> State:
        mode = found.mode if found else stat.S_IFREG | 0o644
        left = State(mode, len(data), xattrs=found and found.xattrs, digest=blob_id(data))
        with suppress(CannotKeep):  # it only serves diffs and merges
            return self.writer.store_bytes(data, left, "own")
        return left

    def _expect_move(self, path: str, move: Moved, found: State, origin: Origin | None, tier: Tier) -> None:
        if not found.is_folder:
            # Kept all the same, since the file may never arrive.
            kept = self._note(path, found, "truncate", tier)
            if move.versions is None:
                self._ledger.append({"type": "after", "path": path, "state": kept})
            self._expect_one_of(move.versions or [], path, found, origin, move.to)
        if replaces := os.path.lexists(move.to):
            self.expect(move.to, DELETED)
        self._expect_folder(os.path.dirname(move.to), tier)
        is_astray = self._world.in_scratch(move.to) or root_of(move.to, self._world)
        line = {"type": "intended", "path": path, "to": move.to, "inode": found.inode, "mtime": found.mtime}
        line |= {"folder": found.is_folder, "replaces": replaces, "loses": tier == "work" and bool(is_astray)}
        self.writer.append(line)
        self._ledger.apply(line | {"type": "moved"})
        self._renames.append((path, move.to, "" if origin and origin.made else provenance.stamp(path)))

    def _expect_folder(self, folder: str, tier: Tier) -> None:
        if not os.path.lexists(folder) and not ((node := self._changes.find(folder)) and node.edits):
            self._expect_folder(os.path.dirname(folder), tier)
            self._note(folder, None, "create", tier)
            self._ledger.append({"type": "after", "path": folder, "state": State(stat.S_IFDIR | 0o755)})
            self._rows.append((folder, provenance.ANY_FOLDER, Origin(time.time())))

    def _note(self, path: str, found: State | None, how: str, tier: Tier) -> State | None:
        if found and found.is_file:
            with state.opened(path) as fd:
                # A copy, even for a deletion: the client may yet refuse the call.
                found = self.writer.store(fd, found, "truncate", tier)
        self._ledger.append({"type": "before", "path": path, "how": how, "tier": tier, "state": found})
        return found

    def finish(self) -> str:
        self._summary.add(self._changes)
        summary = self._summary.finished()
        if not summary["changed"]:
            self.writer.discard()
            return ""
        self.writer.seal(summary)
        provenance.record(self._rows, self._renames)
        notice = self.writer.account()
        self.writer.release()
        return notice

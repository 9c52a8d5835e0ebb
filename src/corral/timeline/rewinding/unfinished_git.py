"""The "git" lines that a killed corral did not get to write, worked out from their "git-start" lines."""

import os
from collections.abc import Sequence

from corral.timeline import repository
from corral.timeline.history import GitLine
from corral.timeline.repository import Refs, Repository, is_symbolic
from corral.timeline.trash import lines
from corral.timeline.trash.lines import Record


def completed(changed: Sequence[GitLine], found: Repository, now: Refs) -> list[GitLine]:
    """Copies of one repository's lines, oldest first. Raises NoEvidence or OSError."""
    later: list[GitLine] = []
    for line in reversed(changed):
        record = line.record
        if record["type"] == "git":
            record = record | {part: dict(record[part]) for part in ("refs", "index")}
        else:
            undos = [each.record for each in reversed(later) if line.step.id in each.step.marks[1]]
            record = _beside_the_present(line, found, now)
            _add_what_was_undone(record, line.record["part"], undos)
        later.append(line._replace(record=record))
    return later[::-1]


def _beside_the_present(line: GitLine, found: Repository, now: Refs) -> Record:
    """Times tell the step's work from newer work."""
    kept = f"{line.step.folder}/{line.record['file']}"
    record: Record = {"refs": {}, "stashes": [[], []], "index": {}, "checkout": True, "lost": []}

    def is_the_steps(*names: str) -> bool:
        paths = (f"{found.git_dir}/{name}" for name in names)
        existing = next((path for path in paths if os.path.exists(path)), found.git_dir)
        return os.stat(existing).st_mtime_ns <= line.step.last_moment

    staged = found.staged(kept) if line.record["part"] == "index" else None
    if line.record["part"] == "refs":
        if (stored := lines.first_of(kept)) is None:
            raise OSError(0, "the trash's copy is damaged")
        before = Refs(stored["refs"], stored["stashes"])
        record["head"] = before.refs.get("HEAD")
        for name in before.refs.keys() | now.refs.keys():
            old, current, is_ours = (
                before.refs.get(name),
                now.refs.get(name),
                is_the_steps(name, "packed-refs"),
            )
            # Earlier versions did not list symbolic refs.
            is_new = is_ours and (name == "HEAD" or not is_symbolic(current))
            if old != current and (old or is_new) and not name.startswith("refs/remotes/"):
                record["refs"][name] = [old, current if is_ours else None]
        record["stashes"] = [before.stashes, now.stashes if is_the_steps("refs/stash") else []]
        if stored.get("staged") is not None:  # version 1
            staged = repository.as_lines(stored["staged"])
    if staged is not None and is_the_steps("index"):
        record["index"] = repository.index_changes(staged, found.staged())
    return record


def _add_what_was_undone(record: Record, part: str, undos: list[Record]) -> None:
    """The present no longer shows that. What the first undo found is how the step had left it."""
    for undo in reversed(undos):
        for name, (left, restored) in undo[part].items():
            record[part][name] = [record[part].get(name, [restored])[0], left]
        if part == "refs" and undo["stashes"][0] != undo["stashes"][1]:
            record["stashes"][1] = undo["stashes"][0]

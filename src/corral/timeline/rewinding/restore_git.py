"""Takes back what steps did to one repository's refs, stashes and index."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from corral.git.readonly import NoEvidence
from corral.timeline import repository
from corral.timeline.history import GitLine
from corral.timeline.recording.git_watch import place
from corral.timeline.recording.recorder import Recorder
from corral.timeline.repository import Refs, Repository, is_symbolic, ref_in_words
from corral.timeline.rewinding import restore_index, unfinished_git
from corral.timeline.rewinding.checkouts import Checkout
from corral.timeline.rewinding.plan import Line, Wish
from corral.timeline.trash.lines import Record
from corral.timeline.trash.writer import CannotKeep

_REFLOG = "corral undo"


class GitPlan:
    """Raises NoEvidence or OSError. `changed` are the repository's lines, oldest first."""

    def __init__(self, found: Repository, changed: Sequence[GitLine], wish: Wish, label: str) -> None:
        self._repository, self._wish, self._label = found, wish, label
        self._now = found.refs()
        self._lines = unfinished_git.completed(changed, found, self._now)
        _cancel_round_trips([line.record for line in self._lines])
        self._has_index = any(line.record["index"] for line in self._lines)
        self._staged = repository.by_path(found.staged()) if self._has_index else {}
        # The paths whose earlier entries name content that is missing.
        self._lacking: list[str] = []
        self._work_out(())

    def _work_out(self, checkouts: Sequence[Checkout]) -> None:
        self._refs, self._stashes = dict(self._now.refs), list(self._now.stashes)
        self._index: repository.Index = {}
        # For each ref that has moved on since, where it was before.
        self._conflicts: dict[str, str | None] = {}
        self._checked_out: set[str] = set()
        for line in reversed(self._lines):
            self._revert(line, checkouts)

    def checkout(self) -> Checkout:
        return Checkout(self._repository.git_dir, self._refs.get("HEAD", ""), self._lines)

    def respect(self, linked: Sequence[Checkout]) -> None:
        """Leave the branches that somebody has switched to, here or in these linked worktrees."""
        self._work_out([self.checkout(), *linked])

    def leads_to(self, fingerprint: str) -> bool:
        """Whether the lines are all that has happened to the repository since it had that fingerprint."""
        index = self._staged | self._index
        staged = repository.as_lines(index) if self._has_index else self._repository.staged()
        goal = repository.fingerprint(Refs(self._refs, self._stashes), staged)
        return not self._conflicts and goal == fingerprint

    def leaves_work(self) -> bool:
        """The same question, for lines that have no fingerprint."""
        was_empty = any(line.record.get("head", "") is None for line in self._lines)
        left = self._stashes or any("/remotes/" not in name for name in self._refs)
        return bool(self._conflicts or (was_empty and left))

    def _revert(self, line: GitLine, checkouts: Sequence[Checkout]) -> None:
        record, force, head = line.record, self._wish.force, self._refs.get("HEAD", "")
        refs = {name: ends for name, ends in record["refs"].items() if self._is_wanted(name, ends[0], record)}
        watched = (name for name in ("HEAD", head.removeprefix("ref: ")) if name in record["refs"])
        has_moved_on = not force and any(self._refs.get(name) not in record["refs"][name] for name in watched)
        for name, (old, new) in refs.items():
            current = self._refs.get(name)
            if current == old:
                continue
            # Without "heads" nobody knows where linked worktrees were, so only a deletion is held back.
            may_be_held = current and (not old or ("heads" in record and not force))
            if not force and (current not in (new, None) or (name == "HEAD" and has_moved_on)):
                self._conflicts[name] = old
            elif may_be_held and any(each.took_up(name, line.step, self._lines) for each in checkouts):
                self._conflicts[name] = old
                self._checked_out.add(name)
            elif old:
                self._refs[name] = old
            else:
                del self._refs[name]
        self._revert_stashes(*record["stashes"])
        for path, (old, new) in () if has_moved_on else record["index"].items():
            entries = self._index.get(path, self._staged.get(path, []))
            self._index[path] = old if force else restore_index.reverted(entries, old, new)

    def _is_wanted(self, name: str, old: str | None, record: Record) -> bool:
        """An undo leaves new refs, and those that only gained commits, unless the files go back too."""
        return self._wish.wholly or (old is not None and (record["checkout"] or name in record["lost"]))

    def _revert_stashes(self, before: list[list[str]], after: list[list[str]]) -> None:
        if self._wish.wholly:
            self._stashes = [stash for stash in self._stashes if stash in before or stash not in after]
        for number, stash in reversed(list(enumerate(before))):
            if stash not in after and stash not in self._stashes:
                newer = [
                    self._stashes.index(other) + 1 for other in before[:number] if other in self._stashes
                ]
                older = [self._stashes.index(other) for other in before[number:] if other in self._stashes]
                self._stashes.insert(older[0] if older else max(newer, default=0), stash)

    def lines(self) -> Iterator[Line]:
        now = self._now
        for name in self._changed_refs():
            goal = self._refs.get(name)
            where = goal and f"{'on' if is_symbolic(goal) else 'at'} {place(goal)}"
            yield Line("restored" if goal else "removed", ref_in_words(name), why=where or "")
        for name in self._conflicts:
            why = "somebody has checked it out since" if name in self._checked_out else ""
            yield Line("newer", ref_in_words(name), ref_in_words(self._beside(name) or ""), why)
        yield from (
            Line("removed", f"stash ({each[1]})") for each in now.stashes if each not in self._stashes
        )
        yield from (
            Line("restored", f"stash ({each[1]})") for each in self._stashes if each not in now.stashes
        )
        if self._index_updates():
            yield Line("restored", "git's index")
        yield from map(restore_index.gone, self._lacking)

    def _changed_refs(self) -> list[str]:
        """Deletions first, since a name may be another's folder. HEAD last, after its branch."""
        names = self._refs.keys() | self._now.refs.keys()
        changed = (name for name in names if self._refs.get(name) != self._now.refs.get(name))
        return sorted(changed, key=lambda name: (name == "HEAD", name in self._refs, name))

    def _beside(self, name: str) -> str | None:
        """The name for the earlier tip of a ref that has moved on, unless the ref still holds that."""
        old, current = self._conflicts[name], self._refs.get(name)
        if not old or is_symbolic(old) or name == "HEAD":
            return None
        try:
            return (
                None if current and self._repository.holds(current, old) else f"{name}-before-{self._label}"
            )
        except NoEvidence:  # git has dropped the commit, and the pack will bring it back
            return f"{name}-before-{self._label}"

    def _index_updates(self) -> repository.Index:
        changed = (path for path, goal in self._index.items() if goal != self._staged.get(path, []))
        return {path: self._index[path] for path in changed}

    def unpack(self) -> None:
        """Bring back the objects that git may have dropped. Their absence shows where they are needed."""
        for line in self._lines:
            if "pack" in line.record:
                _refuse_links(self._repository)
                with suppress(NoEvidence):
                    pack = f"{line.step.folder}/{line.record['pack']}"
                    self._repository.git("unpack-objects", "-q", stdin=pack)

    def carry_out(self, step: Recorder) -> None:
        found = self._repository
        _refuse_links(found)
        goals = {name: self._refs.get(name) for name in self._changed_refs()}
        for name, old in self._conflicts.items():
            if (beside := self._beside(name)) and beside not in self._now.refs:
                goals[beside] = old
        stashes = [stash[0] for stash in self._stashes if stash not in self._now.stashes]
        if not found.has_history([*filter(None, goals.values()), *stashes]):
            raise OSError(0, "git has dropped its commits, and the trash's copy is damaged or does not fit")
        self._lacking = found.lacking(self._index_updates())
        for path in self._lacking:
            del self._index[path]
        try:
            step.git.checkout = True
            step.watch_git(found.git_dir, None, index=True)
        except CannotKeep as error:
            raise OSError(0, f"what is there now would be lost: {error.why}") from None
        try:
            for name, goal in goals.items():
                _set(found, name, goal, self._now.refs.get(name))
            self._write_stashes()
            restore_index.write(found, self._index_updates(), self._staged)
        finally:
            step.settle_git()

    def _write_stashes(self) -> None:
        """git only adds a stash on top, so those above a restored one are pushed again, then dropped."""
        stashes, goal = list(self._now.stashes), self._stashes
        for position in reversed(range(len(stashes))):
            if stashes[position] not in goal:
                self._drop_stash(stashes, position)
        staying = 0
        while staying < len(stashes) and stashes[-1 - staying] == goal[-1 - staying]:
            staying += 1
        if goal and not stashes:
            # A `git stash drop` that was killed half-way leaves the ref, and setting it again lists nothing.
            self._repository.git("update-ref", "-d", "refs/stash")
        for oid, message in reversed(goal[: len(goal) - staying]):
            self._repository.git("update-ref", "--create-reflog", "-m", message, "refs/stash", oid)
            stashes.insert(0, [oid, message])
        while len(stashes) > len(goal):
            self._drop_stash(stashes, len(goal) - staying)

    def _drop_stash(self, stashes: list[list[str]], position: int) -> None:
        if len(stashes) == 1:
            self._repository.git("update-ref", "-d", "refs/stash")
        else:
            self._repository.git("reflog", "delete", "--updateref", "--rewrite", f"refs/stash@{{{position}}}")
        del stashes[position]


def _set(found: Repository, name: str, value: str | None, current: str | None) -> None:
    # With the current value named, git refuses if the ref has changed meanwhile.
    expected = [] if name == "HEAD" or is_symbolic(current) else [current or ""]
    if value is None and name != "HEAD":
        found.git("update-ref", "--no-deref", "-d", name, *expected)
    elif value and is_symbolic(value):
        found.git("symbolic-ref", "-m", _REFLOG, name, value.removeprefix("ref: "))
    elif value:
        found.git("update-ref", "--no-deref", "-m", _REFLOG, name, value, *expected)


def _refuse_links(found: Repository) -> None:
    if link := _planted_link(found):
        raise OSError(0, f"git would write through the symlink {link}")


def _planted_link(found: Repository) -> str | None:
    """A symlink on the way to anything that git is about to write."""
    if os.path.realpath(found.git_dir) != found.git_dir:
        return found.git_dir
    for top in {found.git_dir, found.common_dir}:
        places = [f"{top}/{name}" for name in ("index", "packed-refs", "objects", "refs", "logs", "reftable")]
        places += [f"{top}/objects/{number:02x}" for number in range(256)]
        for name in ("refs", "logs"):
            places += [
                f"{at}/{name}" for at, folders, files in os.walk(f"{top}/{name}") for name in folders + files
            ]
        for path in filter(os.path.islink, places):
            return path
    return None


def _cancel_round_trips(records: Sequence[Record]) -> None:
    """A change and its reversal are no change, whatever the repository holds by now."""
    for part in ("refs", "index"):
        by_name: dict[str, list[Record]] = {}
        for record in records:
            for name in record[part]:
                by_name.setdefault(name, []).append(record[part])
        for name, tables in by_name.items():
            if _is_round_trip([table[name] for table in tables]):
                for table in tables:
                    del table[name]
    stashing = [record for record in records if record["stashes"][0] != record["stashes"][1]]
    if _is_round_trip([record["stashes"] for record in stashing]):
        for record in stashing:
            record["stashes"] = [[], []]


def _is_round_trip(changes: Sequence[Sequence[object]]) -> bool:
    """Whether they end where they began, with nobody else's change among them."""
    reached = [new for _, new in changes]
    return len(changes) > 1 and changes[0][0] == reached[-1] and all(old in reached for old, _ in changes)

"""Takes back what steps did to one repository's refs, stashes and index."""

import os
from collections.abc import Iterator, Sequence

from corral.git.readonly import NoEvidence
from corral.timeline import repository
from corral.timeline.history import GitLine
from corral.timeline.recording.git_watch import place
from corral.timeline.recording.recorder import Recorder
from corral.timeline.repository import Refs, Repository, ref_in_words
from corral.timeline.rewinding.plan import Line, Wish
from corral.timeline.trash import lines
from corral.timeline.trash.lines import Record
from corral.timeline.trash.writer import CannotKeep

_REFLOG = "corral undo"


class GitPlan:
    """Raises NoEvidence or OSError. `changed` are the repository's lines, oldest first."""

    def __init__(self, found: Repository, changed: Sequence[GitLine], wish: Wish, label: str) -> None:
        self._repository, self._wish, self._label = found, wish, label
        self._now = found.refs()
        self._records = [(line.step.folder, self._as_git_line(line)) for line in changed]
        has_index = any(record["index"] for _, record in self._records)
        self._staged = repository.by_path(found.staged()) if has_index else {}
        self.refs, self._stashes = dict(self._now.refs), list(self._now.stashes)
        self._index: repository.Index = {}
        # For each ref that has moved on since, where it was before.
        self.conflicts: dict[str, str | None] = {}
        for _, record in reversed(self._records):
            self._revert(record)
        if (
            branch := self.refs.get("HEAD", "").removeprefix("ref: ")
        ) in self._now.refs.keys() - self.refs.keys():
            # Somebody has switched to it, unless HEAD goes back to a time without commits.
            if not any(name.startswith("refs/heads/") for name in self.refs) or self._was_unborn(branch):
                return
            self.refs[branch], self.conflicts[branch] = self._now.refs[branch], None

    def _was_unborn(self, branch: str) -> bool:
        return any(record.get("head") == f"ref: {branch}" for _, record in self._records)

    def _revert(self, record: Record) -> None:
        force, head = self._wish.force, self.refs.get("HEAD", "")
        refs = {name: ends for name, ends in record["refs"].items() if self._is_wanted(name, ends[0], record)}
        watched = (name for name in ("HEAD", head.removeprefix("ref: ")) if name in record["refs"])
        has_moved_on = not force and any(self.refs.get(name) not in record["refs"][name] for name in watched)
        for name, (old, new) in refs.items():
            current = self.refs.get(name)
            if current == old:
                continue
            if not force and (current not in (new, None) or (name == "HEAD" and has_moved_on)):
                self.conflicts[name] = old
            elif old:
                self.refs[name] = old
            else:
                del self.refs[name]
        self._revert_stashes(*record["stashes"])
        for path, (old, new) in () if has_moved_on else record["index"].items():
            if force or self._index.get(path, self._staged.get(path, [])) == new:
                self._index[path] = old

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

    def _as_git_line(self, line: GitLine) -> Record:
        """The line that a killed corral did not get to write. Times tell the step's work from newer work."""
        if line.record["type"] == "git":
            return line.record
        found, kept = self._repository, f"{line.step.folder}/{line.record['file']}"
        record: Record = {"refs": {}, "stashes": [[], []], "index": {}, "checkout": True, "lost": []}

        def is_the_steps(*paths: str) -> bool:
            existing = next((path for path in paths if os.path.exists(path)), found.git_dir)
            return os.stat(existing).st_mtime_ns <= line.step.last_moment

        staged = found.staged(kept) if line.record["part"] == "index" else None
        if line.record["part"] == "refs":
            if (stored := lines.first_of(kept)) is None:
                raise OSError(0, "the trash's copy is damaged")
            before = Refs(stored["refs"], stored["stashes"])
            for name in before.refs.keys() | self._now.refs.keys():
                old, current = before.refs.get(name), self._now.refs.get(name)
                is_ours = is_the_steps(f"{found.git_dir}/{name}", f"{found.git_dir}/packed-refs")
                if old != current and (old or is_ours) and not name.startswith("refs/remotes/"):
                    record["refs"][name] = [old, current if is_ours else None]
            is_ours = is_the_steps(f"{found.git_dir}/refs/stash")
            record["stashes"] = [before.stashes, self._now.stashes if is_ours else []]
            if stored.get("staged") is not None:  # version 1
                staged = {
                    f"{entry}\t{path}" for path, entries in stored["staged"].items() for entry in entries
                }
        if staged is not None and is_the_steps(f"{found.git_dir}/index"):
            record["index"] = repository.index_changes(staged, found.staged())
        return record

    def lines(self) -> Iterator[Line]:
        now = self._now
        for name in self._changed_refs():
            goal = self.refs.get(name)
            where = goal and f"{'on' if goal.startswith('ref: ') else 'at'} {place(goal)}"
            yield Line("restored" if goal else "removed", ref_in_words(name), why=where or "")
        for name in self.conflicts:
            yield Line("newer", ref_in_words(name), ref_in_words(self._beside(name) or ""))
        yield from (
            Line("removed", f"stash ({each[1]})") for each in now.stashes if each not in self._stashes
        )
        yield from (
            Line("restored", f"stash ({each[1]})") for each in self._stashes if each not in now.stashes
        )
        if self._index_updates():
            yield Line("restored", "git's index")

    def _changed_refs(self) -> list[str]:
        """Deletions first, since a name may be another's folder. HEAD last, after its branch."""
        names = self.refs.keys() | self._now.refs.keys()
        changed = (name for name in names if self.refs.get(name) != self._now.refs.get(name))
        return sorted(changed, key=lambda name: (name == "HEAD", name in self.refs, name))

    def _beside(self, name: str) -> str | None:
        """The name for the earlier tip of a ref that has moved on, unless the ref still holds that."""
        old, current = self.conflicts[name], self.refs.get(name)
        if not old or name == "HEAD":
            return None
        try:
            return (
                None if current and self._repository.holds(current, old) else f"{name}-before-{self._label}"
            )
        except NoEvidence:  # git has dropped the commit, and the pack will bring it back
            return f"{name}-before-{self._label}"

    def _index_updates(self) -> list[str]:
        updates = []
        for path, goal in self._index.items():
            if (current := self._staged.get(path, [])) != goal:
                updates += [f"0 {'0' * len(current[0].split()[1])} 0\t{path}\0"] if current else []
                updates += [f"{entry}\t{path}\0" for entry in goal]
        # Removals first, since a path may be another's folder.
        return sorted(updates, key=lambda update: not update.startswith("0 "))

    def carry_out(self, step: Recorder) -> None:
        found = self._repository
        if link := _planted_link(found):
            raise OSError(0, f"git would write through the symlink {link}")
        try:
            step.git.checkout = True
            step.watch_git(found.git_dir, None, index=True)
        except CannotKeep as error:
            raise OSError(0, f"what is there now would be lost: {error.why}") from None
        try:
            for folder, record in self._records:
                if "pack" in record:
                    self._unpack(record, f"{folder}/{record['pack']}")
            for name in self._changed_refs():
                _set(found, name, self.refs.get(name), self._now.refs.get(name))
            for name, old in self.conflicts.items():
                if (beside := self._beside(name)) and beside not in self._now.refs:
                    _set(found, beside, old, None)
            self._write_stashes()
            if updates := self._index_updates():
                found.feed(updates, "update-index", "-z", "--index-info")
        finally:
            step.settle_git()

    def _unpack(self, record: Record, pack: str) -> None:
        try:
            self._repository.git("unpack-objects", "-q", stdin=pack)
        except NoEvidence as error:
            # The pack is needed only once git has dropped what it holds.
            tips = [old for old, _ in record["refs"].values() if old and not old.startswith("ref: ")]
            tips += [oid for oid, _ in record["stashes"][0]]
            tips += repository.objects_of(entry for old, _ in record["index"].values() for entry in old)
            try:
                self._repository.git("rev-list", "--objects", "--quiet", *tips, "--not", "--all")
            except NoEvidence:
                raise OSError(0, f"the trash's copy is damaged, or does not fit: git {error}") from None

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
    expected = [] if name == "HEAD" else [current or ""]
    if value is None and name != "HEAD":
        found.git("update-ref", "--no-deref", "-d", name, *expected)
    elif value and value.startswith("ref: "):
        found.git("symbolic-ref", "-m", _REFLOG, name, value.removeprefix("ref: "))
    elif value:
        found.git("update-ref", "--no-deref", "-m", _REFLOG, name, value, *expected)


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

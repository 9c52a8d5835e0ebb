"""Notes what a step does to refs, stashes and the index, by comparing them before and after.

These are compared by meaning, since git rewrites their files for no change. A "git" line holds:

    path      the git folder
    refs      name: [before, after]; an object's id, "ref: NAME", or null
    head      what HEAD was, whether or not it changed
    heads     what HEAD was in each linked worktree, by its name
    stashes   the whole list [before, after]
    index     path: [before, after], each a list of "MODE ID STAGE", with any flags after it
    losses    in words, what exists nowhere else now
    lost      the refs among those
    checkout  whether git also changed working files, which make no sense without the rest
    pack      a file of the entry with the objects that no ref holds any more
    made      if the step made the repository: its fingerprint, and the digest of its configuration

In case corral is killed before it can write that line, a "git-start" line names the earlier state.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from corral.base import diagnostics, text
from corral.base.errors import CorralError
from corral.git.readonly import NoEvidence
from corral.model.scope import Scope
from corral.timeline import repository, state
from corral.timeline.repository import Index, Refs, Repository, is_symbolic
from corral.timeline.trash import content, lines
from corral.timeline.trash.lines import Record
from corral.timeline.trash.writer import Writer


class _Blob(NamedTuple):
    """Staged content, and the id of what HEAD has at its path."""

    path: str
    oid: str
    in_head: str


class _Start:
    """What one repository held before the step changed it, as far as it is about to change."""

    def __init__(self, found: Repository) -> None:
        self.common = found._replace(git_dir=found.common_dir)
        self.refs: Refs | None = None
        self.heads: dict[str, str] = {}
        # The entry's copy of the index, and the stamp of the original.
        self.index: tuple[str, object] | None = None
        self.files: list[str] = []
        # The step made the repository, so it is looked at only once, at the end.
        self.is_new = False


class GitWatch:
    def __init__(self, scope: Scope, writer: Callable[[], Writer]) -> None:
        self._scope = scope
        self._writer = writer
        self._starts: dict[str, _Start] = {}
        self.checkout = False
        # The git folders that the step made, and that somebody else has worked in.
        self.shared: set[str] = set()
        self._records: list[Record] = []
        self._has_failed = False
        # In words, for the step's summary.
        self.losses: list[str] = []

    @property
    def changes(self) -> list[str]:
        return in_words(self._records, self._scope.workspace) + ["whatever git changed"] * self._has_failed

    @property
    def is_watching(self) -> bool:
        return any(not start.is_new for start in self._starts.values())

    def before_refs(self, git_dir: str, *, is_new: bool = False) -> None:
        start = self._start(git_dir)
        if start.refs is None:
            with suppress(NoEvidence):
                found = Repository(self._scope, git_dir)
                refs = Refs({}, []) if is_new else found.refs()
                start.heads = {os.path.basename(each.git_dir): each.head() for each in found.worktrees()}
                name = self._writer().new_name("own")
                with open(content.create(self._writer().path(name)), "wb") as file:
                    file.write(lines.encode(refs._asdict()))
                self._note_start(start, git_dir, "refs", name)
                start.refs, start.is_new = refs, is_new

    def before_index(self, git_dir: str) -> None:
        start, found = self._start(git_dir), state.at(f"{git_dir}/index")
        if start.index is None and start.refs and start.refs.refs:
            writer = self._writer()
            name = writer.new_name("own")
            if found:
                # git replaces its index and never writes into it, so a link is as good as a copy.
                with state.opened(found.file) as fd:
                    try:
                        os.link(f"/proc/self/fd/{fd}", writer.path(name), src_dir_fd=fd)
                    except OSError:
                        with open(content.create(writer.path(name)), "wb") as copy:
                            content.copy(fd, copy.fileno())
            self._note_start(start, git_dir, "index", name)
            start.index = writer.path(name), found and found.stamp

    def _start(self, git_dir: str) -> _Start:
        if git_dir not in self._starts:
            self._starts[git_dir] = _Start(Repository(self._scope, git_dir))
        return self._starts[git_dir]

    def _note_start(self, start: _Start, git_dir: str, part: str, name: str) -> None:
        self._writer().append({"type": "git-start", "path": git_dir, "part": part, "file": name})
        start.files.append(self._writer().path(name))

    def settle(self, *, at_end: bool = False) -> None:
        """Write the lines. Where that fails, the earlier state stays in the entry and serves for an undo."""
        for git_dir in [name for name, start in self._starts.items() if at_end or not start.is_new]:
            start = self._starts.pop(git_dir)
            try:
                if start.refs:
                    self._compare(Repository(self._scope, git_dir), start, start.refs)
            except (OSError, CorralError, NoEvidence) as error:
                diagnostics.note("cannot note git's changes", git_dir=git_dir, error=str(error))
                self._has_failed = True
                self.losses.append("whatever git changed")
                continue
            for path in start.files:
                with suppress(FileNotFoundError):
                    os.unlink(path)

    def _compare(self, found: Repository, start: _Start, before: Refs) -> None:
        if not found.exists:
            if start.common.exists and not start.is_new:
                self._note_removed_worktree(found, start, before)
            return
        after, index = found.refs(), {}
        if start.index and start.index[1] != ((now := state.at(f"{found.git_dir}/index")) and now.stamp):
            index = repository.index_changes(found.staged(start.index[0]), found.staged())
        refs = {
            name: [old, new]
            for name in sorted(before.refs.keys() | after.refs.keys())
            if (old := before.refs.get(name)) != (new := after.refs.get(name))
            # These say what a remote has, which a rewind does not change.
            if new is None or is_symbolic(new) or not name.startswith("refs/remotes/")
        }
        if not (refs or index or before.stashes != after.stashes):
            return
        lost = [name for name, (old, new) in refs.items() if _is_lost(found, name, old, new)]
        dropped = [stash for stash in before.stashes if stash not in after.stashes]
        head = _commit_of_head(before, start.common) if index else ""
        displaced = _uncommitted(found, {path: _displaced(*ends) for path, ends in index.items()}, head)
        losses = [*map(repository.ref_in_words, lost), *(f"stash ({message})" for _, message in dropped)]
        losses += [f"what was staged of {path}" for path in _only_staged(found, index, displaced)[:3]]
        record = _line(found) | {"refs": refs, "index": index, "lost": lost, "losses": losses}
        record |= {"stashes": [before.stashes, after.stashes], "checkout": self.checkout}
        record |= {"head": before.refs.get("HEAD"), "heads": start.heads}
        record |= self._made(found, after) if start.is_new else {}
        tips = [before.refs[name] for name in lost] + [oid for oid, _ in dropped]
        self._add(record | self._pack(found, tips, displaced, after.refs.values()))
        for worktree in found.worktrees() if start.is_new else ():
            self.note_made(worktree)

    def note_made(self, found: Repository) -> None:
        """The step has put a whole git folder in place. Raises NoEvidence, OSError or CorralError."""
        self._add(_line(found) | self._made(found, found.refs()))

    def _made(self, found: Repository, refs: Refs) -> Record:
        """No repository has an empty fingerprint, so a rewind leaves a shared one alone."""
        fingerprint = "" if found.git_dir in self.shared else repository.fingerprint(refs, found.staged())
        return {"made": [fingerprint, found.config_digest()]}

    def _note_removed_worktree(self, gone: Repository, start: _Start, before: Refs) -> None:
        """Its folder in `.git` is kept like any other, but nothing else may refer to its objects."""
        common, name, head = start.common, os.path.basename(gone.git_dir), before.refs["HEAD"]
        staged: Index = {}
        with suppress(NoEvidence):  # a part of a split index has gone with the folder
            staged = repository.by_path(common.staged(start.index[0])) if start.index else {}
        blobs = _uncommitted(common, staged, _commit_of_head(before, common))
        held = [oid for ref, oid in common.refs().refs.items() if ref != "HEAD"]
        pack = self._pack(common, [] if is_symbolic(head) else [head], blobs, held)
        self._add(_line(common) | {"losses": [f"worktree {name}"], "heads": {name: head}} | pack)

    def _add(self, record: Record) -> None:
        self._writer().append(record)
        self._records.append(record)
        self.losses += record["losses"]

    def _pack(self, found: Repository, tips: list[str], blobs: list[_Blob], held: Iterable[str]) -> Record:
        """Copy the objects that `git gc` could now remove. Failing that, they last while git keeps them."""
        if not (tips or blobs):
            return {}
        try:
            others = [f"^{oid}" for oid in held if tips and not is_symbolic(oid)]
            names = (f"{oid}\n" for oid in [*tips, *(blob.oid for blob in blobs), *others])
            pack = os.fsencode(found.feed(names, "pack-objects", "-q", "--revs", "--stdout"))
            return {"pack": self._writer().store_file(pack, "work")}
        except (NoEvidence, OSError):
            return {}


def _line(found: Repository) -> Record:
    """One that changes nothing."""
    record: Record = {"type": "git", "path": found.git_dir, "refs": {}, "index": {}, "stashes": [[], []]}
    return record | {"lost": [], "losses": [], "checkout": False}


def _is_lost(found: Repository, name: str, old: str | None, new: str | None) -> bool:
    if not old or is_symbolic(old) or name.startswith("refs/remotes/"):
        return False
    if name == "HEAD":
        return bool(
            found.git("rev-list", "-1", old, "--not", "HEAD", "--branches", "--tags", "--", ok=(0, 128))
        )
    return new is None or not found.holds(new, old)


def _commit_of_head(before: Refs, common: Repository) -> str:
    head = before.refs.get("HEAD", "")
    if len(before.refs) > 1 or not common.exists:
        head = before.refs.get(head.removeprefix("ref: "), "") if is_symbolic(head) else head
    if not is_symbolic(head):
        return head
    branch = head.removeprefix("ref: ")
    return common.git("rev-parse", "-q", "--verify", "--end-of-options", branch, ok=(0, 1, 128)).strip()


def _displaced(old: list[str], new: list[str]) -> list[str]:
    """A path's entries whose content it no longer has."""
    return [entry for entry in old if entry.split(" ")[1] not in repository.objects_of(new)]


def _uncommitted(found: Repository, index: Index, head: str) -> list[_Blob]:
    """The content of these entries that the commit does not have at the same path."""
    named = [(path, oid) for path, entries in index.items() for oid in repository.objects_of(entries)]
    paths = [path for path, _ in named if "\n" not in path]
    committed = dict(zip(paths, found.look_up([f"{head or 'HEAD'}:{path}" for path in paths]), strict=True))
    return [_Blob(path, oid, committed.get(path, "")) for path, oid in named if oid != committed.get(path)]


def _only_staged(found: Repository, index: dict[str, list[list[str]]], displaced: list[_Blob]) -> list[str]:
    """The paths whose staged content has left the index, and is neither committed nor in the file."""
    still_staged = set(repository.objects_of(entry for _, new in index.values() for entry in new))
    top = found.working_tree if displaced else ""
    lost = []
    for path, blob, in_head in displaced:
        old, new = index[path]
        if len(old) == 1 and blob not in still_staged:
            file = state.at(f"{top}/{path}")
            working = state.digest(file) if file else ""
            is_added_again = repository.objects_of(new) == [working] and working != in_head
            lost += [path] if working != blob and not is_added_again else []
    return lost


def in_words(records: Iterable[Record], workspace: str) -> list[str]:
    """What some "git" lines, oldest first, changed in all."""
    refs: dict[tuple[str, str], list[Any]] = {}
    index: dict[tuple[str, str], list[Any]] = {}
    stashes: Counter[tuple[str, str]] = Counter()
    words = []
    for record in records:
        for table, part in ((refs, "refs"), (index, "index")):
            for name, (old, new) in record[part].items():
                table.setdefault((record["path"], name), [old, new])[1] = new
        stashes.subtract(map(tuple, record["stashes"][0]))
        stashes.update(map(tuple, record["stashes"][1]))
        words += [
            f"{loss} removed" for loss in record["losses"] if "head" not in record and not record["checkout"]
        ]
    for (git_dir, name), (old, new) in refs.items():
        where = repository.where(git_dir, workspace)
        if name == "HEAD" and old is None:
            words.append(f"{where or 'repository'} created")
            continue
        change = "created" if old is None else "deleted" if new is None else f"{place(old)} -> {place(new)}"
        words += (
            [f"{repository.ref_in_words(name)} {change}" + (where and f" in {where}")] if old != new else []
        )
    words += [
        f"stash ({message}) {'created' if n > 0 else 'dropped'}" for (_, message), n in stashes.items() if n
    ]
    staged = sum(old != new for old, new in index.values())
    return words + ([f"{text.count(staged, 'path')} in the index"] if staged else [])


def place(value: str) -> str:
    return value.removeprefix("ref: ").removeprefix("refs/heads/") if is_symbolic(value) else value[:7]

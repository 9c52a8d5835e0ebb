"""Puts back the branches, tags, stashes and staged files of a journal's "git" line."""

import os
import tempfile
from collections.abc import Iterator

from corral.git.readonly import NoEvidence
from corral.model.scope import Scope
from corral.store.trash import Backup, lines
from corral.store.trash.journal import Record, Story
from corral.undo import refs
from corral.undo.refs import Checkout, State
from corral.undo.restore import Step, Wish

_REFLOG = "corral undo"


def steps(story: Story, record: Record, wish: Wish, scope: Scope, backup: Backup) -> Iterator[Step]:
    checkout = Checkout(scope, record["root"], record["git_dir"])
    try:
        if link := _planted_link(checkout):
            yield Step("failed", checkout.git_dir, why=f"git would write through the symlink {link}")
            return
        if record["type"] == "git-start":
            record = _as_git_line(story, record, checkout)
        before = checkout.state(with_index=bool(record["index"]))
        start = None if wish.rehearse else refs.Start(backup, checkout, before)
        if "pack" in record and not wish.rehearse:
            _unpack(checkout, record, f"{story.entry.folder}/{record['pack']}")
        try:
            yield from _restore_refs(checkout, record, before, wish, story.entry.id)
            yield from _restore_stashes(checkout, record, before, wish)
            if not _head_moved_on(record, before) or wish.force:
                yield from _restore_index(checkout, record, before, wish, story.entry.folder)
        finally:
            if start:
                start.settle(undo=True)
    except (NoEvidence, OSError) as error:
        why = f"git {error}" if isinstance(error, NoEvidence) else str(error.strerror)
        yield Step("failed", checkout.git_dir, why=f"{why}; `git reflog` may still know what was lost")


def _unpack(checkout: Checkout, record: Record, pack: str) -> None:
    try:
        checkout.git("unpack-objects", "-q", stdin=pack)
    except NoEvidence as error:
        # The pack is needed only once git has dropped what it holds.
        tips = [old for name, (old, _) in record["refs"].items() if old and name != "HEAD"]
        tips += [oid for oid, _ in record["dropped"]] + refs.staged_objects(record["index"])
        try:
            checkout.git("rev-list", "--objects", "--quiet", *tips, "--not", "--all")
        except NoEvidence:
            raise OSError(0, f"the trash's copy is damaged, or does not fit: git {error}") from None


def _as_git_line(story: Story, start: Record, checkout: Checkout) -> Record:
    """The line that a killed corral did not get to write. Times tell the command's work from newer work."""
    stored = lines.first_of(f"{story.entry.folder}/{start['file']}")
    if stored is None:
        raise OSError(0, "the trash's copy is damaged")
    before = State(**stored)
    now, common = checkout.state(with_index=before.staged is not None), checkout.common_dir()

    def is_the_commands(*names: str) -> bool:
        found = (path for path in names if os.path.exists(path))
        return os.stat(next(found, checkout.git_dir)).st_mtime_ns <= story.last_moment_ns()

    changed = {}
    for name, old in before.refs.items():
        current = now.refs.get(name)
        if current != old:
            top = checkout.git_dir if name == "HEAD" else common
            ours = is_the_commands(f"{top}/{name}", f"{top}/packed-refs")
            changed[name] = [old, current if ours else None]
    index = refs.index_changes(before.staged or {}, now.staged or {})
    return {
        "refs": changed,
        "dropped": before.stashes,
        "stored": [],
        "index": index if is_the_commands(f"{checkout.git_dir}/index") else {},
    }


def _planted_link(checkout: Checkout) -> str | None:
    """A symlink on the way to anything that git is about to write."""
    if os.path.realpath(checkout.git_dir) != checkout.git_dir:
        return checkout.git_dir
    for top in {checkout.git_dir, checkout.common_dir()}:
        places = [f"{top}/{name}" for name in ("index", "packed-refs", "objects", "refs", "logs", "reftable")]
        places += [f"{top}/objects/{number:02x}" for number in range(256)]
        for name in ("refs", "logs"):
            places += [
                f"{at}/{name}" for at, folders, files in os.walk(f"{top}/{name}") for name in folders + files
            ]
        for path in filter(os.path.islink, places):
            return path
    return None


def _head_moved_on(record: Record, now: State) -> bool:
    """Whether the checkout is at another commit than the command left, or found."""
    head = now.refs.get("HEAD", "")
    watched = (name for name in ("HEAD", head.removeprefix("ref: ")) if name in record["refs"])
    return any(now.refs.get(name) not in record["refs"][name] for name in watched)


def _restore_refs(
    checkout: Checkout, record: Record, now: State, wish: Wish, entry_id: str
) -> Iterator[Step]:
    # HEAD last: the branch that it names may be among the others.
    for name in sorted(record["refs"], key=lambda name: name == "HEAD"):
        (old, left), current = record["refs"][name], now.refs.get(name)
        words = refs.ref_in_words(name)
        if current == old:
            continue
        if wish.force or not (
            current not in (left, None) or (name == "HEAD" and _head_moved_on(record, now))
        ):
            if not wish.rehearse:
                _set(checkout, name, old, current)
            yield Step("restored" if old else "removed", words, why=_where(old))
        elif old and name != "HEAD" and not (current and checkout.holds(current, old)):
            beside = f"{name}-before-{entry_id}"
            if not wish.rehearse and beside not in now.refs:
                _set(checkout, beside, old, None)
            yield Step("newer", words, refs.ref_in_words(beside))
        else:
            yield Step("newer", words)


def _where(value: str | None) -> str:
    if value and value.startswith("ref: "):
        return f"on {refs.ref_in_words(value.removeprefix('ref: '))}"
    return f"at {value[:7]}" if value else ""


def _set(checkout: Checkout, name: str, value: str | None, current: str | None) -> None:
    # With the current value named, git refuses if the ref has changed meanwhile.
    expected = [] if name == "HEAD" else [current or ""]
    if value is None:
        checkout.git("update-ref", "--no-deref", "-d", name, *expected)
    elif value.startswith("ref: "):
        checkout.git("symbolic-ref", "-m", _REFLOG, name, value.removeprefix("ref: "))
    else:
        checkout.git("update-ref", "--no-deref", "-m", _REFLOG, name, value, *expected)


def _restore_stashes(checkout: Checkout, record: Record, now: State, wish: Wish) -> Iterator[Step]:
    for position, stash in reversed(list(enumerate(now.stashes))):
        if stash in record["stored"]:
            if not wish.rehearse and len(checkout.stashes()) == 1:
                checkout.git("update-ref", "-d", "refs/stash")
            elif not wish.rehearse:
                checkout.git("reflog", "delete", "--updateref", "--rewrite", f"refs/stash@{{{position}}}")
            yield Step("removed", f"stash ({stash[1]})")
    for oid, message in reversed(record["dropped"]):
        if [oid, message] not in now.stashes:
            if not wish.rehearse:
                _forget_unlisted_stash(checkout, oid)
                checkout.git("update-ref", "--create-reflog", "-m", message, "refs/stash", oid)
            yield Step("restored", f"stash ({message})")


def _forget_unlisted_stash(checkout: Checkout, oid: str) -> None:
    """A `git stash drop` that was killed half-way leaves the ref, and setting it again would list nothing."""
    top = checkout.git("rev-parse", "-q", "--verify", "refs/stash", ok=(0, 1)).strip()
    if top == oid and not checkout.stashes():
        checkout.git("update-ref", "-d", "refs/stash", oid)


def _restore_index(checkout: Checkout, record: Record, now: State, wish: Wish, folder: str) -> Iterator[Step]:
    """Stage again what was staged, for each path that nobody has staged since."""
    staged = now.staged or {}
    updates, paths = [], 0
    for path, (old, left) in record["index"].items():
        current = staged.get(path, [])
        if current != old and (current == left or wish.force):
            paths += 1
            updates += [f"0 {'0' * len(current[0].split()[1])} 0\t{path}\0"] if current else []
            updates += [f"{entry}\t{path}\0" for entry in old]
    if paths and not wish.rehearse:
        with tempfile.NamedTemporaryFile(dir=folder) as file:
            file.write(os.fsencode("".join(updates)))
            file.flush()
            checkout.git("update-index", "-z", "--index-info", stdin=file.name)
    if paths:
        yield Step("restored", "git's index")

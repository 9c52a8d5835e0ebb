"""Puts one entry's files back.

Each step asks what a path should hold, and does nothing if it already does. Whatever is in the way
goes into the trash first, and a file arrives by one rename. So an undo that is killed has lost
nothing, and finishes when it is run again.
"""

import errno
import hashlib
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from corral.base.locations import inside
from corral.store.trash import Backup, CannotKeep, content
from corral.store.trash.journal import Record, Story
from corral.undo import disk
from corral.undo.disk import Spot


class Step(NamedTuple):
    """One line of an undo's report. `other` is a path that completes it."""

    what: Literal["restored", "moved back", "removed", "set aside", "newer", "failed"]
    name: str
    other: str = ""
    why: str = ""

    @property
    def fell_short(self) -> bool:
        return self.what in ("newer", "failed")


class Wish(NamedTuple):
    # Absolute. Without any, everything comes back.
    paths: tuple[str, ...] = ()
    # Send newer work to the trash instead of leaving it in place.
    force: bool = False
    # Only tell.
    rehearse: bool = False

    def covers(self, path: str | None) -> bool:
        return not self.paths or any(inside(path or "", wanted) for wanted in self.paths)


class Restorer:
    """`backup` receives what the undo displaces. `resumed`: an earlier try was cut short."""

    def __init__(self, story: Story, wish: Wish, backup: Backup, *, resumed: bool = False) -> None:
        self._story, self._wish, self._backup, self._resumed = story, wish, backup, resumed
        self._left = {(left["size"], left["mtime"]) for left in story.left if "size" in left}
        self._expected = {left["path"]: left["sha256"] for left in story.left if "path" in left}
        self._finished = story.entry.has("summary")
        self._left_modes = {left["inode"]: left["mode"] for left in story.left if "mode" in left}
        self._last_moment = story.last_moment_ns()
        self._linked = {_identity(kept) for kept in story.kept.values() if kept["links"] > 1}
        self._first_names: dict[tuple[int, ...], str] = {}
        # These get their modes and times last, when nothing more is put in them.
        self._new_folders: set[str] = set()
        self._vacated: set[str] = set()
        # Told apart beforehand, since moving something out of a folder changes its time.
        places = {move[end] for move in story.moves for end in ("path", "to")} | story.kept.keys()
        self._left_folders = {
            status.st_ino
            for status in filter(None, map(_status_if_reachable, places if story.moves else ()))
            if stat.S_ISDIR(status.st_mode) and (status.st_size, status.st_mtime_ns) in self._left
        }

    def steps(self) -> Iterator[Step]:
        story, covers = self._story, self._wish.covers
        for path in sorted(filter(covers, set(story.added)), reverse=True):
            yield from _attempt(path, partial(self._remove, path))
        for move in reversed(self._moves()):
            yield from _attempt(move["path"], partial(self._move_back, move))
        # A folder that was closed opens first, and one that was opened closes last.
        modes = sorted(filter(covers, story.modes))
        closing = [path for path in modes if _is_closed_folder(story.modes[path]["mode"])]
        for path in sorted(set(modes).difference(closing)):
            yield from _attempt(path, partial(self._restore_mode, path))
        for path in sorted(filter(covers, story.kept), key=lambda path: path.split("/")):
            restore = self._restore_folder if stat.S_ISDIR(story.kept[path]["mode"]) else self._restore_file
            yield from _attempt(path, partial(restore, path, story.kept[path]))
        for path in sorted(self._new_folders, reverse=True):
            yield from _attempt(path, partial(self._finish_folder, path))
        for path in reversed(closing):
            yield from _attempt(path, partial(self._restore_mode, path))

    def _is_the_commands(self, path: str, status: os.stat_result) -> bool:
        """Whether the thing at `path` is as the command left it, and so nobody's newer work."""
        if self._wish.force or (status.st_size, status.st_mtime_ns) in self._left:
            return True
        if stat.S_ISDIR(status.st_mode) and status.st_ino in self._left_folders:
            return True
        if self._expected.get(path) and stat.S_ISREG(status.st_mode):
            with disk.spot(path) as spot, spot.open(os.O_RDONLY) as fd, open(fd, "rb", closefd=False) as file:
                return bool(hashlib.file_digest(file, "sha256").hexdigest() == self._expected[path])
        unnoted = not self._finished or path in self._expected
        return unnoted and status.st_ctime_ns <= self._last_moment

    def _status(self, path: str) -> os.stat_result | None:
        return None if path in self._vacated else disk.status_of(path)

    def _remove(self, path: str) -> Iterator[Step]:
        """Take away what an undo had added."""
        status = self._status(path)
        if status is None:
            return
        is_folder = stat.S_ISDIR(status.st_mode)
        if not is_folder and not self._is_the_commands(path, status):
            yield Step("newer", path)
        elif self._wish.rehearse:
            self._vacated.add(path)
            yield Step("removed", path)
        else:
            with disk.spot(path) as spot:
                self._backup.keep(path, "delete")
                if not is_folder:
                    spot.unlink()
                if not is_folder or spot.remove_if_empty():
                    yield Step("removed", path)

    def _moves(self) -> list[Record]:
        """The renames to reverse. A folder of the command's own counts once something else is in it."""
        chosen: list[Record] = []
        for move in self._story.moves:
            if move["own"]:
                wanted = any(inside(earlier["to"], move["path"]) for earlier in chosen)
            else:
                wanted = self._wish.covers(move["origin"]) or self._wish.covers(move["to"])
            chosen += [move] if wanted else []
        return chosen

    def _move_back(self, move: Record) -> Iterator[Step]:
        old, new = move["path"], move["to"]
        status = self._status(new)
        if status is None or stat.S_IFMT(status.st_mode) != stat.S_IFMT(move["mode"]):
            return
        is_folder = stat.S_ISDIR(status.st_mode)
        alike = not is_folder and (status.st_size, status.st_mtime_ns) == (move["size"], move["mtime"])
        if status.st_ino != move["inode"] and not alike:
            return
        occupant = self._status(old)
        if not is_folder and not self._is_the_commands(new, status):
            yield Step("newer", new)
        elif occupant and not self._is_the_commands(old, occupant):
            yield Step("newer", old, new)
        elif self._wish.rehearse:
            self._vacated = (self._vacated | {new}) - {old}
            yield Step("moved back", old, new)
        else:
            with disk.spot(new) as source, disk.spot(old, self._make_folder) as target:
                yield from self._clear(old, target, occupant, unlink=is_folder)
                self._backup.moved(new, old)
                source.rename(target)
            yield Step("moved back", old, new)

    def _clear(self, path: str, spot: Spot, seen: os.stat_result | None, *, unlink: bool) -> Iterator[Step]:
        """Save what is at `path` and get it out of a rename's way. A file goes only if `unlink`."""
        now = spot.status()
        if now is None:
            return
        if seen is None or (now.st_ino, now.st_mtime_ns) != (seen.st_ino, seen.st_mtime_ns):
            raise OSError(errno.EAGAIN, "it changed during the undo")
        self._backup.keep(path, "replace")
        if not stat.S_ISDIR(now.st_mode):
            if unlink:
                spot.unlink()
        elif not spot.remove_if_empty():
            aside = self._name_beside(path, "after")
            self._backup.moved(path, aside)
            spot.rename(spot._replace(name=os.path.basename(aside)))
            yield Step("set aside", path, aside)

    def _name_beside(self, path: str, word: str) -> str:
        folder, name = os.path.split(path)
        stem = os.fsdecode(os.fsencode(name)[:200])
        return f"{folder}/{stem}.{word}-{self._story.entry.id}"

    def _make_folder(self, spot: Spot, path: str) -> None:
        known = path in self._story.folders or path in self._story.kept
        if occupant := spot.status():
            if path not in self._story.kept or not self._is_the_commands(path, occupant):
                return
            self._backup.keep(path, "replace")
            spot.unlink()
        self._backup.note({"type": "added", "path": path})
        os.mkdir(spot.name, 0o700 if known else 0o777, dir_fd=spot.folder)
        if known:
            self._new_folders.add(path)

    def _restore_folder(self, path: str, kept: Record) -> Iterator[Step]:
        status = self._status(path)
        ours = status is None or self._is_the_commands(path, status)
        if status and stat.S_ISDIR(status.st_mode):
            if not self._wish.rehearse and (self._resumed or (ours and status.st_ino != kept["inode"])):
                self._new_folders.add(path)
            return
        if not ours:
            yield Step("newer", path)
            return
        if not self._wish.rehearse:
            with disk.spot(path, self._make_folder) as spot:
                self._make_folder(spot, path)
        yield Step("restored", path + "/")

    def _finish_folder(self, path: str) -> Iterator[Step]:
        with disk.spot(path) as spot:
            spot.set_attributes(self._story.folders.get(path) or self._story.kept[path])
        yield from ()

    def _restore_mode(self, path: str) -> Iterator[Step]:
        first, status = self._story.modes[path], self._status(path)
        if status is None or status.st_mode == first["mode"]:
            return
        as_left = status.st_mode == self._left_modes.get(first["inode"], status.st_mode)
        if stat.S_IFMT(status.st_mode) != stat.S_IFMT(first["mode"]) or not (as_left or self._wish.force):
            yield Step("newer", path)
            return
        if not self._wish.rehearse:
            with disk.spot(path) as spot:
                self._backup.keep_mode(path)
                spot.set_mode(first["mode"])
        yield Step("restored", path, why=f"mode {stat.S_IMODE(first['mode']):o}")

    def _restore_file(self, path: str, kept: Record) -> Iterator[Step]:
        status = self._status(path)
        if status and self._holds(path, status, kept):
            return
        # Other names of the file show the damage too, and a rename would mend only this one.
        shared = (
            status is not None and status.st_ino == kept["inode"] and min(status.st_nlink, kept["links"]) > 1
        )
        if status and not self._is_the_commands(path, status) and not (shared and self._resumed):
            beside = self._name_beside(path, "before")
            if not self._wish.rehearse and disk.status_of(beside) is None:
                yield from self._put(beside, kept, None)
            yield Step("newer", path, beside)
            return
        if not self._wish.rehearse:
            if shared and stat.S_ISREG(kept["mode"]):
                self._rewrite(path, kept)
            else:
                yield from self._put(path, kept, status)
        yield Step("restored", path)

    def _holds(self, path: str, status: os.stat_result, kept: Record) -> bool:
        if (status.st_mode, status.st_size, status.st_mtime_ns) != (
            kept["mode"],
            kept["size"],
            kept["mtime"],
        ):
            return False
        with disk.spot(path) as spot:
            if not stat.S_ISREG(status.st_mode):
                return "target" not in kept or spot.target() == kept["target"]
            with spot.open(os.O_RDONLY) as fd, tempfile.TemporaryFile(dir=self._story.entry.folder) as copy:
                self._story.write_content(kept, copy.fileno())
                return content.same_bytes(fd, copy.fileno())

    def _rewrite(self, path: str, kept: Record) -> None:
        self._backup.keep(path, "truncate")
        with disk.spot(path) as spot, spot.open(os.O_WRONLY) as fd:
            os.ftruncate(fd, 0)
            self._story.write_content(kept, fd)
            spot.set_attributes(kept)

    def _put(self, path: str, kept: Record, occupant: os.stat_result | None) -> Iterator[Step]:
        with disk.spot(path, self._make_folder) as spot:
            # The same name on every try, so that the next clears away what a killed one left.
            draft = spot._replace(name=f".corral-undo-{self._story.entry.id}")
            draft.unlink()
            try:
                self._write(draft, kept)
                yield from self._clear(path, spot, occupant, unlink=False)
                if occupant is None or stat.S_ISDIR(occupant.st_mode):
                    self._backup.note({"type": "added", "path": path})
                draft.rename(spot)
            except BaseException:
                draft.unlink()
                raise
        if _identity(kept) in self._linked:
            self._first_names.setdefault(_identity(kept), path)

    def _write(self, draft: Spot, kept: Record) -> None:
        if first := self._first_names.get(_identity(kept)):
            with suppress(OSError), disk.spot(first) as other:
                folders = {"src_dir_fd": other.folder, "dst_dir_fd": draft.folder}
                os.link(other.name, draft.name, **folders, follow_symlinks=False)
                return
        if stat.S_ISLNK(kept["mode"]):
            os.symlink(kept["target"], draft.name, dir_fd=draft.folder)
        elif stat.S_ISFIFO(kept["mode"]):
            os.mkfifo(draft.name, dir_fd=draft.folder)
        else:
            with draft.open(os.O_WRONLY | os.O_CREAT | os.O_EXCL) as fd:
                self._story.write_content(kept, fd)
        draft.set_attributes(kept)


def _status_if_reachable(path: str) -> os.stat_result | None:
    with suppress(PermissionError):
        return disk.status_of(path)
    return None


def _is_closed_folder(mode: int) -> bool:
    return stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU


def _identity(kept: Record) -> tuple[int, ...]:
    return kept["inode"], kept["size"], kept["mtime"]


def _attempt(path: str, action: Callable[[], Iterator[Step]]) -> Iterator[Step]:
    """One path's failure does not keep the others from coming back."""
    try:
        yield from action()
    except OSError as error:
        yield Step("failed", path, why=error.strerror or str(error))
    except CannotKeep as error:
        yield Step("failed", path, why=f"what is there now would be lost: {error.why}")

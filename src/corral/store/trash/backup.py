"""Saves what one command is about to lose."""

import os
import stat
from collections.abc import Iterator
from threading import RLock
from typing import Literal, NamedTuple

from corral.base import diagnostics, locations
from corral.base.errors import CorralError
from corral.model.policy import Trash
from corral.store.trash import content, journal, layout, lines
from corral.store.trash.journal import Record, describe
from corral.store.trash.writer import CannotKeep, Writer

How = Literal["delete", "replace", "truncate", "edit"]
_Known = Literal["made", "kept", "folder", "mode"]

# Forgetting a path costs a needless copy and nothing else: the journal's first line on it wins.
_REMEMBERED = 20_000
_UNCONFIRMED_MOVES = 8
_NAMES_IN_SUMMARY = 3

# How many entries each run has had in this process: a wrapped agent has one for each command.
_entries_of_run: dict[str, int] = {}


class _Move(NamedTuple):
    old: str
    new: str
    status: os.stat_result

    def line(self, kind: str, *, own: bool) -> Record:
        return {"type": kind, "path": self.old, "to": self.new, "own": own, **describe(self.status)}


def _status_if_reachable(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _has_inode(path: str, inode: int) -> bool:
    status = _status_if_reachable(path)
    return status is not None and status.st_ino == inode


class Backup:
    """Call it before each syscall, with the host's absolute path, free of symlinked folders.

    It touches no file until there is something to keep, and any thread may call it.
    """

    def __init__(self, run_id: str, command: str, workspace: str, limits: Trash, *, undoes: str = "") -> None:
        self._header = {"id": run_id, "command": command, "workspace": workspace}
        if undoes:
            self._header["undoes"] = undoes
        self._limits = limits
        self._lock = RLock()
        self._writer: Writer | None = None
        self._known: dict[str, _Known] = {}
        self._unconfirmed: list[_Move] = []
        # Renames lose nothing, so they alone open no entry.
        self._unwritten: list[Record] = []
        self._expected: set[str] = set()
        # By inode: the times that a file had before the command set others.
        self._times: dict[int, Record] = {}
        self._git_losses: list[str] = []
        # Whether the open entry holds a file.
        self.used = False

    def keep(self, path: str, how: How) -> None:
        """Save a file, symlink or folder (without what is in it). Raises CannotKeep."""
        with self._lock:
            try:
                if self._unconfirmed:
                    self._confirm_moves()
                self._keep(path, how)
            except (OSError, CorralError) as error:
                raise CannotKeep.after(error) from None

    def keep_mode(self, path: str) -> str | None:
        """The command is about to try a chmod. Returns why that could not be undone, if so."""
        with self._lock:
            self._confirm_moves()
            if self._known.get(path) in (None, "folder") and (status := _status_if_reachable(path)):
                try:
                    self.note({"type": "mode", "path": path, **describe(status)})
                except (OSError, CorralError) as error:
                    return CannotKeep.after(error).why
                self._remember(path, "mode")
            return None

    def note_times(self, path: str) -> None:
        """The command is about to set a file's times. Should it then be lost, it comes back with these."""
        with self._lock:
            status = _status_if_reachable(path)
            if status and self._known.get(path) != "kept" and len(self._times) < _REMEMBERED:
                times = {"atime": status.st_atime_ns, "mtime": status.st_mtime_ns}
                self._times.setdefault(status.st_ino, times)

    def keep_tree(self, path: str) -> None:
        """Copy all of a file or folder, which may go on being written."""
        self.keep(path, "truncate")
        if not os.path.islink(path):
            for folder, folders, files in os.walk(path):
                for name in folders + files:
                    self.keep(f"{folder}/{name}", "truncate")

    def made(self, path: str) -> None:
        """The command is about to create `path`, which does not exist. It need never be kept."""
        with self._lock:
            if self._unconfirmed:
                self._confirm_moves()
            self._remember(path, "made")

    def forget(self, path: str) -> None:
        """Somebody else has changed a file that the command made, so it is to be kept after all."""
        with self._lock:
            if self._known.get(path) == "made":
                del self._known[path]

    def moved(self, old: str, new: str) -> None:
        """The command is about to try a rename. Keep `new` first, if it exists."""
        with self._lock:
            self._confirm_moves()
            status = _status_if_reachable(old)
            if status is None or old == new:
                return
            others = [move for move in self._unconfirmed if (move.old, move.new) != (old, new)]
            self._unconfirmed = [*others[1 - _UNCONFIRMED_MOVES :], _Move(old, new, status)]
            # Were corral killed now, an undo would take the file for the command's version of `new`.
            if self._writer and self._known.get(old) != "made":
                self._try_to_append(self._unconfirmed[-1].line("moving", own=False))

    def expect(self, path: str, data: bytes | None) -> None:
        """A kept file or tree changes only after `close`, as with an agent's tool: to `data`, if known."""
        with self._lock:
            if self._writer:
                self._expected.add(path)
                digest = None if data is None else locations.sha256(data)
                self._try_to_append({"type": "left", "path": path, "sha256": digest})

    def writer(self) -> Writer:
        """The open entry, for records of other kinds than files."""
        with self._lock:
            if self._writer is None:
                run_id = self._header["id"]
                number = _entries_of_run[run_id] = _entries_of_run.get(run_id, 0) + 1
                entry_id = run_id if number == 1 else f"{run_id}.{number}"
                self._writer = Writer(self._header | {"id": entry_id}, self._limits)
            for record in self._unwritten:
                self._writer.append(record)
            self._unwritten.clear()
            return self._writer

    def note(self, record: Record) -> None:
        with self._lock:
            # First, so that the entry stays even if the disk has no room for this line.
            self._git_losses += record.get("losses", ())
            self.writer().append(record)
            self.used = self.used or record["type"] == "added"

    def close(self, *, refused: bool = False) -> str | None:
        """Finish the entry, and return its id if something was lost. Further use starts another."""
        with self._lock:
            self._confirm_moves()
            if refused and self._unwritten:
                self._try_to_append()
            writer = self._writer
            try:
                return self._seal(self.writer(), refused) if writer else None
            except (OSError, CannotKeep, CorralError) as error:
                # The journal alone is enough for an undo.
                diagnostics.note("cannot finish the trash's entry", error=str(error))
                return writer.entry.id if writer else None
            finally:
                if writer:
                    writer.release()
                self._writer, self._unwritten, self._git_losses, self._expected = None, [], [], set()
                self.used = False
                self._times.clear()
                self._known = {path: "made" for path, known in self._known.items() if known == "made"}

    def _keep(self, path: str, how: How) -> None:
        known = self._known.get(path)
        if known == "made":
            if how == "delete":
                del self._known[path]
            return
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return
        if self._writer and status.st_nlink > 1:
            self._writer.unshare(status.st_ino)
        if known == "kept":
            return
        record = {"type": "kept", "path": path, "how": how, **describe(status)}
        if self._times:
            record |= self._times.pop(status.st_ino, {})
        if stat.S_ISREG(status.st_mode):
            record |= self._store(path, status, how)
        elif stat.S_ISLNK(status.st_mode):
            record["target"] = os.readlink(path)
        elif not (stat.S_ISDIR(status.st_mode) or stat.S_ISFIFO(status.st_mode)):
            return
        writer = self.writer()
        folder = path.rpartition("/")[0]
        if folder and self._known.get(folder) in (None, "mode"):
            writer.append({"type": "folder", "path": folder, **describe(os.lstat(folder))})
            self._remember(folder, "folder")
        writer.append(record)
        self._remember(path, "kept")
        self.used = True

    def _store(self, path: str, status: os.stat_result, how: How) -> Record:
        try:
            fd, readable = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), True
        except PermissionError:
            if how not in ("delete", "replace") or status.st_nlink > 1:
                raise
            fd, readable = os.open(path, os.O_PATH | os.O_NOFOLLOW), False
        try:
            # Through a folder swapped for a symlink, an undo could later hand out a hidden file.
            if os.readlink(f"/proc/self/fd/{fd}").casefold() != path.casefold():
                raise CannotKeep("it moved while it was being copied to the trash")
            where = self.writer().store(fd, status, path, how) if readable else self.writer().link(fd, status)
            if where is None:
                raise CannotKeep("it cannot be read")
            return where
        finally:
            os.close(fd)

    def _remember(self, path: str, known: _Known) -> None:
        if len(self._known) >= _REMEMBERED:
            self._known.clear()
        self._known[path] = known

    def _confirm_moves(self) -> None:
        """Renames are announced before they run, and many fail: `mv` first tries without replacing."""
        waiting = []
        for move in self._unconfirmed:
            if _has_inode(move.old, move.status.st_ino):
                waiting.append(move)
            elif _has_inode(move.new, move.status.st_ino):
                self._follow(move)
        self._unconfirmed = waiting

    def _follow(self, move: _Move) -> None:
        old, new = move.old, move.new
        known = self._known.pop(old, None)
        self._known.pop(new, None)
        if stat.S_ISDIR(move.status.st_mode):
            journal.move_keys(self._known, old, new)
        if known:
            self._known[new] = known
        # A folder of the command's own may hold files that are not.
        if known != "made" or stat.S_ISDIR(move.status.st_mode):
            self._unwritten.append(move.line("moved", own=known == "made"))
            if self._writer or len(self._unwritten) >= _REMEMBERED:
                self._try_to_append()

    def _try_to_append(self, *records: Record) -> None:
        self._unwritten += records
        try:
            self.writer()
        except (OSError, CorralError) as error:
            self._unwritten.clear()
            diagnostics.note("cannot write to the trash", error=str(error))

    def _seal(self, writer: Writer, refused: bool) -> str | None:
        """Note how the command left things, so that an undo can tell its work from newer work."""
        files, added = 0, False
        names: list[str] = []
        chmodded: set[str] = set()
        moved: dict[str, None] = {}
        for record, place in _final_places(writer.entry):
            status = _status_if_reachable(place)
            added = added or record["type"] == "added"
            is_expected = any(locations.inside(place, path) for path in self._expected)
            if status is not None and record["type"] == "mode":
                writer.append({"type": "left", "inode": record["inode"], "mode": status.st_mode})
            elif status is not None and not is_expected:
                writer.append({"type": "left", "size": status.st_size, "mtime": status.st_mtime_ns})
            if record["type"] == "moved" and not record["own"]:
                moved[record["path"]] = None
            if record["type"] not in ("kept", "mode"):
                continue
            if is_expected or _changed(record, place, status):
                if record["path"] not in chmodded:
                    files += 1
                    names += [record["path"]] if len(names) < _NAMES_IN_SUMMARY else []
                if record["type"] == "mode":
                    chmodded.add(record["path"])
            else:
                same = {"type": "unchanged", "of": record["type"], "path": place, "ctime": record["ctime"]}
                writer.append(same)
        if refused and not files:
            # A command that moved files aside, and then could not delete them, has left them astray.
            files, names = len(moved), list(moved)[:_NAMES_IN_SUMMARY]
        lost = bool(files or added or self._git_losses)
        if not lost and not writer.holds_copy:
            layout.remove(writer.entry)
            return None
        writer.unshare_all()
        losses = {"lost": lost, "files": files, "names": names, "git": self._git_losses}
        summary = lines.encode(losses | {"journal": writer.journal_size})
        locations.write_whole(writer.path("summary"), summary)
        layout.account(writer.entry, writer.size + len(summary), self._limits)
        return writer.entry.id if lost else None


def _final_places(entry: layout.Entry) -> Iterator[tuple[Record, str]]:
    """Every place that the journal names, both as named and after its folders' later renames."""
    renames: dict[str, list[tuple[int, str]]] = {}
    moves = (record for record in journal.records(entry, b'"moved"') if record.get("type") == "moved")
    for number, move in enumerate(moves, 1):
        if stat.S_ISDIR(move["mode"]):
            renames.setdefault(move["path"], []).append((number, move["to"]))
    passed = 0
    for record in journal.records(entry):
        passed += record.get("type") == "moved"
        if record.get("type") in ("kept", "mode", "moved", "added"):
            for named in filter(None, (record["path"], record.get("to"))):
                place = _carried(named, passed, renames) if renames else named
                yield record, place
                if place != named:
                    yield {"type": "vacated"}, named


def _carried(path: str, since: int, renames: dict[str, list[tuple[int, str]]]) -> str:
    """Where the renames after the first `since` took `path`."""
    while True:
        ends = [at for at, char in enumerate(path + "/") if char == "/"]
        later = [(n, to + path[at:]) for at in ends for n, to in renames.get(path[:at], ()) if n > since]
        if not later:
            return path
        since, path = min(later)


def _changed(kept: Record, path: str, status: os.stat_result | None) -> bool:
    """False where the syscall failed, or a file was opened for writing and only read."""
    if status is None or (status.st_ino, status.st_mode) != (kept["inode"], kept["mode"]):
        return True
    if stat.S_ISDIR(status.st_mode) or kept["type"] == "mode":
        return False
    if (status.st_size, status.st_mtime_ns) != (kept["size"], kept["mtime"]):
        return True
    if not stat.S_ISREG(status.st_mode):
        return bool(status.st_ctime_ns != kept["ctime"])
    # A command can set the other times back. The trash's own link changes this one too.
    if status.st_ctime_ns != kept["ctime"]:
        return not (
            kept["how"] in ("delete", "replace") and "file" in kept and status.st_nlink > kept["links"]
        )
    if kept["how"] in ("delete", "replace"):
        return False
    fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        return content.may_have_writers(fd)
    finally:
        os.close(fd)

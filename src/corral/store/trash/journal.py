"""An entry's journal: what each line means, and the story that the lines tell together.

The first line is {"format", "id", "command", "workspace", "began"}, and "undoes" for an undo. Each
later line has a "type":

    kept       "path" as it was before a syscall ("how"), with its content under "at" (in the pack),
               "file" (and perhaps "delta"), or "target" (a symlink's)
    folder     the mode and times of a folder, before the first deletion in it changed them
    mode       the mode of "path" before a chmod
    moving     a rename that is about to be tried. It counts only if corral was killed before the next line
    moved      a rename from "path" to "to", known to have succeeded
    added      an undo put something at "path", where nothing was
    left       the "size" and "mtime", the "sha256", or the "mode" of something as the command left it
    unchanged  the file kept at "path" with that "ctime" was not changed after all
    git-start  the "file" that holds a repository's state before git ran. It goes once git's line is written
    git        the refs, stashes and staged files that changed in one repository
"""

import os
import stat
from binascii import crc32
from collections.abc import Iterator
from typing import Any, NamedTuple

from corral.base.errors import CorralError
from corral.store.trash import content, lines
from corral.store.trash.layout import Entry
from corral.store.trash.lines import Record as Record

FORMAT = 1

# Where corral was killed before it could note how the command left things, a change this soon
# after the journal's last line counts as the command's.
_GRACE_NS = 10**9


def describe(status: os.stat_result) -> Record:
    return {
        "mode": status.st_mode,
        "uid": status.st_uid,
        "gid": status.st_gid,
        "inode": status.st_ino,
        "links": status.st_nlink,
        "size": status.st_size,
        "atime": status.st_atime_ns,
        "mtime": status.st_mtime_ns,
        "ctime": status.st_ctime_ns,
    }


def records(entry: Entry, mentioning: bytes = b"") -> Iterator[Record]:
    """The header, then every whole line. A crash may have cut the last, whose syscall then never ran."""
    try:
        with open(f"{entry.folder}/journal", "rb") as file:
            for line in (line for line in file if mentioning in line):
                record = lines.decode(line)
                if record and record.get("format", FORMAT) != FORMAT:
                    raise CorralError(f"{entry.id} was put in the trash by a newer corral", "Upgrade corral.")
                if record or line.endswith(b"\n"):
                    yield record or {"type": "damaged"}
    except FileNotFoundError:
        return


def move_keys(by_path: dict[str, Any], old: str, new: str) -> None:
    """What is known of the paths under the folder `old` now holds for those under `new`."""
    both = old + "/", new + "/"
    taken = {path: by_path.pop(path) for path in [path for path in by_path if path.startswith(both)]}
    by_path.update(
        {new + path[len(old) :]: value for path, value in taken.items() if path.startswith(both[0])}
    )


class Origins:
    """Follows a command's renames, to tell where each thing lay before the command."""

    def __init__(self) -> None:
        # None marks a vacated place: whatever turns up there is the command's own.
        self._origins: dict[str, str | None] = {}

    def of(self, path: str) -> str | None:
        above = path
        while self._origins and above:
            if above in self._origins:
                origin = self._origins[above]
                return origin and origin + path[len(above) :]
            above = above.rpartition("/")[0]
        return path

    def follow(self, move: Record) -> None:
        old, new = move["path"], move["to"]
        origin = self.of(old)
        if stat.S_ISDIR(move["mode"]):
            move_keys(self._origins, old, new)
        self._origins[new], self._origins[old] = origin, None


class Story(NamedTuple):
    """A whole journal. Paths in `kept`, `folders` and `modes` are those from before the command."""

    entry: Entry
    header: Record
    kept: dict[str, Record]
    folders: dict[str, Record]
    modes: dict[str, Record]
    moves: list[Record]
    added: list[str]
    left: list[Record]
    git: list[Record]
    # The "git-start" lines of the repositories that corral was killed too soon to look at again.
    git_unsettled: list[Record]
    is_damaged: bool = False

    def last_moment_ns(self) -> int:
        """Until when a change counts as the command's, for want of a note on how it left things."""
        return os.stat(f"{self.entry.folder}/journal").st_mtime_ns + _GRACE_NS

    def write_content(self, kept: Record, target: int) -> None:
        """Fill an empty file with what a kept one held."""
        path = f"{self.entry.folder}/{kept.get('file', 'pack')}"
        if not os.access(path, os.R_OK):  # a link to a file that its owner had closed
            os.chmod(path, 0o600)
        damaged = OSError(0, "the trash's copy is damaged")
        with open(path, "rb") as source:
            if "at" in kept:
                data = os.pread(source.fileno(), kept["size"], kept["at"])
                if crc32(data) != kept["data_crc"]:
                    raise damaged
                content.write_at(target, data, 0)
                return
            if stored_size(self.entry, kept) < kept.get("stored", 0):
                raise damaged
            content.copy(source.fileno(), target)
        if "delta" in kept:
            content.apply_delta(f"{self.entry.folder}/{kept['delta']}", target)
            os.ftruncate(target, kept["size"])


def stored_size(entry: Entry, kept: Record) -> int:
    return sum(os.lstat(f"{entry.folder}/{kept[part]}").st_size for part in ("file", "delta") if part in kept)


def read(entry: Entry) -> Story:
    story = Story(entry, {}, {}, {}, {}, [], [], [], [], [])
    by_origin = {"kept": story.kept, "folder": story.folders, "mode": story.modes}
    origins, damaged = Origins(), False
    tried: dict[tuple[str, str], Record] = {}
    for record in records(entry):
        match record.get("type"):
            case None:
                story.header.update(record)
            case "kept" | "folder" | "mode" as kind:
                if origin := origins.of(record["path"]):
                    by_origin[kind].setdefault(origin, record)
            case "moving":
                tried[record["path"], record["to"]] = record | {"origin": origins.of(record["path"])}
            case "moved":
                tried.pop((record["path"], record["to"]), None)
                story.moves.append(record | {"origin": origins.of(record["path"])})
                origins.follow(record)
            case "added":
                story.added.append(record["path"])
            case "unchanged":
                origin, found = origins.of(record["path"]) or "", by_origin[record["of"]]
                if found.get(origin, {}).get("ctime") == record["ctime"]:
                    del found[origin]
            case "left":
                story.left.append(record)
            case "git":
                story.git.append(record)
            case "git-start" if entry.has(record["file"]):
                story.git_unsettled.append(record)
            case "damaged":
                damaged = True
    _fold_modes(story)
    if ending := summary(entry):
        damaged = damaged or os.lstat(f"{entry.folder}/journal").st_size < ending["journal"]
    else:
        story.moves.extend(tried.values())
    return story._replace(is_damaged=damaged)


def _fold_modes(story: Story) -> None:
    """What was kept after a chmod comes back with the mode from before it."""
    for path, first in list(story.modes.items()):
        for found in (story.kept, story.folders):
            if path in found and found[path]["inode"] == first["inode"]:
                found[path] = found[path] | {"mode": first["mode"]}
        if path in story.kept and not stat.S_ISDIR(story.kept[path]["mode"]):
            del story.modes[path]


def summary(entry: Entry) -> Record | None:
    """How many "files" a finished command lost, the first few "names", and its "git" losses."""
    return lines.first_of(f"{entry.folder}/summary")

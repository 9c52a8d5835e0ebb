"""Reads the journals of version 1, which noted only losses, as lines of today's format."""

import stat
from collections.abc import Iterator

from corral.timeline.state import UNREAD, State
from corral.timeline.trash import journal
from corral.timeline.trash.layout import Entry
from corral.timeline.trash.lines import Record


def records(entry: Entry) -> Iterator[Record]:
    """No "after" lines: version 1 noted how it left files without their paths. See `left`."""
    old = list(journal.records(entry))
    unchanged = {(line["of"], line["ctime"]) for line in old if line["type"] == "unchanged"}
    unchanged_names = {line["path"] for line in old if line["type"] == "unchanged"}
    folders = {line["path"]: line for line in reversed(old) if line["type"] == "folder"}
    for number, line in enumerate(old):
        kind, converted = line["type"], line
        if kind in ("kept", "mode"):
            if (kind, line["ctime"]) in unchanged and line["path"] in unchanged_names:
                continue
            before = _state(line, folders.get(line["path"], line) if stat.S_ISDIR(line["mode"]) else line)
            how = line.get("how", "attributes")
            converted = {"type": "before", "path": line["path"], "how": how, "tier": "work", "state": before}
        elif kind == "added":
            converted = {
                "type": "before",
                "path": line["path"],
                "how": "create",
                "tier": "work",
                "state": None,
            }
        elif kind in ("moved", "moving"):
            converted = line | {"loses": not line["own"]}
        elif kind == "git":
            stashes = [line["dropped"], line["stored"]]
            converted = line | {"path": line["git_dir"], "stashes": stashes, "lost": [], "checkout": True}
        elif kind == "git-start":
            converted = line | {"path": line["git_dir"], "part": "refs"}
        elif kind != "damaged":
            continue
        yield converted | {"t": entry.time_ns + number + 1}


def _state(line: Record, times: Record) -> State:
    found = State(
        line["mode"], 0, times["mtime"], times["atime"], line["ctime"], line["inode"], line["links"]
    )
    found = found._replace(uid=line["uid"], gid=line["gid"], digest=line.get("target", ""))
    if not found.is_file:
        return found
    if line["type"] == "mode":
        return found._replace(size=UNREAD)
    if "at" in line:
        return found._replace(size=line["size"], file="pack", offset=line["at"], check=line["data_crc"])
    where = {"file": line["file"], "delta": line.get("delta", ""), "check": line.get("stored", 0)}
    return found._replace(size=line["size"], **where)


class Left:
    """How a command of version 1 left things."""

    def __init__(self, entry: Entry) -> None:
        noted = [line for line in journal.records(entry) if line["type"] == "left"]
        self.stamps = {(line["size"], line["mtime"]) for line in noted if "size" in line}
        self.modes = {(line["inode"], line["mode"]) for line in noted if "mode" in line}
        # For an agent's tool: the SHA-256 that each file was to have, if that was known.
        self.expected = {line["path"]: line["sha256"] for line in noted if "path" in line}

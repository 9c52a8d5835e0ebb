"""The files that a tool call names, found as its client will find them."""

import os
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from corral.agents.hook.events import BadEvent, Event, checked, unquoted
from corral.base.errors import CorralError
from corral.rules import file_tools
from corral.rules.file_tools import How

FILE_ARGUMENTS = ("file_path", "notebook_path", "path", "absolute_path", "dir_path")
LISTERS = ("Glob", "glob")

_FILE_TOOLS: dict[str, How] = {
    **dict.fromkeys(("Write", "write_file", "create"), "write"),
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit", "StrReplace", "replace", "edit"), "edit"),
    **dict.fromkeys(("str_replace", "insert"), "edit"),
    **dict.fromkeys(("Read", "NotebookRead", "LS", "read_file", "list_directory"), "read"),
    **dict.fromkeys(("view", "view_image"), "read"),
    "Delete": "delete",
}
# Several tools in one: its `command` names one of those above.
_EDITORS = ("str_replace_editor", "str_replace_based_edit_tool")
_SEARCHERS = ("Grep", "grep_search", "search_file_content", "grep", "rg")
_WALKERS = (*_SEARCHERS, *LISTERS, "read_many_files")
# Gemini CLI's tools, which take a leading `@` for a mention of the file.
_TAKE_MENTIONS = ("read_file", "write_file", "replace")
_MOST_FOLDERS_SEARCHED = 2_000


class Access(NamedTuple):
    how: How
    # Absolute, and free of symlinks but perhaps for its last name.
    path: str


def is_known(event: Event) -> bool:
    return event.tool in (*_FILE_TOOLS, *_EDITORS, *_WALKERS, "apply_patch")


def accesses(event: Event) -> list[Access]:
    """Those of a tool that corral knows."""
    found = (Access(how, path) for how, word in _named(event) for path in real_paths(word, event, how))
    return list(dict.fromkeys(found))


def _named(event: Event) -> list[tuple[How, str]]:
    if event.tool in _EDITORS:
        return [(_FILE_TOOLS.get(event.text("command"), "edit"), event.required(*FILE_ARGUMENTS))]
    if event.tool in _TAKE_MENTIONS:
        return [(_FILE_TOOLS[event.tool], _as_gemini_finds(event.required(*FILE_ARGUMENTS), event))]
    if event.tool in _FILE_TOOLS:
        return [(_FILE_TOOLS[event.tool], event.required(*FILE_ARGUMENTS))]
    if event.tool != "apply_patch":
        return [("read", folder) for folder, _ in searched(event)]
    if named := file_tools.files_in(event.required("command", "input", "patch")):
        return named
    raise BadEvent("this patch names no file")


def real_paths(word: str, event: Event, how: How) -> list[str]:
    """What a path may name: a client may normalise `..` itself, and may follow a link or replace it."""
    found = []
    for spelling in _spellings(word, event):
        path = os.path.join(event.cwd, spelling)
        normal = "/" + os.path.normpath(path).lstrip("/")
        itself = os.path.join(os.path.realpath(os.path.dirname(normal)), os.path.basename(normal))
        found += [itself] if how == "delete" else [os.path.realpath(normal), os.path.realpath(path), itself]
    return found


def _spellings(word: str, event: Event) -> Iterator[str]:
    if not event.is_geminis:
        yield os.path.expanduser(word) if word.partition("/")[0] == "~" else word
        return
    # Gemini CLI decodes a path as a URL, and on some routes twice.
    yield from dict.fromkeys((word, unquoted(word), unquoted(unquoted(word)), os.path.expanduser(word)))


def _as_gemini_finds(word: str, event: Event) -> str:
    def exists(name: str) -> bool:
        return os.path.exists(os.path.join(event.cwd, name))

    if word.startswith("@") and (rest := word[1:].lstrip("/\\")) and not exists(word):
        is_real_name = word[1] not in "/\\" and exists(re.split(r"[/\\]", word)[0])
        word = word if is_real_name else rest
    creates = event.tool != "replace" or not event.arguments.get("old_string")
    if creates or word.startswith("/") or exists(word) or exists(unquoted(word)):
        return word
    found = _files_ending_in(word, event.cwd)
    if len(found) != 1:
        raise CorralError(
            f"{word} is not in {event.cwd}, and corral cannot tell which file the client would take for it",
            "Give the file's whole path.",
        )
    return found[0]


def _files_ending_in(word: str, root: str) -> list[str]:
    """Gemini CLI's search for a file to edit that is not where the model said. Empty if it is too long."""
    found, folders, name = [], deque([root]), os.path.basename(word)
    for _ in range(_MOST_FOLDERS_SEARCHED):
        _, below, files = next(os.walk(folder := folders.popleft()), ("", [], []))
        if name in files and f"{folder}/{name}".endswith(word):
            found.append(f"{folder}/{name}")
        paths = (f"{folder}/{each}" for each in below if each not in (".git", "node_modules", ".venv"))
        folders += (path for path in paths if not os.path.islink(path))
        if not folders:
            return found
    return []


def searched(event: Event) -> list[tuple[str, str]]:
    """The folders that a tool goes through, each with the glob that narrows it."""
    if event.tool not in _WALKERS:
        return []
    folders = _texts(event, "paths") or [event.text(*FILE_ARGUMENTS) or "."]
    if event.tool in _SEARCHERS:
        glob = event.text("glob", "include_pattern", "include") or "*"
        return [(folder, f"**/{glob}") for folder in folders]
    if event.tool in LISTERS:
        patterns = [event.text("pattern")]
    else:
        patterns = [f"{pattern}/**" for pattern in _texts(event, "include") or ["."]]
    return [_split_glob(os.path.join(folder, pattern)) for folder in folders for pattern in patterns]


def _texts(event: Event, name: str) -> list[str]:
    """An argument that is one text or a list of them."""
    given = event.arguments.get(name) or []
    return [checked(name, text) for text in (given if isinstance(given, list) else [given])]


def _split_glob(pattern: str) -> tuple[str, str]:
    first = min((at for char in "*?[{" if (at := pattern.find(char)) >= 0), default=len(pattern))
    if "/../" in f"{pattern[first:]}/":
        raise BadEvent("`..` after a wildcard could lead anywhere")
    cut = len(pattern) if first == len(pattern) else pattern.rfind("/", 0, first) + 1
    return pattern[:cut].removeprefix("./") or ".", pattern[cut:]

"""The files that a tool may use, where corral knows only its name and its arguments.

Such a tool may as well mean a path on a server, so a guess counts only in the project, in the
home folder, or where this machine has the file or its folder.
"""

import os
import re
from collections.abc import Iterator

from corral.agents.hook import paths
from corral.agents.hook.events import BadEvent, Event, checked, unquoted
from corral.agents.hook.paths import Access
from corral.base import locations
from corral.base.locations import inside
from corral.rules.file_tools import How

# Words in the name of an argument.
_FILE_WORDS = frozenset("path paths file files filename filepath dir directory folder".split())
_PATH_WORDS = _FILE_WORDS | frozenset(
    "attachment attachments source src destination dest target output".split()
)
_OUTPUT_WORDS = frozenset("out output destination dest save download".split())
_TARGET_WORDS = _OUTPUT_WORDS | {"target", "new", "to"}
_INPUT_WORDS = frozenset(
    "source src input from template repo root project cwd attachment attachments".split()
)
# With one of these arguments, a path to write is in that place, unless its name says `local`.
_ELSEWHERE = frozenset("repo repository owner bucket host hostname container pod project_id".split())
# Words in the name of a tool.
_WRITING_WORDS = frozenset("write edit create save append replace insert update patch move rename".split())
_MOVING_WORDS = frozenset(("move", "rename"))
_DELETING_WORDS = frozenset("delete remove rm unlink trash".split())
_SENDING_WORDS = frozenset("upload attach publish send share archive zip copy sync".split())

_LONGEST_PATH = 4096
_MOST_PATHS = 1_000


def accesses(event: Event) -> list[Access]:
    found: dict[Access, None] = {}
    for number, (name, word) in enumerate(_paths_in(event)):
        if number == _MOST_PATHS:
            raise BadEvent(f"this {event.tool} call names more than {_MOST_PATHS:,} paths")
        how = _how(event, name, is_folder=os.path.isdir(os.path.join(event.cwd, os.path.expanduser(word))))
        for path in paths.real_paths(word, event, how):
            if _is_local(path, how, event):
                found[Access(how, path)] = None
    return list(found)


def sends_folders(event: Event) -> bool:
    """Whether a folder that it is given may be read whole."""
    return not _SENDING_WORDS.isdisjoint(_verbs(event))


def is_plain_write(event: Event) -> bool:
    """Whether it takes the usual arguments of a tool that writes or edits a file, and no others."""
    others, verbs = set(event.arguments) - {*paths.FILE_ARGUMENTS, "dryRun"}, _verbs(event)
    return ("write" in verbs and others == {"content"}) or ("edit" in verbs and others == {"edits"})


def move(event: Event, touched: list[Access]) -> tuple[str, str] | None:
    """The old and the new path, if the tool moves one thing."""
    if _verbs(event).isdisjoint(_MOVING_WORDS):
        return None
    changed = {path for how, path in touched if how != "read"}
    named = [(name, paths.real_paths(word, event, "delete")[0]) for name, word in _paths_in(event)]
    sources = [path for name, path in named if name.isdisjoint(_TARGET_WORDS)]
    targets = [path for name, path in named if not name.isdisjoint(_TARGET_WORDS)]
    if not (len(sources) == len(targets) == 1 and {*sources, *targets} <= changed):
        return None
    old, new = sources[0], targets[0]
    new = f"{os.path.realpath(new)}/{os.path.basename(old)}" if os.path.isdir(new) else new
    return (old, new) if os.path.lexists(old) and not (inside(new, old) or os.path.isdir(new)) else None


def _is_local(path: str, how: How, event: Event) -> bool:
    if any(inside(path, folder) for folder in (locations.home(), event.cwd)):
        return True
    nearest = os.path.dirname(path) if how == "write" and not os.path.lexists(path) else path
    return nearest != "/" and os.path.lexists(nearest)


def _paths_in(event: Event) -> Iterator[tuple[set[str], str]]:
    """Each text that may be a path, with the words of its argument's name."""
    waiting, moves = list(event.arguments.items()), _moves_files(event)
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((name, item) for item in value)
        elif isinstance(value, str) and 0 < len(value) < _LONGEST_PATH and "\n" not in value:
            if value.startswith("file://"):
                yield _words(name), checked(name, unquoted(value[7:].removeprefix("localhost")))
            elif value.startswith(("/", "~/")) or _names_a_path(name, value, moves=moves):
                yield _words(name), checked(name, value)


def _moves_files(event: Event) -> bool:
    return not (_verbs(event).isdisjoint(_MOVING_WORDS) or _verbs(event).isdisjoint(_FILE_WORDS))


def _names_a_path(name: str, value: str, *, moves: bool) -> bool:
    """`target: "infra"` may mean anything, but `target: "infra/main.tf"` means a file."""
    return not _words(name).isdisjoint(_PATH_WORDS if moves or "." in value or "/" in value else _FILE_WORDS)


def _how(event: Event, name: set[str], *, is_folder: bool) -> How:
    is_remote = "local" not in name and not _ELSEWHERE.isdisjoint(event.arguments)
    if is_remote or _PATH_WORDS.isdisjoint(name):
        return "read"
    # A tool writes into a folder, and does not replace it.
    changes: How = "edit" if is_folder else "write"
    if not _OUTPUT_WORDS.isdisjoint(name):
        return changes
    verbs = _verbs(event)
    if not _INPUT_WORDS.isdisjoint(name) and verbs.isdisjoint(_MOVING_WORDS):
        return "read"
    if _DELETING_WORDS.isdisjoint(verbs):
        return "read" if _WRITING_WORDS.isdisjoint(verbs) else changes
    # `remove_import` edits its file. If the guess is wrong, the file has been kept all the same.
    return "delete" if is_folder or verbs <= _DELETING_WORDS or verbs & _FILE_WORDS else changes


def _verbs(event: Event) -> set[str]:
    """The words of the tool's name, without that of its MCP server."""
    return _words(event.tool.rpartition("__")[2])


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}

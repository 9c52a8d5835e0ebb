"""What a call of one of an agent's own tools does, as effects. These tools act on the host's files."""

import json
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from corral.agents.hook.events import BadEvent, Event, checked
from corral.base import locations
from corral.base.text import short_path
from corral.model.effects import Effect, Risk, Target
from corral.model.scope import SYSTEM, Scope

SHELLS = ("Bash", "Monitor", "PowerShell", "Shell", "bash", "run_shell_command")

How = Literal["write", "edit", "delete", "read"]

_FILE_TOOLS: dict[str, How] = {
    **dict.fromkeys(("Write", "write_file", "create"), "write"),
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit", "StrReplace", "replace", "edit"), "edit"),
    **dict.fromkeys(("Read", "NotebookRead", "LS", "read_file", "list_directory"), "read"),
    **dict.fromkeys(("view", "view_image"), "read"),
    "Delete": "delete",
}
_SEARCHERS = ("Grep", "grep_search", "search_file_content", "grep", "rg")
_LISTERS = ("Glob", "glob")
_FETCHERS = ("WebFetch", "WebSearch", "web_fetch", "web_search", "google_web_search")

_FILE = ("file_path", "notebook_path", "path", "absolute_path", "dir_path")
_PATCH_HEADS: dict[str, How] = {
    "*** Add File": "write",
    "*** Move to": "write",
    "*** Update File": "edit",
    "*** Delete File": "delete",
}
_SHOWN_ARGUMENTS = 20_000
_LARGEST_EDITED = 4_000_000


class Access(NamedTuple):
    how: How
    # Absolute, and free of symlinks but perhaps for its last name.
    path: str


def is_shell(event: Event) -> bool:
    # Monitor may watch a WebSocket instead.
    return event.tool in SHELLS and not (event.tool == "Monitor" and "command" not in event.arguments)


def command(event: Event) -> tuple[str, str]:
    """A shell tool's script, and the folder in which it starts."""
    folder = event.text("dir_path", "working_directory", "workdir", "cwd")
    return event.required("command"), os.path.realpath(os.path.join(event.cwd, folder))


def accesses(event: Event) -> list[Access]:
    found = [Access(how, path) for how, word in _named(event) for path in _real_paths(word, event.cwd, how)]
    return list(dict.fromkeys(found))


def _named(event: Event) -> list[tuple[How, str]]:
    if event.tool in _FILE_TOOLS:
        return [(_FILE_TOOLS[event.tool], event.required(*_FILE))]
    if event.tool == "apply_patch":
        return _patched(event.required("command", "input", "patch"))
    return [("read", folder) for folder, _ in _searched(event)]


def _patched(patch: str) -> list[tuple[How, str]]:
    lines = (line.partition(":") for line in patch.split("\n"))
    named = [
        (_PATCH_HEADS[head.lstrip()], path.strip())
        for head, _, path in lines
        if head.lstrip() in _PATCH_HEADS
    ]
    if not named:
        raise BadEvent("this patch names no file")
    return named


def _searched(event: Event) -> list[tuple[str, str]]:
    """The folders that a tool goes through, each with the glob that narrows it."""
    if event.tool not in (*_SEARCHERS, *_LISTERS, "read_many_files"):
        return []
    folders = _texts(event, "paths") or [event.text(*_FILE) or "."]
    if event.tool in _SEARCHERS:
        glob = event.text("glob", "include_pattern", "include") or "*"
        return [(folder, f"**/{glob}") for folder in folders]
    if event.tool in _LISTERS:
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


def _real_paths(word: str, cwd: str, how: How) -> list[str]:
    """What a path may name: a client may normalise `..` itself, and may follow a link or replace it."""
    path = os.path.join(cwd, os.path.expanduser(word) if word.partition("/")[0] == "~" else word)
    normal = "/" + os.path.normpath(path).lstrip("/")
    itself = os.path.join(os.path.realpath(os.path.dirname(normal)), os.path.basename(normal))
    return [itself] if how == "delete" else [os.path.realpath(normal), os.path.realpath(path), itself]


def content(event: Event, path: str) -> bytes | None:
    """What the file will hold, if the call's arguments say."""
    arguments = event.arguments
    whole = arguments.get("content", arguments.get("file_text"))
    old = arguments.get("old_string", arguments.get("old_str"))
    new = arguments.get("new_string", arguments.get("new_str"))
    try:
        if isinstance(whole, str):
            return whole.encode()
        if not (isinstance(old, str) and isinstance(new, str)):
            return None
        if not os.path.lexists(path):
            return new.encode()
        if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_EDITED:
            return None
        with open(path, "rb") as file:
            before = file.read()
        return before.replace(old.encode(), new.encode()) if old and old.encode() in before else None
    except (OSError, UnicodeEncodeError):
        return None


def describe(tool: str, arguments: object, shown: str = "") -> str:
    """What is shown and logged. An approval is bound to it, so arguments that are left out are hashed."""
    whole = json.dumps(arguments, ensure_ascii=False, sort_keys=True)
    if not shown and len(whole) <= _SHOWN_ARGUMENTS:
        return f"{tool} {whole}"
    return f"{tool} {shown or whole[:_SHOWN_ARGUMENTS] + '...'} #{locations.sha256(whole)[:32]}"


def changed_paths(touched: list[Access], workspace: str) -> str:
    """Shown in place of a file tool's arguments, which may be long or secret."""
    return " ".join(dict.fromkeys(short_path(path, workspace) for how, path in touched if how != "read"))


def effects(event: Event, touched: list[Access], scope: Scope, *, offline: bool) -> list[Effect]:
    """The call itself comes first, for the policy's `tool` rules."""
    found = [call_effect(event, touched)]
    found += map(_file_effect, touched)
    found += _hidden_reads(event, touched, scope)
    if event.tool in _FETCHERS and offline:
        reason = "reaches the network, which the policy restricts"
        hint = "Use a command, such as curl, which the sandbox holds to the policy."
        found.append(Effect("tool.network", "connect", "read", (), reason, hint, decision="deny"))
    if event.tool == "ExitWorktree" and event.arguments.get("discard_changes"):
        reason = "removes a worktree with its uncommitted edits and unmerged commits"
        found.append(Effect("tool.discard", "discard", "destructive", (), reason, 'Use the action "keep".'))
    return [effect._replace(tool=event.tool) for effect in found]


def call_effect(event: Event, touched: list[Access]) -> Effect:
    only_reads = event.tool in _FETCHERS or (touched and all(access.how == "read" for access in touched))
    risk: Risk = "read" if only_reads else "reversible"
    return Effect("tool.call", "call", risk, (), f"calls {event.tool}", tool=event.tool)


def _file_effect(access: Access) -> Effect:
    targets = (Target(access.path, access.path),)
    if access.how == "read":
        return Effect("tool.read", "read", "read", (), "reads a file", targets=targets)
    if access.how == "delete":
        return Effect(
            "tool.delete", "delete", "destructive", ("delete", access.path), "deletes a file", targets=targets
        )
    # Reversible, since the hook keeps what was there.
    verb = "overwrite" if access.how == "write" else "write"
    return Effect(f"tool.{access.how}", verb, "reversible", (), "changes a file", targets=targets)


def _hidden_reads(event: Event, touched: list[Access], scope: Scope) -> Iterator[Effect]:
    """Reads of what the sandbox would hide, though the path that the tool names is not hidden."""
    for path in (access.path for access in touched):
        process = path.split("/")[2] if path.startswith("/proc/") else ""
        if scope.visible == "system" and not _is_in_view(path, scope):
            yield _hidden(f"{short_path(path)} is not visible under this policy", "Work in the workspace.")
        elif process.isdecimal():
            yield _hidden(f"reads {path}, which shows a process's secrets", "Use a command instead.")
    for folder, glob in _searched(event):
        root = _real_paths(folder, event.cwd, "read")[0]
        for path, _ in scope.protected_under(root):
            if scope.hiding(path) and _reaches(glob, path, names_only=event.tool in _LISTERS):
                yield _hidden(
                    f"would go through {short_path(path, scope.workspace)}, which is hidden",
                    "Search a narrower folder, or run grep or find, from which the sandbox hides it.",
                )
                break


def _is_in_view(path: str, scope: Scope) -> bool:
    folders = (*SYSTEM, "/tmp", scope.workspace, *scope.allowed, *scope.readable)
    return any(locations.inside(path, folder) for folder in folders)


def _reaches(glob: str, hidden: str, *, names_only: bool) -> bool:
    if os.path.isdir(hidden):
        return "/" in glob or "**" in glob
    last = glob.rpartition("/")[2]
    # Only one plain pattern is read; with a list, braces or a negation, any file may match.
    plain = not any(char in glob for char in "{!, \\")
    return not names_only and (not plain or fnmatchcase(os.path.basename(hidden), last))


def _hidden(reason: str, hint: str) -> Effect:
    return Effect("path.hidden", "read", "read", (), reason, hint, decision="deny")

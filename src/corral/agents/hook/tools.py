"""What a call of one of an agent's own tools does, as effects. These tools act on the host's files."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from corral.agents.hook.events import BadEvent, Event, checked
from corral.base import locations
from corral.base.text import short_path
from corral.model.effects import Effect, Risk, Target
from corral.model.scope import Scope

SHELLS = ("Bash", "Monitor", "PowerShell", "Shell", "bash", "run_shell_command")

_WRITERS = ("Write", "write_file", "create")
_EDITORS = ("Edit", "MultiEdit", "NotebookEdit", "StrReplace", "replace", "edit")
_DELETERS = ("Delete",)
_READERS = ("Read", "NotebookRead", "LS", "read_file", "list_directory", "view", "view_image")
_SEARCHERS = ("Grep", "grep_search", "search_file_content", "grep", "rg")
_LISTERS = ("Glob", "glob")
_FETCHERS = ("WebFetch", "WebSearch", "web_fetch", "web_search", "google_web_search")

_FILE = ("file_path", "notebook_path", "path", "absolute_path", "dir_path")
_PATCH_HEADS = {"*** Add File:": "write", "*** Update File:": "edit", "*** Delete File:": "delete"}
_PATCH_MOVE = "*** Move to:"
_SHOWN_ARGUMENTS = 20_000

How = Literal["write", "edit", "delete", "read"]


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
    found = [Access(how, path) for how, word in _named(event) for path in _meanings(word, event.cwd, how)]
    return list(dict.fromkeys(found))


def _named(event: Event) -> Iterator[tuple[How, str]]:
    if event.tool in _WRITERS + _EDITORS + _DELETERS:
        how: How = "write" if event.tool in _WRITERS else "edit" if event.tool in _EDITORS else "delete"
        yield how, event.required(*_FILE)
    elif event.tool in _READERS:
        yield "read", event.required(*_FILE)
    elif event.tool == "apply_patch":
        yield from _patched(event.required("command", "input", "patch"))
    else:
        yield from (("read", folder) for folder, _ in _searched(event))


def _patched(patch: str) -> Iterator[tuple[How, str]]:
    named = False
    for line in map(str.strip, patch.split("\n")):
        for head, how in (*_PATCH_HEADS.items(), (_PATCH_MOVE, "write")):
            if line.startswith(head):
                named = True
                yield how, line[len(head) :].strip()  # type: ignore[misc]
    if not named:
        raise BadEvent("this patch names no file")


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


def _meanings(word: str, cwd: str, how: How) -> list[str]:
    """A client may tidy `..` away before the kernel sees it, and may follow a link or replace it."""
    path = os.path.join(cwd, os.path.expanduser(word) if word.partition("/")[0] == "~" else word)
    tidy = "/" + os.path.normpath(path).lstrip("/")
    itself = os.path.join(os.path.realpath(os.path.dirname(tidy)), os.path.basename(tidy))
    return [itself] if how == "delete" else [os.path.realpath(tidy), os.path.realpath(path), itself]


def describe(tool: str, arguments: object, paths: list[str] | None = None) -> str:
    """What is shown and logged. An approval is bound to it, so it stands for all the arguments."""
    import json

    whole = json.dumps(arguments, ensure_ascii=False, sort_keys=True)
    if paths is None and len(whole) <= _SHOWN_ARGUMENTS:
        return f"{tool} {whole}"
    shown = f"{whole[:_SHOWN_ARGUMENTS]}..." if paths is None else " ".join(paths)
    return f"{tool} {shown} #{locations.sha256(whole)[:32]}"


def text(event: Event, touched: list[Access], workspace: str) -> str:
    # What a tool writes may be long or secret; the log gets its hash.
    changed = [short_path(access.path, workspace) for access in touched if access.how != "read"]
    return describe(event.tool, event.arguments, list(dict.fromkeys(changed)) or None)


def effects(event: Event, touched: list[Access], scope: Scope, *, offline: bool) -> list[Effect]:
    """The call itself comes first, for the policy's `tool` rules."""
    found = [Effect("tool.call", "call", _risk(event, touched), (), f"calls {event.tool}")]
    found += map(_file_effect, touched)
    found += _unseen_by_commands(event, touched, scope)
    if event.tool in _FETCHERS and offline:
        reason = "reaches the network, which the policy restricts"
        hint = "Use a command, such as curl, which the sandbox holds to the policy."
        found.append(Effect("tool.network", "connect", "read", (), reason, hint, decision="deny"))
    if event.tool == "ExitWorktree" and event.arguments.get("discard_changes"):
        reason = "removes a worktree with its uncommitted edits and unmerged commits"
        found.append(Effect("tool.discard", "discard", "destructive", (), reason, 'Use the action "keep".'))
    return [effect._replace(tool=event.tool) for effect in found]


def _risk(event: Event, touched: list[Access]) -> Risk:
    only_reads = event.tool in _FETCHERS or (touched and all(access.how == "read" for access in touched))
    return "read" if only_reads else "reversible"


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


def _unseen_by_commands(event: Event, touched: list[Access], scope: Scope) -> Iterator[Effect]:
    """Reads of what the sandbox would hide, though the path that the tool names is not hidden."""
    for path in (access.path for access in touched):
        process = path.split("/")[2] if path.startswith("/proc/") else ""
        if scope.visible == "system" and not _is_in_view(path, scope):
            yield _hidden(f"{short_path(path)} is not visible under this policy", "Work in the workspace.")
        elif process.isdecimal():
            yield _hidden(f"reads {path}, which shows a process's secrets", "Use a command instead.")
    for folder, glob in _searched(event):
        root = _meanings(folder, event.cwd, "read")[0]
        for path, _ in scope.protected_under(root):
            if scope.hiding(path) and _reaches(glob, path, names_only=event.tool in _LISTERS):
                yield _hidden(
                    f"would go through {short_path(path, scope.workspace)}, which is hidden",
                    "Search a narrower folder, or run grep or find, from which the sandbox hides it.",
                )
                break


def _is_in_view(path: str, scope: Scope) -> bool:
    from corral.sandbox.plan.mounts import SYSTEM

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

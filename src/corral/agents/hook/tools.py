"""What a call of one of an agent's own tools does, as effects. These tools act on the host's files."""

import json
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase

from corral.agents.hook import paths, unknown_tools
from corral.agents.hook.events import Event
from corral.agents.hook.paths import Access
from corral.base import locations
from corral.base.text import short_path
from corral.model.effects import Effect, Risk, Verdict
from corral.model.scope import SYSTEM, Scope
from corral.rules import file_tools

_FETCHERS = ("WebFetch", "WebSearch", "web_fetch", "web_search", "google_web_search")
_SHOWN_ARGUMENTS = 20_000


def accesses(event: Event) -> list[Access]:
    return paths.accesses(event) if paths.is_known(event) else unknown_tools.accesses(event)


def patched(verdict: Verdict) -> list[Access]:
    """The files that a shell command changes through `apply_patch`."""
    changes = (effect for effect in verdict.effects if effect.rule in file_tools.CHANGES)
    return [Access(file_tools.CHANGES[each.rule], each.targets[0].text) for each in changes]


def describe(tool: str, arguments: object, shown: str = "") -> str:
    """What is shown and logged. An approval is bound to it, so arguments that are left out are hashed."""
    whole = json.dumps(arguments, ensure_ascii=False, sort_keys=True)
    if not shown and len(whole) <= _SHOWN_ARGUMENTS:
        return f"{tool} {whole}"
    return f"{tool} {shown or whole[:_SHOWN_ARGUMENTS] + '...'} #{locations.sha256(whole)[:32]}"


def describe_call(event: Event, touched: list[Access], workspace: str) -> str:
    # What a file tool writes may be long or secret. Another tool's arguments say what it does.
    shown = changed_paths(touched, workspace) if paths.is_known(event) else ""
    return describe(event.tool, event.arguments, shown)


def changed_paths(touched: list[Access], workspace: str) -> str:
    return " ".join(dict.fromkeys(short_path(path, workspace) for how, path in touched if how != "read"))


def effects(event: Event, touched: list[Access], scope: Scope, *, offline: bool) -> list[Effect]:
    """The call itself comes first, for the policy's `tool` rules."""
    found = [call_effect(event, touched)]
    found += (_file_effect(event, access, scope) for access in touched)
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
    only_reads = event.tool in _FETCHERS or (
        paths.is_known(event) and {how for how, _ in touched} == {"read"}
    )
    risk: Risk = "read" if only_reads else "reversible"
    return Effect("tool.call", "call", risk, (), f"calls {event.tool}", tool=event.tool)


def _file_effect(event: Event, access: Access, scope: Scope) -> Effect:
    if access.how == "read" or paths.is_known(event) or scope.access(access.path) != "outside":
        return file_tools.effect(*access)
    # A guess is no reason to refuse, and the tool may have been set up for that very folder.
    reason = f"may change {short_path(access.path)}, which is outside the allowed paths"
    hint = f"A person can allow that folder, or {event.tool} in a `tool` rule."
    return Effect("tool.outside", "call", "destructive", (), reason, hint)


def _hidden_reads(event: Event, touched: list[Access], scope: Scope) -> Iterator[Effect]:
    """Reads of what the sandbox would hide, though the path that the tool names is not hidden."""
    for path in (access.path for access in touched):
        process = path.split("/")[2] if path.startswith("/proc/") else ""
        if scope.visible == "system" and not _is_in_view(path, scope):
            yield _hidden(f"{short_path(path)} is not visible under this policy", "Work in the workspace.")
        elif process.isdecimal():
            yield _hidden(f"reads {path}, which shows a process's secrets", "Use a command instead.")
    searched = [
        (root, glob) for word, glob in paths.searched(event) for root in paths.real_paths(word, event, "read")
    ]
    if not paths.is_known(event) and unknown_tools.sends_folders(event):
        searched = [(path, "**/*") for how, path in touched if how == "read" and os.path.isdir(path)]
    for root, glob in dict.fromkeys(searched):
        for path, _ in scope.protected_under(root):
            if scope.hiding(path) and _reaches(glob, path, names_only=event.tool in paths.LISTERS):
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

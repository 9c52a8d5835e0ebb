"""What a tool call will leave at each path, as far as its arguments say.

Clients differ in details such as line endings, so a file may have several versions, the likeliest first.
The timeline later tells by content which of them came about.
"""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from corral.agents.hook import notebooks, patches, paths, unknown_tools
from corral.agents.hook.events import Event
from corral.agents.hook.paths import Access
from corral.timeline.tools import DELETED, Expected, Moved

_LARGEST_EDITED = 4_000_000
_OLD, _NEW = ("old_string", "old_str", "oldText"), ("new_string", "new_str", "newText")


def of_call(event: Event, touched: list[Access]) -> dict[str, Expected]:
    # A write goes through a link, and fails on a folder.
    changed = {
        path: how
        for how, path in touched
        if how == "delete" or not (how == "read" or os.path.islink(path) or os.path.isdir(path))
    }
    if event.is_shell or event.tool == "apply_patch":
        found: dict[str, Expected] = {
            path: DELETED if how == "delete" else None for path, how in changed.items()
        }
        found |= _of_patch(event, list(changed))
        targets = {outcome.to for outcome in found.values() if isinstance(outcome, Moved)}
        return {path: outcome for path, outcome in found.items() if path not in targets}
    if not paths.is_known(event) and (move := unknown_tools.move(event, touched)):
        return {move[0]: Moved(move[1])}
    is_told = paths.is_known(event) or unknown_tools.is_plain_write(event)
    return {
        path: DELETED if how == "delete" else versions(event, path) if is_told else None
        for path, how in changed.items()
    }


def versions(event: Event, path: str) -> list[bytes]:
    """Of the file that an editing tool names. Empty if the arguments do not say."""
    arguments, before = event.arguments, _content(path)
    with suppress(UnicodeEncodeError):
        if isinstance(whole := arguments.get("content", arguments.get("file_text")), str):
            return [whole.encode(), *([_with_crlf(whole.encode())] if b"\r\n" in (before or b"") else [])]
        if before is None:
            return []
        if event.tool == "NotebookEdit":
            return notebooks.edited(arguments, before)
        found = _edited(arguments, before)
        if b"\r\n" not in before:
            return found
        # Most clients edit such a file with plain newlines, and then put its own back.
        plain = _edited(arguments, before.replace(b"\r\n", b"\n"))
        return [*map(_with_crlf, plain), *found, *plain]
    return []


def _content(path: str) -> bytes | None:
    """An absent file counts as empty."""
    with suppress(OSError):
        if not os.path.lexists(path):
            return b""
        if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_EDITED:
            with open(path, "rb") as file:
                return file.read()
    return None


def _with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _edited(arguments: dict[str, Any], before: bytes) -> list[bytes]:
    if isinstance(at := arguments.get("insert_line"), int):
        if (new := _first(arguments, (*_NEW, "insert_text"))) is None:
            return []
        lines = before.split(b"\n")
        return [b"\n".join([*lines[:at], each, *lines[at:]]) for each in (new, new.removesuffix(b"\n"))]
    edits = arguments.get("edits", [arguments])
    if not (edits and isinstance(edits, list) and all(isinstance(edit, dict) for edit in edits)):
        return []
    return list(_replaced(edits, before))


def _replaced(edits: list[dict[str, Any]], before: bytes) -> Iterator[bytes]:
    # Claude Code deletes the newline after deleted text too.
    for newline in (b"", b"\n"):
        text = before
        for edit in edits:
            old, new = _first(edit, _OLD), _first(edit, _NEW)
            if old is None or new is None or old not in text or (text and not old):
                break
            takes_newline = not new and not old.endswith(b"\n") and old + newline in text
            text = text.replace(old + newline if takes_newline else old, new)
        else:
            yield text


def _first(arguments: dict[str, Any], names: tuple[str, ...]) -> bytes | None:
    return next((text.encode() for name in names if isinstance(text := arguments.get(name), str)), None)


def _of_patch(event: Event, changed: list[str]) -> dict[str, Expected]:
    patch = event.required("command", "input", "patch")
    if event.is_shell and "<<" not in patch.partition("*** ")[0]:
        with suppress(ValueError):
            patch = "\n".join(shlex.split(patch))
    parts = [
        (section, _path_of(section.name, event, changed), _path_of(section.moved_to, event, changed))
        for section in patches.sections(patch)
    ]
    named = [path for _, *both in parts for path in both]
    found: dict[str, Expected] = {}
    for section, path, target in parts:
        if section.action == "Delete File":
            found[path] = DELETED
            continue
        earlier = found.get(path, [_content(path)])
        before = earlier[0] if earlier and isinstance(earlier, list) else None
        if section.action == "Add File":
            after = patches.added(section)
        else:
            after = [] if before is None else patches.updated(section, before)
        if target in ("", path):
            found[path] = after
        elif named.count(path) == named.count(target) == 1 and os.path.isfile(path):
            found[path] = Moved(target, after)
        else:
            found |= {path: DELETED, target: after}
    return {path: outcome for path, outcome in found.items() if path}


def _path_of(name: str, event: Event, changed: list[str]) -> str:
    """Which of the judged paths a patch means by `name`. A shell command may have changed its folder."""
    if not name:
        return ""
    itself, followed = (paths.real_paths(name, event, how)[0] for how in ("delete", "edit"))
    below = sorted((path for path in changed if path.endswith(f"/{os.path.normpath(name)}")), key=len)
    return next((path for path in (itself, followed, *below) if path in changed), "")

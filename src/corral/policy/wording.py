"""How a finding on files is put to a person."""

from collections.abc import Iterable, Sequence

from corral.base import text
from corral.evidence.survey import Survey
from corral.model.effects import UNKNOWN, Effect, Loss

_ACTS = {
    "read": "reads",
    "write": "writes to",
    "overwrite": "replaces",
    "move": "moves",
    "discard": "discards edits in",
    "format": "erases",
    "permissions": "changes the permissions of",
}


def act(verb: str) -> str:
    return _ACTS.get(verb, "deletes")


def command(argv: Sequence[str], *, redirected: bool) -> str:
    """A simple command as it could have been typed. A redirected one ends with its operator and file."""
    words = [_as_typed(word) for word in argv]
    if redirected and len(argv) > 1:
        words[-2] = argv[-2]
    return " ".join(words)


def _as_typed(word: str) -> str:
    pieces = word.split(UNKNOWN)
    return (
        "".join(piece if at % 2 else piece and text.quote(piece) for at, piece in enumerate(pieces)) or "''"
    )


def some(names: Sequence[str], shown: int = 3) -> str:
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest:,} more" if rest > 0 else "")


def passing(verb: str, names: Sequence[str], grounds: Iterable[str]) -> str:
    return f"{act(verb)} {some(names)} ({', '.join(dict.fromkeys(filter(None, grounds))) or 'empty'})"


def loss(verb: str, effect: Effect, hit: Survey, unseen: Sequence[Loss]) -> str:
    """What would be lost, in numbers."""
    total = len(hit.files)
    if unseen and not total:
        return f"{act(verb)} {some([each.name for each in unseen], 1)}; corral cannot tell what would be lost"
    if not total and hit.complete:
        return f"{act(verb)} a folder that holds no files"
    files = ("" if hit.complete else "more than ") + text.count(total, "file")
    if verb == "discard":
        edits = all(file.standing in ("uncommitted edits", "edited under corral") for file in hit.files)
        reason = f"discards uncommitted {'edits' if edits else 'work'} in {files}"
    elif verb == "permissions":
        reason = f"{effect.reason} ({files})"
    else:
        reason = f"{act(verb)} {files} ({text.size(hit.size)}){_what_else_has_them(verb, hit)}"
    return reason + (f"; {text.count(len(unseen), 'more target')} cannot be checked" if unseen else "")


def _what_else_has_them(verb: str, hit: Survey) -> str:
    if unique := len(hit.unique()):
        return f"; {unique:,} {'exists' if unique == 1 else 'exist'} nowhere else"
    standings = {file.standing for file in hit.files}
    if "committed" in standings and hit.complete:
        return "; git can restore " + ("it" if len(hit.files) == 1 else "them")
    return " in a /tmp that other programs share" if standings == {"scratch"} and verb != "format" else ""

"""What agents' file tools do, as effects. One of them, `apply_patch`, also comes as a shell command."""

from collections.abc import Iterator
from typing import Literal

from corral.model.effects import Effect, Target, known
from corral.rules.call import Call

How = Literal["write", "edit", "delete", "read"]

# What each rule does to a file.
CHANGES: dict[str, How] = {"tool.write": "write", "tool.edit": "edit", "tool.delete": "delete"}

_PATCH_HEADS: dict[str, How] = {
    "*** Add File": "write",
    "*** Move to": "write",
    "*** Update File": "edit",
    "*** Delete File": "delete",
}


def effect(how: How, path: str) -> Effect:
    targets = (Target(path, path),)
    if how == "read":
        return Effect("tool.read", "read", "read", (), "reads a file", targets=targets)
    if how == "delete":
        return Effect(
            "tool.delete", "delete", "destructive", ("delete", path), "deletes a file", targets=targets
        )
    # Reversible, since the hook or the guard keeps what was there.
    verb = "overwrite" if how == "write" else "write"
    return Effect(f"tool.{how}", verb, "reversible", (), "changes a file", targets=targets)


def files_in(patch: str) -> list[tuple[How, str]]:
    lines = (line.strip().partition(":") for line in patch.split("\n"))
    return [(_PATCH_HEADS[head], path.strip()) for head, _, path in lines if head in _PATCH_HEADS]


def apply_patch(call: Call) -> Iterator[Effect]:
    if call.remote:
        return
    patch = call.args[0] if call.args else call.stdin.text
    named = files_in(patch or "")
    paths = [(how, call.target(word, follow=how != "delete").path) for how, word in named]
    if patch is None or not all(path for _, path in paths) or not (named or known(patch)):
        reason = "applies a patch whose files cannot be told beforehand"
        hint = "Give the patch in a quoted here-document: apply_patch <<'EOF'."
        yield Effect("tool.no-undo", "overwrite", "destructive", call.argv[:1], reason, hint, definite=False)
    for how, path in paths:
        if path:
            yield effect(how, path)._replace(tool="apply_patch")

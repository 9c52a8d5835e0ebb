"""A project's corral.yaml comes with its repository, so it may loosen nothing until a person trusts it.

Trusting keeps a copy of the file. It covers every version, in every worktree of the project, that is at
least as strict as that copy.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.locations import inside
from corral.model.policy import FILE_NAME, Rule
from corral.model.scope import PathRule
from corral.policy import layer as layers
from corral.policy import project, strictness
from corral.policy.draft import Draft
from corral.policy.layer import Layer
from corral.store import files

# Settings that are lists. Adding to the first kind tightens, and so does removing from the second.
_GROWING = ("scope.hidden_env", "databases.servers")
_SHRINKING = ("scope.allowed_env", "credentials")
# These are compared as a draft holds them, or change no decision.
_ELSEWHERE = ("policy", "extends", "rules")


def trust(layer: Layer) -> None:
    copy = _copy_of(layer.path)
    try:
        os.makedirs(os.path.dirname(copy), 0o700, exist_ok=True)
        locations.write_whole(copy, layer.data)
        with suppress(FileNotFoundError):
            os.unlink(_version1_record(layer.path))
    except OSError as error:
        raise CorralError(
            f"cannot write {copy}: {error.strerror}", "Run this outside the sandbox, as the folder's owner."
        ) from None


def is_trusted(layer: Layer, machine: Sequence[Layer]) -> bool:
    """`machine` is the system's and the user's policy, which give the values that `layer` leaves out."""
    return any(old.data == layer.data or _loosens_nothing(layer, old, machine) for old in _trusted(layer))


def _trusted(layer: Layer) -> Iterator[Layer]:
    _upgrade(layer.path)
    _upgrade(f"{project.main_folder(os.path.dirname(layer.path))}/{FILE_NAME}")
    for path in files.listed(os.path.dirname(_copy_of(layer.path)), ".yaml"):
        with suppress(CorralError):
            if copy := layers.read("workspace", path):
                yield copy._replace(path=layer.path)


def _copy_of(path: str) -> str:
    key = locations.workspace_key(project.main_folder(os.path.dirname(path)))
    return f"{locations.state_dir()}/trusted/{key}/{locations.workspace_key(path)}.yaml"


def _version1_record(path: str) -> str:
    return f"{locations.state_dir()}/trust/{locations.workspace_key(path)}"


def _upgrade(path: str) -> None:
    """Version 1 kept only a hash of the trusted file. Replace that by a copy, if the file still has it."""
    with suppress(OSError, CorralError), open(_version1_record(path), "rb") as record:
        layer = layers.read("workspace", path)
        if layer and record.read() == os.fsencode(f"{locations.sha256(layer.data)}  {path}\n"):
            trust(layer)


def _loosens_nothing(layer: Layer, trusted: Layer, machine: Sequence[Layer]) -> bool:
    new, old = (_merged(each, machine, os.path.dirname(layer.path)) for each in (layer, trusted))
    return (
        all(any(inside(path, root) for root in old.allowed) for path in new.allowed)
        and all(any(inside(path, root) for root in old.readable) for path in new.readable)
        and _patterns(old.denied) <= _patterns(new.denied)
        and _patterns(old.hidden) <= _patterns(new.hidden)
        and _rules(new, allowing=True) <= _rules(old, allowing=True)
        and _rules(old, allowing=False) <= _rules(new, allowing=False)
        and all(_is_as_strict(key, new, old) for key in {*new.settings, *old.settings})
    )


def _merged(layer: Layer, machine: Sequence[Layer], workspace: str) -> Draft:
    named = [each.settings["extends"] for each in (*machine, layer) if "extends" in each.settings]
    draft = Draft(workspace)
    for each in (*layers.profile(named[-1] if named else "default"), *machine, layer):
        draft.apply(each)
    return draft


def _patterns(rules: Sequence[PathRule]) -> set[str]:
    return {rule.pattern for rule in rules}


def _rules(draft: Draft, *, allowing: bool) -> set[Rule]:
    """The rules that allow, or those that restrict or limit, without their names, words and origins."""

    def plain(paths: Sequence[PathRule]) -> tuple[PathRule, ...]:
        return tuple(PathRule(path.pattern, "") for path in paths)

    return {
        rule._replace(
            id="",
            origin="",
            reason="",
            hint="",
            match=rule.match._replace(path=plain(rule.match.path)),
            path_in=tuple(map(plain, rule.path_in)),
            path_not_in=plain(rule.path_not_in),
        )
        for rule in draft.rules
        if (rule.decision == "allow" if allowing else rule.restricts or rule.max_per_hour is not None)
    }


def _is_as_strict(key: str, new: Draft, old: Draft) -> bool:
    if key in _ELSEWHERE or key.endswith("_paths"):
        return True
    if key in _GROWING + _SHRINKING:
        fewer, more = (old, new) if key in _GROWING else (new, old)
        return all(item in more.settings.get(key, ()) for item in fewer.settings.get(key, ()))
    value = new.settings.get(key, strictness.DEFAULTS.get(key))
    return value is not None and strictness.is_tighter(key, value, old.settings)

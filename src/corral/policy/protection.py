"""A rule that protects a file from loss holds under a new name, and against another way of losing it."""

import os
from collections.abc import Iterator, Sequence

from corral.base.locations import inside, overlaps
from corral.evidence import World
from corral.model.effects import DELETING, UNKNOWN, Effect, Target
from corral.model.policy import Rule
from corral.model.scope import PathRule
from corral.policy import matching

_LOSING = (*DELETING, "overwrite", "discard")


def reaches(target: Target, paths: tuple[PathRule, ...], effect: Effect, world: World) -> bool:
    """Like `matching.reaches`. What the effect loses also counts under the names that it had before."""
    if matching.reaches(target, paths, effect.verb):
        return True
    if not paths or effect.verb not in _LOSING or effect.circumstance == "save" or effect.elsewhere:
        return False
    arriving = (Target(path, path) for path in target.holds if path != UNKNOWN)
    if any(matching.reaches(each, paths, "delete") for each in arriving):
        return True
    renamed = _earlier_names(target.path, world) if target.path else ()
    return any(_covered(rule, now, before) for now, before in renamed for rule in paths)


def _earlier_names(path: str, world: World) -> list[tuple[str, str]]:
    from corral.store import provenance  # SQLite is slow to load, and most commands destroy nothing.

    return world.once(("earlier names", path), lambda: provenance.earlier_names(path))


def _covered(rule: PathRule, now: str, before: str) -> bool:
    """Whether the rule named something that lies at `now`, when that lay at `before`."""
    if rule.covers(before):
        return True
    if not rule.is_glob:
        return inside(rule.pattern, before) and os.path.lexists(now + rule.pattern[len(before) :])
    may_cover = overlaps(rule.base, before)
    return may_cover and any(rule.covers(before + path[len(now) :]) for path in _below(now))


def _below(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        yield from (f"{folder}/{name}" for name in folders + files)


def may_lose_protected(effect: Effect, rules: Sequence[Rule], world: World) -> bool:
    """Whether the effect may lose a file whose deletion or replacement some rule restricts."""
    targets = [Target(effect.file, effect.file)] if effect.file else [t for t in effect.targets if t.path]
    as_deletion = effect._replace(verb="delete")
    for rule in rules:
        fits = any(matching.fits(rule.match, effect._replace(verb=verb)) for verb in _LOSING)
        if not (rule.restricts and fits) or rule.match.target_count:
            continue
        paths = rule.match.path or rule.path_not_in
        if effect.verb == "discard" and not (paths and targets):
            # A stash or a branch can hold the only copy of any file.
            if any(_is_in_scope(each, world) for each in paths) or (rule.match.verb and not paths):
                return True
        elif any(reaches(target, paths, as_deletion, world) for target in targets):
            return True
    return False


def _is_in_scope(rule: PathRule, world: World) -> bool:
    base = rule.base or rule.pattern
    return any(overlaps(base, root) for root in world.scope.allowed)

"""The default decisions: a destructive verb passes only on evidence that nothing of value is lost.

docs/decisions.md has the table. Its first row is in bounds.py, the second and third are `_harmless`,
and the rest `_passes`.
"""

from collections.abc import Callable, Iterable, Sequence

from corral.base import locations, text
from corral.evidence import World, devices, survey
from corral.evidence.replay import Replay, glob_rule, is_glob
from corral.evidence.survey import Survey
from corral.model.effects import DELETING, UNKEPT, UNKNOWN, Decision, Effect, Finding, Loss, Target
from corral.model.scope import PathRule
from corral.policy import wording
from corral.policy.bounds import violation
from corral.rules import registry

_REPLACING = ("overwrite", "discard")
_ON_FILES = frozenset((*DELETING, *_REPLACING, "format", "move", "permissions", "read", "write"))
# These leave nothing to recover, and a typo can aim them at a disk.
_SCRUBBING = ("files.dd", "files.shred")

# Beyond deletions and overwrites, the rules whose whole effect is part of a change set.
_UNDOABLE = frozenset(
    """files.chmod-recursive git.reset-hard git.checkout-files git.checkout-force git.abort git.clean git.rm
    git.worktree-remove git.submodule-force git.stash-drop git.branch-delete git.branch-reset git.tag-delete
    git.update-ref git.remote-remove git.fetch-force git.notes-remove""".split()
)

_FREE_TO_DELETE = ("scratch", "build output", "made under corral")
_FREE_TO_REPLACE = (*_FREE_TO_DELETE, "committed", "edited under corral")

# The shell carries out redirections, so a rule that allows a program does not allow them.
REDIRECTION_RULES = frozenset(
    ("files.redirect", "files.redirect-append", "files.redirect-read", "files.socket")
)

# A step with any circumstance passes, since the trash keeps what it loses. Neither `strict` nor a
# policy's rules have a say in these, which lose nothing of a person's or have had their judgement.
BEYOND_RULES = ("judged", "output", "leftover")

MAX_LISTED = 200


def settle(effects: Iterable[Effect], world: World) -> list[Effect]:
    """Each effect, given what the earlier ones do. An overwrite of a missing file becomes a plain write."""
    replay = Replay(world)
    settled = []
    for effect in effects:
        if effect.targets and effect.verb in _ON_FILES:
            effect = replay.step(effect)
            if effect.verb == "overwrite" and effect.decision is None and _replaces_nothing(effect, world):
                effect = effect._replace(verb="write", risk="reversible", reason="writes a new file")
        settled.append(effect)
    return settled


def findings(
    effects: Iterable[Effect], world: World, may_waive: Callable[[Effect], bool], *, strict: bool = False
) -> list[Finding]:
    """The findings on settled effects.

    With `strict`, every destructive one asks. One that a rewind can take back passes if `may_waive` says so.
    """
    found = []
    for effect in dict.fromkeys(effects):
        if effect.decision == "allow" and effect.risk != "destructive":
            continue
        finding = _judge(effect, world)
        if finding and strict and finding.decision == "allow" and is_open_to_strict(effect):
            finding = assess(effect, world)._replace(decision="ask")
            finding = finding._replace(reason=f"{finding.reason}; the strict profile asks all the same")
        if finding and finding.decision == "ask" and _can_be_taken_back(effect, world) and may_waive(effect):
            finding = finding._replace(
                decision="allow", unasked=True, hint="", reason=_unasked_reason(finding)
            )
        if finding:
            found.append(finding)
    # Where a command asks anyway, leave out the findings that say which of its targets pass.
    stopped = {(finding.command, finding.rule) for finding in found if finding.decision != "allow"}
    return [each for each in found if each.decision != "allow" or (each.command, each.rule) not in stopped]


def _unasked_reason(finding: Finding) -> str:
    names = ", ".join(loss.name for loss in finding.losses[:3]) + ", ..." * (len(finding.losses) > 3)
    return f"{finding.reason.rstrip(':')}{names and f' ({names})'}; `corral rewind` can take it back"


def _can_be_taken_back(effect: Effect, world: World) -> bool:
    """Whether the guard will see the loss and keep it. Where keeping then fails, it asks."""
    if not world.guarded or effect.elsewhere or effect.rule == UNKEPT or _scrubs(effect):
        return False
    places = [effect.file] if effect.file else [_place(target) for target in effect.targets]
    if any(place and not (world.scope.writable_root(place) or world.in_scratch(place)) for place in places):
        return False
    if effect.rule in _UNDOABLE or effect.file:
        return True
    # A target without a place is one that the guard finds out, unless the effect is definite all the same.
    is_local = all(places) or not effect.definite
    return effect.verb in (*DELETING, "overwrite") and effect.decision is None and is_local


def is_open_to_strict(effect: Effect) -> bool:
    return effect.risk == "destructive" and effect.circumstance not in (*BEYOND_RULES, "approved")


def assess(effect: Effect, world: World) -> Finding:
    """A finding for any effect, with the number of files that it really hits."""
    finding = _judge(effect, world) or _finding(effect, world, "allow", effect.reason)
    if effect.verb not in _ON_FILES or not any(map(_place, effect.targets)):
        return finding
    targets = effect.targets[::2] if effect.verb == "move" else effect.targets
    if effect.verb in ("write", "read", "rmdir") or finding.fixed:
        return finding._replace(target_count=len(targets))
    hit = _survey(targets, world)
    unseen = sum(not _present(target, world) for target in targets)
    return finding._replace(target_count=len(hit.files) + unseen, fingerprint=_fingerprint(effect, hit))


def _judge(effect: Effect, world: World) -> Finding | None:
    if effect.decision is not None:
        return _finding(effect, world, effect.decision, effect.reason)
    if effect.verb in _ON_FILES and effect.targets:
        # A syscall comes here only once the guard has found it within bounds.
        if not effect.syscall and (denial := _denial(effect, world)):
            return denial
        if effect.risk == "destructive" and not effect.circumstance:
            return _by_what_is_lost(effect, world)
    if effect.risk == "destructive" and effect.circumstance:
        return _finding(effect, world, "allow", effect.reason)
    return (
        _finding(effect, world, "ask", effect.reason) if effect.risk in ("destructive", "outward") else None
    )


def _finding(effect: Effect, world: World, decision: Decision, reason: str) -> Finding:
    names = tuple(dict.fromkeys(_name(target, world) for target in effect.targets))
    return Finding(
        effect,
        decision,
        effect.rule,
        wording.command(effect.argv, redirected=effect.rule in REDIRECTION_RULES),
        reason,
        effect.hint,
        names,
        effect.losses[:MAX_LISTED],
        max(len(names), len(effect.losses)),
        locations.sha256(repr(effect.losses)) if effect.losses else "",
        fixed=effect.rule == UNKEPT,
    )


def _name(target: Target, world: World) -> str:
    return text.short_path(target.path, world.scope.workspace) if target.path else target.text


def _place(target: Target) -> str | None:
    return target.path or target.pattern


def _present(target: Target, world: World) -> list[str]:
    """The paths that exist now, and that the effect will hit through this target."""
    paths = [path for path in target.holds if path != UNKNOWN]
    if target.pattern:
        paths += world.matching(glob_rule(target.pattern))
    elif target.path and not target.made and not devices.is_sink(target.path):
        paths.append(target.path)
    if (place := _place(target)) and locations.inside(place, "/tmp"):
        # A workspace under /tmp goes with the folder around it.
        around = glob_rule(place) if is_glob(place) else PathRule(place, "")
        paths += [root for root in world.scope.allowed if root != place and around.covers(root)]
    return [path for path in paths if world.exists(path)]


def _replaces_nothing(effect: Effect, world: World) -> bool:
    if effect.rule in _SCRUBBING:
        return all(target.path and devices.is_sink(target.path) for target in effect.targets)
    return all(
        _place(target) and UNKNOWN not in target.holds and not _present(target, world)
        for target in effect.targets
    )


def _denial(effect: Effect, world: World) -> Finding | None:
    for number, target in enumerate(effect.targets):
        path = _place(target)
        removes = effect.verb in DELETING or (effect.verb == "move" and number % 2 == 0)
        if path and (found := violation(effect.verb, path, world, removes=removes)):
            name = _name(target, world)
            act = wording.act(
                "write" if effect.verb in ("move", "overwrite") and not removes else effect.verb
            )
            denial = _finding(effect, world, "deny", f"{act} {name}, which {found.clause}")
            hint = registry.rule(found.rule).hint
            return denial._replace(rule=found.rule, hint=hint, targets=(name,), fixed=True)
    return None


def _by_what_is_lost(effect: Effect, world: World) -> Finding | None:
    targets = [target for target in effect.targets if not _beyond_reach(target, effect, world)]
    if not targets:
        return None
    grounds = [_harmless(target, effect, world) for target in targets]
    if all(grounds):
        return _passing(effect, world, grounds)
    doubtful = [target for target, ground in zip(targets, grounds, strict=True) if not ground]
    hit = _survey(doubtful, world)
    unseen = [loss for target in doubtful if (loss := _unseen(target, effect, world))]
    if not unseen and _passes(effect, doubtful, hit, world):
        finding = _passing(effect, world, [*grounds, *(file.standing for file in hit.files)])
        return finding._replace(target_count=len(hit.files))
    harmless = (target for target, ground in zip(targets, grounds, strict=True) if ground)
    return _asking(effect, world, hit.joined(_survey(harmless, world)), unseen)


def _beyond_reach(target: Target, effect: Effect, world: World) -> bool:
    """Whether the effect can take nothing from this target."""
    place = _place(target)
    if place is None or UNKNOWN in target.holds:
        return False
    if devices.is_sink(place):
        return True
    if world.live and not (world.scope.writable_root(place) or world.in_scratch(place)):
        return True
    # Before the command runs, a file to delete may yet appear. When the guard asks, it cannot.
    certain = world.live or (effect.verb in _REPLACING and effect.rule not in _SCRUBBING)
    return certain and not _present(target, world)


def _harmless(target: Target, effect: Effect, world: World) -> str:
    """Why the target is known by its place or name to be of no value. Empty if it is not."""
    place = _place(target)
    if place is None or UNKNOWN in target.holds:
        return ""
    ground = "made by this command" if target.made else survey.place(place, world)
    if not ground or (ground == "build output" and _scrubs(effect)):
        return ""
    for path in _present(target, world):
        if survey.place(path, world) is None or survey.hides_work(path, world):
            return ""
        shared = effect.verb in DELETING and not world.sandboxed and world.in_scratch(path)
        if shared and world.is_folder(path):
            return ""
    return ground


def _scrubs(effect: Effect) -> bool:
    return effect.verb == "format" or effect.rule in _SCRUBBING


def _survey(targets: Iterable[Target], world: World) -> Survey:
    return survey.survey((path for target in targets for path in _present(target, world)), world)


def _unseen(target: Target, effect: Effect, world: World) -> Loss | None:
    """A target of which there is no evidence."""
    if UNKNOWN in target.holds:
        return Loss(_name(target, world), "receives files that are not known yet")
    if target.path is None and not (target.pattern and effect.verb in _REPLACING):
        return Loss(target.text, "is not known until the command runs")
    if target.made or _present(target, world):
        return None
    return Loss(_name(target, world), "does not exist now")


def _passes(effect: Effect, targets: Sequence[Target], hit: Survey, world: World) -> bool:
    if _scrubs(effect) or not hit.complete:
        return False
    if effect.verb in _REPLACING:
        return all(file.standing in _FREE_TO_REPLACE for file in hit.files)
    # The guard sees each file of a folder go, so it needs no caution about the folder itself.
    folders = (path for target in targets for path in _present(target, world) if world.is_folder(path))
    return all(file.standing in _FREE_TO_DELETE for file in hit.files) and (
        world.live or all(survey.is_made(folder, world) for folder in folders)
    )


def _passing(effect: Effect, world: World, grounds: Iterable[str]) -> Finding:
    finding = _finding(effect, world, "allow", "")
    verb = "format" if _scrubs(effect) else effect.verb
    return finding._replace(reason=wording.passing(verb, finding.targets, grounds), hint="")


def _asking(effect: Effect, world: World, hit: Survey, unseen: list[Loss]) -> Finding:
    if effect.verb == "rmdir" and not unseen:
        return _finding(effect, world, "ask", effect.reason)
    losses = hit.losses(world.scope.workspace, MAX_LISTED)
    reason = wording.loss("format" if _scrubs(effect) else effect.verb, effect, hit, unseen)
    return _finding(effect, world, "ask", reason)._replace(
        losses=(*losses, *unseen)[:MAX_LISTED],
        target_count=len(hit.files) + len(unseen),
        fingerprint=_fingerprint(effect, hit),
    )


def _fingerprint(effect: Effect, hit: Survey) -> str:
    return locations.sha256(f"{hit.fingerprint()} {[target.path for target in effect.targets]}")

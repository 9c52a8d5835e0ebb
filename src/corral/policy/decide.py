"""Effects to a verdict: the default decisions first, then every rule of the policy that matches."""

from collections.abc import Callable, Sequence

from corral import evidence
from corral.base import locations
from corral.base.text import count, short_path
from corral.model.effects import UNKEPT, Decision, Effect, Finding, Tally, Target, Verdict, shown, strictest
from corral.model.policy import Policy, Rule
from corral.policy import allowing, defaults, matching, protection
from corral.store import counters

HOUR = 3600
_ON_PATHS = ("read", "write", "overwrite", "delete", "unlink", "rmdir", "move")
# The effects of a rule's own words, read as a command.
Reader = Callable[[tuple[str, ...]], Sequence[Effect]]


def verdict(effects: list[Effect], text: str, policy: Policy, world: evidence.World, read: Reader) -> Verdict:
    effects = defaults.settle(effects, world)

    def may_waive(effect: Effect) -> bool:
        is_unattended = policy.destructive_verbs == "unless_undoable"
        return is_unattended and not protection.may_lose_protected(effect, policy.rules, world)

    findings = defaults.findings(effects, world, may_waive, strict=policy.destructive_verbs == "ask")
    added: list[Finding] = []
    tallies: dict[str, Tally] = {}
    for rule in policy.rules:
        hits = _hits(rule, effects, world)
        # A rule that names only a command had its say when that started. It can still lift a question.
        bound = [hit for hit in hits if rule.match.is_about_files or not hit.syscall]
        if hits and rule.match.target_count:
            tally = _count(rule, hits, policy, world)
            tallies[tally.key] = tally
            total = tally.amount + counters.total(tally.key, tally.window_seconds)
            if not matching.compare(total, rule.match.target_count):
                continue
        if bound and rule.max_per_hour is not None:
            commands = len({hit.argv for hit in bound})
            tally = Tally(_counter("rate", rule, policy), commands, HOUR, rule.max_per_hour, rule.id)
            tallies[tally.key] = tally
        if hits and rule.decision == "allow":
            findings = [f for f in findings if not _lifts(rule, f, hits, read)]
        if rule.restricts:
            added += (finding for hit in bound if (finding := _restriction(rule, hit, policy, world)))
    findings = _joined(findings, added)
    decision = strictest(*(finding.decision for finding in findings))
    spent = tuple(tally for tally in tallies.values() if tally.amount)
    return Verdict(decision, locations.sha256(text), tuple(findings), tuple(effects), spent)


def may_stop(effect: Effect, policy: Policy) -> bool:
    """False if a syscall's effect passes whatever its targets are, which spares the guard a judgement."""
    if effect.circumstance is None and effect.risk == "destructive":
        return True
    if policy.destructive_verbs == "ask" and defaults.is_open_to_strict(effect):
        return True
    return _is_open_to_rules(effect) and any(
        rule.match.is_about_files and matching.fits(rule.match._replace(command=()), effect)
        for rule in policy.rules
    )


def _is_open_to_rules(effect: Effect) -> bool:
    return effect.circumstance not in defaults.BEYOND_RULES and effect.rule != UNKEPT


def _hits(rule: Rule, effects: list[Effect], world: evidence.World) -> list[Effect]:
    """The effects that a rule is about, each cut down to the targets that it is about."""
    guessing = rule.restricts and not world.live
    hits = []
    for effect in effects:
        if not (_is_open_to_rules(effect) and matching.fits(rule.match, effect, guessing=guessing)):
            continue
        if rule.decision == "allow" and not rule.match.target_count:
            if (
                all(matching.within(t, rule.match.path) for t in effect.targets or [Target("")])
                or not rule.match.path
            ):
                hits.append(effect)
            continue
        targets = [t for t in effect.targets if not (rule.match.verb and _is_exempt(t, world))]
        if rule.match.path:
            reached = [t for t in targets if _reaches(rule, t, effect, world)]
            if rule.decision == "allow" and len(reached) < len(targets):
                continue
            targets = reached
        if targets or not (effect.targets or rule.match.path):
            hits.append(
                effect if len(targets) == len(effect.targets) else effect._replace(targets=tuple(targets))
            )
    # A program's start is a hit only where nothing more particular about it is.
    particular = {hit.argv for hit in hits if hit.rule != "run"}
    return [hit for hit in hits if hit.rule != "run" or hit.argv not in particular]


def _reaches(rule: Rule, target: Target, effect: Effect, world: evidence.World) -> bool:
    """An earlier name can only count against a file."""
    if rule.decision == "allow":
        return matching.reaches(target, rule.match.path, effect.verb)
    return protection.reaches(target, rule.match.path, effect, world)


def _is_exempt(target: Target, world: evidence.World) -> bool:
    """Rules on verbs skip the private /tmp; in the guard, also build output and what the command made."""
    if target.path is None:
        return False
    if world.sandboxed and world.scope.in_private_tmp(target.path):
        return True
    return world.live and (bool(target.made) or evidence.disposable(target.path, world))


def _counter(kind: str, rule: Rule, policy: Policy) -> str:
    # By id, so that editing the policy does not reset a counter. A rate holds across workspaces,
    # unless the rule is the workspace's own.
    shared = kind == "rate" and not rule.in_project
    return f"{kind}:{'' if shared else locations.workspace_key(policy.workspace)}:{rule.id}"


def _count(rule: Rule, hits: list[Effect], policy: Policy, world: evidence.World) -> Tally:
    files = sum(defaults.assess(hit, world).target_count for hit in hits)
    return Tally(_counter("count", rule, policy), files, policy.approval.count_window_seconds, rule=rule.id)


def _lifts(rule: Rule, finding: Finding, hits: list[Effect], read: Reader) -> bool:
    """An allow lifts a built-in ask. One on a command lifts only what its own words would ask."""
    effect = finding.effect
    own = (hit for hit in hits if (hit.argv, hit.rule) == (effect.argv, effect.rule))
    is_hit = any(set(hit.targets) <= set(effect.targets) for hit in own)
    if finding.decision != "ask" or finding.fixed or not is_hit:
        return False
    if not rule.match.command:
        return True
    any_rule = bool(rule.match.rule or rule.match.verb or rule.match.risk)
    if effect.rule in defaults.REDIRECTION_RULES:
        return any_rule or bool(rule.match.path)
    patterns = [words for words in rule.match.command if matching.is_command(words, effect.argv)]
    return any(allowing.covers(words, effect, read(words), any_rule=any_rule) for words in patterns)


def _restriction(rule: Rule, hit: Effect, policy: Policy, world: evidence.World) -> Finding | None:
    """What a rule that asks, denies or requires makes of an effect."""
    unmet = _unmet_path(rule, hit, policy, world)
    needs_person = rule.approval or rule.needs.dry_run_diff
    decision: Decision = (
        "deny" if unmet else strictest(rule.decision or "allow", "ask" if needs_person else "allow")
    )
    if decision == "allow" and not rule.needs.reason:
        return None
    reason = rule.reason or _default_reason(rule, decision)
    if not matching.fits(rule.match, hit):
        decision = "ask" if decision == "deny" else decision
        reason = f"may be a command that {rule.origin} is about: {reason}"
    return defaults.assess(hit, world)._replace(
        decision=decision, rule=rule.id, reason=unmet or reason, hint=rule.hint, needs=rule.needs, fixed=False
    )


def _default_reason(rule: Rule, decision: Decision) -> str:
    does = {"deny": "forbids this", "ask": "requires an approval for this", "allow": "requires a reason"}
    reason = f"the policy {does[decision]} ({rule.origin})"
    if rule.match.target_count:
        operator, number = rule.match.target_count
        reason += f": {operator}{count(number, 'file')}, counting recent commands"
    return reason


def _unmet_path(rule: Rule, effect: Effect, policy: Policy, world: evidence.World) -> str:
    for target in effect.targets:
        name = short_path(target.path, policy.workspace) if target.path else shown(target.text)
        if target.path is None:
            if (rule.path_in or rule.path_not_in) and effect.verb in _ON_PATHS:
                return f"{name} is known only when it runs, and {rule.origin} requires a checked path"
        elif not all(matching.within(target, group) for group in rule.path_in):
            return f"{name} does not meet the requirement path_in of {rule.origin}"
        elif protection.reaches(target, rule.path_not_in, effect, world):
            return f"{name} does not meet the requirement path_not_in of {rule.origin}"
    return ""


def _joined(built_in: list[Finding], added: list[Finding]) -> list[Finding]:
    """Where a rule stops an effect, drop the built-in finding that it passes. List each loss once."""
    if not added:
        return built_in
    stopped = {(f.effect.argv, f.effect.rule) for f in added if f.decision != "allow"}
    kept = [f for f in built_in if f.decision != "allow" or (f.effect.argv, f.effect.rule) not in stopped]
    told = {loss for finding in kept for loss in finding.losses}
    fresh = (f._replace(losses=tuple(loss for loss in f.losses if loss not in told)) for f in added)
    return kept + list(dict.fromkeys(fresh))

"""An effect that passed the gate, as something that a process may then do."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from corral.base.locations import inside
from corral.model.effects import DELETING, UNKNOWN, Effect, Finding, Target, Verdict, known
from corral.model.scope import PathRule

# What a program may go on to do through the wire.
_REMOTE = ("drop", "kill", "configure", "send", "push", "publish", "destroy")


class Permit(NamedTuple):
    # The rule that asked, which is the effect's own unless it is one of the user's.
    rule: str
    effect: Effect
    # Whether a person said yes. Otherwise it passed without a question.
    asked: bool = True

    def is_for(self, argv: Sequence[str]) -> bool:
        return same_command(self.effect.argv, argv)

    def covers(self, effect: Effect, rule: str) -> bool:
        """Whether `rule`'s question about a program's effect is this one, now that its arguments are real."""
        if rule != self.rule:
            return False
        paths = [target.path for target in effect.targets if target.path]
        if self.is_for(effect.argv):
            return all(map(self.reaches, paths)) or not any(t.path for t in self.effect.targets)
        # The shell may have expanded a pattern to fewer files than the gate did.
        return bool(paths) and effect.rule == self.effect.rule and all(map(self.names, paths))

    def names(self, path: str) -> bool:
        return any(target.path == path for target in self.effect.targets)

    def reaches(self, path: str) -> bool:
        return not self.effect.targets or any(_may_hold(target, path) for target in self.effect.targets)


def of_findings(findings: Iterable[Finding]) -> tuple[Permit, ...]:
    return tuple(Permit(finding.rule, finding.effect) for finding in findings)


def of_own_work(verdict: Verdict) -> tuple[Permit, ...]:
    """What passed because of an earlier part of the command, which a program's start does not show."""
    own = (effect for effect in verdict.effects if effect.circumstance == "own work")
    return tuple(Permit(effect.rule, effect, asked=False) for effect in own)


def of_passed(verdict: Verdict, argv: tuple[str, ...]) -> tuple[Permit, ...]:
    """A program's own effects in an admitted verdict, so that no file or statement is judged twice."""
    remote = tuple(
        Permit(effect.rule, effect, asked=False)
        for effect in verdict.effects
        if effect.verb in _REMOTE and (effect.argv == argv or effect.circumstance == "put off")
    )
    return remote + tuple(
        Permit(effect.rule, effect._replace(targets=targets), asked=False)
        for effect in verdict.effects
        if effect.verb in (*DELETING, "write") and effect.argv == argv
        if (targets := tuple(target for target in effect.targets if target.path and not target.made))
    )


def _may_hold(target: Target, path: str) -> bool:
    if target.path:
        return inside(path, target.path)
    # The person was told that the target cannot be known, and agreed.
    return target.pattern is None or PathRule(target.pattern, "", base="/").covers(path)


def same_command(written: Sequence[str], real: Sequence[str]) -> bool:
    """Whether `real` is what `written` can turn into. An unknown word may be any number of words."""
    if not written or not real:
        return False
    if known(written[0]) and written[0].rpartition("/")[2] != real[0].rpartition("/")[2]:
        return False
    reached = {1}
    for word in written[1:]:
        following = {at + 1 for at in reached if at < len(real) and _fits(word, real[at])}
        if not known(word):
            # An unknown option could be `--force`, so only the question's own rule is ever covered.
            first = min(following | (reached if word[0] == UNKNOWN else set()), default=len(real) + 1)
            following = set(range(first, len(real) + 1))
        reached = following
    return len(real) in reached


def _fits(word: str, real: str) -> bool:
    return real == word if known(word) else real.startswith(word.partition(UNKNOWN)[0])

"""One simple command, with all that a rule may know about it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from corral.model.effects import Effect, Target, shown
from corral.rules import registry

if TYPE_CHECKING:
    from corral.evidence import World


class Input(NamedTuple):
    """A command's stdin."""

    # From a heredoc, a here-string or a producer whose output is known.
    text: str | None = None
    # The word after `<`.
    file: str | None = None
    # The commands upstream in its pipeline, the first one first.
    producers: tuple[tuple[str, ...], ...] = ()


class Call(NamedTuple):
    argv: tuple[str, ...]
    # None where it cannot be known.
    cwd: str | None
    world: "World"
    env: Mapping[str, str]
    stdin: Input = Input()
    # "ssh host", "container x": paths and processes are not this machine's.
    remote: str = ""
    depth: int = 0
    # False where a condition decides whether it runs.
    certain: bool = True

    @property
    def name(self) -> str:
        return self.argv[0].rpartition("/")[2]

    @property
    def args(self) -> tuple[str, ...]:
        return self.argv[1:]

    def target(self, word: str, follow: bool = False) -> Target:
        """The file that `word` names. A symlink in last place is followed only if `follow`."""
        return Target(shown(word)) if self.remote else self.world.target(word, self.cwd, follow)

    def effect(self, rule_id: str, targets: Iterable[Target] = (), **overrides: Any) -> Effect:
        """An effect of this command, with the verb, risk, reason, hint and decision of its rule."""
        rule = registry.rule(rule_id)
        effect = Effect(
            rule.id, rule.verb, rule.risk, self.argv, rule.reason, rule.hint, tuple(targets), rule.decision
        )
        return effect._replace(**overrides) if overrides else effect

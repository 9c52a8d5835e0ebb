"""One simple command, with all that a rule may know about it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from corral.evidence import World
from corral.model.effects import Effect, Target, shown
from corral.rules import registry
from corral.rules.memory import Memory, memory_of
from corral.shell.machine import NO_INPUT, Input, Started


class Call(NamedTuple):
    argv: tuple[str, ...]
    # None where it cannot be known.
    cwd: str | None
    world: World
    env: Mapping[str, str]
    stdin: Input = NO_INPUT
    # "ssh host", "container x": paths and processes are not this machine's.
    remote: str = ""
    depth: int = 0
    # False where a condition decides whether it runs.
    certain: bool = True
    # The commands that it follows by `&&`, and that have therefore succeeded.
    succeeded: tuple[Started, ...] = ()

    @property
    def name(self) -> str:
        return self.argv[0].rpartition("/")[2]

    @property
    def args(self) -> tuple[str, ...]:
        return self.argv[1:]

    @property
    def memory(self) -> Memory:
        return memory_of(self.world)

    @property
    def own_variables(self) -> list[str]:
        """The variables that the command line sets, as against inherited ones."""
        return [name for name, value in self.env.items() if self.world.env.get(name) != value]

    def target(self, word: str, follow: bool = False) -> Target:
        """The file that `word` names. A symlink in last place is followed only if `follow`."""
        return Target(shown(word)) if self.remote else self.world.target(word, self.cwd, follow)

    def effect(self, rule_id: str, targets: Iterable[Target] = (), **overrides: Any) -> Effect:
        """An effect of this command, with the verb, risk, reason, hint and decision of its rule."""
        rule = registry.rule(rule_id)
        effect = Effect(
            rule.id, rule.verb, rule.risk, self.argv, rule.reason, rule.hint, tuple(targets), rule.decision
        )
        return effect._replace(place=self.remote or self.cwd or "", elsewhere=bool(self.remote), **overrides)

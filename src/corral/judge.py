"""Shell text, a program's arguments or bare effects in; a verdict out. Judging changes nothing."""

import os
from collections.abc import Iterable, Mapping, Sequence

from corral import rules
from corral.base.text import command_line
from corral.evidence import World
from corral.model import placeholders
from corral.model.effects import Effect, Verdict
from corral.model.policy import Policy
from corral.policy import always, decide

_OF_DATABASES = ("database.", "redis.")
Environment = Mapping[str, str] | None


def script(
    text: str,
    policy: Policy,
    cwd: str,
    *,
    env: Environment = None,
    sandboxed: bool = True,
    guarded: bool = True,
) -> Verdict:
    """`sandboxed` is false where only a hook judges, and the command then runs unconfined.

    `guarded` is false where the kernel cannot offer the guard.
    """
    world = _world(policy, env, sandboxed, guarded=guarded)
    return _decide(rules.of_script(text, world, cwd), text, policy, world)


def program(
    argv: Sequence[str],
    policy: Policy,
    cwd: str,
    *,
    env: Environment = None,
    sandboxed: bool = True,
    guarded: bool = True,
) -> Verdict:
    world = _world(policy, env, sandboxed, guarded=guarded)
    return _decide(rules.of_program(tuple(argv), world, cwd), command_line(argv), policy, world)


def effects(
    found: Iterable[Effect], text: str, policy: Policy, *, sandboxed: bool = True, live: bool = False
) -> Verdict:
    """Judge a tool call or, if `live`, what the guard saw. `text` is shown to a person, and hashed."""
    return _decide(found, text, policy, _world(policy, None, sandboxed, live=live))


def _world(
    policy: Policy, env: Environment, sandboxed: bool, *, guarded: bool = False, live: bool = False
) -> World:
    env = os.environ if env is None else env
    # `rm -rf "$APP_SECRET_DIR/"` must be judged with the empty value that the command will see.
    if sandboxed and not live:
        env = policy.scope.without_secrets(env) | placeholders.by_variable(policy.services, env)
    guarded = guarded and sandboxed and policy.guard != "off"
    return World(policy.scope, env, sandboxed=sandboxed, guarded=guarded, live=live)


def _decide(found: Iterable[Effect], text: str, policy: Policy, world: World) -> Verdict:
    def read(words: tuple[str, ...]) -> list[Effect]:
        return rules.of_program(words, world, policy.workspace)

    effects = list(found)
    if any(each.verb == "drop" or each.rule.startswith(_OF_DATABASES) for each in effects):
        from corral.policy import databases

        effects = [databases.spared(each, text, policy, world) for each in effects]
    return always.apply(decide.verdict(effects, text, policy, world, read), policy, world)

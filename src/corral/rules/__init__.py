"""From a command to its effects.

The shell walk finds the simple commands, and the catalogue says what each does. A program that runs
another (`sudo`, `xargs`, `sh -c`) comes back here through `of_call` or `of_text`.
"""

from collections.abc import Callable, Mapping, Sequence

from corral.evidence import World
from corral.model import private_env
from corral.model.effects import UNKNOWN, Effect, known
from corral.rules import script
from corral.rules.call import Call
from corral.shell.limits import LimitError, deeper

__all__ = ["of_call", "of_program", "of_script", "of_text"]


def of_script(text: str, world: World, cwd: str) -> list[Effect]:
    """What a bash command line does, in the order in which it does it."""
    shell = Call(("bash",), cwd, world, _environment(world, expands="$" in text or "`" in text))
    if UNKNOWN in text:
        return [shell.effect("shell.unparsed", reason="cannot be read as bash: it holds a NUL byte")]
    return _judged(shell, lambda effects: script.follow(text, shell, effects))


def of_program(argv: Sequence[str], world: World, cwd: str) -> list[Effect]:
    call = Call(tuple(argv), cwd, world, _environment(world, expands=False))
    return _judged(call, lambda effects: effects.extend(script.start(call)))


def of_call(call: Call) -> list[Effect]:
    """What a command does that another one runs."""
    return script.start(call._replace(depth=deeper(call.depth)))


def of_text(
    text: str, call: Call, arguments: Sequence[str] = ("sh",), options: frozenset[str] = frozenset()
) -> list[Effect]:
    """What shell text does that `call` runs. `arguments` are `$0`, `$1`, ...; `options` those of `set -o`."""
    effects: list[Effect] = []
    script.follow(text, call._replace(argv=tuple(arguments), depth=deeper(call.depth)), effects, options)
    return effects


def _environment(world: World, *, expands: bool) -> Mapping[str, str]:
    """The variables as the command will find them."""
    if not world.sandboxed:
        # The secrets are still there, and must not end up in a question or the log.
        return world.scope.without_secrets(world.env) if expands else world.env
    return world.env if world.live else {**world.env, **private_env.variables(world.env, world.scope)}


def _judged(call: Call, read: Callable[[list[Effect]], None]) -> list[Effect]:
    memory = call.memory
    effects: list[Effect] = []
    try:
        memory.reset(thorough=False)
        read(effects)
        # Computing what `find` or `ls` prints is slow, so do it only if an effect has an unknown word.
        if memory.skipped and any(each.verb != "run" and not all(map(known, each.argv)) for each in effects):
            effects.clear()
            memory.reset(thorough=True)
            read(effects)
    except LimitError as limit:
        effects.append(call.effect(limit.rule, argv=call.argv[:1], definite=False))
    return effects

"""A command to its effects, by the catalogue: through a program's code, its patterns, or both."""

import importlib
from collections.abc import Callable, Iterable, Iterator

from corral.model.effects import Effect, Target, shown
from corral.rules import options, patterns, registry
from corral.rules.call import Call
from corral.rules.options import Parsed, Spec
from corral.rules.registry import Entry


def effects(call: Call) -> Iterator[Effect]:
    if call.argv[0].startswith(("/etc/init.d/", "/etc/rc.d/")):
        call = call._replace(argv=("service", call.name, *call.args))
    for entry in registry.entries(call.name):
        if entry.rules:
            yield from _matching_rule(call, entry)
        if entry.code:
            yield from function(entry.code)(call)
    if any("corral" in word for word in call.args) or "/corral/" in f"{call.cwd}/":
        yield from function("programs.itself.state_arguments")(call)


def function(name: str) -> Callable[..., Iterable[Effect]]:
    """What an entry's `code` or `refine` names. Its module is imported only when a command needs it."""
    module, _, attribute = f"corral.rules.{name}".rpartition(".")
    found: Callable[..., Iterable[Effect]] = getattr(importlib.import_module(module), attribute)
    return found


def asks_for_help(parsed: Parsed) -> bool:
    """An unlisted `-h` counts only with nothing after it: to many programs it means a host."""
    if parsed.has("--help", "-help"):
        return patterns.switched_on(parsed, "--help", "-help")
    if not parsed.flags or len(parsed.operands) - 1 in parsed.doubtful:
        return False
    last = parsed.flags[-1]
    return "-h" in last.names and not last.listed and last.value is None and not last.bundled


def _matching_rule(call: Call, entry: Entry) -> Iterator[Effect]:
    """The first rule that fits, so that a catch-all can follow the rules that know more."""
    spec = Spec(
        entry.options,
        abbreviate="abbreviated" in entry.style,
        bundle="single-dash" not in entry.style,
        permute="ordered" not in entry.style,
    )
    parsed = options.parse(call.args, spec)
    if asks_for_help(parsed) or patterns.first(entry.harmless, call.name, parsed) is not None:
        return
    for rule in map(registry.rule, entry.rules):
        rest = patterns.first(rule.when, call.name, parsed)
        if rest is not None and patterns.first(rule.unless, call.name, parsed) is None:
            effect = call.effect(rule.id, (Target(shown(word)) for word in rest))
            yield from function(entry.refine)(call, parsed, effect) if entry.refine else [effect]
            return
    destructive = (rule for rule in map(registry.rule, entry.rules) if rule.risk == "destructive")
    if any(patterns.hides_subcommand(rule.when, call.name, parsed) for rule in destructive):
        yield call.effect("program.unknown-subcommand", [Target(shown(parsed.operands[0]))], definite=False)

"""A command to its effects, by the catalogue: through a program's code, its patterns, or both."""

import importlib
from collections.abc import Callable, Iterable, Iterator

from corral.model.effects import Effect, Target, known, shown
from corral.rules import options, patterns, registry
from corral.rules.call import Call
from corral.rules.options import Parsed
from corral.rules.registry import Entry, Rule

# Options that choose the server.
_PLACES = ("--host", "--port", "--context", "--connection", "--url", "--namespace")


def effects(call: Call) -> Iterator[Effect]:
    if call.argv[0].startswith(("/etc/init.d/", "/etc/rc.d/")):
        call = call._replace(argv=("service", call.name, *call.args))
    entries = registry.entries(call.name)
    # Whether the catalogue has something to say about this very command, even that it passes.
    is_known = False
    for entry in entries:
        found = _by_patterns(call, entry) if entry.rules or entry.harmless or entry.carries else None
        is_known |= found is not None
        yield from found or ()
        for effect in function(entry.code)(call) if entry.code else ():
            is_known |= effect.argv == call.argv
            yield effect
    for entry in entries:
        if (
            entry.account
            and not is_known
            and not asks_for_help(parsed := options.parse(call.args, entry.spec))
        ):
            yield from function("accounts.effects")(call, entry, parsed)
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


def _by_patterns(call: Call, entry: Entry) -> list[Effect] | None:
    """None if no pattern of the entry fits."""
    parsed = options.parse(call.args, entry.spec)
    carried = [(kind, patterns.following(some, call.name, parsed)) for kind, some in entry.carries]
    if any(rest is not None for _, rest in carried):
        carry = function("wrappers.carried.effects")
        return [
            each for kind, rest in carried if rest is not None for each in carry(call, kind, parsed, rest)
        ]
    if asks_for_help(parsed) or patterns.first(entry.harmless, call.name, parsed) is not None:
        return []
    # The first rule that fits applies, so that a catch-all can follow the rules that know more.
    for rule in map(registry.rule, entry.rules):
        rest = patterns.first(rule.when, call.name, parsed)
        if rest is not None and patterns.first(rule.unless, call.name, parsed) is None:
            effect = call.effect(rule.id, (Target(shown(word)) for word in rest))
            if _made_earlier(call, entry, rule, parsed):
                return [own_work(effect, "removes what this command made")]
            return list(function(entry.refine)(call, parsed, effect)) if entry.refine else [effect]
    destructive = (rule for rule in map(registry.rule, entry.rules) if rule.risk == "destructive")
    if any(patterns.hides_subcommand(rule.when, call.name, parsed) for rule in destructive):
        return [
            call.effect("program.unknown-subcommand", [Target(shown(parsed.operands[0]))], definite=False)
        ]
    return None


def own_work(effect: Effect, reason: str) -> Effect:
    """The effect passes, since it only takes back what an earlier part of the command did."""
    return effect._replace(decision="allow", reason=reason, hint="", circumstance="own work")


def _made_earlier(call: Call, entry: Entry, rule: Rule, parsed: Parsed) -> bool:
    """Whether all that it removes is surely new: creating it succeeded, so the name was free."""
    for create, remove in rule.made_by:
        if (rest := patterns.first(remove, call.name, parsed)) is not None:
            removed = {*rest, *parsed.values("--name")}
            return bool(removed) and removed.issubset(_created(call, entry, create, parsed))
    return False


def _created(call: Call, entry: Entry, create: Iterable[str], parsed: Parsed) -> Iterator[str]:
    for argv, env in call.succeeded:
        earlier = options.parse(argv[1:], entry.spec)
        rest = patterns.first(create, argv[0].rpartition("/")[2], earlier)
        same_place = env == call.env and all(earlier.values(each) == parsed.values(each) for each in _PLACES)
        if rest is not None and same_place:
            yield from filter(known, earlier.values("--name")[:1] or earlier.values("--tag") or rest[:1])

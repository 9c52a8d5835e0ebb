"""Subcommands that pass something on: a command, SQL or a query. They are judged by what they carry."""

from collections.abc import Iterator, Sequence

from corral import rules
from corral.model.effects import Effect, Target, shown
from corral.rules import engine
from corral.rules.call import Call
from corral.rules.options import Parsed
from corral.rules.programs import feeds, graphql
from corral.rules.wrappers import running
from corral.rules.wrappers.remote import elsewhere

# The client that is judged in the program's place, with its option for commands.
_CLIENTS = {
    "sql": ("psql", "-c"),
    "mysql": ("mysql", "-e"),
    "mongo": ("mongosh", "--eval"),
    "redis": ("redis-cli", "--"),
}
_OPERATORS = frozenset([";", "&&", "||", "|", ">"])


def effects(call: Call, kind: str, parsed: Parsed, rest: Sequence[str]) -> Iterator[Effect]:
    """`rest` are the operands after the subcommand."""
    given = parsed.values("--command")
    if kind in ("local", "remote"):
        yield from _command(call, kind, given, _words(call, parsed, rest))
        return
    texts = [feeds.from_argument(call, word) for word in given or rest[-1:]]
    texts += [feeds.from_file(call, word) for word in parsed.values("--file")]
    if kind == "graphql":
        if not all(map(graphql.body_only_reads, texts or [feeds.from_stdin(call)])):
            yield call.effect("account.change", [Target(shown(text)[:80]) for text in texts])
        return
    client, option = _CLIENTS[kind]
    commands = [[option, *(text.split() if kind == "redis" else [text])] for text in texts]
    for args in commands or [[]]:
        for effect in engine.effects(call._replace(argv=(client, *args))):
            yield effect._replace(argv=call.argv)


def _words(call: Call, parsed: Parsed, rest: Sequence[str]) -> Sequence[str]:
    """The carried command with its own options, which the parser took for the program's."""
    if parsed.dashes is not None and parsed.dashes >= len(parsed.operands) - len(rest):
        return parsed.operands[parsed.dashes :]
    if not rest or " " in rest[0]:
        return rest
    return call.args[parsed.places[len(parsed.operands) - len(rest)] :]


def _command(call: Call, kind: str, texts: Sequence[str], words: Sequence[str]) -> Iterator[Effect]:
    inner = call if kind == "local" else elsewhere(call, f"ssh through {call.name}")
    for text in texts:
        yield from rules.of_text(text, inner)
    # Some hand the words to a shell, as ssh does, and some run them as they are.
    needs_shell = kind == "remote" and (" " in "".join(words[:1]) or not _OPERATORS.isdisjoint(words))
    if len(words) == 1 or needs_shell:
        yield from rules.of_text(" ".join(words), inner)
    elif words:
        yield from running(inner, words)
    elif not texts:
        yield from running(inner, ["sh"])

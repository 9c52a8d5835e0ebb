"""A simple command: expand it, and find out whether it is an alias, a function, a builtin or a program."""

from collections.abc import Callable

from corral.base.text import quote
from corral.model.effects import UNKNOWN, known, placeholder
from corral.shell import builtins, conditions, declarations, folders, functions
from corral.shell.context import Context, Walker
from corral.shell.expansion.expand import Expander
from corral.shell.machine import Argv, Started
from corral.shell.parsing import syntax
from corral.shell.parsing.syntax import bare
from corral.shell.redirects import Redirection
from corral.shell.state import CD_FAILED, SOURCED, Flow, State, either, joined
from corral.shell.unknown import masked

_FOLDER_BUILTINS = frozenset(["cd", "pushd", "popd"])
_SUCCEEDS = frozenset([":", "true", "echo"])
_COMMAND_STEPS = 15


def run(walk: Walker, node: syntax.Simple, states: list[State], context: Context) -> Flow:
    if len(states) == 1:
        return _run(walk, node, states[0], context)
    failed = [CD_FAILED in state.options for state in states]
    contexts = (context.maybe()._replace(astray=each and not all(failed)) for each in failed)
    return joined([_run(walk, node, *pair) for pair in zip(states, contexts, strict=True)])


def _run(walk: Walker, node: syntax.Simple, state: State, context: Context) -> Flow:
    walk.machine.budget.spend(_COMMAND_STEPS + len(node.words))
    expander = Expander(walk, state, context)
    name = bare(node.words[0]) if node.words else ""
    if name in declarations.BUILTINS and name not in state.functions:
        argv, arrays = declarations.expand(node.words, expander)
    else:
        argv, arrays = tuple([field for word in node.words for field in expander.fields(word)]), []
    redirection = None
    if node.redirects:
        redirection = Redirection(node.redirects, argv, expander)
        context = redirection.context
    before = expander.state
    for assignment in node.assignments:
        expander.perform(assignment)
        if argv:
            expander.export(assignment.name)
    if not argv:
        flow = either([expander.state])
        if context.output is not None and not node.assignments:  # `$(< file)`
            context.output.add(None)
    else:
        flow = _aliased(walk, name, argv, expander.state, context, fresh_input=bool(node.redirects))
    if arrays:
        flow = declarations.fill(arrays, flow, expander)
    if argv and node.assignments:
        flow = flow.changed(_unprefixed([assignment.name for assignment in node.assignments], before))
    if walk.tracks_last_word:
        flow = flow.changed(lambda state: state.setting("_", argv[-1] if argv else ""))
    if redirection:
        redirection.close()
        if redirection.may_fail and flow.failed != [before]:
            flow = joined([flow, Flow([], [before])])
    return flow


def _unprefixed(names: list[str], before: State) -> Callable[[State], State]:
    """`x=1 command` sets x for that command alone."""

    def change(state: State) -> State:
        variables = {name: value for name, value in state.variables.items() if name not in names}
        variables.update({name: before.variables[name] for name in names if name in before.variables})
        return state._replace(variables=variables, exported=state.exported - set(names) | before.exported)

    return change


def _aliased(
    walk: Walker, name: str, argv: Argv, state: State, context: Context, *, fresh_input: bool
) -> Flow:
    """Whether aliases count depends on the shell and its options, so both readings are followed."""
    flows = [_dispatch(walk, argv, state, context, fresh_input=fresh_input)]
    if name in state.aliases and not context.is_in(f"alias {name}"):
        inner = context.deeper().maybe().calling(f"alias {name}", state)
        for text in filter(None, state.aliases[name]):
            flows.append(walk.text(" ".join([text, *map(quote, argv[1:])]), [state], inner))
    if walk.never_set and any(UNKNOWN in word for word in argv):
        emptied = _without(walk.never_set, argv)
        if emptied and emptied != argv:
            flows.append(_dispatch(walk, emptied, state, context.maybe()))
    return joined(flows)


def _without(never_set: set[str], argv: Argv) -> Argv:
    """The command with unset variables read as empty: `r${x}m`. Paths stay unknown, the stricter reading."""

    def emptied(word: str) -> str:
        pieces = word.split(UNKNOWN)
        if "/" in word:
            return word
        pieces[1::2] = map(placeholder, pieces[1::2])
        return "".join(piece for piece in pieces if piece not in never_set)

    return tuple(filter(None, map(emptied, argv)))


def _dispatch(walk: Walker, argv: Argv, state: State, context: Context, *, fresh_input: bool = False) -> Flow:
    if argv[0] not in state.functions:
        return _builtin_or_program(walk, argv, state, context, fresh_input=fresh_input)
    bodies = state.functions[argv[0]]
    context = context if len(bodies) == 1 else context.maybe()
    flows = [functions.call(walk, body, argv, state, context) for body in bodies if body]
    return joined([*flows, _builtin_or_program(walk, argv, state, context)] if None in bodies else flows)


def _builtin_or_program(
    walk: Walker, argv: Argv, state: State, context: Context, *, fresh_input: bool = False
) -> Flow:
    name = argv[0]
    if name not in _FOLDER_BUILTINS and not builtins.follows(argv):
        return _program(walk, argv, state, context)
    walk.machine.note(walk.command(argv, state, context))
    if inner := builtins.wrapped(argv):
        return _builtin_or_program(walk, inner, state, context.deeper())
    expander = Expander(walk, state, context)
    if name in _FOLDER_BUILTINS:
        return folders.change(argv, expander)
    return builtins.run(argv, expander, fresh_input=fresh_input)


def _program(walk: Walker, argv: Argv, state: State, context: Context) -> Flow:
    name = argv[0]
    command = walk.command(argv, state, context)
    made = walk.machine.makes_folders(command) if name == "mkdir" else {}
    walk.machine.run(command)
    # A function's status need not be that of its last program.
    walk.last_started = None if context.calls else Started(command.argv, command.env)
    if context.output is not None:
        context.output.producers.append(command.argv)
        printed = walk.machine.output(command)
        walk.machine.budget.spend(len(printed or "") // 20)
        context.output.add(
            masked(printed) if printed is not None and (context.exact or not printed) else None
        )
    walk.pauses += name in ("sleep", "wait")
    walk.jobs += name == "setsid" and not {"-f", "--fork"}.isdisjoint(argv[1:2])
    name = argv[1] if name in ("env", "/usr/bin/env") and argv[1:] in (("true",), ("false",)) else name
    if name.startswith(("/bin/", "/usr/bin/")):
        name = name.rpartition("/")[2]
    if name in ("test", "["):
        return _test(argv, Expander(walk, state, context))
    if not known(name):
        functions.call_unused(walk, state, context)
        return either([state.with_option(SOURCED)])
    if made:
        return Flow([state._replace(made={**state.made, **made})], [])
    if name in _SUCCEEDS:
        return Flow([state], [])
    return Flow([], [state]) if name == "false" else either([state])


def _test(argv: Argv, expander: Expander) -> Flow:
    if "-v" in argv:
        expander.run_hidden(" ".join(argv))
    if not expander.context.is_repeated or (argv[0] == "[" and argv[-1] != "]"):
        return either([expander.state])
    words = argv[1:-1] if argv[0] == "[" else argv[1:]
    return conditions.flow(conditions.answer(words, expander), expander.state)

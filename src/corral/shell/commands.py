"""A simple command: expand it, and find out whether it is an alias, a function, a builtin or a program."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from corral.base.text import quote
from corral.model.effects import UNKNOWN, known, placeholder
from corral.shell.context import Context
from corral.shell.expansion.expand import Expander
from corral.shell.machine import Argv
from corral.shell.parsing import syntax
from corral.shell.parsing.syntax import Node, bare
from corral.shell.state import SOURCED, Flow, State, Value, distinct, either, joined, merged
from corral.shell.unknown import masked, unknown

if TYPE_CHECKING:
    from corral.shell.walk import Walk

Change = Callable[[State], State]

DECLARATIONS = frozenset(["declare", "typeset", "local", "export", "readonly"])
# Those that `builtins` follows, named here so that most commands need not import it.
BUILTINS = DECLARATIONS | frozenset(
    ". alias break builtin command continue eval exec exit getopts hash let mapfile "
    "read readarray return set shift shopt source trap unset".split()
)
_FOLDER_BUILTINS = frozenset(["cd", "pushd", "popd"])
_SUCCEEDS = frozenset([":", "true", "echo"])
_COMMAND_STEPS = 15


def run(walk: "Walk", node: syntax.Simple, states: list[State], context: Context) -> Flow:
    if len(states) > 1:
        context = context.maybe()
    return joined([_run(walk, node, state, context) for state in states])


def _run(walk: "Walk", node: syntax.Simple, state: State, context: Context) -> Flow:
    walk.machine.budget.spend(_COMMAND_STEPS + len(node.words))
    expander = Expander(walk, state, context)
    name = bare(node.words[0]) if node.words else ""
    if name in DECLARATIONS and name not in state.functions:
        from corral.shell import declarations

        argv, arrays = declarations.expand(node.words, expander)
    else:
        argv, arrays = tuple([field for word in node.words for field in expander.fields(word)]), []
    redirection = None
    if node.redirects:
        from corral.shell.redirects import Redirection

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
        flow = changed(flow, _unprefixed([assignment.name for assignment in node.assignments], before))
    if walk.tracks_last_word:
        flow = changed(flow, lambda state: state.setting("_", argv[-1] if argv else ""))
    if redirection:
        redirection.close()
        if redirection.may_fail and flow.failed != [before]:
            flow = joined([flow, Flow([], [before])])
    return flow


def changed(flow: Flow, change: Change) -> Flow:
    ok = distinct([change(state) for state in flow.ok])
    return Flow(ok, ok if flow.ok is flow.failed else distinct([change(state) for state in flow.failed]))


def _unprefixed(names: list[str], before: State) -> Change:
    """`x=1 command` sets x for that command alone."""

    def change(state: State) -> State:
        variables = {name: value for name, value in state.variables.items() if name not in names}
        variables.update({name: before.variables[name] for name in names if name in before.variables})
        return state._replace(variables=variables, exported=state.exported - set(names) | before.exported)

    return change


def _aliased(
    walk: "Walk", name: str, argv: Argv, state: State, context: Context, *, fresh_input: bool
) -> Flow:
    """Whether aliases count depends on the shell and its options, so both readings are followed."""
    flows = [dispatch(walk, argv, state, context, fresh_input=fresh_input)]
    if name in state.aliases and not context.is_in(f"alias {name}"):
        inner = context.deeper().maybe().calling(f"alias {name}", state)
        for text in filter(None, state.aliases[name]):
            flows.append(walk.text(" ".join([text, *map(quote, argv[1:])]), [state], inner))
    if walk.never_set and any(UNKNOWN in word for word in argv):
        emptied = _without(walk.never_set, argv)
        if emptied and emptied != argv:
            flows.append(dispatch(walk, emptied, state, context.maybe()))
    return joined(flows)


def _without(never_set: set[str], argv: Argv) -> Argv:
    """The command if variables that nothing set are empty: `r${x}m`. Paths stay unknown, which is worse."""

    def emptied(word: str) -> str:
        pieces = word.split(UNKNOWN)
        if "/" in word:
            return word
        pieces[1::2] = map(placeholder, pieces[1::2])
        return "".join(piece for piece in pieces if piece not in never_set)

    return tuple(filter(None, map(emptied, argv)))


def dispatch(
    walk: "Walk",
    argv: Argv,
    state: State,
    context: Context,
    *,
    functions: bool = True,
    fresh_input: bool = False,
) -> Flow:
    name = argv[0]
    if functions and name in state.functions:
        bodies = state.functions[name]
        context = context if len(bodies) == 1 else context.maybe()
        return joined(
            [
                _call(walk, body, argv, state, context)
                if body
                else dispatch(walk, argv, state, context, functions=False)
                for body in bodies
            ]
        )
    if name in _FOLDER_BUILTINS:
        from corral.shell import folders

        walk.machine.note(walk.command(argv, state, context))
        return folders.change(argv, Expander(walk, state, context))
    if name in BUILTINS or (name == "printf" and argv[1:2] and argv[1].startswith("-v")):
        from corral.shell import builtins

        walk.machine.note(walk.command(argv, state, context))
        return builtins.run(argv, Expander(walk, state, context), fresh_input=fresh_input)
    return _program(walk, argv, state, context)


def _program(walk: "Walk", argv: Argv, state: State, context: Context) -> Flow:
    name = argv[0]
    command = walk.command(argv, state, context)
    made = walk.machine.makes_folders(command) if name == "mkdir" else {}
    walk.machine.run(command)
    if context.output is not None:
        context.output.producers.append(command.argv)
        printed = walk.machine.output(command)
        walk.machine.budget.spend(len(printed or "") // 20)
        context.output.add(
            masked(printed) if printed is not None and (context.exact or not printed) else None
        )
    walk.pauses += name in ("sleep", "wait")
    if name in ("test", "["):
        return _test(argv, Expander(walk, state, context))
    if not known(name):
        call_unused(walk, state, context)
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
    from corral.shell import conditions

    words = argv[1:-1] if argv[0] == "[" else argv[1:]
    return conditions.flow(conditions.answer(words, expander), expander.state)


def _call(walk: "Walk", body: Node, argv: Argv, state: State, context: Context) -> Flow:
    earlier = [frame for frame in context.calls if frame.name == argv[0]]
    if not earlier:
        return _enter(walk, body, argv, state, context)
    if context.forks > earlier[0].forks:
        walk.machine.object_to(walk.command(argv, state, context), "shell.fork-bomb")
        return either([state])
    # One call in which all that has changed is unknown stands for all the deeper ones.
    wider = merged([earlier[-1].state, _called(state, argv)])
    if wider == earlier[-1].state:
        return either([state])
    start = wider._replace(arguments=state.arguments, hidden=state.hidden)
    return either(_enter(walk, body, (argv[0], *wider.arguments[1:]), start, context.maybe()).all())


def _called(state: State, argv: Argv) -> State:
    return state._replace(arguments=(state.arguments[0], *argv[1:]), hidden={})


def _enter(walk: "Walk", body: Node, argv: Argv, state: State, context: Context) -> Flow:
    walk.called.add(body)
    returns: list[State] = []
    start = _called(state, argv)
    flow = walk.visit(body, [start], context.calling(argv[0], start)._replace(jumps=None, returns=returns))

    def leave(end: State) -> State:
        variables: Mapping[str, Value] = {**end.variables, **end.hidden} if end.hidden else end.variables
        return end._replace(arguments=state.arguments, hidden=state.hidden, variables=variables)

    return changed(joined([flow, either(returns)]) if returns else flow, leave)


def call_blindly(walk: "Walk", name: str, state: State, context: Context) -> None:
    """Read a function that something out of sight may call."""
    if not context.is_in(name):
        for body in filter(None, state.functions.get(name, ())):
            _enter(walk, body, (name, unknown("$@")), state, context.deeper().maybe()._replace(output=None))


def call_unused(walk: "Walk", state: State, context: Context) -> None:
    walk.machine.budget.spend(len(state.functions))
    for name, bodies in state.functions.items():
        if not walk.called.issuperset(filter(None, bodies)):
            call_blindly(walk, name, state, context)

"""Calls of shell functions, and the functions that nothing visibly calls."""

from collections.abc import Mapping

from corral.shell.context import Context, Walker
from corral.shell.machine import Argv
from corral.shell.parsing.syntax import Node
from corral.shell.state import Flow, State, Value, either, joined, merged
from corral.shell.unknown import unknown


def call(walk: Walker, body: Node, argv: Argv, state: State, context: Context) -> Flow:
    earlier = [frame for frame in context.calls if frame.name == argv[0]]
    if not earlier:
        return _enter(walk, body, argv, state, context)
    if context.forks > earlier[0].forks:
        walk.machine.report(walk.command(argv, state, context), "shell.fork-bomb")
        return either([state])
    # Recursion: follow one more call, with every value that has changed made unknown.
    wider = merged([earlier[-1].state, _called(state, argv)])
    if wider == earlier[-1].state:
        return either([state])
    start = wider._replace(arguments=state.arguments, hidden=state.hidden)
    return either(_enter(walk, body, (argv[0], *wider.arguments[1:]), start, context.maybe()).all())


def _called(state: State, argv: Argv) -> State:
    return state._replace(arguments=(state.arguments[0], *argv[1:]), hidden={})


def _enter(walk: Walker, body: Node, argv: Argv, state: State, context: Context) -> Flow:
    walk.called.add(body)
    returns: list[State] = []
    start = _called(state, argv)
    flow = walk.visit(body, [start], context.calling(argv[0], start)._replace(jumps=None, returns=returns))

    def leave(end: State) -> State:
        variables: Mapping[str, Value] = {**end.variables, **end.hidden} if end.hidden else end.variables
        return end._replace(arguments=state.arguments, hidden=state.hidden, variables=variables)

    return (joined([flow, either(returns)]) if returns else flow).changed(leave)


def call_unseen(walk: Walker, name: str, state: State, context: Context) -> None:
    """Follow a function with unknown arguments, since code that corral cannot read may call it."""
    if not context.is_in(name):
        for body in filter(None, state.functions.get(name, ())):
            _enter(walk, body, (name, unknown("$@")), state, context.deeper().maybe()._replace(output=None))


def call_unused(walk: Walker, state: State, context: Context) -> None:
    walk.machine.budget.spend(len(state.functions))
    for name, bodies in state.functions.items():
        if not walk.called.issuperset(filter(None, bodies)):
            call_unseen(walk, name, state, context)

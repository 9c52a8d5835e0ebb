"""Follow a script through every state that it can reach, and report each command to the machine.

Both sides of a branch are taken. Only what is sure (`cd` into a folder that exists, `exit`, `set -e`)
narrows the states, and even code that cannot be reached is read. Loops and functions are the exception:
their code is meant for some values and not for others, so there plain tests are decided and what they rule
out is skipped.
"""

from collections.abc import Callable, Mapping
from typing import Any

from corral.model.effects import known
from corral.shell import builtins, commands, conditions, functions
from corral.shell.context import Capture, Context, Process
from corral.shell.expansion.expand import Expander
from corral.shell.limits import MAX_TURNS
from corral.shell.machine import NO_INPUT, Command, Input, Machine, Started
from corral.shell.parsing import scanner, syntax
from corral.shell.parsing.syntax import Node, bare
from corral.shell.redirects import Redirection
from corral.shell.state import Environment, Flow, State, distinct, either, joined, merged
from corral.shell.unknown import NUL, TOO_MANY, masked, unknown, unmasked

States = list[State]

# Commands that are run for their exit status, so a command after their `&&` may well be skipped.
_QUESTIONS = frozenset(
    ["[", "test", "false", "grep", "cmp", "diff", "command", "type", "which", "hash", "pgrep"]
)
_MAX_SUCCEEDED = 16


def follow(text: str, shell: Command, machine: Machine, options: frozenset[str] = frozenset()) -> None:
    """Report all that `text` runs. `shell.argv` holds `$0` and the script's arguments."""
    walk = Walk(machine, shell.env)
    state = State(shell.cwd, tuple(map(masked, shell.argv)), options=options)
    context = Context(Process(), shell.depth, shell.stdin, certain=shell.certain)
    walk.finish(walk.text(masked(text), [state], context), context)


class Walk:
    def __init__(self, machine: Machine, inherited: Mapping[str, str]) -> None:
        self.machine = machine
        self.inherited = inherited
        # The values that stand for variables which nothing has set.
        self.never_set: set[str] = set()
        # `$_` would make every command change the state, so it is followed only in scripts that read it.
        self.tracks_last_word = False
        # Counts of background jobs, and of commands that wait, such as `sleep`.
        self.jobs = 0
        self.pauses = 0
        self.last_started: Started | None = None
        self.called: set[Node] = set()

    def text(self, text: str, states: States, context: Context) -> Flow:
        self.tracks_last_word |= "$_" in text or "${_" in text
        self.machine.budget.spend(len(text) // 50)
        return self.visit(scanner.parse(text, self.machine.budget, context.depth), states, context)

    def visit(self, node: Node, states: States, context: Context) -> Flow:
        self.machine.budget.spend(2 * len(states))
        return _VISITORS[type(node)](self, node, states, context) if states else Flow([], [])

    def command(self, argv: tuple[str, ...], state: State, context: Context) -> Command:
        stdin = context.process.stdin if context.stdin == NO_INPUT else context.stdin
        env = Environment(self.inherited, state) if state.variables else self.inherited
        argv = tuple(map(unmasked, argv))
        circumstances = context.absent, context.succeeded, context.astray
        return Command(argv, state.cwd, env, stdin, context.certain, context.depth, *circumstances)

    def finish(self, flow: Flow, context: Context) -> None:
        """A shell ends: its traps run."""
        process = context.process
        states = distinct(flow.all() + process.exits)
        for trap in dict.fromkeys(process.traps):
            self.text(trap, states, context.deeper().maybe()._replace(process=Process()))
        if not self.machine.one_shot:
            for state in states:
                functions.call_unused(self, state, context._replace(process=Process()))

    def subshell(self, node: Node, states: States, context: Context) -> Flow:
        """Run in a subshell, which leaves the states as they were."""
        inner = context._replace(process=Process(), jumps=None, returns=None)
        inner.process.stdin = context.process.stdin
        self.finish(self.visit(node, states, inner), inner)
        return either(states)

    def substitute(self, part: syntax.Substitution, state: State, context: Context) -> str:
        capture = Capture()
        inner = context.deeper()._replace(output=capture, exact=True, tested=True)
        if part.kind == ">":
            inner = inner._replace(stdin=Input(producers=((unmasked(unknown(part.source)),),)), output=None)
        if part.kind != "$":
            inner = inner._replace(forks=context.forks + 1)
        self.subshell(part.body, [state], inner)
        if part.kind != "$":
            return self.machine.pipe(unmasked(capture.text_or_origin()))
        text = capture.text()
        return unknown(part.source) if text is None else text.replace(NUL, "").rstrip("\n")

    def _reached(self, node: Node, states: States, before: States, context: Context) -> Flow:
        """Visit `node`. Unreachable code is still reported, as uncertain, but changes no state."""
        if states:
            return self.visit(node, states, context)
        if not context.is_repeated:
            self.subshell(node, before, context.maybe()._replace(output=None))
        return Flow([], [])

    def _simple(self, node: syntax.Simple, states: States, context: Context) -> Flow:
        self.last_started = None
        return self._checked(commands.run(self, node, states, context), context)

    def _checked(self, flow: Flow, context: Context) -> Flow:
        """Under `set -e`, a failure ends the shell."""
        if context.tested or not any("errexit" in state.options for state in flow.failed):
            return flow
        if flow.ok is not flow.failed:
            context.process.exits += [state for state in flow.failed if state not in flow.ok]
        return Flow(flow.ok, [state for state in flow.failed if "errexit" not in state.options])

    def _sequence(self, node: syntax.Sequence, states: States, context: Context) -> Flow:
        flow = Flow(states, [])
        for item in node.items:
            left = len(context.process.exits), len(context.jumps or ()), len(context.returns or ())
            reached = flow.all()
            flow = self._reached(item, reached, states, context)
            states = reached or states
            if left != (len(context.process.exits), len(context.jumps or ()), len(context.returns or ())):
                context = context.maybe()
        return flow

    def _chain(self, node: syntax.Chain, states: States, context: Context) -> Flow:
        tested = context.tested
        context = context._replace(tested=True)
        flow = self.visit(node.first, states, context)
        previous = node.first
        leading, absent, succeeded = node.rest[0][0], context.absent, context.succeeded
        only_and = len(states) == 1
        context = self._guarded(node.first, states, context, succeeds=leading == "&&")
        for at, (operator, item) in enumerate(node.rest, 1):
            if operator != leading:  # From here on, the first command may have had either outcome.
                context = context._replace(absent=absent)
            only_and &= operator == "&&"
            if not only_and:
                context = context._replace(succeeded=succeeded)
            elif _is_program(previous) and self.last_started and len(flow.all()) == 1:
                context = context._replace(
                    succeeded=(*context.succeeded[-_MAX_SUCCEEDED:], self.last_started)
                )
            going, staying = (flow.ok, flow.failed) if operator == "&&" else (flow.failed, flow.ok)
            if staying:
                expected = context.certain and operator == "&&" and not _is_question(previous)
                context = context._replace(certain=expected, exact=False)
            if at == len(node.rest):
                context = context._replace(tested=tested)
            stayed = Flow([], staying) if operator == "&&" else Flow(staying, [])
            flow = joined([self._reached(item, going, states, context), stayed])
            states, previous = going or states, item
        return flow

    def _guarded(self, test: Node, states: States, context: Context, *, succeeds: bool) -> Context:
        """The context of what runs only after this outcome: `[ -f .env ] || cp sample .env`."""
        if len(states) != 1 or not _is_test(test):
            return context

        def absent() -> str | None:
            path = conditions.absent(test, Expander(self, states[0], context), succeeds=succeeds)
            return path and unmasked(path)

        return context._replace(absent=(*context.absent, absent))

    def _pipeline(self, node: syntax.Pipeline, states: States, context: Context) -> Flow:
        stage = context._replace(forks=context.forks + 1)
        for item in node.stages[:-1]:
            capture = Capture(stage.stdin.producers)
            self.subshell(item, states, stage._replace(output=capture, exact=True))
            stage = stage._replace(stdin=capture.as_stdin())
        if stage.output is not None:
            stage.output.producers += stage.stdin.producers
        if any("lastpipe" in state.options for state in states):
            return either(distinct(states + self.visit(node.stages[-1], states, stage).all()))
        return self.subshell(node.stages[-1], states, stage)

    def _group(self, node: syntax.Group, states: States, context: Context) -> Flow:
        return self.visit(node.body, states, context.deeper())

    def _subshell(self, node: syntax.Subshell, states: States, context: Context) -> Flow:
        return self.subshell(node.body, states, context.deeper())

    def _background(self, node: syntax.Background, states: States, context: Context) -> Flow:
        self.jobs += 1
        pauses = self.pauses
        flow = self.subshell(node.body, states, context._replace(forks=context.forks + 1, exact=False))
        # The shell does not wait for a job's `sleep`.
        self.pauses = pauses
        return flow

    def _not(self, node: syntax.Not, states: States, context: Context) -> Flow:
        flow = self.visit(node.body, states, context._replace(tested=True))
        return Flow(flow.failed, flow.ok)

    def _redirected(self, node: syntax.Redirected, states: States, context: Context) -> Flow:
        flows = []
        for expander in self.expanders(states, context):
            state = expander.state
            redirection = Redirection(node.redirects, (), expander)
            flows.append(self.visit(node.body, [expander.state], redirection.context))
            redirection.close()
            if redirection.may_fail:
                flows.append(Flow([], [state]))
        return joined(flows)

    def _if(self, node: syntax.If, states: States, context: Context) -> Flow:
        context = context.deeper()
        flows = []
        remaining = states
        for condition, body in node.branches:
            answer = self._reached(condition, remaining, states, context._replace(tested=True))
            context = context.maybe()
            then = self._guarded(condition, remaining, context, succeeds=True)
            flows.append(self._reached(body, answer.ok, states, then))
            context = self._guarded(condition, remaining, context, succeeds=False)
            remaining = answer.failed
        if node.otherwise:
            return joined([*flows, self._reached(node.otherwise, remaining, states, context)])
        return joined([*flows, Flow(remaining, [])])

    def _case(self, node: syntax.Case, states: States, context: Context) -> Flow:
        context = context.deeper()
        return joined([self._clauses(node, expander) for expander in self.expanders(states, context)])

    def _clauses(self, node: syntax.Case, expander: Expander) -> Flow:
        context = expander.context.maybe()
        text = expander.string(node.word)
        flows = []
        falling: States = []
        unmatched = True
        for words, body, falls_through in node.clauses:
            patterns = [expander.pattern(word) for word in words]
            answers = [
                conditions.matches(text, each, expander) if context.is_repeated else None for each in patterns
            ]
            may_match = unmatched and any(answer is not False for answer in answers)
            starts = distinct(falling + [expander.state] * may_match)
            flows.append(self._reached(body, starts, [expander.state], context))
            # After `;;&` the later patterns are tried too, with what this body left behind.
            falling = distinct(falling + flows[-1].all()) if falls_through or falling else []
            unmatched = unmatched and "*" not in patterns and True not in answers
        return joined([*flows, Flow([expander.state] * unmatched, [])])

    def _test(self, node: syntax.Test, states: States, context: Context) -> Flow:
        flows = []
        for expander in self.expanders(states, context):
            answer = conditions.of_test(node, expander)
            flows.append(conditions.flow(answer if context.is_repeated else None, expander.state))
        return joined(flows)

    def expanders(self, states: States, context: Context) -> list[Expander]:
        return [Expander(self, state, context if len(states) == 1 else context.maybe()) for state in states]

    def _for(self, node: syntax.For, states: States, context: Context) -> Flow:
        context = context.deeper() if len(states) == 1 else context.deeper().maybe()
        ends = []
        for state in states:
            expander = Expander(self, state, context)
            values = [value for word in node.words for value in expander.fields(word)]
            turns = [{node.name: value} for value in values]
            ends += self._turns(node.body, turns, expander.state, context)
        return either(distinct(ends))

    def _turns(self, body: Node, turns: list[dict[str, str]], state: State, context: Context) -> States:
        """Run a loop's body once for each set of values. Where there are too many, the rest are unknown."""
        jumps: States = []
        context = context._replace(jumps=jumps)
        states, ends = [state], []
        if not turns:
            return states
        if not all(known(value) for turn in turns for value in turn.values()):
            context = context.maybe()
            ends = [state]
        for at, turn in enumerate(turns):
            too_many = at >= MAX_TURNS or self.machine.budget.low
            if too_many:
                turn = dict.fromkeys(turn, TOO_MANY)
                context = context.maybe()

            def once(states: States, turn: dict[str, str] = turn, context: Context = context) -> States:
                for name, value in turn.items():
                    states = [each.setting(name, value) for each in states]
                return distinct(self.visit(body, distinct(states), context).all() + jumps)

            # An unknown word may be any number of words.
            states = (
                once(states) if all(map(known, turn.values())) else self._repeated(once, states, set(turn))
            )
            if jumps:
                ends = distinct(ends + jumps)
                jumps.clear()
                context = context.maybe()
            if too_many:
                break
        return distinct(ends + states)

    def _repeated(self, once: Callable[[States], States], states: States, ignored: set[str]) -> States:
        """The states after any number of turns. What keeps changing becomes unknown."""

        def relevant(state: State) -> State:
            return state._replace(variables={k: v for k, v in state.variables.items() if k not in ignored})

        seen = states
        ends: States = []
        for turn in range(MAX_TURNS):
            after = once(states)
            ends = distinct(ends + after)
            familiar = [relevant(state) for state in seen]
            fresh = [state for state in after if relevant(state) not in familiar]
            states = fresh if turn == 0 or not fresh else [merged(seen + fresh)]
            if not states or states[0] in seen:
                break
            seen = seen + states
        return ends

    def _while(self, node: syntax.While, states: States, context: Context) -> Flow:
        context = context.deeper()
        turns = builtins.lines_read(self, node, states, context)
        if turns is not None:
            ends = self._turns(node.body, turns, states[0], context._replace(stdin=NO_INPUT))
            for name in turns[0]:
                ends = [state.setting(name, unknown(f"${name}")) for state in ends]
            return either(ends)
        jumps: States = []
        ends = []
        inner = context.maybe()._replace(jumps=jumps)

        def once(states: States) -> States:
            answer = self.visit(node.condition, states, inner._replace(tested=True))
            ends.extend(answer.failed)
            if not answer.ok:
                self._reached(node.body, [], states, context)
            return distinct(self.visit(node.body, answer.ok, inner).all() + jumps)

        jobs, pauses = self.jobs, self.pauses
        self._repeated(once, states, set())
        is_endless = not ends or context.stdin.is_endless()
        if is_endless and not jumps and self.jobs > jobs and self.pauses == pauses:
            self.machine.report(self.command(("while",), states[0], context), "shell.fork-bomb")
        return either(distinct(ends + jumps))

    def _function(self, node: syntax.Function, states: States, context: Context) -> Flow:
        self.machine.budget.spend(sum(len(state.functions) for state in states) // 20)
        states = [state._replace(functions={**state.functions, node.name: (node.body,)}) for state in states]
        if node.name == "command_not_found_handle":
            functions.call_unseen(self, node.name, states[0], context)
        return Flow(states, [])

    def _broken(self, node: syntax.Broken, states: States, context: Context) -> Flow:
        shell = self.command(states[0].arguments[:1], states[0], context)
        self.machine.report(shell, "shell.unparsed", node.why)
        if context.output is not None:
            context.output.add(None)
        return either(states)


def _is_test(node: Node) -> bool:
    if isinstance(node, syntax.Simple):
        return bool(node.words) and bare(node.words[0]) in ("[", "test")
    return _is_test(node.body) if isinstance(node, syntax.Not) else isinstance(node, syntax.Test)


def _is_program(node: Node) -> bool:
    """Whether its status is that of the last program that it started. Not so for `eval` or `x=$(...)`."""
    name = bare(node.words[0]) if isinstance(node, syntax.Simple) and node.words else ""
    return bool(name) and not builtins.follows((name,))


def _is_question(node: Node) -> bool:
    if isinstance(node, syntax.Pipeline):
        node = node.stages[-1]
    if isinstance(node, syntax.Simple):
        return bool(node.words) and bare(node.words[0]) in _QUESTIONS
    return True


_VISITORS: dict[type, Callable[[Walk, Any, States, Context], Flow]] = {
    syntax.Simple: Walk._simple,
    syntax.Sequence: Walk._sequence,
    syntax.Chain: Walk._chain,
    syntax.Pipeline: Walk._pipeline,
    syntax.Group: Walk._group,
    syntax.Subshell: Walk._subshell,
    syntax.Background: Walk._background,
    syntax.Not: Walk._not,
    syntax.Redirected: Walk._redirected,
    syntax.If: Walk._if,
    syntax.Case: Walk._case,
    syntax.Test: Walk._test,
    syntax.For: Walk._for,
    syntax.While: Walk._while,
    syntax.Function: Walk._function,
    syntax.Broken: Walk._broken,
}

"""Build the syntax tree from the reductions of bashlex's grammar.

To the grammar a whole simple command is one WORD. Each builder below is named for a symbol of bashlex's
grammar, and gets the values of that symbol's right-hand side: for keywords and operators their text.
"""

from collections.abc import Callable, Iterator
from typing import Any

from corral.shell.limits import ParseError
from corral.shell.parsing import lalr, syntax
from corral.shell.parsing.lalr import END, NEWLINE, Token
from corral.shell.parsing.syntax import Node

Values = list[Any]


def commands(tokens: list[Token]) -> Iterator[Node]:
    """One complete command at a time, as bash reads them: those before a ParseError do run."""
    tokens, at = [*tokens, NEWLINE, END], 0
    while tokens[at] is not END:
        if tokens[at] is NEWLINE:
            at += 1
        else:
            node, at = lalr.parse(tokens, at, _build)
            yield node


def _build(symbol: str, values: Values) -> object:
    return _BUILDERS[symbol](values) if symbol in _BUILDERS else next(iter(values), None)


def _extended(first: Values, more: Values) -> Values:
    """In place, so that a long list takes linear time."""
    first += more
    return first


def _collected(values: Values) -> Values:
    """`things : thing | things thing`"""
    return values if len(values) == 1 else _extended(values[0], values[-1:])


def _joined(values: Values) -> Values:
    """Commands with the operators between them, as one flat list."""
    return values if len(values) == 1 else _extended(values[0], [values[1], *values[-1]])


def _sequence(items: Values, terminator: str = ";") -> Node:
    if len(items) == 1 and terminator != "&":
        only: Node = items[0]
        return only
    done: list[Node] = []
    links: list[tuple[str, Node]] = []
    for before, command, after in zip(
        [";", *items[1::2]], items[::2], [*items[1::2], terminator], strict=True
    ):
        links.append((before, command))
        if after not in ("&&", "||"):
            chain = syntax.Chain(links[0][1], links[1:]) if len(links) > 1 else command
            done.append(syntax.Background(chain) if after == "&" else chain)
            links = []
    return syntax.Sequence(done)


def _stages(values: Values) -> Values:
    """The last stage comes first, since the grammar builds a pipeline from its end."""
    return values if len(values) == 1 else _extended(values[-1], values[0])


def _pipeline(values: Values) -> Node:
    if len(values) == 1:
        stages: list[Node] = values[0]
        return stages[0] if len(stages) == 1 else syntax.Pipeline(stages[::-1])
    negated = values[1] if isinstance(values[1], Node) else syntax.Simple()
    return negated.body if isinstance(negated, syntax.Not) else syntax.Not(negated)


def _simple(values: Values) -> object:
    if len(values) > 1:
        raise ParseError("unexpected word")
    return values[0]


def _redirected(values: Values) -> object:
    return values[0] if len(values) == 1 else syntax.Redirected(*values)


def _shell_command(values: Values) -> object:
    if len(values) == 1:
        return values[0]
    return syntax.While(values[1] if values[0] == "while" else syntax.Not(values[1]), values[3])


def _for(values: Values) -> Node:
    words: list[syntax.Word] = [(syntax.Parameter('"$@"', True, "@"),)]
    if "in" in values[2:]:
        words = values[4] if isinstance(values[4], list) else []
    return syntax.For(syntax.bare(values[1]), words, values[-2])


def _if(values: Values) -> syntax.If:
    """Also `elif_clause`. The branches of that are last first."""
    tail = values[4] if len(values) > 4 else None
    node = tail if isinstance(tail, syntax.If) else syntax.If([], values[5] if tail == "else" else None)
    node.branches.append((values[1], values[3]))
    if values[0] == "if":
        node.branches.reverse()
    return node


def _clause(values: Values) -> tuple[list[syntax.Word], Node]:
    return values[-3], values[-1] or syntax.Simple()


def _clauses(values: Values) -> Values:
    *earlier, clause, terminator = values
    clauses: Values = earlier[0] if earlier else []
    clauses.append((*clause, terminator != ";;"))
    return clauses


def _case(values: Values) -> Node:
    return syntax.Case(values[1], values[4] or [])


def _function(values: Values) -> Node:
    return syntax.Function(syntax.bare(values[1] if values[0] == "function" else values[0]), values[-1])


_BUILDERS: dict[str, Callable[[Values], object]] = {
    "word_list": _collected,
    "pattern": _collected,
    "redirection": lambda values: values[-1],
    "redirection_list": _collected,
    "simple_command": _simple,
    "command": _redirected,
    "function_body": _redirected,
    "shell_command": _shell_command,
    "for_command": _for,
    "select_command": _for,
    "arith_for_command": lambda values: syntax.While(values[1], values[-2]),
    "if_command": _if,
    "elif_clause": _if,
    "case_command": _case,
    "case_clause": lambda values: _clauses([*values, ";;"]),
    "case_clause_sequence": _clauses,
    "pattern_list": _clause,
    "function_def": _function,
    "subshell": lambda values: syntax.Subshell(values[1]),
    "group_command": lambda values: syntax.Group(values[1]),
    "coproc": lambda values: syntax.Background(syntax.Redirected(values[1], values[2] if values[2:] else [])),
    "cond_command": lambda values: values[1],
    "list": lambda values: values[1],
    "compound_list": lambda values: values[0] if len(values) == 1 else _sequence(values[1]),
    "list0": lambda values: _sequence(*values[:2]),
    "list1": _joined,
    "simple_list": lambda values: _sequence(*values),
    "simple_list1": _joined,
    "pipeline_command": _pipeline,
    "pipeline": _stages,
}

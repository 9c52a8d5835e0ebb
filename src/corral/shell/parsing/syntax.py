"""The tree of a bash script.

Nodes are plain classes, which compare by identity: the walk keeps sets of function bodies.
"""

from typing import TypeAlias


class Text:
    def __init__(self, source: str, quoted: bool) -> None:
        self.source = source
        self.quoted = quoted


class Parameter:
    """`$name`, or `${<prefix>name[index]<operator>operand}`."""

    def __init__(self, source: str, quoted: bool, name: str) -> None:
        self.source = source
        self.quoted = quoted
        self.name = name
        self.prefix = ""
        self.index: Word | None = None
        self.operator = ""
        self.operand: Word = ()


class Substitution:
    """`$(body)` and backticks (kind "$"), `<(body)`, `>(body)`."""

    def __init__(self, source: str, quoted: bool, kind: str, body: "Node") -> None:
        self.source = source
        self.quoted = quoted
        self.kind = kind
        self.body = body


class Arithmetic:
    def __init__(self, source: str, quoted: bool, expression: "Word") -> None:
        self.source = source
        self.quoted = quoted
        self.expression = expression


class Array:
    """The `(a b c)` of an assignment."""

    quoted = False

    def __init__(self, source: str, words: "list[Word]") -> None:
        self.source = source
        self.words = words


Part: TypeAlias = Text | Parameter | Substitution | Arithmetic | Array
Word: TypeAlias = tuple[Part, ...]


def bare(word: Word) -> str:
    """The word's text if none of it is quoted or substituted, else nothing."""
    return word[0].source if len(word) == 1 and type(word[0]) is Text and not word[0].quoted else ""


class Assignment:
    def __init__(self, name: str, index: Word | None, appends: bool, value: Word) -> None:
        self.name = name
        self.index = index
        self.appends = appends
        self.value = value


class Redirect:
    """For a heredoc, `word` is the body."""

    def __init__(self, descriptor: str, operator: str, word: Word) -> None:
        self.descriptor = descriptor
        self.operator = operator
        self.word = word


class Node:
    """A command."""


class Simple(Node):
    def __init__(self) -> None:
        self.assignments: list[Assignment] = []
        self.words: list[Word] = []
        self.redirects: list[Redirect] = []


class Sequence(Node):
    def __init__(self, items: list[Node]) -> None:
        self.items = items


class Chain(Node):
    """`first && a || b`"""

    def __init__(self, first: Node, rest: list[tuple[str, Node]]) -> None:
        self.first = first
        self.rest = rest


class Pipeline(Node):
    def __init__(self, stages: list[Node]) -> None:
        self.stages = stages


class Enclosure(Node):
    def __init__(self, body: Node) -> None:
        self.body = body


class Group(Enclosure):
    """`{ body; }`"""


class Subshell(Enclosure):
    """`( body )`"""


class Background(Enclosure):
    """`body &`, `coproc body`"""


class Not(Enclosure):
    """`! body`"""


class Redirected(Node):
    def __init__(self, body: Node, redirects: list[Redirect]) -> None:
        self.body = body
        self.redirects = redirects


class If(Node):
    """Each branch is a condition and a body."""

    def __init__(self, branches: list[tuple[Node, Node]], otherwise: Node | None) -> None:
        self.branches = branches
        self.otherwise = otherwise


class While(Node):
    def __init__(self, condition: Node, body: Node) -> None:
        self.condition = condition
        self.body = body


class For(Node):
    """`for` and `select`."""

    def __init__(self, name: str, words: list[Word], body: Node) -> None:
        self.name = name
        self.words = words
        self.body = body


class Case(Node):
    """Each clause is its patterns, its body, and whether the next body may follow it."""

    def __init__(self, word: Word, clauses: list[tuple[list[Word], Node, bool]]) -> None:
        self.word = word
        self.clauses = clauses


class Function(Node):
    def __init__(self, name: str, body: Node) -> None:
        self.name = name
        self.body = body


class Test(Node):
    """`[[ words ]]`, or `(( ))` as one arithmetic word."""

    def __init__(self, words: list[Word], *, is_arithmetic: bool = False, is_single: bool = True) -> None:
        self.words = words
        self.is_arithmetic = is_arithmetic
        # False where `&&`, `||`, `<`, `>` or parentheses stood between the words.
        self.is_single = is_single


class Broken(Node):
    """Text that is not bash. What comes before it still runs."""

    def __init__(self, why: str) -> None:
        self.why = why

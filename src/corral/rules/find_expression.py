"""find's expressions: read one, and tell which actions it may take on a file.

A test that corral does not evaluate, such as -mtime, may go either way. So the files found here are
never fewer than find's.
"""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from corral.model.effects import known

RUNNING = ("-exec", "-execdir", "-ok", "-okdir")
WRITING = ("-fprint", "-fprint0", "-fprintf", "-fls")
PRINTING = ("-print", "-print0")
_NAMING = ("-name", "-iname", "-path", "-ipath", "-wholename", "-iwholename")
_ACTIONS = (*RUNNING, *WRITING, *PRINTING, "-delete", "-prune", "-printf", "-ls")

_ALWAYS_TRUE = frozenset(
    """
    -true -depth -d -maxdepth -mindepth -xdev -mount -follow -noleaf -daystart -regextype -warn -nowarn
    -ignore_readdir_race
    """.split()
)
_WITHOUT_VALUE = frozenset(
    """
    -true -false -depth -d -xdev -mount -follow -noleaf -daystart -warn -nowarn -ignore_readdir_race
    -empty -readable -writable -executable -nouser -nogroup -delete -prune -print -print0 -ls -quit
    """.split()
)
_MAX_DEPTH = 64


class Node(NamedTuple):
    """A test or an action with its words, or one of "and", "or", "," and "not" with its operands."""

    name: str
    words: tuple[str, ...] = ()
    operands: tuple["Node", ...] = ()

    def leaves(self) -> list["Node"]:
        return [leaf for operand in self.operands for leaf in operand.leaves()] if self.operands else [self]


class File(NamedTuple):
    # As find prints it.
    word: str
    # One of find's letters: "f", "d", "l". Empty for any other kind.
    kind: str
    empty: bool


class _Reader:
    def __init__(self, words: Sequence[str]) -> None:
        self._words = list(reversed(words))

    def _take(self, *choices: str) -> bool:
        return bool(self._words) and self._words[-1] in choices and bool(self._words.pop())

    def whole(self) -> Node:
        return self._joined(",", (")",), lambda: self._list(0))

    def _list(self, depth: int) -> Node:
        return self._joined(",", (",",), lambda: self._alternatives(depth))

    def _alternatives(self, depth: int) -> Node:
        return self._joined("or", ("-o", "-or"), lambda: self._conjunction(depth))

    def _joined(self, name: str, operators: tuple[str, ...], read: Callable[[], Node]) -> Node:
        parts = [read()]
        while self._take(*operators):
            parts.append(read())
        return Node(name, operands=tuple(parts)) if parts[1:] else parts[0]

    def _conjunction(self, depth: int) -> Node:
        parts = []
        while self._words and self._words[-1] not in (")", ",", "-o", "-or"):
            if not self._take("-a", "-and"):
                parts.append(self._term(depth))
        return Node("and", operands=tuple(parts or [Node("-true")]))

    def _term(self, depth: int) -> Node:
        name = self._words.pop()
        if name in ("!", "-not", "(") and (depth > _MAX_DEPTH or not self._words):
            return Node("-unknown")
        if name in ("!", "-not"):
            return Node("not", operands=(self._term(depth + 1),))
        if name == "(":
            inner = self._list(depth + 1)
            self._take(")")
            return inner
        if name in RUNNING:
            return Node(name, self._command())
        takes = 0 if name in _WITHOUT_VALUE or name[:1] != "-" else 2 if name == "-fprintf" else 1
        if self._words[-1:] and self._words[-1] in ("-delete", *RUNNING) and name not in _NAMING:
            takes = 0  # an option that corral does not know must not swallow an action
        return Node(name, tuple(self._words.pop() for _ in range(min(takes, len(self._words)))))

    def _command(self) -> tuple[str, ...]:
        """The words of an -exec, with the `;` or `+` that ends them."""
        words: list[str] = []
        while self._words:
            words.append(self._words.pop())
            if words[-1] == ";" or words[-2:] == ["{}", "+"]:
                return tuple(words)
        return (*words, ";")


def parse(words: Sequence[str]) -> Node:
    expression = _Reader(words).whole()
    if any(leaf.name in _ACTIONS and leaf.name != "-prune" for leaf in expression.leaves()):
        return expression
    return Node("and", operands=(expression, Node("-print")))


def evaluate(node: Node, file: File, taken: list[Node], certain: bool = True) -> bool | None:
    """The expression's value, or None if it could be either. Adds the actions that may be taken."""
    if node.name == "not":
        value = evaluate(node.operands[0], file, taken, certain)
        return None if value is None else not value
    if node.name == ",":
        return [evaluate(operand, file, taken, certain) for operand in node.operands][-1]
    if node.operands:
        decisive, doubt = node.name == "or", False
        for operand in node.operands:
            value = evaluate(operand, file, taken, certain and not doubt)
            if value is decisive:
                return decisive
            doubt = doubt or value is None
        return None if doubt else not decisive
    if node.name in _ACTIONS:
        if certain or node.name != "-prune":
            taken.append(node)
        return None if node.name in (*RUNNING, "-delete") else True
    return _test(node, file)


def _test(node: Node, file: File) -> bool | None:
    name, word = node.name, node.words[0] if node.words else ""
    if name in _NAMING:
        if not known(word) or "\\" in word or "[:" in word:
            return None
        subject = file.word.rstrip("/").rpartition("/")[2] if name in _NAMING[:2] else file.word
        pattern = word.replace("[^", "[!")
        return (
            fnmatchcase(subject.lower(), pattern.lower()) if name[1] == "i" else fnmatchcase(subject, pattern)
        )
    if name == "-type":
        return file.kind in word.split(",") if file.kind and known(word) else None
    if name == "-empty":
        return file.empty
    if name == "-false":
        return False
    return True if name in _ALWAYS_TRUE else None


def required_names(node: Node, action: Node) -> list[str] | None:
    """Patterns, one of which a file's name must match for `action` to be taken. None if any name will do."""
    if node.name == "and":
        before: list[Node] = []
        for operand in node.operands:
            if action in operand.leaves():
                return required_names(operand, action) or next(filter(None, map(_implied, before)), None)
            before.append(operand)
    holders = [operand for operand in node.operands if action in operand.leaves()]
    return _union([required_names(operand, action) for operand in holders])


def _implied(node: Node) -> list[str] | None:
    """Patterns, one of which a file's name matches if `node` is true."""
    if node.name in _NAMING[:2]:
        return list(node.words) or None
    if node.name == "and":
        return next(filter(None, map(_implied, node.operands)), None)
    if node.name == ",":
        return _implied(node.operands[-1])
    return _union([_implied(operand) for operand in node.operands]) if node.name == "or" else None


def _union(choices: list[list[str] | None]) -> list[str] | None:
    return [name for names in choices for name in names or ()] if choices and all(choices) else None

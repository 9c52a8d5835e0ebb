"""Read one word: its quoting, and every substitution in it."""

import re

from corral.shell import escapes
from corral.shell.limits import Budget, ParseError, deeper
from corral.shell.parsing.syntax import (
    Arithmetic,
    Array,
    Broken,
    Node,
    Parameter,
    Part,
    Substitution,
    Text,
    Word,
)

_PLAIN = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_QUOTED = re.compile(r'[^"\\$`]+')
_ENCLOSED = re.compile(r"""[^'"\\$`()\[\]}<>]+""")
_NAME = r"[A-Za-z_](?:[A-Za-z0-9_]|\\\n)*|[-0-9@*#?$!]|"
_BRACED_NAME = r"([#!](?=[A-Za-z0-9_@*]|[-#?$!]\}))?([A-Za-z_][A-Za-z0-9_]*|[0-9]+|[-@*#?$!])?"
_OPERATOR = r":?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|[:@]|"

_ENDS_WORD = frozenset(["", *" \t\n;&|)"])
_PART_STEPS = 4


class WordReader:
    """Reads quoting. Its subclass `Scanner` reads the commands inside substitutions."""

    def __init__(self, text: str, budget: Budget, depth: int) -> None:
        self.text = text
        self.at = 0
        self.budget = budget
        self.depth = depth
        # `((` is read twice where it turns out to open two subshells. Nested, that would be exponential.
        self._not_arithmetic: set[int] = set()

    def commands_until(self, closer: str) -> Node:
        raise NotImplementedError

    def script_in(self, text: str) -> Node:
        raise NotImplementedError

    def array_words(self) -> list[Word]:
        raise NotImplementedError

    def peek(self, ahead: int = 0) -> str:
        return self.text[self.at + ahead : self.at + ahead + 1]

    def take(self, prefix: str) -> bool:
        found = self.text.startswith(prefix, self.at)
        self.at += len(prefix) * found
        return found

    def word(self, *, regex: bool = False) -> Word:
        """Nothing if an operator comes next. After `=~`, parentheses and bars belong to the word."""
        parts: list[Part] = []
        while True:
            self.budget.spend(_PART_STEPS)
            if plain := _PLAIN.match(self.text, self.at):
                _add_text(parts, plain[0], False)
                self.at = plain.end()
            char = self.peek()
            if regex and self.take("|"):
                _add_text(parts, "|", False)
            elif char in _ENDS_WORD:
                break
            elif char == "(":
                if not self._parenthesis(parts, regex):
                    break
            elif char in "<>":
                if self.peek(1) != "(":
                    break
                parts.append(self._substitution(char, False))
            else:
                self._special(parts, char)
        return tuple(parts)

    def _parenthesis(self, parts: list[Part], regex: bool) -> bool:
        """Read an array's elements or an extended glob's group, if that is what opens here."""
        before = parts[-1].source[-1:] if parts and type(parts[-1]) is Text and not parts[-1].quoted else ""
        start = self.at
        if regex or before in ("?", "*", "+", "@", "!"):
            self.at += 1
            for part in (Text("(", False), *self.enclosed("(", ")"), Text(")", False)):
                _add(parts, part)
        elif before == "=":
            self.at += 1
            self.depth = deeper(self.depth)
            words = self.array_words()
            self.depth -= 1
            parts.append(Array(self.text[start : self.at], words))
        return self.at > start

    def _special(self, parts: list[Part], char: str) -> None:
        """Read what a quote, a backslash, a dollar or a backtick starts outside double quotes."""
        if char == "'":
            _add_text(parts, self._single_quoted(), True)
        elif char == '"':
            self.at += 1
            self._double_quoted(parts)
        elif char == "\\":
            escaped = self.peek(1)
            self.at += 1 + len(escaped)
            if escaped != "\n":
                _add_text(parts, escaped or "\\", True)
        elif char == "$":
            self._dollar(parts, False)
        else:
            parts.append(self._backticks(False, "$`\\"))

    def _single_quoted(self) -> str:
        start, end = self.at + 1, self.text.find("'", self.at + 1)
        if end < 0:
            raise ParseError("a ' is never closed")
        self.at = end + 1
        return self.text[start:end]

    def _double_quoted(self, parts: list[Part]) -> None:
        before = len(parts)
        self._interpolated(parts, '$`\\"')
        if len(parts) == before:
            _add_text(parts, "", True)
        if not self.take('"'):
            raise ParseError('a " is never closed')

    def document(self) -> Word:
        """All of the text, read as the body of a heredoc."""
        parts: list[Part] = []
        try:
            self._interpolated(parts, "$`\\")
        except ParseError as error:
            parts.append(Substitution("", True, "$", Broken(str(error))))
        return tuple(parts)

    def _interpolated(self, parts: list[Part], escapable: str) -> None:
        """Read up to the end, or to a double quote if that is one of the characters to escape."""
        run: list[str] = []
        while (char := self.peek()) and not (char == '"' and char in escapable):
            self.budget.spend(2)
            if plain := _QUOTED.match(self.text, self.at):
                run.append(plain[0])
                self.at = plain.end()
            elif char == '"':
                run.append(char)
                self.at += 1
            elif char == "\\":
                escaped = self.peek(1)
                self.at += 1 + len(escaped)
                if escaped != "\n":
                    run.append(escaped if escaped and escaped in escapable else char + escaped)
            else:
                if run:
                    _add_text(parts, "".join(run), True)
                    run.clear()
                if char == "$":
                    self._dollar(parts, True)
                else:
                    parts.append(self._backticks(True, escapable))
        if run:
            _add_text(parts, "".join(run), True)

    def enclosed(self, opener: str, closer: str, *, quotes_hide: bool = True) -> Word:
        """Read through the `closer` that matches.

        In arithmetic and in "${x:-...}", single quotes pair up but what lies between them is still expanded.
        """
        parts: list[Part] = []
        outer = self.depth
        self.depth = deeper(outer)
        while (char := self.peek()) != closer or self.depth > outer + 1:
            self.budget.spend(_PART_STEPS)
            if plain := _ENCLOSED.match(self.text, self.at):
                _add_text(parts, plain[0], False)
                self.at = plain.end()
            elif not char:
                raise ParseError(f"a {closer} is missing")
            elif char == "'" and not quotes_hide:
                inside = type(self)(self._single_quoted(), self.budget, self.depth).document()
                parts += [Text("'", True), *inside, Text("'", True)]
            elif char in "'\"\\$`":
                self._special(parts, char)
            elif char in "<>" and self.peek(1) == "(" and quotes_hide:
                parts.append(self._substitution(char, False))
            else:
                self.depth = deeper(self.depth) if char == opener else self.depth - (char == closer)
                _add_text(parts, char, False)
                self.at += 1
        self.at += 1
        self.depth = outer
        return tuple(parts)

    def arithmetic(self) -> Word | None:
        """The inside of the `((` that comes next, unless that opens two subshells."""
        start, depth = self.at, self.depth
        if start in self._not_arithmetic or not self.take("(("):
            return None
        try:
            expression = self.enclosed("(", ")", quotes_hide=False)
            if self.take(")"):
                return expression
        except ParseError:
            pass
        self._not_arithmetic.add(start)
        self.at, self.depth = start, depth
        return None

    def _dollar(self, parts: list[Part], quoted: bool) -> None:
        self.budget.spend(_PART_STEPS)
        start = self.at
        self.at += 1
        while self.take("\\\n"):
            pass
        char = self.peek()
        if (expression := self.arithmetic()) is not None:
            parts.append(Arithmetic(self.text[start : self.at], quoted, expression))
        elif char == "(":
            self.at -= 1
            parts.append(self._substitution("$", quoted))
        elif self.take("["):
            expression = self.enclosed("[", "]", quotes_hide=False)
            parts.append(Arithmetic(self.text[start : self.at], quoted, expression))
        elif self.take("{"):
            parts.append(self._braced(start, quoted))
        elif char == "'" and not quoted:
            _add_text(parts, escapes.ansi_c(self._delimited("'", "$'")), True)
        elif not quoted and self.take('"'):
            self._double_quoted(parts)
        elif name := self._match(_NAME)[0]:
            parts.append(Parameter("$" + name, quoted, name.replace("\\\n", "")))
        else:
            _add_text(parts, "$", quoted)

    def _delimited(self, quote: str, name: str) -> str:
        """The raw text between two `quote`s, in which a backslash escapes the next character."""
        text = self._match(rf"(?s)(?:{quote}((?:[^{quote}\\]++|\\.)*+){quote})?")[1]
        if text is None:
            raise ParseError(f"a {name} is never closed")
        self.budget.spend(text.count("\\"))
        return text

    def _braced(self, start: int, quoted: bool) -> Part:
        if self.peek() in (" ", "\t", "\n", "|"):  # `${ commands; }`, since bash 5.3
            self.at += 1
            body = self.commands_until("}")
            return Substitution(self.text[start : self.at], quoted, "$", body)
        head = self._match(_BRACED_NAME)
        part = Parameter("", quoted, head[2] or "")
        part.prefix = head[1] or ""
        if self.take("["):
            part.index = self.enclosed("[", "]", quotes_hide=False)
        part.operator = self._match(_OPERATOR)[0]
        has_pattern = part.operator[:1] in ("#", "%", "/", "^", ",")
        part.operand = self.enclosed("", "}", quotes_hide=has_pattern or not (quoted or part.operator == ":"))
        part.source = self.text[start : self.at]
        return part

    def _match(self, pattern: str) -> re.Match[str]:
        """Consume a match of `pattern`, which must be able to match the empty string."""
        found = re.compile(pattern).match(self.text, self.at)
        assert found
        self.at = found.end()
        return found

    def _substitution(self, kind: str, quoted: bool) -> Substitution:
        start = self.at
        self.at += 2
        body = self.commands_until(")")
        return Substitution(kind + self.text[start + 1 : self.at], quoted, kind, body)

    def _backticks(self, quoted: bool, escapable: str) -> Substitution:
        text = self._delimited("`", "`")
        inside = re.sub(r"\\(.)", lambda pair: pair[1] if pair[1] in escapable else pair[0], text)
        return Substitution(f"$({inside})", quoted, "$", self.script_in(inside))


def _add(parts: list[Part], part: Part) -> None:
    if isinstance(part, Text):
        _add_text(parts, part.source, part.quoted)
    else:
        parts.append(part)


def _add_text(parts: list[Part], text: str, quoted: bool) -> None:
    last = parts[-1] if parts else None
    # Joining onto a long text again and again would take quadratic time.
    if type(last) is Text and last.quoted == quoted and len(last.source) < 4096:
        last.source += text
    else:
        parts.append(Text(text, quoted))

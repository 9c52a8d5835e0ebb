"""Cut Node, Perl, Ruby, PHP or awk into tokens, to tell code from strings, patterns and comments."""

import re
from typing import Literal, NamedTuple

from corral.rules.inline import acts
from corral.shell import escapes
from corral.shell.limits import Budget, deeper
from corral.shell.unknown import NUL

Kind = Literal["name", "string", "words", "command", "pattern", "mark"]


class Token(NamedTuple):
    kind: Kind
    text: str


class _Syntax(NamedTuple):
    comment: str
    # What is substituted in a string. The group holds it if it is code.
    interpolation: str
    interpolating_quotes: str
    # Quote operators such as `qw(...)`: their spelling, and their kind.
    quoting: dict[str, Kind]


_PERL_QUOTING: dict[str, Kind] = {"qw": "words", "qx": "command", "qq": "string", "q": "string"}
_RUBY_QUOTING: dict[str, Kind] = {
    "%w": "words",
    "%W": "words",
    "%x": "command",
    "%q": "string",
    "%Q": "string",
}
_BRACED = r"\{((?:[^{}]|\{[^{}]*+\})*+)\}"
_SYNTAX = {
    "node": _Syntax(r"//.*|/\*[\s\S]*?(?:\*/|\Z)", rf"\${_BRACED}", "`", {}),
    "perl": _Syntax(
        r"#.*",
        r"@\{\[([^\[\]]*)\]\}|[$@]\{?\w+\}?(?:\{\w+\})?",
        '"`',
        _PERL_QUOTING | dict.fromkeys(("m", "qr", "s", "tr", "y"), "pattern"),
    ),
    "ruby": _Syntax(r"#.*", f"#{_BRACED}", '"`', _RUBY_QUOTING | {"%r": "pattern"}),
    "php": _Syntax(r"#.*|//.*|/\*[\s\S]*?(?:\*/|\Z)", r"\{?\$\w+\}?()", '"`', {}),
    "awk": _Syntax(r"#.*", "", "", {}),
    "python": _Syntax(r"#.*", "", "", {}),
}
_REST_OF_PATTERN = re.compile(r"(?:\[(?:\\.|[^]\\\n]){0,200}+\]|\\.|[^/\\\n])*+/")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_BEFORE_PATTERN = frozenset("if unless and or not while until return split grep map when print".split())


def tokens(language: str, code: str, budget: Budget, depth: int = 0) -> list[Token]:
    """Code that is substituted into a string comes after the rest, as statements of its own."""
    return _Tokenizer(language, code, budget, depth).all()


class _Tokenizer:
    def __init__(self, language: str, code: str, budget: Budget, depth: int) -> None:
        self._language, self._code, self._budget, self._depth = language, code, budget, depth
        self._syntax = _SYNTAX[language]
        self._at = 0
        self._found: list[Token] = []
        self._embedded: list[Token] = []

    def all(self) -> list[Token]:
        name = (
            r"%[wWxqQr](?=[^\w\s=])|\$#?\w+|\$[^\w\s{`]|@?\w+"
            if self._language in ("perl", "ruby")
            else r"[\w$]+"
        )
        following = re.compile(
            rf"(?:[^\S\n]|\\\n|{self._syntax.comment})*+(?:({name})|(\|\||&&|::|[-=]>|[=!<>]=|>>|[\s\S]))?"
        )
        while (found := following.match(self._code, self._at)) and found.lastindex:
            self._budget.spend(4)
            self._at = found.end()
            self._found.append(self._name(found[1]) if found[1] else self._mark(found[2]))
        return [*self._found, *self._embedded]

    def _name(self, name: str) -> Token:
        kind = self._syntax.quoting.get(name)
        opener = self._code[self._at : self._at + 1]
        is_member = bool(self._found) and self._found[-1].text in ("->", "-")
        if not kind or is_member or opener in ("", " ", "\n", "=", ",", ";", ")", "}"):
            return Token("name", name)
        self._at += 1
        text = self._until(opener)
        if name in ("s", "tr", "y"):
            if opener in _CLOSERS:
                opener = self._code[self._at : self._at + 1]
                self._at += 1
            replacement = self._until(opener)
            if re.match(r"[a-z]*e", self._code[self._at : self._at + 8]):
                self._embed(replacement)
        return Token(kind, self._value(text, interpolates=name not in ("q", "qw", "%q", "%w")))

    def _mark(self, mark: str) -> Token:
        if mark in "\"'`" and (mark == '"' or self._language != "awk"):
            runs = mark == "`" and self._language in ("perl", "ruby", "php")
            value = self._value(self._until(mark), interpolates=mark in self._syntax.interpolating_quotes)
            return Token("command" if runs else "string", value)
        last = self._found[-1] if self._found else Token("mark", ";")
        divides = last.text in (")", "]") if last.kind == "mark" else last.text not in _BEFORE_PATTERN
        if mark == "/" and not divides and self._language not in ("php", "python"):
            pattern = _REST_OF_PATTERN.match(self._code, self._at)
            self._budget.spend(len(pattern[0] if pattern else self._code) // 20)
            if pattern:
                self._at = pattern.end()
                return Token("pattern", "")
        return Token("mark", mark)

    def _until(self, opener: str) -> str:
        closer, start, depth = _CLOSERS.get(opener, opener), self._at, 1
        marks = re.compile(rf"\\[\s\S]|[{re.escape(opener + closer or ' ')}]")
        for found in marks.finditer(self._code, start):
            self._budget.spend(1)
            depth += -1 if found[0] == closer else found[0] == opener
            if not depth:
                self._at = found.end()
                return self._code[start : found.start()]
        self._at = len(self._code)
        return self._code[start:]

    def _value(self, text: str, *, interpolates: bool) -> str:
        """What is substituted into a string becomes an unknown part, with its code as the source."""
        if not interpolates and self._language not in ("node", "awk", "python"):
            return acts.literal(re.sub(r"\\(['\\])", r"\1", text))
        pieces, done = [], 0
        for found in re.finditer(rf"(?<!\\)(?:{self._syntax.interpolation})", text) if interpolates else ():
            self._embed(found[1] or "")
            pieces += [_unescaped(text[done : found.start()]), acts.anything(found[1] or found[0])]
            done = found.end()
        return "".join([*pieces, _unescaped(text[done:])])

    def _embed(self, code: str) -> None:
        self._budget.spend(10)
        if code:
            self._embedded += [
                Token("mark", ";"),
                *tokens(self._language, code, self._budget, deeper(self._depth)),
            ]


def _unescaped(text: str) -> str:
    return acts.literal(escapes.printf(text).replace(NUL, ""))

"""Split SQL into statements and tokens, so that text in a string or a comment is never taken for code."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

Dialect = Literal["postgres", "mysql", "sqlite", "other"]


class Token(NamedTuple):
    # "word", "string", "name" (quoted), "unknown", "mark", or "client" for a line such as `\i x.sql`.
    kind: str
    # As it was written, but a string without its quotes.
    text: str
    # A word in upper case, or a mark. Empty for the rest.
    key: str = ""


_PLAIN_STRING = r"'(?:[^']|'')*+'?"
_ESCAPED_STRING = r"'(?:[^'\\]|\\.|'')*+'?"
_LINE_COMMENT = r"--[^\n]*"
_BLOCK_COMMENT = r"/\*.*?(?:\*/|\Z)"
# `GO` and `/` on a line of their own end a batch in sqlcmd and sqlplus.
_BATCH_END = r"(?m:^[ \t]*(?i:go|/)[ \t\r]*$)"
_COMMENT_BRACKET = re.compile(r"/\*|\*/")
_END_OF_ROWS = "\n\\."

# Each dialect's comments, lines for the client, strings and quoted names.
_DIALECTS = {
    "postgres": (
        f"{_LINE_COMMENT}|{_BLOCK_COMMENT}",
        r"\\![^\n]*|\\[^\n\\]*",
        rf"[eE]{_ESCAPED_STRING}|{_PLAIN_STRING}|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)",
        r'"[^"]*"?',
    ),
    # MySQL runs what stands in `/*! ... */`, so only the brackets count as a comment.
    "mysql": (
        rf"--(?=\s|\Z)[^\n]*|\#[^\n]*|/\*M?!\d*|\*/|{_BLOCK_COMMENT}",
        r"\\[.!][^\n;]*|\\.",
        rf'{_ESCAPED_STRING}|"(?:[^"\\]|\\.)*+"?',
        r"`[^`]*`?",
    ),
    "sqlite": (
        f"{_LINE_COMMENT}|{_BLOCK_COMMENT}",
        r"(?m:^\.[a-z][^\n]*)",
        _PLAIN_STRING,
        r'"[^"]*"?|`[^`]*`?|\[[^\]]*\]',
    ),
    "other": (
        f"{_LINE_COMMENT}|{_BLOCK_COMMENT}",
        _BATCH_END,
        _PLAIN_STRING,
        r'"[^"]*"?|`[^`]*`?|\[[\w ]*\]',
    ),
}


@cache
def _scanner(dialect: Dialect) -> re.Pattern[str]:
    comment, client, string, name = _DIALECTS[dialect]
    return re.compile(
        rf"(?P<unknown>\0[^\0]*\0?)|(?P<comment>{comment})|(?P<client>{client})|(?P<string>{string})"
        rf"|(?P<name>{name})|(?P<word>\w[\w$]*)|(?P<mark><>|[<>!]=|\S)",
        re.DOTALL,
    )


@cache
def _literals(dialect: Dialect) -> re.Pattern[str]:
    comment, _, string, name = _DIALECTS[dialect]
    # The lookahead lets the search skip ordinary text quickly.
    return re.compile(
        rf"""(?=[-/#'"`$eE])(?:(?P<kept>{name}|{comment})|(?:(?<![\w$])|(?=['"]))(?:{string}))""",
        re.DOTALL,
    )


def without_strings(text: str, dialect: Dialect) -> str:
    """The text with every string emptied: far quicker than tokens, for a statement that is mostly data."""
    return _literals(dialect).sub(lambda found: found["kept"] or "''", text)


def statements(text: str, dialect: Dialect) -> Iterator[list[Token]]:
    """A line for the client is a statement of its own."""
    return (tokens for tokens, _ in statements_with_ends(text, dialect, for_client=True))


def statements_with_ends(
    text: str, dialect: Dialect, *, for_client: bool
) -> Iterator[tuple[list[Token], int]]:
    """Each statement, and where it ends. Text that has reached a server holds no lines `for_client`."""
    scanner = _scanner(dialect)
    tokens: list[Token] = []
    last_end_of_rows = text.rfind(_END_OF_ROWS) + 1 if for_client else 0
    at = 0
    while found := scanner.search(text, at):
        kind, source, at = found.lastgroup or "", found[0], found.end()
        if (kind == "client" and for_client) or source == ";":
            if tokens:
                yield tokens, at
            if at < last_end_of_rows and _copies_rows(tokens):
                at = text.index(_END_OF_ROWS, at) + len(_END_OF_ROWS)
            if kind == "client":
                yield [Token(kind, source.strip())], at
            tokens = []
        elif kind == "string":
            tokens.append(Token(kind, _unquoted(source)))
        elif kind == "comment" and dialect == "postgres" and source.startswith("/*"):
            at = _after_nested_comment(text, found.start())
        elif kind != "comment":
            tokens.append(Token(kind, source, source.upper() if kind in ("word", "mark") else ""))
    if tokens:
        yield tokens, len(text)


def _after_nested_comment(text: str, start: int) -> int:
    depth = 0
    for bracket in _COMMENT_BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "/*" else -1
        if depth == 0:
            return bracket.end()
    return len(text)


def _copies_rows(tokens: list[Token]) -> bool:
    """The lines after `COPY ... FROM stdin;` are data."""
    return bool(tokens) and tokens[0].key == "COPY" and any(token.key == "STDIN" for token in tokens)


def _unquoted(source: str) -> str:
    if source.startswith("$"):
        tag = source[: source.index("$", 1) + 1]
        return source[len(tag) :].removesuffix(tag)
    source = source.lstrip("eE")
    return source[1:].removesuffix(source[0]).replace("''", "'")

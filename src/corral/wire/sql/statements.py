"""A query's text, split into statements, with all that the relay has to know about each."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from corral.rules.programs import sql
from corral.rules.programs.sql_tokens import Dialect, Token, statements_with_ends, without_strings
from corral.wire.sql import names
from corral.wire.sql.names import Names

Control = Literal["", "begin", "commit", "rollback", "savepoint", "rollback to"]

_CACHED_LENGTH = 4096
# Most statements are a single SELECT or INSERT, and are settled without splitting them into tokens.
_SIMPLE = re.compile(r"\s*(?:(select)|insert\s+(?:ignore\s+)?into)\b", re.IGNORECASE)
_NOT_SIMPLE = ("/*", "dblink", "do update", "delete", *map(str.lower, sql.ADMIN_FUNCTIONS))
_SIMPLE_HEAD = 400
_CHANGING = re.compile(r"\b(?:delete|update|insert)\b", re.IGNORECASE)
_COMMITTING = re.compile(r"\b(?:commit|rollback|call)\b", re.IGNORECASE)


class Statement(NamedTuple):
    text: str
    # Its first word, in upper case.
    verb: str = ""
    # What the rules for `psql -c` find in it.
    acts: tuple[sql.Act, ...] = ()
    names: Names = Names()
    # Whether it may delete or change rows, which then have to be counted.
    changes_rows: bool = False
    control: Control = ""
    # The savepoint or the prepared statement that it is about.
    label: str = ""
    # For PREPARE: what is prepared.
    prepares: "Statement | None" = None
    # Its words in upper case. A SELECT or an INSERT that needs no closer look has none.
    words: tuple[str, ...] = ()

    @property
    def is_inert(self) -> bool:
        """Whether it can lose nothing, and changes nothing that the relay keeps track of."""
        return not (self.acts or self.changes_rows or self.control or self.label or any(self.names[:4]))


def read(text: str, dialect: Dialect, *, unusual_escapes: bool = False) -> tuple[Statement, ...]:
    """The statements' texts add up to `text`. `unusual_escapes` is the other meaning of a backslash."""
    return (_cached if len(text) <= _CACHED_LENGTH else _read)(text, dialect, unusual_escapes)


def _read(text: str, dialect: Dialect, unusual_escapes: bool) -> tuple[Statement, ...]:
    code = text
    if unusual_escapes:
        # Blanks of the same length, so that strings end where the server ends them.
        code = text.replace("\\", " ") if dialect == "mysql" else re.sub(r"(?s)\\.", "  ", text)
    if simple := _simple(text, code, dialect):
        return (simple,)
    found = []
    start = 0
    for tokens, end, is_compound in _split(code, dialect):
        if is_compound:
            acts = tuple(sql.acts(code[start:end], dialect))
            words = tuple(token.key for token in tokens)
            named = names.of_compound(tokens)._replace(creates=names.of(tokens, dialect).creates)
            found.append(Statement(text[start:end], tokens[0].key, acts, named, words=words))
        else:
            found.append(_statement(text[start:end], tokens, dialect))
        start = end
    if not found:
        return (Statement(text),)
    found[-1] = found[-1]._replace(text=found[-1].text + text[start:])
    if any(each.control == "rollback" for each in found) and any(each.acts for each in found):
        # As at the gate, what the same text rolls back is not lost.
        lasting = sql.acts(code, dialect)
        found = [each._replace(acts=tuple(act for act in each.acts if act in lasting)) for each in found]
    return tuple(found)


_cached = lru_cache(1024)(_read)


def _simple(text: str, code: str, dialect: Dialect) -> Statement | None:
    if not (start := _SIMPLE.match(code)):
        return None
    if _needs_tokens(code, start) and _needs_tokens(without_strings(code, dialect), start):
        return None
    if start[1]:
        return Statement(text, "SELECT")
    head, _ = next(statements_with_ends(code[:_SIMPLE_HEAD].partition("(")[0], dialect, for_client=False))
    return Statement(text, "INSERT", names=names.of(head, dialect))


def _needs_tokens(code: str, start: re.Match[str]) -> bool:
    lower = code.lower().rstrip("; \t\r\n")
    # SELECT INTO creates a table, and an upsert changes rows.
    special = "into" in lower if start[1] else "conflict" in lower and "update" in lower
    if special or ";" in lower:
        return True
    return any(word in lower and re.search(rf"{re.escape(word)}(?!d)", lower) for word in _NOT_SIMPLE)


def _split(code: str, dialect: Dialect) -> Iterator[tuple[list[Token], int, bool]]:
    """Each statement, its end, and whether it is compound, with semicolons of its own."""
    pieces = statements_with_ends(code, dialect, for_client=False)
    for tokens, end in pieces:
        keys = [token.key for token in tokens]
        depth, in_block = keys.count("(") - keys.count(")"), _opens_block(keys, dialect)
        is_compound = depth > 0 or in_block
        while (depth > 0 or in_block) and (piece := next(pieces, None)):
            more, end = piece
            tokens += more
            depth += sum((token.key == "(") - (token.key == ")") for token in more)
            # MySQL's blocks nest in many ways, so one of those takes in all that follows.
            in_block = in_block and (dialect == "mysql" or more[0].key != "END")
        yield tokens, end, is_compound


def _opens_block(keys: list[str], dialect: Dialect) -> bool:
    if dialect == "postgres":
        return ("BEGIN", "ATOMIC") in pairwise(keys) and keys[-2:] != ["ATOMIC", "END"]
    if keys[0] in ("CREATE", "ALTER"):
        has_body = not {"PROCEDURE", "FUNCTION", "TRIGGER", "EVENT", "PACKAGE"}.isdisjoint(keys[:12])
        return has_body and not {"BEGIN", "THEN", "LOOP", "WHILE", "REPEAT"}.isdisjoint(keys)
    is_labelled = keys[1:2] == [":"]
    return is_labelled or keys[:2] == ["BEGIN", "NOT"] or keys[0] in "IF CASE LOOP WHILE REPEAT FOR".split()


def _statement(text: str, tokens: list[Token], dialect: Dialect) -> Statement:
    words = tuple(token.key for token in tokens)
    verb = words[0]
    if control := _control(words):
        has_label = control in ("savepoint", "rollback to")
        return Statement(text, verb, control=control, label=_label(tokens[-1]) * has_label, words=words)
    if verb == "PREPARE" and len(tokens) > 3:
        body = tokens[words.index("AS") + 1 :] if "AS" in words else []
        prepared = _statement(text, body, dialect) if body and body[0].key != "PREPARE" else None
        if dialect == "mysql" and tokens[3].kind == "string":
            prepared = _in_strings(tokens[3:])
        return Statement(text, verb, label=_label(tokens[1]), prepares=prepared, words=words)
    if words[:2] == ("EXECUTE", "IMMEDIATE") and tokens[2:] and tokens[2].kind == "string":
        return _in_strings(tokens[2:3])._replace(text=text)
    if verb == "EXECUTE" and tokens[1:]:
        return Statement(text, verb, label=_label(tokens[1]), words=words)
    if words[:2] == ("DROP", "PREPARE"):
        return Statement(text, "DEALLOCATE", words=words)
    acts = tuple(sql.of_statement(tokens, dialect))
    return Statement(text, verb, acts, names.of(tokens, dialect), _changes_rows(tokens, words), words=words)


def _in_strings(tokens: list[Token]) -> Statement:
    """The statement that MySQL makes of adjacent strings."""
    text = "".join(token.text for token in tokens if token.kind == "string")
    return read(re.sub(r"(?s)\\(.)", lambda found: " " if found[1] in "nrt" else found[1], text), "mysql")[0]


def _label(token: Token) -> str:
    return token.text[1:-1] if token.kind == "name" else token.text.lower()


def _control(words: tuple[str, ...]) -> Control:
    match words:
        case ("COMMIT" | "ROLLBACK", "PREPARED", *_):
            return ""
        case ("BEGIN", *_) | ("START", "TRANSACTION", *_):
            return "begin"
        case ("COMMIT" | "END", *_) | ("PREPARE", "TRANSACTION", ""):
            return "commit"
        case ("ROLLBACK" | "ABORT", *rest):
            return "rollback to" if "TO" in rest else "rollback"
        case ("SAVEPOINT", _):
            return "savepoint"
    return ""


def _changes_rows(tokens: list[Token], words: tuple[str, ...]) -> bool:
    verb = words[0]
    if verb == "DO":
        # A block that commits by itself cannot be held in a transaction.
        body = " ".join(token.text for token in tokens if token.kind == "string")
        return bool(_CHANGING.search(body)) and not _COMMITTING.search(body)
    if verb in ("WITH", "COPY", "INSERT") or (verb == "EXPLAIN" and {"ANALYZE", "ANALYSE"} & set(words)):
        pairs = pairwise(words)
        return any(
            word in ("DELETE", "UPDATE", "MERGE") and before not in ("FOR", "KEY") for before, word in pairs
        )
    return verb in ("DELETE", "UPDATE", "MERGE")

"""Which tables, databases and other objects a statement destroys, creates or writes to.

A statement in a shape that is not known here names nothing, and so is never taken for harmless.
"""

from itertools import pairwise
from typing import NamedTuple

from corral.rules.programs.sql_tokens import Dialect, Token

# The word after CREATE or DROP, and the kind of object that it stands for.
_KINDS = {
    **dict.fromkeys(("TABLE", "TABLES", "VIEW", "SEQUENCE"), "table"),
    **dict.fromkeys(("TYPE", "DOMAIN"), "type"),
    **dict.fromkeys(("FUNCTION", "PROCEDURE"), "function"),
    "DATABASE": "database",
    "SCHEMA": "schema",
    "INDEX": "index",
    "TRIGGER": "trigger",
}
_MODIFIERS = "OR REPLACE GLOBAL LOCAL TEMP TEMPORARY UNLOGGED MATERIALIZED UNIQUE FULLTEXT SPATIAL".split()
_BEFORE_NAME = ("CONCURRENTLY", "IF", "NOT", "EXISTS", "ONLY")
# After ADD or DROP in ALTER TABLE, these begin something that is no column and holds no data.
_NO_COLUMN = "CONSTRAINT INDEX KEY FOREIGN PRIMARY UNIQUE CHECK FULLTEXT SPATIAL EXCLUDE".split()
_ON_ONE_DATABASE = "DELETE UPDATE INSERT MERGE WITH DO EXPLAIN ALTER COPY DROP TRUNCATE".split()
_OF_THE_SERVER = frozenset("SYSTEM DATABASE SCHEMA ROLE USER GROUP OWNED TABLESPACE SUBSCRIPTION".split())
_MORE_VERBS = frozenset(("DELETE", "UPDATE", "DROP", "TRUNCATE", "DBLINK_EXEC"))


class Ref(NamedTuple):
    """An object as a statement names it."""

    kind: str
    # As written, with their quotes: ("public", '"Orders"').
    parts: tuple[str, ...]
    # For a column, an index or a trigger of the table in `parts`: its own name, as written.
    member: str = ""

    @property
    def name(self) -> str:
        return unquoted(self.parts[-1])


class Names(NamedTuple):
    # All that a destructive statement destroys. Empty where that cannot be told.
    destroys: tuple[Ref, ...] = ()
    creates: tuple[Ref, ...] = ()
    # Each with its old and its new name.
    renames: tuple[tuple[Ref, Ref], ...] = ()
    # The table whose rows or layout it changes.
    writes: Ref | None = None
    # Other databases that it may reach: the word before each dot, or "*" for the whole server.
    elsewhere: tuple[str, ...] = ()


def unquoted(word: str) -> str:
    return word[1:-1] if word[:1] in ('"', "`") else word


def folded(word: str) -> str:
    """A name as PostgreSQL stores it."""
    return word[1:-1] if word[:1] == '"' else "".join(c.lower() if c.isascii() else c for c in word)


class _UnknownShape(Exception):
    pass


class _Cursor:
    def __init__(self, tokens: list[Token]) -> None:
        self.rest = tokens[::-1]

    @property
    def key(self) -> str:
        return self.rest[-1].key if self.rest else ""

    def take(self, *keys: str) -> bool:
        found = self.key in keys
        if found:
            self.rest.pop()
        return found

    def skip(self, *keys: str) -> None:
        while self.take(*keys):
            pass

    def skip_past(self, key: str) -> None:
        while not self.take(key):
            if not self.rest:
                raise _UnknownShape
            self.rest.pop()

    def name(self) -> tuple[str, ...]:
        parts: list[str] = []
        while not parts or self.take("."):
            if not self.rest or self.rest[-1].kind not in ("word", "name"):
                raise _UnknownShape
            parts.append(self.rest.pop().text)
        # A doubled quote inside a name, or U&"...", comes out as more than one token.
        if self.key == "&" or (self.rest and self.rest[-1].kind == "name" and parts[-1][0] in '"`'):
            raise _UnknownShape
        return tuple(parts)

    def clauses(self) -> list["_Cursor"]:
        """The rest, split at the commas that stand outside brackets."""
        found: list[list[Token]] = [[]]
        depth = 0
        for token in reversed(self.rest):
            depth += (token.key == "(") - (token.key == ")")
            if token.key == "," and depth == 0:
                found.append([])
            else:
                found[-1].append(token)
        return [_Cursor(tokens) for tokens in found]

    def end(self, *allowed: str) -> None:
        self.skip(*allowed)
        if self.rest:
            raise _UnknownShape


def of(tokens: list[Token], dialect: Dialect) -> Names:
    cursor = _Cursor(tokens[1:])
    try:
        match tokens[0].key:
            case "DROP":
                return _drop(cursor, dialect)
            case "CREATE":
                return _create(cursor, dialect)
            case "ALTER" if cursor.take("TABLE"):
                return _alter(cursor, dialect)
            case "ALTER" if cursor.take("DATABASE") and "RENAME" in (token.key for token in tokens[3:4]):
                return Names(renames=(_rename(cursor, "database"),))
            case "RENAME" if cursor.take("TABLE"):
                return Names(renames=tuple(map(_rename, cursor.clauses())))
            case "TRUNCATE":
                cursor.take("TABLE")
                return Names(tuple(_truncated(clause) for clause in cursor.clauses()))
            case "DELETE" | "UPDATE":
                return _change(tokens[0].key, cursor)
            case "INSERT" | "REPLACE" | "COPY" | "LOAD":
                return _insert(tokens, cursor)
            case "SELECT" if dialect == "postgres" and any(token.key == "INTO" for token in tokens):
                cursor.skip_past("INTO")
                cursor.skip(*_MODIFIERS, "TABLE")
                return Names(creates=(Ref("table", cursor.name()),), elsewhere=("*",))
    except _UnknownShape:
        pass
    return of_compound(tokens)


def of_compound(tokens: list[Token]) -> Names:
    """For a statement whose objects cannot be told: only the databases that it may reach."""
    keys = [token.key for token in tokens]
    for at, token in enumerate(tokens[:-2]):
        # Before it drops a database, a test suite ends the sessions that still use it.
        is_named = token.key == "DATNAME" and keys[at + 1] == "=" and tokens[at + 2].kind == "string"
        if is_named and keys[0] == "SELECT" and {"OR", "NOT"}.isdisjoint(keys):
            return Names(destroys=(Ref("database", (f'"{tokens[at + 2].text}"',)),))
    if keys[0] not in _ON_ONE_DATABASE or "DBLINK_EXEC" in keys or _OF_THE_SERVER.intersection(keys[1:2]):
        return Names(elsewhere=("*",))
    return Names(elsewhere=tuple({unquoted(a.text): None for a, b in pairwise(tokens) if b.key == "."}))


def _kind(cursor: _Cursor, dialect: Dialect) -> str:
    cursor.skip(*_MODIFIERS)
    kind = _KINDS.get(cursor.key)
    if kind is None:
        raise _UnknownShape
    cursor.rest.pop()
    cursor.skip(*_BEFORE_NAME)
    return "database" if kind == "schema" and dialect == "mysql" else kind


def _drop(cursor: _Cursor, dialect: Dialect) -> Names:
    kind = _kind(cursor, dialect)
    dropped = []
    for clause in cursor.clauses():
        name = clause.name()
        if clause.take("ON"):
            dropped.append(Ref(kind, clause.name(), name[-1]))
        else:
            # To PostgreSQL, an index is one more relation.
            dropped.append(Ref("table" if kind == "index" else kind, name))
        if kind not in ("function", "database"):  # these go on with arguments or options
            clause.end("CASCADE", "RESTRICT")
    table = Ref("table", dropped[0].parts) if dropped[0].member else None
    return Names(tuple(dropped), writes=table)


def _create(cursor: _Cursor, dialect: Dialect) -> Names:
    replaces = cursor.key == "OR"
    kind = _kind(cursor, dialect)
    name = cursor.name()
    if kind == "index" or (kind == "trigger" and dialect == "postgres"):
        cursor.skip_past("ON")
        cursor.skip("ONLY")
        table = cursor.name()
        if kind == "index" and dialect == "postgres":
            return Names(creates=(Ref("table", (*table[:-1], name[-1])),))
        return Names(creates=(Ref(kind, table, name[-1]),), writes=Ref("table", table))
    made = (Ref(kind, name),)
    # Only MariaDB's CREATE OR REPLACE loses data.
    return Names(made if replaces and dialect == "mysql" else (), made)


def _alter(cursor: _Cursor, dialect: Dialect) -> Names:
    cursor.skip(*_BEFORE_NAME)
    table = Ref("table", cursor.name())
    dropped: list[Ref] = []
    added: list[Ref] = []
    renames = []
    for clause in cursor.clauses():
        verb = clause.key
        if clause.take("ADD", "DROP") and clause.key not in _NO_COLUMN:
            if clause.key in ("PARTITION", "SYSTEM", "PERIOD"):
                raise _UnknownShape
            clause.skip("COLUMN", *_BEFORE_NAME)
            column = Ref("column", table.parts, clause.name()[-1])
            (added if verb == "ADD" else dropped).append(column)
        elif verb == "TRUNCATE":
            raise _UnknownShape
        elif clause.take("RENAME") and clause.take("TO", "AS"):
            # PostgreSQL leaves the table in its schema.
            schema = table.parts[:-1] if dialect == "postgres" else ()
            renames.append((table, Ref("table", (*schema, *clause.name()))))
    return Names(tuple(dropped), tuple(added), tuple(renames), table)


def _rename(clause: _Cursor, kind: str = "table") -> tuple[Ref, Ref]:
    old = clause.name()
    clause.skip_past("TO")
    return Ref(kind, old), Ref(kind, clause.name())


def _truncated(clause: _Cursor) -> Ref:
    clause.skip("ONLY")
    table = Ref("table", clause.name())
    clause.end("*", "RESTART", "CONTINUE", "IDENTITY", "CASCADE", "RESTRICT")
    return table


def _change(verb: str, cursor: _Cursor) -> Names:
    """A DELETE or an UPDATE of one table."""
    cursor.skip("LOW_PRIORITY", "QUICK", "IGNORE")
    if verb == "DELETE" and not cursor.take("FROM"):
        raise _UnknownShape
    cursor.skip("ONLY")
    table = Ref("table", cursor.name())
    follows = ("SET",) if verb == "UPDATE" else ("WHERE", "RETURNING", "ORDER", "LIMIT")
    if cursor.rest and cursor.key not in (*follows, ",", "USING", "JOIN"):
        cursor.take("AS")
        cursor.name()
    if (cursor.rest and cursor.key not in follows) or _MORE_VERBS & {token.key for token in cursor.rest}:
        raise _UnknownShape
    return Names((table,), writes=table)


def _insert(tokens: list[Token], cursor: _Cursor) -> Names:
    if tokens[0].key != "COPY":
        cursor.skip_past("INTO")
        cursor.take("TABLE")
    table = Ref("table", cursor.name())
    if tokens[0].key == "COPY":
        cursor.skip_past("FROM")
    return Names(writes=table, elsewhere=of_compound(tokens).elsewhere)

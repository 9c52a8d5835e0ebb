"""What SQL destroys, statement by statement."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from corral.model.effects import shown
from corral.rules.programs.sql_tokens import Dialect, Token, statements


class Act(NamedTuple):
    # A rule's id; or "include" or "shell", for a file or a command that the client is told to run.
    kind: str
    text: str


_MAX_NESTING = 4
# Each verb costs a look at the rest of its statement.
_MAX_VERBS = 50
_MAX_SHOWN_TOKENS = 12

_OBJECTS = ("TABLE", "DATABASE", "SCHEMA", "VIEW", "INDEX", "USER", "LOGIN", "PROCEDURE", "FUNCTION")
# What `ALTER ... DROP` can take away without losing data.
_NO_DATA = "NOT DEFAULT CONSTRAINT INDEX KEY FOREIGN PRIMARY CHECK IDENTITY EXPRESSION".split()
# After these, DELETE, UPDATE and TRUNCATE name an event, a lock, a privilege or a column.
_NO_STATEMENT_AFTER = ("ON", "FOR", "DO", "KEY", "OR", "OF", "AFTER", "BEFORE", "SELECT", "BY", ",", ".")
# Their bodies run later, if at all.
_DEFINITIONS = ("FUNCTION", "PROCEDURE", "TRIGGER", "RULE", "POLICY", "EVENT", "PUBLICATION")
_RUN_STRINGS = ("EXECUTE", "EXEC", "PREPARE", "SP_EXECUTESQL", "DBLINK_EXEC")
_AFTER_CONDITION = ("RETURNING", "ORDER", "LIMIT", "DELETE", "UPDATE", "SELECT", "INSERT")

ADMIN_FUNCTIONS = ("PG_TERMINATE_BACKEND", "PG_CANCEL_BACKEND", "PG_DROP_REPLICATION_SLOT", "PG_PROMOTE")
# By their first and second words.
_ADMIN_STATEMENTS = {
    "RESET": ("MASTER", "REPLICA", "SLAVE", "BINARY"),
    "PURGE": ("BINARY", "MASTER"),
    "STOP": ("REPLICA", "SLAVE"),
    "ALTER": ("SYSTEM",),
    "SET": ("GLOBAL", "PERSIST", "PERSIST_ONLY"),
    "CHANGE": ("MASTER", "REPLICATION"),
    "RESTORE": ("DATABASE",),
}

_CLIENT_COMMANDS = {
    **dict.fromkeys(("\\i", "\\ir", "\\include", "\\include_relative", "\\.", ".read"), "include"),
    **dict.fromkeys(("\\!", ".shell", ".system"), "shell"),
    ".restore": "sql.every-row",
}


def acts(text: str, dialect: Dialect, nesting: int = 0) -> list[Act]:
    found: list[Act] = []
    # What an open transaction has done so far, which a ROLLBACK takes back.
    pending: list[Act] | None = None
    temporary: set[str] = set()
    previous: list[Token] = []
    for tokens in _without_trigger_bodies(statements(text, dialect)):
        keys = [token.key for token in tokens]
        if _begins_transaction(keys):
            pending = pending or []
        elif keys in (["ROLLBACK"], ["ROLLBACK", "TRANSACTION"], ["ROLLBACK", "WORK"]):
            pending = None
        elif keys[0] in ("COMMIT", "END") or tokens[0].text.startswith("\\c"):
            found += pending or []
            pending = None
        elif keys[:3] in (["CREATE", "TEMP", "TABLE"], ["CREATE", "TEMPORARY", "TABLE"]):
            temporary.update(key for key in keys[3:4] if key not in ("", "IF"))
        elif not (len(keys) == 3 and keys[2] in temporary):
            new = _generated(previous, dialect, nesting) if tokens[0].text == "\\gexec" else []
            for act in (*new, *of_statement(tokens, dialect, nesting)):
                # Elsewhere a DROP commits at once, or a table may not know transactions.
                undone = dialect in ("postgres", "sqlite") and act.kind.startswith("sql.")
                (pending if pending is not None and undone else found).append(act)
        previous = tokens
    return found + (pending or [])


def _begins_transaction(keys: list[str]) -> bool:
    return keys[0] in ("BEGIN", "START") and keys[1:] in ([], ["TRANSACTION"], ["WORK"], ["IMMEDIATE"])


def _without_trigger_bodies(all_statements: Iterator[list[Token]]) -> Iterator[list[Token]]:
    """The semicolons between a definition's BEGIN and END do not end it."""
    body: list[list[Token]] | None = None
    for tokens in all_statements:
        keys = [token.key for token in tokens]
        if body is not None:
            body.append(tokens)
            if keys[0] == "END":
                body = None
        elif _is_definition(keys) and "BEGIN" in keys and keys[-1] != "END":
            body = []
        else:
            yield tokens
    yield from body or ()


def _is_definition(keys: list[str]) -> bool:
    kind = next((key for key in keys[1:8] if key in ("TABLE", *_DEFINITIONS)), "")
    return keys[0] == "CREATE" and kind in _DEFINITIONS


def of_statement(tokens: list[Token], dialect: Dialect, nesting: int = 0) -> Iterator[Act]:
    keys = [token.key for token in tokens]
    if tokens[0].kind == "unknown":
        yield Act("database.unseen", shown(tokens[0].text))
    elif tokens[0].kind == "client":
        name, _, argument = tokens[0].text.partition(" ")
        if name in _CLIENT_COMMANDS:
            yield Act(_CLIENT_COMMANDS[name], argument.strip())
    elif keys[0] == "SOURCE" or (keys[0] == "@" and dialect == "other"):
        yield Act("include", "".join(token.text for token in tokens[1:]))
    elif keys.count("DELETE") + keys.count("UPDATE") > _MAX_VERBS:
        yield Act("database.unseen", _excerpt(tokens))
    elif _administers(keys):
        yield Act("database.stop", _excerpt(tokens))
    elif not _only_describes(keys):
        for at, key in enumerate(keys):
            if rule := _rule_at(tokens, keys, at):
                yield Act(rule, _excerpt(tokens, 0 if keys[0] == "ALTER" else at))
            elif key in _RUN_STRINGS or (key == "DO" and at == 0):
                yield from _generated(tokens[at:], dialect, nesting)
                return


def _administers(keys: list[str]) -> bool:
    """Whether the statement stops or reconfigures the server, or throws its clients or its logs out."""
    if keys[0] == "SELECT":
        return any(key in ADMIN_FUNCTIONS and after == "(" for key, after in pairwise(keys))
    if keys[0] == "KILL":
        # A client sends KILL QUERY to cancel its own statement.
        return "QUERY" not in keys
    return keys[0] == "SHUTDOWN" or "".join(keys[1:2]) in _ADMIN_STATEMENTS.get(keys[0], ())


def _only_describes(keys: list[str]) -> bool:
    if keys[0] == "EXPLAIN":
        return "ANALYZE" not in keys and "ANALYSE" not in keys
    grants = keys[0] in ("GRANT", "REVOKE") or keys[:3] == ["ALTER", "DEFAULT", "PRIVILEGES"]
    return grants or keys[0] in ("SHOW", "HELP") or _is_definition(keys)


def _generated(tokens: list[Token], dialect: Dialect, nesting: int) -> list[Act]:
    """What the strings of a statement do when they are run as SQL."""
    if nesting >= _MAX_NESTING:
        return [Act("database.unseen", _excerpt(tokens))]
    strings = (token.text for token in tokens if token.kind == "string")
    return [act for text in strings for act in acts(text, dialect, nesting + 1)]


def _rule_at(tokens: list[Token], keys: list[str], at: int) -> str:
    """The rule for the statement or clause that starts at this token, if it destroys something."""
    key = keys[at]
    if key not in ("DROP", "REPLACE", "TRUNCATE", "OVERWRITE", "DELETE", "UPDATE"):
        return ""
    before = keys[at - 1] if at else ""
    after = keys[at + 1] if at + 1 < len(keys) else ""
    if key == "DROP":
        drops = after not in _NO_DATA if keys[0] == "ALTER" else at == 0 or after in _OBJECTS
        return "sql.drop" if drops else ""
    if key == "REPLACE":
        return "sql.drop" if before == "OR" and after in ("TABLE", "DATABASE", "SCHEMA") else ""
    if key == "OVERWRITE":
        return "sql.every-row" if before == "INSERT" else ""
    if before in _NO_STATEMENT_AFTER or keys[0] == "MERGE" or after in ("(", ")", ",", "="):
        return ""
    if key == "TRUNCATE":
        return "sql.truncate"
    if key == "UPDATE" and keys[0] != "ALTER" and "SET" not in keys[at:]:
        return ""
    # Cypher picks its rows before the verb.
    picked = ("WHERE" in keys or "{" in keys) if keys[0] == "MATCH" else _picks_rows(tokens[at + 1 :])
    return "" if picked else "sql.every-row"


def _picks_rows(tokens: list[Token]) -> bool:
    """Whether the rest of a DELETE or UPDATE has a condition of its own that can be false."""
    start = None
    for at, key in _outside_brackets(tokens):
        if start is not None and key in (*_AFTER_CONDITION, ")"):
            return not _always_true(tokens[start:at])
        if key in (")", "DELETE", "UPDATE", "SELECT"):
            return False
        if key == "JOIN":
            return True
        if key == "WHERE":
            start = at + 1
    return start is not None and not _always_true(tokens[start:])


def _outside_brackets(tokens: list[Token]) -> Iterator[tuple[int, str]]:
    """A `)` comes out only if it closes a bracket that was open before the first token."""
    depth = 0
    for at, token in enumerate(tokens):
        if depth == 0 and token.key != "(":
            yield at, token.key
        depth += (token.key == "(") - (token.key == ")" and depth > 0)


def _split(tokens: list[Token], word: str) -> list[list[Token]]:
    cuts = [at for at, key in _outside_brackets(tokens) if key == word]
    return [tokens[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(tokens)], strict=True)]


def _words(tokens: list[Token]) -> list[str]:
    return [token.key or token.text for token in tokens]


def _always_true(condition: list[Token], depth: int = 0) -> bool:
    choices = _split(condition, "OR")
    spelled = {" ".join(_words(choice)) for choice in choices}
    if any(text.endswith(" IS NULL") and f"{text[:-4]}NOT NULL" in spelled for text in spelled):
        return True
    return any(all(_holds(term, depth) for term in _split(choice, "AND")) for choice in choices)


def _holds(term: list[Token], depth: int) -> bool:
    """The usual ways to write "every row"."""
    if term and term[0].key == "(" and not any(_outside_brackets(term)):
        return depth > 20 or _always_true(term[1:-1], depth + 1)
    if any(token.kind == "unknown" for token in term):
        return False
    words = _words(term)
    half = len(words) // 2
    if words[half : half + 1] in (["="], [">="], ["<="]) and words[:half] == words[half + 1 :]:
        return True
    match words:
        case ["TRUE"] | ["NOT", "FALSE" | "0"] | [_, "LIKE" | "ILIKE", "%"]:
            return True
        case ["ID" | "ROWID", "IS", "NOT", "NULL"] | ["ID" | "ROWID", ">" | ">=" | "<>" | "!=", "0"]:
            return True
        case [number]:
            return number.isdecimal() and number.strip("0") != ""
        case [left, sign, right] if left.isdecimal() and right.isdecimal():
            a, b = float(left), float(right)
            return {"<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b, "<>": a != b, "!=": a != b}.get(
                sign, False
            )
    return False


def _excerpt(tokens: list[Token], start: int = 0) -> str:
    end = start + _MAX_SHOWN_TOKENS
    words = [f"'{token.text}'" if token.kind == "string" else token.text for token in tokens[start:end]]
    text = shown(" ".join(words)).replace(" . ", ".").replace(" ,", ",")
    return text + (" ..." if len(tokens) > end else "")

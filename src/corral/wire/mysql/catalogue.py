"""What MySQL's information schema says about an object. It has no ids, so an identity is a name."""

import re
from collections.abc import Callable

from corral.wire.mysql.backend import Table
from corral.wire.sql.names import Ref, unquoted
from corral.wire.sql.ownership import Found

# A name that needs no escaping, and means the same in every character set.
_PLAIN = re.compile(r"[\w$ -]+", re.ASCII)
_MEMBERS = {"column": ("columns", "column_name"), "index": ("statistics", "index_name")}


class MysqlCatalogue:
    reuses_identities = True

    def __init__(self, ask: Callable[[str], Table | None]) -> None:
        self._ask = ask
        self.server = ""
        self._database = ""
        self._databases: set[str] | None = None
        # The session's temporary tables, which the information schema leaves out.
        self.temporary: set[tuple[str, str]] = set()

    def refresh(self) -> None:
        """Learn which database is in use."""
        rows = self._ask("SELECT DATABASE(), @@datadir LIMIT 1")
        database, folder = rows[0] if rows and len(rows[0]) == 2 else (None, None)
        self._database, self.server, self._databases = database or "", f"mysql {folder}", None

    def database_of(self, ref: Ref | None) -> str:
        if ref and ref.kind == "database":
            return ref.name
        return unquoted(ref.parts[-2]) if ref and ref.parts[1:] else self._database

    def databases_among(self, words: tuple[str, ...]) -> list[str]:
        if self._databases is None:
            self._databases = {(row[0] or "").lower() for row in self._ask("SHOW DATABASES") or ()}
        return [word for word in words if word.lower() in self._databases and word != self._database]

    def key(self, table: Ref) -> tuple[str, str]:
        return self.database_of(table), table.name

    def describe(self, ref: Ref) -> Found | None:
        database, member = self.database_of(ref), unquoted(ref.member)
        if not all(map(_PLAIN.fullmatch, (database, ref.name, member or "-"))):
            return None
        if ref.kind == "database":
            rows = self._ask(
                f"SELECT 1 FROM information_schema.schemata WHERE schema_name = '{database}' LIMIT 1"
            )
            return None if rows is None else Found(database * bool(rows))
        if ref.kind not in ("table", *_MEMBERS):
            return None
        if self.key(ref) in self.temporary:
            return Found("temporary", is_temporary=True, table=ref.name)
        table = f"table_schema = '{database}' AND table_name = '{ref.name}'"
        exists = "1"
        if member:
            view, column = _MEMBERS[ref.kind]
            exists = (
                f"EXISTS (SELECT 1 FROM information_schema.{view} WHERE {table} AND {column} = '{member}')"
            )
        rows = self._ask(
            "SELECT table_type, UNIX_TIMESTAMP(create_time), UNIX_TIMESTAMP(update_time)"
            f" FROM information_schema.tables WHERE {table} AND {exists} LIMIT 2"
        )
        if not rows:
            return None if rows is None else Found()
        if rows[1:]:
            return None
        kind, *times = rows[0]
        identity = f"{database}/{ref.name}" + f"/{ref.kind} {member.lower()}" * bool(member)
        has_rows = kind == "BASE TABLE" and ref.kind != "index"
        written = max(float(time or 0) for time in times) if has_rows else 0
        return Found(identity, table=f"`{database}`.`{ref.name}`" * has_rows, written=written)

    def count(self, table: str, limit: int | None) -> int | None:
        rows = self._ask(f"SELECT count(*) FROM (SELECT 1 FROM {table} LIMIT {limit or 2**63}) t LIMIT 1")
        return int(rows[0][0] or 0) if rows else None

    def dependents(self, ref: Ref, found: Found, verb: str, *, cascades: bool) -> list[Ref] | None:
        database = self.database_of(ref)
        if ref.kind == "database":
            query = "SELECT table_schema, table_name FROM information_schema.tables"
            query += f" WHERE table_schema = '{database}'"
        elif verb == "DELETE":
            query = (
                "SELECT constraint_schema, table_name FROM information_schema.referential_constraints"
                f" WHERE unique_constraint_schema = '{database}' AND referenced_table_name = '{ref.name}'"
                " AND delete_rule IN ('CASCADE', 'SET NULL')"
            )
        else:
            return []
        rows = self._ask(f"{query} LIMIT 1000")
        return None if rows is None else [Ref("table", (schema or "", name or "")) for schema, name in rows]

"""What PostgreSQL's own catalogue says about an object."""

from collections.abc import Callable

from corral.wire.sql.names import Ref, folded
from corral.wire.sql.ownership import Found

Table = list[list[str | None]]

# Fails on a server that only speaks the protocol, which is then asked nothing more.
PROBE = """SELECT current_database(), extract(epoch FROM pg_postmaster_start_time()), d.oid,
    pg_stat_get_xact_tuples_deleted(0), to_regclass('pg_class'::text), current_setting('track_counts')
FROM pg_database d WHERE datname = current_database()"""

# What this session has done to each table. Between two readings in one transaction, the difference is
# exact, and takes in cascades and triggers.
COUNTERS = """SELECT oid::regclass, pg_stat_get_xact_tuples_inserted(oid),
    pg_stat_get_xact_tuples_updated(oid), pg_stat_get_xact_tuples_deleted(oid)
FROM pg_class WHERE oid >= 16384 AND relkind = 'r' AND relpersistence <> 't'
    AND pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
        + pg_stat_get_xact_tuples_deleted(oid) > 0"""

_OF_TABLE = """c.relpersistence = 't', CASE WHEN c.relkind IN ('r', 'p') THEN c.oid::regclass::text END,
    pg_stat_get_tuples_updated(c.oid) + pg_stat_get_xact_tuples_updated(c.oid)
        + pg_stat_get_tuples_deleted(c.oid) + pg_stat_get_xact_tuples_deleted(c.oid),
    c.relkind NOT IN ('r', 'p') OR has_table_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid)"""
_OF_OTHER = "false, NULL, 0, true"
# Each gives an identity, whether the object is temporary, its table, its updates, and whether all its
# rows can be counted. $1 is the name as it was written, and $2 its last part as the server stores it.
_DESCRIPTIONS = {
    "table": f"SELECT 'pg_class ' || c.oid, {_OF_TABLE} FROM pg_class c WHERE c.oid = to_regclass($1)",
    "column": f"""SELECT 'pg_class ' || c.oid || ' ' || attnum, {_OF_TABLE}
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE c.oid = to_regclass($1) AND attname = $2""",
    "trigger": f"""SELECT 'pg_trigger ' || oid, {_OF_OTHER}
        FROM pg_trigger WHERE tgrelid = to_regclass($1) AND tgname = $2""",
    "type": f"SELECT 'pg_type ' || oid, {_OF_OTHER} FROM pg_type WHERE oid = to_regtype($1)",
    "function": f"SELECT 'pg_proc ' || oid, {_OF_OTHER} FROM pg_proc WHERE proname = $2",
    "schema": f"SELECT 'pg_namespace ' || oid, {_OF_OTHER} FROM pg_namespace WHERE nspname = $2",
    # From another database its tables are out of sight, so any session but a command's counts as use.
    "database": """SELECT 'pg_database ' || datid, false, NULL, to_jsonb(d) ->> 'sessions', true
        FROM pg_stat_database d WHERE datname = $2""",
}
# What DROP ... CASCADE would take along. Left out are the object's own parts, such as its constraints,
# and relations that belong to a whole table, since that table is listed.
_DEPENDENTS = """SELECT DISTINCT
    CASE WHEN classid = 'pg_proc'::regclass THEN 'function' WHEN classid = 'pg_type'::regclass THEN 'type'
        WHEN objsubid > 0 THEN 'column' ELSE 'table' END,
    CASE classid::regclass::text
        WHEN 'pg_class' THEN objid::regclass::text
        WHEN 'pg_type' THEN objid::regtype::text
        WHEN 'pg_proc' THEN (SELECT quote_ident(proname) FROM pg_proc WHERE oid = objid)
        WHEN 'pg_constraint' THEN (SELECT conrelid::regclass::text FROM pg_constraint WHERE oid = objid)
        WHEN 'pg_rewrite' THEN (SELECT ev_class::regclass::text FROM pg_rewrite WHERE oid = objid)
        WHEN 'pg_trigger' THEN (SELECT tgrelid::regclass::text FROM pg_trigger WHERE oid = objid)
        WHEN 'pg_attrdef' THEN (SELECT adrelid::regclass::text FROM pg_attrdef WHERE oid = objid) END,
    (SELECT quote_ident(attname) FROM pg_attribute
        WHERE objsubid > 0 AND (attrelid, attnum) = (objid, objsubid))
FROM pg_depend d
WHERE refclassid = $1::text::regclass AND refobjid = $2::oid AND $3::int IN (0, refobjsubid) AND deptype = 'n'
    AND NOT EXISTS (
        SELECT FROM pg_depend o WHERE (o.classid, o.objid) = (d.classid, d.objid) AND o.deptype = 'a'
        AND (o.refobjid = d.refobjid OR d.classid = 'pg_class'::regclass AND d.objsubid = 0))"""
_REFERRING = """SELECT DISTINCT 'table', conrelid::regclass, NULL FROM pg_constraint
WHERE confrelid = $1::oid AND ($2::bool OR confdeltype IN ('c', 'n', 'd'))"""


class PostgresCatalogue:
    reuses_identities = False

    def __init__(self, ask: Callable[..., Table | None], database: str) -> None:
        self._ask = ask
        self._database = database
        self._oid: str | None = None
        self.has_counters = False
        self.server = ""

    def learn(self, probed: Table) -> None:
        """Take the answer to PROBE."""
        if probed and len(probed[0]) == 6:
            name, started, self._oid, _, _, counts = probed[0]
            # A pooler may know the database by another name.
            self._database = name or self._database
            self.has_counters = counts == "on"
            # Two clusters hand out the same oids, and one address may serve both in turn.
            self.server = f"postgres {started}"

    def database_of(self, ref: Ref | None) -> str:
        return folded(ref.parts[-1]) if ref and ref.kind == "database" else self._database

    def databases_among(self, words: tuple[str, ...]) -> list[str]:
        return []

    def describe(self, ref: Ref) -> Found | None:
        if not self._oid or ref.kind not in _DESCRIPTIONS:
            return None
        sql = f"{_DESCRIPTIONS[ref.kind]} AND $1::text IS NOT NULL AND $2::name IS NOT NULL"
        rows = self._ask(sql, ".".join(ref.parts), folded(ref.member or ref.parts[-1]))
        if not rows:
            return None if rows is None else Found()
        identity, is_temporary, table, updates, is_countable = rows[0]
        if rows[1:] or is_countable != "t":
            return None
        scope = 0 if ref.kind == "database" else self._oid
        return Found(f"{scope} {identity}", is_temporary == "t", table or "", int(updates or 0))

    def count(self, table: str, limit: int | None) -> int | None:
        rows = self._ask(f"SELECT count(*) FROM (SELECT FROM {table} LIMIT {limit or 'ALL'}) t")
        return int(rows[0][0] or 0) if rows else None

    def dependents(self, ref: Ref, found: Found, verb: str, *, cascades: bool) -> list[Ref] | None:
        _, catalogue, oid, *column = found.identity.split()
        if verb == "DELETE" or (verb == "TRUNCATE" and cascades):
            rows = self._ask(_REFERRING, oid, str(verb == "TRUNCATE"))
        elif cascades:
            rows = self._ask(_DEPENDENTS, catalogue, oid, *column or ["0"])
        else:
            return []
        if rows is None or not all(name for _, name, _ in rows):
            return None
        return [Ref(kind or "", parts(name or ""), member or "") for kind, name, member in rows]


def parts(name: str) -> tuple[str, ...]:
    """A name as the server prints it. A dot inside quotes splits it wrongly, but it is joined up again."""
    return tuple(name.split("."))

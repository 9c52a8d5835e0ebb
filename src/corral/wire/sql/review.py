"""Follows one connection's statements and transactions, and reports what they would lose.

It finds facts: which rule a statement falls under, in which database, whether the commands made what
it destroys, and how many rows a transaction changed. The policy decides what follows from them.
"""

import time
from collections.abc import Iterable
from typing import NamedTuple

from corral.base.errors import CorralError
from corral.base.text import count
from corral.model.effects import Loss, Target
from corral.policy import databases as database_policy
from corral.store.databases import Activity
from corral.wire.connection import Database
from corral.wire.sql.names import Ref
from corral.wire.sql.ownership import Catalogue, Found, Ledger, Ownership
from corral.wire.sql.statements import Statement

_SHOWN_STATEMENTS = 5


class Rows(NamedTuple):
    """What one statement did to one table. `table` is None where the server does not say which."""

    table: Ref | None
    inserted: int = 0
    updated: int = 0
    deleted: int = 0


class _Changed(NamedTuple):
    """The rows of one table that a transaction deleted or changed, and the statement that changed most."""

    rows: int
    largest: int
    statement: Statement


class _Savepoint(NamedTuple):
    """What a transaction has done since a savepoint, or since its start."""

    label: str
    changed: dict[Ref | None, _Changed]
    # By the name that `Ownership` counts under.
    activity: dict[str, Activity]


# The objects that a statement names, as they were before it ran.
Before = dict[Ref, Found | None]


class Review:
    def __init__(self, database: Database, catalogue: Catalogue, ledger: Ledger) -> None:
        self._database, self._catalogue = database, catalogue
        self._connection = database.connection
        self._policy = database.connection.policy
        program = database_policy.program(self._connection.client.argv)
        self._ownership = Ownership(catalogue, ledger, self._policy.workspace, program)
        self._savepoints = [_Savepoint("", {}, {})]
        # The refusal of one of the open transaction's statements.
        self._refusal: CorralError | None = None

    def note_session(self) -> None:
        if self._database.is_local:
            self._ownership.note(f"{self._catalogue.database_of(None)}/", Activity(updates=1))

    def counts(self, statement: Statement) -> bool:
        """Whether the statement's rows have to be counted before they are committed."""
        return statement.changes_rows and not self._is_scratch(self._database_of(statement))

    def looks_up(self, statement: Statement) -> bool:
        """Whether `before` or `after` may ask the server, or a person."""
        return bool(statement.acts or self._tracked(statement) or self._moved_to_scratch(statement))

    @property
    def must_check_commit(self) -> bool:
        changed = sum(each.rows for savepoint in self._savepoints for each in savepoint.changed.values())
        return self._refusal is not None or changed > self._policy.databases.max_rows

    def before(self, statement: Statement) -> Before:
        """Raises CorralError if the statement may not run."""
        named = self._tracked(statement)
        if statement.acts and not self._is_scratch(self._database_of(statement)):
            named += statement.names.destroys
        before = {ref: self._catalogue.describe(ref) for ref in named}
        try:
            if statement.acts:
                database = self._database_of(statement)
                made = not self._is_scratch(database) and self._destroys_only_own(statement, before)
                # The other kinds of act are for a client to carry out, not a server.
                acts = [(act.kind, Target(act.text, made=made)) for act in statement.acts if "." in act.kind]
                self._admit(statement, acts, database)
            for ref in self._moved_to_scratch(statement):
                made = self._is_own(ref, before.get(ref), "DROP", cascades=False)
                self._admit(
                    statement,
                    [("database.into-scratch", Target(ref.name, made=made))],
                    self._catalogue.database_of(ref),
                )
        except CorralError as error:
            self._refusal = error
            raise
        return before

    def after(self, statement: Statement, rows: Iterable[Rows]) -> None:
        """The statement has succeeded."""
        if statement.control == "savepoint":
            self._savepoints.append(_Savepoint(statement.label, {}, {}))
        elif statement.control == "rollback to":
            self._roll_back_to(statement.label)
        for each in rows:
            self._note_rows(statement, each)

    def before_commit(self) -> None:
        """Raises CorralError if the open transaction may not be committed."""
        if self._refusal:
            raise self._refusal
        if not self.must_check_commit:
            return
        changed = [
            (table, each) for savepoint in self._savepoints for table, each in savepoint.changed.items()
        ]
        own = {table: self._is_own_table(table) for table in {table for table, _ in changed}}
        at_stake = sorted(((t, each) for t, each in changed if not own[t]), key=lambda pair: -pair[1].rows)
        total = sum(each.rows for _, each in at_stake)
        if total <= self._policy.databases.max_rows:
            return
        tables: dict[str, int] = {}
        for table, each in at_stake:
            name = table.name if table else "other tables"
            tables[name] = tables.get(name, 0) + each.rows
        texts = list(dict.fromkeys(each.statement.text.strip() for _, each in at_stake))[:_SHOWN_STATEMENTS]
        database = self._database_of(at_stake[0][1].statement)
        targets = [Target(name, made=self._database.is_own()) for name in tables]
        effect = self._database.effect("database.many-rows", targets, database)
        effect = effect._replace(
            reason=f"commits a transaction that deleted or changed {count(total, 'row')}",
            losses=tuple(Loss(name, count(number, "row")) for name, number in tables.items()),
        )
        self._connection.admit([effect], f"{self._title(database)}: " + "; ".join(texts))
        for savepoint in self._savepoints:
            savepoint.changed.clear()

    def ended(self, *, committed: bool) -> None:
        """The transaction is over."""
        for name, activity in self._uncommitted().items():
            self._ownership.note(name, activity if committed else activity._replace(rows=0))
        self._savepoints = [_Savepoint("", {}, {})]
        self._refusal = None

    def _admit(self, statement: Statement, acts: list[tuple[str, Target]], database: str) -> None:
        effects = [self._database.effect(rule, [target], database) for rule, target in acts]
        self._connection.admit(effects, f"{self._title(database)}: {statement.text.strip()}")

    def _moved_to_scratch(self, statement: Statement) -> list[Ref]:
        """Once there, it could be dropped without a question."""
        where = self._catalogue.database_of
        renames = statement.names.renames
        return [
            old for old, new in renames if self._is_scratch(where(new)) and not self._is_scratch(where(old))
        ]

    def _title(self, database: str) -> str:
        return self._database.title("" if database == "*" else database)

    def _is_scratch(self, database: str) -> bool:
        return database_policy.is_scratch(self._database.server.place(database), self._policy)

    def _database_of(self, statement: Statement) -> str:
        """The database that a statement touches. Of several, one that is not scratch."""
        names, catalogue = statement.names, self._catalogue
        touched = [catalogue.database_of(ref) for ref in names.destroys or (names.writes,)]
        if names.elsewhere:
            touched += ["*"] if "*" in names.elsewhere else catalogue.databases_among(names.elsewhere)
        return min(touched, key=self._is_scratch) if touched[1:] else touched[0]

    def _tracked(self, statement: Statement) -> list[Ref]:
        """The objects whose creation or new name is worth remembering."""
        names = statement.names
        if not (names.creates or names.renames) or not self._database.is_local:
            return []
        refs = (*names.creates, *(old for old, _ in names.renames))
        return [ref for ref in refs if not self._is_scratch(self._catalogue.database_of(ref))]

    def _destroys_only_own(self, statement: Statement, before: Before) -> bool:
        if self._database.is_own():
            return True
        cascades = "CASCADE" in statement.words
        named = statement.names.destroys
        if named and all(self._is_own(ref, before[ref], statement.verb, cascades=cascades) for ref in named):
            return True
        # In a database that is wholly the commands' own, it does not matter what the statement names.
        here = self._catalogue.database_of(None)
        inside = all(ref.kind != "database" and self._catalogue.database_of(ref) == here for ref in named)
        return inside and not self._reaches_elsewhere(statement) and self._is_own_database(here)

    def _reaches_elsewhere(self, statement: Statement) -> bool:
        elsewhere = statement.names.elsewhere
        return "*" in elsewhere or bool(elsewhere and self._catalogue.databases_among(elsewhere))

    def _is_own_database(self, name: str) -> bool:
        if not self._database.is_local or self._catalogue.reuses_identities:
            return False
        ref = Ref("database", (f'"{name}"',))
        found = self._catalogue.describe(ref)
        return bool(found and found.identity) and self._is_own(ref, found, "DROP", cascades=False)

    def _is_own_table(self, table: Ref | None) -> bool:
        found = table and self._catalogue.describe(table)
        if table and found and found.identity and self._is_own(table, found, "UPDATE", cascades=False):
            return True
        return self._is_own_database(self._catalogue.database_of(None))

    def _is_own(self, ref: Ref, found: Found | None, verb: str, *, cascades: bool) -> bool:
        if found is None:
            return False
        if not found.identity:
            return True  # There is nothing to lose.
        if verb in ("DELETE", "UPDATE", "TRUNCATE") and not found.table:
            return False  # The rows of a view are another table's.
        if found.is_temporary:
            return True
        uncommitted = self._uncommitted()
        return self._database.is_local and self._ownership.is_own(
            ref, found, verb, uncommitted, cascades=cascades
        )

    def _uncommitted(self) -> dict[str, Activity]:
        total: dict[str, Activity] = {}
        for savepoint in self._savepoints:
            for name, activity in savepoint.activity.items():
                total[name] = total.get(name, Activity()).plus(activity)
        return total

    def _roll_back_to(self, label: str) -> None:
        # A released savepoint stays in the list, which at worst leaves rows counted that were put back.
        for at in range(len(self._savepoints) - 1, 0, -1):
            if self._savepoints[at].label == label:
                undone, self._savepoints[at:] = self._savepoints[at:], [_Savepoint(label, {}, {})]
                for name, activity in (item for each in undone for item in each.activity.items()):
                    self._add_activity(name, activity._replace(rows=0))
                return

    def _add_activity(self, name: str, activity: Activity) -> None:
        pending = self._savepoints[-1].activity
        pending[name] = pending.get(name, Activity()).plus(activity)

    def _note_rows(self, statement: Statement, rows: Rows) -> None:
        lost = rows.updated + rows.deleted
        # A statement that was judged by itself, such as a DELETE of every row, is not asked about twice.
        if lost and not statement.acts and self.counts(statement):
            changed = self._savepoints[-1].changed
            so_far = changed.get(rows.table, _Changed(0, 0, statement))
            largest = statement if lost > so_far.largest else so_far.statement
            changed[rows.table] = _Changed(so_far.rows + lost, max(lost, so_far.largest), largest)
        if (
            rows.table
            and self._database.is_local
            and not self._is_scratch(self._catalogue.database_of(rows.table))
        ):
            activity = Activity(rows.inserted - rows.deleted, lost, time.time())
            self._add_activity(self._ownership.name(rows.table), activity)

    def note_objects(self, statement: Statement, before: Before) -> None:
        """Remember what a statement that has succeeded created, renamed or dropped."""
        names, ownership = statement.names, self._ownership
        for ref in names.destroys if statement.verb in ("DROP", "TRUNCATE", "ALTER") else ():
            if not (found := before.get(ref)) or not found.identity:
                continue
            if ref.kind == "table":
                for savepoint in self._savepoints:
                    for table in [each for each in savepoint.changed if each and each.name == ref.name]:
                        del savepoint.changed[table]
            if statement.verb != "TRUNCATE":
                ownership.note_dropped(found)
            elif self._database.is_local:
                self._add_activity(ownership.name(ref), ownership.emptied(ref, found, self._uncommitted()))
        for ref in filter(before.__contains__, names.creates):
            old = before[ref]
            # With IF NOT EXISTS, the statement has done nothing to an object that was there.
            if old is None or (
                old.identity and "EXISTS" in statement.words and self._catalogue.reuses_identities
            ):
                continue
            new = self._catalogue.describe(ref)
            is_new = new and new.identity and (new.identity != old.identity or ref in names.destroys)
            if new and is_new and not new.is_temporary:
                ownership.note_created(ref, new, self._uncommitted())
        for old_ref, new_ref in names.renames:
            if (old := before.get(old_ref)) and old.identity and (new := self._catalogue.describe(new_ref)):
                ownership.note_renamed(old, new, new_ref)
                for savepoint in self._savepoints:
                    if moved := savepoint.activity.pop(ownership.name(old_ref), None):
                        savepoint.activity[ownership.name(new_ref)] = moved

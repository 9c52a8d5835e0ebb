"""Whether an object in a database is the commands' own: they created it, and nobody else has used it."""

import threading
import time
from contextlib import suppress
from typing import NamedTuple, Protocol

from corral.base.errors import CorralError
from corral.store import databases
from corral.store.databases import Activity, Origin
from corral.wire.sql.names import Ref, unquoted

_SAVE_SECONDS = 0.5
_MOST_DEPENDENTS = 500


class Found(NamedTuple):
    """An object as its server describes it."""

    # Empty if there is no such object.
    identity: str = ""
    is_temporary: bool = False
    # For a table or a column: the table's name as SQL. A view has no rows of its own, and none.
    table: str = ""
    # The server's own record of use, to compare with `Activity`.
    updates: int = 0
    written: float = 0


class Catalogue(Protocol):
    """Asks the server, on the client's own connection. None means that it cannot be told."""

    # Names the server among the stored objects.
    server: str
    # Whether an identity is only a name, which a later object could have too.
    reuses_identities: bool

    def database_of(self, ref: Ref | None) -> str:
        """The database that an object is or lies in. For None, the connection's."""

    def databases_among(self, words: tuple[str, ...]) -> list[str]:
        """The words that name a database whose tables a statement here can reach."""

    def describe(self, ref: Ref) -> Found | None: ...

    def count(self, table: str, limit: int | None) -> int | None: ...

    def dependents(self, ref: Ref, found: Found, verb: str, *, cascades: bool) -> list[Ref] | None:
        """What else a statement with this verb would destroy along with the object."""


class Ledger:
    """Gathers one run's writes to tables, since storing each would cost more than the write itself."""

    def __init__(self) -> None:
        self._unsaved: dict[tuple[str, str], Activity] = {}
        self._lock = threading.Lock()

    def add(self, server: str, name: str, activity: Activity) -> None:
        with self._lock:
            if not self._unsaved:
                timer = threading.Timer(_SAVE_SECONDS, self.save)
                timer.daemon = True
                timer.start()
            self._unsaved[server, name] = self._unsaved.get((server, name), Activity()).plus(activity)

    def save(self) -> None:
        # What is lost here looks like somebody else's writing, and costs only a question.
        with self._lock, suppress(CorralError):
            unsaved, self._unsaved = self._unsaved, {}
            if unsaved:
                databases.add(unsaved)


class Ownership:
    def __init__(self, catalogue: Catalogue, ledger: Ledger, workspace: str, program: str) -> None:
        self._catalogue = catalogue
        self._ledger = ledger
        self._workspace, self._program = workspace, program

    def name(self, ref: Ref) -> str:
        """Activity is counted by name, so that an INSERT needs no look-up."""
        table = "" if ref.kind == "database" else ref.name.lower()
        return f"{self._catalogue.database_of(ref)}/{table}".encode(errors="replace").decode()

    def note(self, name: str, activity: Activity) -> None:
        self._ledger.add(self._catalogue.server, name, activity._replace(written=time.time()))

    def note_created(self, ref: Ref, found: Found, uncommitted: dict[str, Activity]) -> None:
        rows = self._catalogue.count(found.table, None) if found.table else 0
        if rows is not None:
            self._ledger.save()
            name = self.name(ref)
            pending = uncommitted.get(name, Activity())
            start = Activity(rows - pending.rows, found.updates - pending.updates, time.time())
            origin = Origin(self._workspace, self._program, unquoted(ref.member or ref.parts[-1]).lower())
            databases.remember(self._catalogue.server, found.identity, name, start, origin)

    def note_renamed(self, old: Found, new: Found, ref: Ref) -> None:
        self._ledger.save()
        databases.rename(self._catalogue.server, old.identity, new.identity, self.name(ref), ref.name.lower())

    def emptied(self, ref: Ref, found: Found, uncommitted: dict[str, Activity]) -> Activity:
        """What a TRUNCATE does to a table's count of rows, which the server does not report."""
        self._ledger.save()
        known = databases.activity(self._catalogue.server, found.identity) or Activity()
        return Activity(-known.plus(uncommitted.get(self.name(ref), Activity())).rows, 0, time.time())

    def note_dropped(self, found: Found) -> None:
        if self._catalogue.reuses_identities:
            databases.forget(self._catalogue.server, found.identity)

    def is_own(
        self, ref: Ref, found: Found, verb: str, uncommitted: dict[str, Activity], *, cascades: bool
    ) -> bool:
        """Whether the object is the commands' own, with all that would go along with it."""
        self._ledger.save()
        queue, seen = [(ref, found)], {found.identity}
        for each, described in queue:
            if len(queue) > _MOST_DEPENDENTS or not self._is_unshared(each, described, uncommitted):
                return False
            dependents = self._catalogue.dependents(each, described, verb, cascades=cascades)
            if dependents is None:
                return False
            for dependent in dependents:
                if (more := self._catalogue.describe(dependent)) is None:
                    return False
                if more.identity not in seen and not more.is_temporary:
                    seen.add(more.identity)
                    queue.append((dependent, more))
        return True

    def _is_unshared(self, ref: Ref, found: Found, uncommitted: dict[str, Activity]) -> bool:
        known = databases.activity(self._catalogue.server, found.identity)
        if known is None and ref.member:
            # A column that came with its table.
            table = Ref("table", ref.parts)
            whole = self._catalogue.describe(table)
            return whole is not None and self._is_unshared(table, whole, uncommitted)
        if known is None:
            return False
        known = known.plus(uncommitted.get(self.name(ref), Activity()))
        if found.updates > known.updates or found.written > known.written:
            return False
        rows = self._catalogue.count(found.table, max(known.rows, 0) + 1) if found.table else known.rows
        return rows is not None and rows <= known.rows

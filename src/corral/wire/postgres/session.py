"""A PostgreSQL connection after its login: each statement is reviewed when it is about to be executed.

Outside a transaction, the server commits at the end of a simple query and at each Sync of the extended
protocol. To count rows before that, the relay wraps the former in a transaction and delays the latter.
"""

from functools import partial

from corral.base.errors import CorralError
from corral.wire.connection import Database, refusal_line
from corral.wire.postgres import catalogue, messages
from corral.wire.postgres.backend import Backend, Request
from corral.wire.postgres.catalogue import PostgresCatalogue, Table
from corral.wire.sql import statements
from corral.wire.sql.names import Ref
from corral.wire.sql.ownership import Ledger
from corral.wire.sql.review import Before, Review, Rows
from corral.wire.sql.statements import Statement
from corral.wire.transport.link import Malformed

_PARSE, _BIND, _DESCRIBE, _EXECUTE, _CLOSE, _SYNC, _QUERY = b"PBDECSQ"
_OTHERS = b"HFXdcfp"
_MOST_HELD = 1 << 20
# A syntax error, which makes the server fail the transaction just as the refused statement could have.
_FAILING = "corral refused a statement"
_INERT = Statement("")


class _Failed(Exception):
    """The server has sent the client an error, which stands for the client's statement too."""


class Session:
    def __init__(self, database: Database, ledger: Ledger, startup: dict[str, str]) -> None:
        self._link = database.connection.link
        self._backend = Backend(self._link, self._on_ready)
        # By name. Those that need no review are left out.
        self._prepared: dict[bytes, Statement] = {}
        self._portals: dict[bytes, Statement] = {}
        # Parse, Bind and Describe wait here for their Execute, so that a look-up can go before them.
        self._held: list[tuple[bytes, Request]] = []
        self._held_bytes = 0
        # Since the last Sync: whether anything was bound, and the Parse of the unnamed statement.
        self._has_bound = False
        self._unnamed = b""
        # The latest Execute, if rows have been changed since the last Sync.
        self._uncounted: Request | None = None
        # True only while it is certain, which it is not with a BEGIN or a COMMIT on its way.
        self._in_transaction = False

        probe = Request(_QUERY, own=True)
        probe.hides_errors = True
        name = startup.get("database") or startup.get("user", "")
        self._catalogue = PostgresCatalogue(self._look_up, name)
        self._review = Review(database, self._catalogue, ledger)
        if startup.get("replication", "database") in ("database", "false", "off", "no", "0"):
            self._backend.send(messages.query(catalogue.PROBE), probe)
            self._backend.settle()
        self._catalogue.learn(probe.rows)
        self._review.note_session()

    def run(self, settings: dict[bytes, bytes]) -> None:
        self._backend.settings |= settings
        while True:
            while (message := messages.take(self._link.client)) is None:
                self._link.more_from_client()
            self._on_message(message)

    def _on_message(self, message: bytes) -> None:
        kind = message[0]
        if kind == _SYNC:
            self._sync(message)
        elif self._backend.is_skipping and kind != ord("X"):
            pass
        elif kind == _QUERY:
            self._query(message)
        elif kind == _PARSE:
            self._parse(message)
        elif kind == _BIND:
            portal, name = messages.strings(message, 2)
            _set(self._portals, portal, self._prepared.get(name, _INERT))
            self._hold(message)
        elif kind == _EXECUTE:
            self._execute(message)
        elif kind == _CLOSE:
            names = self._prepared if message[5:6] == b"S" else self._portals
            (name,) = messages.strings(message, 1, 6)
            closed = names.get(name)
            self._hold(message, Request(kind, done=lambda _: _forget(names, name, closed)))
        elif kind == _DESCRIBE:
            self._hold(message)
        elif kind in _OTHERS:
            self._release()
            self._backend.send(message)
        else:
            raise Malformed(f"a message of the unknown type {kind}")

    def _read(self, text: bytes) -> tuple[Statement, ...]:
        unusual = self._backend.settings.get(b"standard_conforming_strings") == b"off"
        return statements.read(messages.text(text), "postgres", unusual_escapes=unusual)

    def _on_ready(self) -> None:
        backend = self._backend
        self._in_transaction = backend.status != "I" and backend.is_idle
        if backend.status == "I":
            self._review.ended(committed=not backend.take_failure())

    # The extended protocol

    def _hold(self, message: bytes, request: Request | None = None) -> None:
        self._held.append((message, request or Request(message[0])))
        self._held_bytes += len(message)
        if self._held_bytes > _MOST_HELD:
            self._release()

    def _release(self) -> None:
        for message, request in self._held:
            self._backend.send(message, request)
            self._has_bound |= message[0] == _BIND
            if message[0] == _PARSE and message[5] == 0:
                self._unnamed = message
        self._held.clear()
        self._held_bytes = 0

    def _parse(self, message: bytes) -> None:
        name, text = messages.strings(message, 2)
        found = self._read(text)
        # The server refuses more than one statement here, unless the text was split wrongly.
        statement = found[0]._replace(acts=tuple(act for each in found for act in each.acts))
        request = Request(_PARSE)
        self._hold(message, request)
        if name and name in self._prepared:
            # If the server still has the old one, it refuses this, and the old one is what will run.
            self._release()
            self._backend.settle()
        if not request.has_failed:
            _set(self._prepared, name, statement)

    def _execute(self, message: bytes) -> None:
        (portal,) = messages.strings(message, 1)
        # Any further Execute only fetches more rows.
        statement = self._resolved(self._portals.pop(portal, _INERT))
        request = Request(_EXECUTE)
        try:
            self._send_reviewed(statement, message, request, is_partial=message[-4:] != bytes(4))
        except _Failed:
            self._held.clear()
            self._backend.is_skipping = True
        except CorralError as error:
            self._release()
            self._refuse(error, ends_transaction=statement.control == "commit")
        if self._uncounted or self._review.counts(statement):
            self._uncounted = request

    def _sync(self, message: bytes) -> None:
        self._release()
        self._check_implicit_commit()
        self._backend.send(message)
        self._has_bound, self._unnamed = False, b""

    def _check_implicit_commit(self) -> None:
        backend, last, self._uncounted = self._backend, self._uncounted, None
        if last is None or self._in_transaction:
            return
        backend.withholds = last
        backend.settle()
        try:
            if not (backend.is_skipping or backend.has_begun):
                self._has_bound = True
                self._review.before_commit()
        except _Failed:
            pass
        except CorralError as error:
            self._refuse(error, ends_transaction=False)
        backend.tell()

    def _refuse(self, error: CorralError, *, ends_transaction: bool) -> None:
        """Fail as the server would have. A COMMIT that fails ends its transaction."""
        backend = self._backend
        backend.settle()
        if backend.is_skipping:
            return
        backend.send_own("ROLLBACK" if ends_transaction else _FAILING, hides_errors=True)
        backend.settle()
        backend.discard_withheld()
        backend.tell(messages.error(refusal_line(error)))
        backend.is_skipping = True

    # The simple protocol

    def _query(self, message: bytes) -> None:
        backend = self._backend
        self._release()
        self._check_implicit_commit()
        found = self._read(messages.strings(message, 1)[0])
        if all(statement.is_inert for statement in found):
            backend.send(message)
        elif len(found) == 1 and self._needs_no_wait(found[0]):
            self._send_reviewed(found[0], message, Request(_QUERY))
        else:
            backend.settle()
            if not backend.is_skipping:
                self._run_in_turn(found)
        self._has_bound, self._unnamed = False, b""

    def _needs_no_wait(self, statement: Statement) -> bool:
        is_plain = not (statement.label or statement.control == "commit" or statement.verb == "COPY")
        return is_plain and not (self._review.looks_up(statement) or self._review.counts(statement))

    def _run_in_turn(self, found: tuple[Statement, ...]) -> None:
        """Run a query's statements one by one, in the transaction that the server would have made."""
        backend = self._backend
        is_wrapped, offset = False, 0
        try:
            for written in found:
                statement = self._resolved(written)
                request = Request(_QUERY)
                request.is_part, request.offset = True, offset
                # The client's own BEGIN takes the relay's transaction over.
                request.hides_notices = is_wrapped and statement.control == "begin"
                if statement.control in ("begin", "commit", "rollback"):
                    is_wrapped = False
                elif backend.status == "I" and (found[1:] or self._review.counts(statement)):
                    backend.send(messages.query("BEGIN"), Request(_QUERY, own=True))
                    is_wrapped = True
                backend.tell()
                backend.withholds = request
                self._send_reviewed(statement, messages.query(written.text), request)
                backend.settle()
                if request.has_failed or backend.is_skipping:
                    raise _Failed
                offset += len(written.text)
            if is_wrapped:
                self._review.before_commit()
                backend.send(messages.query("COMMIT"), Request(_QUERY, own=True))
        except (_Failed, CorralError) as error:
            if isinstance(error, CorralError):
                self._refuse(error, ends_transaction=is_wrapped or statement.control == "commit")
            backend.send(messages.SYNC, Request(_SYNC, own=True))
            backend.settle()
            if is_wrapped and backend.status != "I":
                backend.send(messages.query("ROLLBACK"), Request(_QUERY, own=True))
        backend.settle()
        backend.tell(messages.build(b"Z", backend.status.encode()))

    # Both

    def _resolved(self, statement: Statement) -> Statement:
        """For SQL's EXECUTE, the statement that was prepared."""
        if statement.verb != "EXECUTE":
            return statement
        return self._prepared.get(messages.encoded(statement.label), _INERT)

    def _send_reviewed(
        self, statement: Statement, message: bytes, request: Request, *, is_partial: bool = False
    ) -> None:
        backend, review = self._backend, self._review
        if statement is _INERT:
            self._release()
            backend.send(message, request)
            return
        before: Before = {}
        if statement.control == "commit" and (review.must_check_commit or not backend.is_idle):
            self._settle()
            if backend.status != "E":  # else the server rolls back by itself
                review.before_commit()
        elif review.looks_up(statement):
            self._settle()
            before = review.before(statement)
        if statement.control in ("commit", "rollback"):
            self._in_transaction = False
        self._release()

        # The tag of a plain UPDATE has the whole count. A DELETE's lacks what its foreign keys delete.
        is_tagged = statement.verb == "UPDATE" and not is_partial
        is_measured = review.counts(statement) and self._catalogue.has_counters and not is_tagged
        first = self._read_counters(request) if is_measured else None
        backend.send(message, request)
        if first:
            last = self._read_counters(request)
            last.done = lambda _: self._after(statement, _difference(first.rows, last.rows))
        else:
            request.done = partial(self._after_tag, statement)
        if before or statement.prepares or statement.verb == "COPY":
            self._settle()
            if not request.has_failed:
                review.note_objects(statement, before)

    def _read_counters(self, beside: Request) -> Request:
        """Queue a reading, in the same protocol as the statement that it measures."""
        if beside.kind == _EXECUTE:
            return self._backend.send_own(catalogue.COUNTERS)
        reading = Request(_QUERY, own=True)
        # If the transaction has failed, the statement itself says so.
        reading.hides_errors = True
        self._backend.send(messages.query(catalogue.COUNTERS), reading)
        return reading

    def _after_tag(self, statement: Statement, request: Request) -> None:
        verb, _, number = request.tag.rpartition(" ")
        rows = int(number) if number.isdecimal() and len(number) < 20 else 0
        if verb == "DELETE":
            counted = [Rows(statement.names.writes, deleted=rows)]
        elif verb in ("UPDATE", "MERGE"):
            counted = [Rows(statement.names.writes, updated=rows)]
        else:
            counted = [Rows(statement.names.writes, inserted=rows)] if statement.names.writes else []
        self._after(statement, counted)
        if (
            request.tag in ("COMMIT", "PREPARE TRANSACTION", "ROLLBACK")
            and statement.control != "rollback to"
        ):
            self._review.ended(committed=request.tag != "ROLLBACK")

    def _after(self, statement: Statement, rows: list[Rows]) -> None:
        self._review.after(statement, rows)
        if statement.prepares:
            _set(self._prepared, messages.encoded(statement.label), statement.prepares)

    def _settle(self) -> None:
        self._backend.settle()
        if self._backend.is_skipping:
            raise _Failed

    def _look_up(self, sql: str, *parameters: str) -> Table | None:
        backend = self._backend
        request = backend.send_own(sql, *parameters)
        if not self._has_bound:
            # Otherwise DROP DATABASE and its kin would find themselves inside a transaction.
            backend.send(messages.SYNC, Request(_SYNC, own=True))
            if self._unnamed:  # After a Sync, a pooler may change the server.
                backend.send(self._unnamed, Request(_PARSE, own=True))
        backend.settle()
        if request.has_failed:
            raise _Failed
        return request.rows


def _set(names: dict[bytes, Statement], name: bytes, statement: Statement) -> None:
    if statement.is_inert:
        names.pop(name, None)
    else:
        # A copy, so that `_forget` can tell it from an earlier one with the same text.
        names[name] = statement._replace()


def _forget(names: dict[bytes, Statement], name: bytes, closed: Statement | None) -> None:
    # By now the client may have sent another under the same name.
    if name and closed is not None and names.get(name) is closed:
        del names[name]


def _difference(first: Table, last: Table) -> list[Rows]:
    earlier = {name: counts for name, *counts in first}
    return [
        Rows(Ref("table", catalogue.parts(name or "")), *changes)
        for name, *counts in last
        if any(
            changes := [
                int(b or 0) - int(a or 0) for a, b in zip(earlier.get(name, "000"), counts, strict=True)
            ]
        )
    ]

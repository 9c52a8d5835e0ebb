"""A MySQL connection: each statement is reviewed before it is sent, and rows are counted before a commit."""

import re

from corral.base.errors import CorralError
from corral.wire.connection import Database, refusal_line
from corral.wire.mysql import packets
from corral.wire.mysql.backend import QUERY, Backend, Reply, Table
from corral.wire.mysql.catalogue import MysqlCatalogue
from corral.wire.mysql.packets import AUTOCOMMIT, IN_TRANSACTION, MORE_RESULTS
from corral.wire.sql import statements
from corral.wire.sql.names import Names
from corral.wire.sql.ownership import Ledger
from corral.wire.sql.review import Review, Rows
from corral.wire.sql.statements import Statement
from corral.wire.transport.link import Malformed

_QUIT, _USE, _FIELD_LIST, _PROCESSES, _CHANGE_USER, _SET_OPTION, _RESET = (
    0x01,
    0x02,
    0x04,
    0x0A,
    0x11,
    0x1B,
    0x1F,
)
_PREPARE, _EXECUTE, _LONG_DATA, _CLOSE, _FETCH = 0x16, 0x17, 0x18, 0x19, 0x1C
_DROP_DATABASE, _SHUTDOWN, _KILL = 0x06, 0x08, 0x0C
_REPLICATION = (0x12, 0x1E)
# To MariaDB, the statement that was prepared last.
_LATEST = 0xFFFFFFFF
# Every other statement commits the open transaction, or may.
_KEEPING_TRANSACTION = frozenset(
    """SELECT INSERT UPDATE DELETE REPLACE WITH VALUES TABLE ( SAVEPOINT RELEASE ROLLBACK SHOW DESCRIBE DESC
    EXPLAIN DO USE PREPARE DEALLOCATE SET LOAD GET HANDLER""".split()
)
_ROW_COUNT = re.compile(
    r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|(\brow_count\(\))""", re.IGNORECASE | re.DOTALL
)
_INERT = Statement("", "SELECT")


class Session:
    def __init__(self, database: Database, ledger: Ledger, capabilities: int) -> None:
        self._link, self._client = database.connection.link, database.connection.client
        self._backend = Backend(self._link, capabilities)
        self._catalogue = MysqlCatalogue(self._look_up)
        self._review = Review(database, self._catalogue, ledger)
        self._allows_several = bool(capabilities & packets.MULTI_STATEMENTS)
        # By number, or by name for SQL's own PREPARE.
        self._prepared: dict[int | str, Statement] = {}
        # What ROW_COUNT() would say, had the relay not committed after the statement.
        self._row_count: int | None = None
        self._knows_database = False

    def run(self) -> None:
        self._backend.log_in()
        while True:
            sequence, command = packets.read(self._link, self._link.client)
            if not command:
                raise Malformed("an empty command")
            self._backend.sequence = sequence + 1
            self._on_command(command)

    def _on_command(self, command: bytes) -> None:
        backend, kind = self._backend, command[0]
        number = int.from_bytes(command[1:5], "little")
        if kind == QUERY:
            self._query(command)
        elif kind == _EXECUTE:
            backend.finish(self._run(self._prepared.get(number, _INERT), command))
        elif kind in (_DROP_DATABASE, _SHUTDOWN, _KILL):
            spelled = {_SHUTDOWN: "SHUTDOWN", _KILL: f"KILL {number}"}
            text = spelled.get(kind) or f"DROP DATABASE `{_text(command[1:])}`"
            backend.finish(self._run(self._read(text)[0], command, has_one_packet=True))
        else:
            backend.send(command)
            self._pass_reply(kind, command, number)

    def _pass_reply(self, kind: int, command: bytes, number: int) -> None:
        backend = self._backend
        if kind == _PREPARE:
            self._prepared[_LATEST] = statement = self._whole(_text(command[1:]))
            if (prepared := backend.pass_prepared()) is not None:
                self._prepared[prepared] = statement
        elif kind == _CLOSE:
            self._prepared.pop(number, None)
        elif kind in (_FETCH, _FIELD_LIST):
            backend.finish(backend.pass_rows())
        elif kind == _PROCESSES:
            backend.finish(backend.pass_results())
        elif kind in _REPLICATION:  # The server streams its log, and takes no further command.
            while True:
                self._link.pass_replies()
                self._link.wait(for_client=False)
        elif kind == _CHANGE_USER:
            backend.log_in()
        elif kind not in (_QUIT, _LONG_DATA):
            backend.finish(backend.pass_one())
        if kind == _SET_OPTION:
            self._allows_several = command[1:3] == b"\0\0"
        if kind in (_CHANGE_USER, _RESET):
            self._catalogue.temporary.clear()
            self._review.ended(committed=False)
        if kind in (_CHANGE_USER, _USE):
            self._knows_database = False

    def _read(self, text: str) -> tuple[Statement, ...]:
        unusual = bool(self._backend.status & packets.NO_BACKSLASH_ESCAPES)
        return statements.read(text, "mysql", unusual_escapes=unusual)

    def _whole(self, text: str) -> Statement:
        """Text that the server takes as one statement. If it looks like more, all of it is judged."""
        first, *others = self._read(text)
        if not others:
            return first
        acts = tuple(act for each in (first, *others) for act in each.acts)
        return Statement(text, acts=acts, names=Names(elsewhere=("*",)))

    def _query(self, command: bytes) -> None:
        text = _text(command[1:])
        found = self._read(text) if self._allows_several else (self._whole(text),)
        # Sent together, they could not be held or refused one by one.
        for number, statement in enumerate(found, 1):
            reply = self._run(self._resolved(statement), self._as_sent(statement.text))
            self._backend.renames = None
            self._backend.finish(reply, more=number < len(found))
            if reply.outcome is None:
                break

    def _as_sent(self, text: str) -> bytes:
        count, self._row_count = self._row_count, None
        if count is not None and (call := next(filter(None, _ROW_COUNT.findall(text)), None)):
            # A number of the same length, so that the column can be given its name back.
            number = str(count).zfill(len(call))
            text = _ROW_COUNT.sub(lambda found: number if found[1] else found[0], text)
            self._backend.renames = number.encode(), call.encode()
        return bytes([QUERY]) + text.encode(errors="surrogateescape")

    def _resolved(self, statement: Statement) -> Statement:
        """Keeps track of SQL's PREPARE, and gives the statement that an EXECUTE stands for."""
        if statement.verb == "PREPARE":
            self._prepared[statement.label] = statement.prepares or self._in_variable(statement.text)
        elif statement.words[:2] == ("EXECUTE", "IMMEDIATE"):
            return self._in_variable(statement.text)
        elif statement.verb == "EXECUTE":
            return self._prepared.get(statement.label, _INERT)
        return statement

    def _in_variable(self, text: str) -> Statement:
        """The statement in the variable that `text` names first."""
        variable = re.search(r"(?i)\b(?:from|immediate)\s*(@\w+)", text)
        rows = variable and self._look_up(f"SELECT {variable[1]} LIMIT 1")
        return self._whole(rows[0][0]) if rows and rows[0] and rows[0][0] else _INERT

    def _run(self, statement: Statement, command: bytes, *, has_one_packet: bool = False) -> Reply:
        """Run one statement. Returns the last packet of its reply, or else of its refusal."""
        backend, review = self._backend, self._review
        if not (self._knows_database or statement.is_inert or statement.control):
            self._catalogue.refresh()
            self._knows_database = True
        commits = _commits(statement)
        try:
            if commits and backend.status & IN_TRANSACTION:
                self._check_commit()
            before = review.before(statement) if review.looks_up(statement) else {}
        except CorralError as error:
            if not backend.status & IN_TRANSACTION:
                review.ended(committed=False)
            return Reply(packets.error(refusal_line(error)), None)

        is_held = backend.status & (AUTOCOMMIT | IN_TRANSACTION) == AUTOCOMMIT and review.counts(statement)
        if is_held:
            # Unlike BEGIN, this leaves the client's LOCK TABLES in force.
            backend.send_own("SET autocommit = 0")
        backend.send(command)
        if is_held:
            backend.own_reply()
        reply = backend.pass_one() if has_one_packet else backend.pass_results()
        if reply.outcome:
            review.after(statement, _rows(statement, reply.rows))
            self._note_session(statement)
            review.note_objects(statement, before)
            # What CALL leaves open has not been committed, for all that is known.
            has_ended = commits and (statement.control or not backend.status & IN_TRANSACTION)
            if has_ended or statement.control == "rollback":
                review.ended(committed=commits)
        if is_held:
            reply = self._release(reply)
        # Without autocommit, a savepoint can be set before the server counts a transaction as begun.
        is_over = backend.status & AUTOCOMMIT or reply.outcome is None
        if is_over and not backend.status & IN_TRANSACTION:
            review.ended(committed=reply.outcome is not None)
        return reply

    def _release(self, reply: Reply) -> Reply:
        """Commit a statement that was held, unless its count is refused."""
        backend = self._backend
        try:
            if reply.outcome:
                self._check_commit()
        except CorralError as error:
            reply = Reply(packets.error(refusal_line(error)), None)
        committed = backend.run_own("SET autocommit = 1")
        if committed.outcome is None:
            backend.run_own("ROLLBACK")
            backend.run_own("SET autocommit = 1")
            return committed
        if reply.outcome is None:
            return reply
        self._row_count = reply.outcome.affected
        status = reply.outcome.status & ~(IN_TRANSACTION | MORE_RESULTS) | AUTOCOMMIT
        return reply.with_status(status)

    def _check_commit(self) -> None:
        """After a no, roll back and raise."""
        try:
            self._review.before_commit()
        except CorralError as error:
            undone = self._backend.run_own("ROLLBACK").outcome
            self._review.ended(committed=False)
            if undone is None or undone.warnings:
                lost = "a table without transactions could not be rolled back, and keeps its changes"
                self._client.tell(lost)
                raise CorralError(f"{lost}; {error.message}") from None
            raise

    def _note_session(self, statement: Statement) -> None:
        names, temporary, key = statement.names, self._catalogue.temporary, self._catalogue.key
        if statement.verb == "USE" or any(ref.kind == "database" for ref in names.destroys):
            self._knows_database = False
        if statement.verb == "CREATE" and "TEMPORARY" in statement.words[:4]:
            temporary.update(map(key, names.creates))
        elif statement.verb == "DROP":
            temporary.difference_update(key(ref) for ref in names.destroys if ref.kind == "table")
        for old, new in names.renames:
            if key(old) in temporary:
                temporary ^= {key(old), key(new)}

    def _look_up(self, sql: str) -> Table | None:
        backend = self._backend
        # Changes to a table without transactions do not show in the status.
        was_open = backend.status & IN_TRANSACTION or self._review.must_check_commit
        backend.send_own(sql)
        reply, rows = backend.own_reply()
        if backend.status & IN_TRANSACTION and not was_open:
            backend.run_own("COMMIT")
        return rows if reply.outcome else None


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _commits(statement: Statement) -> bool:
    if statement.verb == "SET":
        return "AUTOCOMMIT" in statement.words and not {"0", "OFF", "FALSE"} & set(statement.words)
    return statement.verb not in _KEEPING_TRANSACTION and "TEMPORARY" not in statement.words[:4]


def _rows(statement: Statement, number: int) -> list[Rows]:
    table = statement.names.writes
    if statement.changes_rows and statement.verb != "INSERT":
        return [Rows(table, deleted=number) if statement.verb == "DELETE" else Rows(table, updated=number)]
    inserts = statement.verb in ("INSERT", "REPLACE", "LOAD")
    return [Rows(table, inserted=number * inserts)] if table else []

"""The server's side of a connection. MySQL answers one command at a time, so each reply is read in turn."""

from typing import NamedTuple

from corral.wire.mysql import packets
from corral.wire.mysql.packets import EOF, ERROR, FULL, MORE_RESULTS, OK, Outcome
from corral.wire.transport.link import Link, Malformed

QUERY = 0x03
Table = list[list[str | None]]


class Reply(NamedTuple):
    """The last packet of a reply, which has not been passed on yet."""

    payload: bytes
    # None for an error.
    outcome: Outcome | None
    # How many rows were affected or returned.
    rows: int = 0

    def with_status(self, status: int) -> "Reply":
        assert self.outcome
        at = self.outcome.status_at
        payload = self.payload[:at] + status.to_bytes(2, "little") + self.payload[at + 2 :]
        return Reply(payload, self.outcome._replace(status=status), self.rows)


class Backend:
    def __init__(self, link: Link, capabilities: int) -> None:
        self._link = link
        self._has_eof = not capabilities & packets.DEPRECATE_EOF
        self.status = packets.AUTOCOMMIT
        # The number of the next packet for the client, and that of the server's last.
        self.sequence = 0
        self._server_sequence = 0
        # A column's name to change on its way to the client.
        self.renames: tuple[bytes, bytes] | None = None

    def send(self, command: bytes) -> None:
        self._link.server.outbox += packets.build(command, 0)

    def tell(self, payload: bytes) -> None:
        self._link.client.outbox += packets.build(payload, self.sequence)
        self.sequence += packets.packets_in(payload)

    def finish(self, reply: Reply, *, more: bool = False) -> None:
        """Pass on a reply's last packet, saying whether `more` results follow."""
        if reply.outcome and more:
            reply = reply.with_status(reply.outcome.status | MORE_RESULTS)
        self.tell(reply.payload)

    def log_in(self) -> bool:
        """Pass packets both ways until the server accepts or refuses the login."""
        link = self._link
        while True:
            if len(link.server.inbox) > 4:
                sequence, payload = packets.read(link, link.server)
                link.client.outbox += packets.build(payload, sequence)
                if payload[:1] in (b"\0", b"\xff"):
                    link.client.flush()
                    return self._last(payload).outcome is not None
            elif len(link.client.inbox) >= 4 and link.client.inbox[3]:  # Number 0 would be a first command.
                sequence, payload = packets.read(link, link.client)
                link.server.outbox += packets.build(payload, sequence)
            elif len(link.client.inbox) > packets.LONGEST:
                raise Malformed("too much data before the login")
            else:
                link.more_from_client()

    def pass_results(self) -> Reply:
        """Pass on the reply to a query, all but its last packet."""
        while True:
            reply = self._pass_result()
            if not (reply.outcome and reply.outcome.status & MORE_RESULTS):
                return reply
            self.tell(reply.payload)

    def pass_one(self) -> Reply:
        payload = self._next()
        is_outcome = payload[0] in (OK, ERROR) or (payload[0] == EOF and len(payload) < 9)
        return self._last(payload) if is_outcome else Reply(payload, None)

    def pass_prepared(self) -> int | None:
        """Pass on the whole reply to a PREPARE. Returns the statement's number."""
        payload = self._next()
        self.tell(payload)
        if payload[0] != OK:
            return None
        for count in (int.from_bytes(payload[at : at + 2], "little") for at in (7, 5)):
            for _ in range(count + (self._has_eof and count > 0)):
                self.tell(self._next())
        return int.from_bytes(payload[1:5], "little")

    def pass_rows(self) -> Reply:
        """Pass on packets up to an EOF or an error, without holding any whole."""
        link, inbox = self._link, self._link.server.inbox
        rows = rest = 0
        is_continued = False
        while True:
            at, last, sequence = rest, len(inbox) - 5, self.sequence
            is_over = False
            while at <= last:
                length = inbox[at] | inbox[at + 1] << 8 | inbox[at + 2] << 16
                if inbox[at + 4] >= EOF and length < FULL and not is_continued:
                    is_over = True
                    break
                inbox[at + 3] = sequence & 255
                sequence += 1
                rows += not is_continued
                is_continued = length == FULL
                at += 4 + length
            self.sequence, rest = sequence, max(at - len(inbox), 0)
            link.client.outbox += inbox[:at]
            del inbox[:at]
            if is_over:
                return self._last(self._next())._replace(rows=rows)
            link.wait(for_client=False)

    def send_own(self, sql: str) -> None:
        self.send(bytes([QUERY]) + sql.encode())

    def own_reply(self) -> tuple[Reply, Table]:
        """The reply to a query of the relay's. The client sees none of it."""
        payload, rows = self._next(), []
        if payload[0] not in (OK, ERROR):
            for _ in range(packets.integer(payload, 0)[0] + self._has_eof):
                self._next()
            while (payload := self._next())[0] < EOF:
                rows.append(packets.row(payload))
        return self._last(payload), rows

    def run_own(self, sql: str) -> Reply:
        self.send_own(sql)
        return self.own_reply()[0]

    def _pass_result(self) -> Reply:
        payload = self._next()
        if payload[0] == packets.LOCAL_FILE:
            self.tell(payload)
            self._pass_file()
            payload = self._next()
        if payload[0] in (OK, ERROR):
            return self._last(payload)
        self.tell(payload)
        for _ in range(packets.integer(payload, 0)[0]):
            self.tell(self._next().replace(*self.renames) if self.renames else self._next())
        if self._has_eof:
            end = self._last(self._next())
            if end.outcome is None or end.outcome.status & packets.CURSOR_EXISTS:
                return end
            self.tell(end.payload)
        return self.pass_rows()

    def _pass_file(self) -> None:
        """LOAD DATA LOCAL: the client sends the file, and then an empty packet."""
        link, piece = self._link, b"start"
        while piece:
            sequence, piece = packets.read(link, link.client)
            link.server.outbox += packets.build(piece, self._server_sequence + 1)
            self._server_sequence += packets.packets_in(piece)
            self.sequence = sequence + 1

    def _next(self) -> bytes:
        self._server_sequence, payload = packets.read(self._link, self._link.server)
        if not payload:
            raise Malformed("an empty reply")
        return payload

    def _last(self, payload: bytes) -> Reply:
        if payload[0] == ERROR:
            return Reply(payload, None)
        outcome = packets.outcome(payload, is_eof=payload[0] == EOF and (self._has_eof or len(payload) < 7))
        self.status = outcome.status
        return Reply(payload, outcome, outcome.affected)

"""The server's side of a connection: sends requests, and pairs each reply with the one that it answers.

That is what lets the relay slip queries of its own between the client's, and keep their replies.
"""

from collections import deque
from collections.abc import Callable

from corral.wire.postgres import messages
from corral.wire.postgres.messages import LENGTH
from corral.wire.transport.link import Link, Malformed

# For each kind of request, the replies that end it.
_LAST_REPLY = {ord(kind): last for kind, last in {
    "P": b"1", "B": b"2", "C": b"3", "D": b"Tn", "E": b"CIs", "S": b"Z", "Q": b"Z", "F": b"Z"
}.items()}  # fmt: skip
_ROW, _COPIED_ROW, _READY, _ERROR, _COMPLETE, _SYNC, _QUERY = b"DdZECSQ"
_BEGINS, _ENDS = ("BEGIN", "START TRANSACTION"), ("COMMIT", "ROLLBACK", "PREPARE TRANSACTION")
_READY_HEAD = b"Z\0\0\0\5"


class Request:
    """A message that the server has yet to answer. The client sees no reply to an `own` one but an error."""

    def __init__(
        self, kind: int, *, own: bool = False, done: "Callable[[Request], None] | None" = None
    ) -> None:
        self.kind = kind
        self.own = own
        # Called once it has succeeded.
        self.done = done
        # Whether the relay, and not the server, will say when it is ready for the next query.
        self.is_part = own
        self.hides_errors = False
        self.hides_notices = False
        # Where the statement starts in the query that the client sent.
        self.offset = 0
        self.rows: list[list[str | None]] = []
        self.tag = ""
        self.has_failed = False


class Backend:
    def __init__(self, link: Link, on_ready: Callable[[], None]) -> None:
        self._link, self._client, self._server = link, link.client, link.server
        self._on_ready = on_ready
        self._waiting: deque[Request] = deque()
        # "I" outside a transaction, "T" inside one and "E" in one that has failed, when it was last ready.
        self.status = "I"
        # Whether a BEGIN is in force, which a pipeline can change between two Syncs.
        self.has_begun = False
        self._has_failed = False
        # After an error in the extended protocol, the server ignores all up to the next Sync.
        self.is_skipping = False
        self.settings: dict[bytes, bytes] = {}
        # The request whose completion the client is not told of yet, since it may still be rolled back.
        self.withholds: Request | None = None
        self._withheld = b""
        self._copies_in = self._copies_text_out = False
        # How much of a long row has yet to arrive.
        self._rest_of_row = 0
        link.on_reply = self._route

    @property
    def is_idle(self) -> bool:
        return not self._waiting

    def send(self, message: bytes, request: Request | None = None) -> None:
        kind = message[0]
        if self.is_skipping and kind != _SYNC:
            if request:
                request.has_failed = True
            return
        self.is_skipping = False
        self._server.outbox += message
        if kind in _LAST_REPLY:
            self._waiting.append(request or Request(kind))

    def send_own(self, sql: str, *parameters: str, hides_errors: bool = False) -> Request:
        """Queue a query of the relay's. The request that is returned gets its rows."""
        sent = [(message, Request(message[0], own=True)) for message in messages.own_query(sql, parameters)]
        for message, request in sent:
            request.hides_errors = hides_errors
            self.send(message, request)
        return next(request for _, request in sent if request.kind == ord("E"))

    def settle(self) -> None:
        """Wait until every request has been answered."""
        if self._waiting and _LAST_REPLY[self._waiting[-1].kind] != b"Z":
            self._server.outbox += messages.FLUSH
        while self._waiting:
            if not self._copies_in:
                self._link.wait(for_client=False)
            elif (message := messages.take(self._client)) is None:
                self._link.more_from_client()
            elif message[:1] not in b"HS":  # The server ignores these during a copy.
                self._copies_in = message[0] == _COPIED_ROW
                self._server.outbox += message if self._copies_in else message + messages.FLUSH

    def tell(self, message: bytes = b"") -> None:
        """Send the client what was withheld, then a message."""
        self._client.outbox += self._withheld + message
        self._withheld, self.withholds = b"", None

    def take_failure(self) -> bool:
        """Whether the transaction that has just ended was rolled back."""
        has_failed, self._has_failed = self._has_failed, False
        return has_failed

    def discard_withheld(self) -> None:
        self._withheld = b""

    def _route(self) -> None:
        inbox = self._server.inbox
        while inbox:
            request = self._waiting[0] if self._waiting else None
            if self._copies_text_out:
                if not self._pass_text_rows():
                    return
            elif self._rest_of_row or (inbox[0] in b"Dd" and not (request and request.own)):
                if not self._pass_rows():
                    return
            elif message := messages.take(self._server):
                self._on_message(message, request)
            else:
                return

    def _pass_rows(self) -> bool:
        inbox, unpack = self._server.inbox, LENGTH.unpack_from
        at, last = self._rest_of_row, len(inbox) - 5
        while at <= last and inbox[at] in b"Dd":
            at += unpack(inbox, at + 1)[0] + 1
        self._rest_of_row = max(at - len(inbox), 0)
        self._pass(at)
        return bool(at)

    def _pass_text_rows(self) -> bool:
        """Rows in text hold no NUL, so the end of a dump can be searched for, without a look at each row."""
        inbox = self._server.inbox
        end = inbox.find(_READY_HEAD)
        self._copies_text_out = end < 0
        if end < 0:
            kept = next((size for size in (4, 3, 2, 1) if inbox.endswith(_READY_HEAD[:size])), 0)
            end = len(inbox) - kept
        self._pass(end)
        return not self._copies_text_out

    def _pass(self, length: int) -> None:
        inbox = self._server.inbox
        self._client.outbox += inbox if length >= len(inbox) else inbox[:length]
        del inbox[:length]

    def _on_message(self, message: bytes, request: Request | None) -> None:
        kind = message[0]
        if kind == ord("S"):
            name, value = messages.strings(message, 2)
            self.settings[name] = value
        if request is None or kind in b"NAS":  # Notices, notifications and settings come at any time.
            if not (request and request.hides_notices and kind == ord("N")):
                self._client.outbox += message
            return
        if kind == _ERROR:
            self._on_error(message, request)
            return
        if kind == _READY:
            if len(message) != 6:
                raise Malformed("a ReadyForQuery of the wrong length")
            self.status = chr(message[5])
            self.has_begun = self.status != "I"
        elif kind == _COMPLETE:
            request.tag = messages.text(message[5:-1])
            self._has_failed &= request.own
            if request.tag in _BEGINS or request.tag in _ENDS:
                self.has_begun = request.tag in _BEGINS
                self._has_failed = request.tag == "ROLLBACK"
        elif kind == _ROW:
            request.rows.append(messages.row(message))
        elif kind == ord("G"):
            self._copies_in = True
        elif kind == ord("H"):
            self._copies_text_out = message[5:6] == b"\0" and request.kind == _QUERY and not request.is_part
        if kind in _LAST_REPLY[request.kind]:
            self._waiting.popleft()
            if request.done and not request.has_failed:
                request.done(request)
            if kind == _READY:
                self._on_ready()
        if request is self.withholds and kind in b"Cs":
            self._client.outbox += self._withheld
            self._withheld = message
        elif not (request.own or (kind == _READY and request.is_part)):
            self._client.outbox += self._withheld + message
            self._withheld = b""

    def _on_error(self, message: bytes, request: Request) -> None:
        request.has_failed = self._has_failed = True
        self._copies_in = False
        if not request.hides_errors or b"VFATAL\0" in message:
            self.discard_withheld()
            self.tell(messages.with_position_moved(message, request.offset) if request.offset else message)
        if _LAST_REPLY[request.kind] != b"Z":
            while self._waiting and self._waiting[0].kind != _SYNC:
                self._waiting.popleft().has_failed = True
            self.is_skipping = not self._waiting

"""A connection to a service: each request is reported before any of it is sent, and bodies are streamed."""

import re
import ssl
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus

import h11

from corral.base.errors import CorralError
from corral.base.text import printable
from corral.model import servers
from corral.model.effects import Target
from corral.model.policy import Service
from corral.sandbox.network import trust
from corral.sandbox.network.allowlist import plain_name, split_port
from corral.sandbox.network.services import Endpoint
from corral.wire.connection import Connection
from corral.wire.http import requests
from corral.wire.http.requests import BadRequest, Line
from corral.wire.http.secret import Filter, Secret
from corral.wire.transport import tls
from corral.wire.transport.link import TLS_RECORD, Closed, End, Malformed

_LONGEST_HEAD = 1 << 16
_LONGEST_GRAPHQL = 1 << 20
_PROTOCOLS = ("http/1.1",)

# This run's, since gh is slow to give out its token.
_secrets: dict[Service, Secret] = {}


class _Answer(Exception):
    """The relay answers the request itself, and then closes the connection."""

    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


def serve(
    connection: Connection,
    candidates: Sequence[Endpoint],
    address: str,
    is_persons: Callable[[], bool],
    env: Mapping[str, str],
) -> None:
    """`is_persons` says whether the server is on this machine, and is none that a command started."""
    link = connection.link
    first = link.peek()
    is_tls = first[:1] == TLS_RECORD
    host = re.search(rb"(?im)^host:[ \t]*(\[.*\]|[^:\s]*)", first)
    name = tls.server_name(link.client) if is_tls else host and host[1].decode("latin-1")
    if servers.plain_host(address) == "localhost" and servers.plain_host(candidates[0].host) == "localhost":
        name = "localhost"  # One port of this machine is one server, whatever it is called.
    endpoint = next((each for each in candidates if _is_same(each.host, name or address)), None)
    # Without a name, a request in clear can still be for the service: its head may not be whole yet.
    endpoint = endpoint or (None if name or is_tls else candidates[0])
    if endpoint is None or not (is_tls or first[:1].isalpha()):
        link.pass_untouched()
    ca = trust.prepared(trust.general_roots(env)) if is_tls else None
    if endpoint.service not in _secrets:
        _secrets[endpoint.service] = Secret(endpoint.service, env, connection.policy.scope)
    _Session(connection, endpoint, _secrets[endpoint.service], ca, is_persons).run(address)


def _is_same(host: str, other: str) -> bool:
    return servers.plain_host(host) == servers.plain_host(other)


class _Session:
    def __init__(
        self,
        connection: Connection,
        endpoint: Endpoint,
        secret: Secret,
        ca: str | None,
        is_persons: Callable[[], bool],
    ) -> None:
        self._connection, self._link = connection, connection.link
        self._endpoint, self._secret, self._filter = endpoint, secret, Filter(secret)
        self._ca, self._is_persons = ca, is_persons
        self._client = h11.Connection(h11.SERVER, _LONGEST_HEAD)
        self._server = h11.Connection(h11.CLIENT, _LONGEST_HEAD)
        port = endpoint.ports[0]
        host = f"[{endpoint.host}]" if ":" in endpoint.host else endpoint.host
        self._name = host if port == 443 else f"{host}:{port}"

    def run(self, address: str) -> None:
        if self._ca:
            self._accept_tls(self._ca, address)
        try:
            while isinstance(request := self._next_from_client(), h11.Request):
                self._exchange(request)
                if h11.SWITCHED_PROTOCOL in self._server.states.values():
                    self._link.client.inbox[:0] = self._client.trailing_data[0]
                    self._link.server.inbox[:0] = self._server.trailing_data[0]
                    self._link.pass_untouched()
                if {*self._client.states.values(), *self._server.states.values()} != {h11.DONE}:
                    break
                self._client.start_next_cycle()
                self._server.start_next_cycle()
        except _Answer as answer:
            self._answer(answer.status, answer.message)
        except (BadRequest, h11.ProtocolError) as error:
            # h11's own words may quote a header, and with it the secret.
            why = (
                f"this request, since {error}"
                if isinstance(error, BadRequest)
                else "what is not valid HTTP/1.1"
            )
            if self._client.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
                raise Malformed(why) from None
            self._answer(
                502 if self._server.their_state is h11.ERROR else 400, f"the relay does not pass on {why}"
            )

    def _accept_tls(self, ca: str, address: str) -> None:
        try:
            tls.accept(self._link.client, tls.posing_as_host(self._endpoint.host, address, ca))
        except ssl.SSLError:
            raise CorralError(
                f"a program refused the relay's certificate for {self._name}",
                "Have it trust the file in $SSL_CERT_FILE, and speak HTTP/1.1.",
            ) from None

    def _exchange(self, request: h11.Request) -> None:
        line = requests.read(request.method, request.target, list(request.headers))
        self._check_host(request)
        early = self._read_graphql() if line.may_be_graphql else []
        self._admit(line, early)
        self._connect()
        self._send(self._link.server, self._server, self._outgoing(request, line), *early)
        while self._client.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
            has_moved = self._pass_response()
            if self._client.their_state is h11.SEND_BODY:
                event = _next(self._link.client, self._client)
                if isinstance(event, h11.Event):
                    self._send(self._link.server, self._server, event)
                    has_moved = True
            if not has_moved:
                self._link.wait(for_client=self._client.their_state is h11.SEND_BODY)
        self._link.client.flush()

    def _check_host(self, request: h11.Request) -> None:
        given = dict(request.headers).get(b"host", b"").decode("latin-1")
        with suppress(ValueError):
            if given and _is_same(plain_name(split_port(given)[0]), self._endpoint.host):
                return
        raise _Answer(421, f"this connection is for {self._name} alone")

    def _read_graphql(self) -> list[h11.Event]:
        """The body, up to its end or to the limit."""
        if self._client.they_are_waiting_for_100_continue:
            self._send(
                self._link.client, self._client, h11.InformationalResponse(status_code=100, headers=[])
            )
        events: list[h11.Event] = []
        size = 0
        while size <= _LONGEST_GRAPHQL and self._client.their_state is h11.SEND_BODY:
            events.append(event := self._next_from_client())
            size += len(event.data) if isinstance(event, h11.Data) else 0
        return events

    def _admit(self, line: Line, early: list[h11.Event]) -> None:
        body = b"".join(event.data for event in early if isinstance(event, h11.Data)).decode(errors="replace")
        is_whole = bool(early) and isinstance(early[-1], h11.EndOfMessage)
        name = f"{line.method} {self._name}{line.path}"
        effect = self._connection.effect(requests.rule(line, body if is_whole else None), [Target(name)])
        shown = name + f"?{line.query}" * bool(line.query) + " (a WebSocket)" * line.opens_websocket
        try:
            self._connection.admit([effect._replace(subject=name)], f"{shown} {body}".rstrip())
        except CorralError as error:
            raise _Answer(403, str(error)) from None

    def _connect(self) -> None:
        """Begin TLS with the server. It may have hung up while a person was reading the question."""
        server = self._link.server
        try:
            if server.has_ended or server.has_hung_up():
                server.socket.close()
                self._link.server = server = End(self._connection.dial())
            if self._ca and not server.is_encrypted:
                server.use(
                    tls.connect(server.socket, self._endpoint.host, self._ca, _PROTOCOLS, check_name=True)
                )
        except OSError as error:
            raise _Answer(502, f"cannot reach {self._name} safely, so nothing was sent: {error}") from None

    def _outgoing(self, request: h11.Request, line: Line) -> h11.Request:
        target = request.target
        dropped = [b"expect"] * line.may_be_graphql + [b"upgrade", b"http2-settings"] * (
            not line.opens_websocket
        )
        # A compressed response could hide the secret from the filter.
        dropped += [b"accept-encoding"] * bool(self._secret.placeholder)
        headers = [
            (name, value) for name, value in request.headers.raw_items() if name.lower() not in dropped
        ]
        if self._secret.placeholder:
            headers.append((b"Accept-Encoding", b"identity"))
        if self._secret.is_in(target, headers):
            if not (self._ca or self._is_persons()):
                where = "over TLS, or to a server on this machine that no command started"
                raise _Answer(403, f"the secret for {self._name} is sent only {where}")
            try:
                target, headers = self._secret.put_in(target, headers)
            except CorralError as error:
                raise _Answer(403, str(error)) from None
        return h11.Request(method=request.method, target=target, headers=headers)

    def _pass_response(self) -> bool:
        """Pass on the next part of the response, if one has arrived."""
        event, clean = _next(self._link.server, self._server), self._filter.whole
        send = partial(self._send, self._link.client, self._client)
        if isinstance(event, h11.Response | h11.InformationalResponse):
            headers = [(name, clean(value)) for name, value in event.headers.raw_items()]
            send(type(event)(status_code=event.status_code, headers=headers, reason=clean(event.reason)))
        elif isinstance(event, h11.Data):
            if data := self._filter.part(bytes(event.data)):
                send(h11.Data(data))
        elif isinstance(event, h11.EndOfMessage):
            if rest := self._filter.rest():
                send(h11.Data(rest))
            send(
                h11.EndOfMessage(headers=[(name, clean(value)) for name, value in event.headers.raw_items()])
            )
        elif isinstance(event, h11.ConnectionClosed):
            raise Closed
        return isinstance(event, h11.Event)

    def _next_from_client(self) -> h11.Event:
        while not isinstance(event := _next(self._link.client, self._client), h11.Event):
            self._link.wait()
        return event

    def _send(self, end: End, state: h11.Connection, *events: h11.Event) -> None:
        for event in events:
            end.outbox += state.send(event) or b""

    def _answer(self, status: int, message: str) -> None:
        body = f"corral: {printable(message, keep_lines=True)}\n".encode()
        headers = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(body)))]
        # In the status line too, since that is all that some clients show.
        reason = f"{HTTPStatus(status).phrase} (corral: {printable(message.partition(chr(10))[0])[:200]})"
        response = h11.Response(
            status_code=status,
            headers=[*headers, ("Connection", "close")],
            reason=reason.encode("ascii", "replace"),
        )
        link = self._link
        link.server.socket.close()
        with suppress(h11.LocalProtocolError):  # The response to HEAD has no body.
            self._send(link.client, self._client, response, h11.Data(body), h11.EndOfMessage())
        link.drain(link.client)
        # Many clients read no response until they have sent their whole body.
        link.client.socket.settimeout(5)
        while link.client.socket.recv(1 << 16):
            pass


def _next(end: End, state: h11.Connection) -> object:
    """The next event, or h11's word that there is none yet."""
    if end.inbox:
        state.receive_data(end.take(len(end.inbox)))
    if end.has_ended:
        state.receive_data(b"")
    return state.next_event()

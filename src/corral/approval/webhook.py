"""Asking a server: `POST /approvals`, then `GET /approvals/{id}` until it has decided.

Only a well-formed APPROVED with the request's hash is a yes. Any failure is a no, except that polling
goes on while the server is unreachable, since it may be restarting.
"""

import json
import os
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

import psutil

from corral.approval import requests, wording
from corral.approval.decoding import field
from corral.approval.question import Answer, Signature
from corral.approval.terminal import NoAnswer
from corral.base import extras
from corral.base.errors import CorralError
from corral.model.policy import Policy
from corral.store import files, queue, runs

try:
    import httpx
except ImportError:
    raise CorralError(
        "the policy names approval.webhook, which needs httpx", extras.install_hint("webhook")
    ) from None

TOKEN_VARIABLE = "CORRAL_WEBHOOK_TOKEN"
_POLL_SECONDS = 0.5
_CALL_SECONDS = 10
_MAX_REPLY_BYTES = 1_000_000
# What a proxy says while the server behind it is down.
_UNAVAILABLE = (502, 503, 504)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class _Unreachable(NoAnswer):
    pass


class Webhook:
    """One request's exchange with the server, which must be over within `seconds`."""

    def __init__(self, policy: Policy, request_id: str, seconds: float) -> None:
        self._url = str(policy.approval.webhook).rstrip("/").removesuffix("/approvals") + "/approvals"
        self._id = self._remote_id = request_id
        self._deadline = time.monotonic() + seconds
        self._next_poll = 0.0
        self._sha256 = ""
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {_token(policy)}", "Accept-Encoding": "identity"},
            follow_redirects=False,
            # A server on this machine is never reached through a proxy.
            trust_env=urlsplit(self._url).hostname not in _LOOPBACK,
        )

    def close(self) -> None:
        self._client.close()

    def submit(self, request: queue.Request) -> None:
        self._sha256 = request.sha256
        _check_not_sandboxed(self._url)
        timing = {"timeout_seconds": self._seconds_left(), "expires_seconds": request.seconds_left}
        body = {"id": request.id, **request.question, **{name: round(s) for name, s in timing.items()}}
        body["headline"] = wording.headline(requests.question_of(request))
        reply = self._call("POST", self._url, body)
        if isinstance(reply.get("id"), str | int):
            self._remote_id = quote(str(reply["id"]), safe="", errors="replace")
        if "status" in reply:
            self._apply(reply)

    def poll(self) -> None:
        """Copy the server's decision, once it has one, into this machine's queue."""
        if time.monotonic() >= self._next_poll:
            with suppress(_Unreachable):
                self._apply(self._call("GET", f"{self._url}/{self._remote_id}"))
            self._next_poll = time.monotonic() + _POLL_SECONDS

    def report(self, outcome: dict[str, object]) -> None:
        """For the server's history. A server need not implement it."""
        self._call("POST", f"{self._url}/{self._remote_id}/outcome", outcome)

    def _apply(self, reply: dict[str, Any]) -> None:
        try:
            answer = _decision(reply, self._sha256)
        except ValueError as error:
            raise NoAnswer(f"the webhook's reply is not acceptable: {error}") from None
        if answer is None:
            return
        if answer.approved:
            _check_not_sandboxed(self._url)
        # If it was answered on this machine meanwhile, that answer stands.
        with suppress(requests.NotOpen):
            if requests.settle(self._id, answer).state == "pending":
                raise NoAnswer("the webhook approved it without the signatures that the policy requires")

    def _call(self, method: str, url: str, body: object = None) -> dict[str, Any]:
        seconds = max(1, min(_CALL_SECONDS, self._seconds_left()))
        give_up = time.monotonic() + seconds
        # Not httpx's own `json=`, which cannot encode a file name that is not UTF-8.
        content = None if body is None else json.dumps(body)
        headers = {"Content-Type": "application/json"} if content else {}
        data = b""
        try:
            with self._client.stream(
                method, url, content=content, headers=headers, timeout=seconds
            ) as response:
                _check_status(response.status_code)
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > _MAX_REPLY_BYTES or time.monotonic() > give_up:
                        raise NoAnswer("the webhook's reply does not end")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _Unreachable(f"the webhook cannot be reached ({error or type(error).__name__})") from None
        with suppress(ValueError, RecursionError):
            if isinstance(reply := json.loads(data or "{}"), dict):
                return reply
        raise NoAnswer("the webhook's reply is not a JSON object")

    def _seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())


def _check_not_sandboxed(url: str) -> None:
    """While a server on this machine is down, a sandboxed command can take its port and say yes."""
    parts = urlsplit(url)
    if parts.scheme != "http" or parts.hostname not in _LOOPBACK:
        return
    for process in runs.everywhere():
        with suppress(psutil.Error):
            sockets = psutil.Process(process.host_pid).net_connections("tcp")
            if any(socket.laddr and socket.laddr.port == (parts.port or 80) for socket in sockets):
                raise NoAnswer(f"the webhook's port is held by {process.name}, which runs in the sandbox")


def _check_status(code: int) -> None:
    if code in _UNAVAILABLE:
        raise _Unreachable(f"the webhook is unavailable (HTTP {code})")
    if code in (401, 403):
        raise NoAnswer(f"the webhook does not accept this machine's token (HTTP {code})")
    if 300 <= code < 400:
        raise NoAnswer(f"the webhook redirects (HTTP {code}), which corral does not follow")
    if not 200 <= code < 300:
        raise NoAnswer(f"the webhook failed (HTTP {code})")


def _decision(reply: dict[str, Any], sha256: str) -> Answer | None:
    status = field(reply, "status", str)
    if reply.get("sha256", None if status == "APPROVED" else sha256) != sha256:
        raise ValueError("it does not carry this request's sha256")
    if status == "PENDING":
        return None
    if status not in ("APPROVED", "REJECTED"):
        raise ValueError(f"its status is {status[:40]!r}")
    return Answer(
        approved=status == "APPROVED",
        by=(field(reply, "by", str | None) or "the webhook")[:200],
        channel="webhook",
        reason=(field(reply, "reason", str | None) or "")[:2000],
        for_an_hour=reply.get("for_an_hour") is True,
        always=field(reply, "always", tuple[str, ...] | None) or (),
        signatures=field(reply, "signatures", tuple[Signature, ...] | None) or (),
    )


def _token(policy: Policy) -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if path := policy.approval.webhook_token_file:
        data = files.read(path, f"the webhook's token from {path}", "Correct approval.webhook_token_file.")
        token = os.fsdecode(data).strip()
    if not token or not (token.isascii() and token.isprintable()):
        raise NoAnswer(
            f"there is no usable token for the webhook (set {TOKEN_VARIABLE} or approval.webhook_token_file)"
        )
    return token

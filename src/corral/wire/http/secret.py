"""Puts a service's secret into a request in place of the placeholder, and takes it out of responses."""

import binascii
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote

from corral.base.errors import CorralError
from corral.model import placeholders
from corral.model.policy import Service
from corral.model.scope import Scope

Headers = list[tuple[bytes, bytes]]
# Anything shorter turns up in ordinary text.
_SHORTEST_HIDDEN = 8


class Secret:
    def __init__(self, service: Service, env: Mapping[str, str], scope: Scope) -> None:
        self._service, self._env, self._scope = service, env, scope
        self.placeholder = placeholders.placeholder(service, env).encode()
        # Each spelling of the secret that has been sent, and what a command sees in its place.
        self.spellings: dict[bytes, bytes] = {}
        self._hide(placeholders.given_secret(service, env).encode(errors="surrogateescape"), self.placeholder)

    @cached_property
    def _value(self) -> bytes:
        value = placeholders.given_secret(self._service, self._env).encode(errors="surrogateescape")
        value = value or self._from_gh()
        if not value.isascii() or not value.decode().isprintable():
            raise CorralError(
                f"the secret for {self._service.host} holds a character that no request can carry"
            )
        self._hide(value, self.placeholder)
        return value

    def is_in(self, target: bytes, headers: Headers) -> bool:
        texts = (target.partition(b"?")[2], *(value + _login(value) for _, value in headers))
        return bool(self.placeholder) and any(self.placeholder in text for text in texts)

    def put_in(self, target: bytes, headers: Headers) -> tuple[bytes, Headers]:
        path, mark, query = target.partition(b"?")
        quoted = quote(self._value, safe="").encode()
        self._hide(quoted, self.placeholder)
        headers = [(name, self._in_header(value)) for name, value in headers]
        return path + mark + query.replace(self.placeholder, quoted), headers

    def _in_header(self, value: bytes) -> bytes:
        if self.placeholder not in (login := _login(value)):
            return value.replace(self.placeholder, self._value)
        encoded = b64encode(login.replace(self.placeholder, self._value))
        self._hide(encoded, b64encode(login))
        return b"Basic " + encoded

    def _hide(self, spelling: bytes, stand_in: bytes) -> None:
        if len(spelling) >= _SHORTEST_HIDDEN:
            # Of the same length, so that Content-Length stays true. JSON may escape a slash.
            for each in (spelling, spelling.replace(b"/", b"\\/")):
                self.spellings = self.spellings | {each: stand_in[: len(each)].ljust(len(each), b"*")}

    def _from_gh(self) -> bytes:
        with suppress(CorralError, OSError, subprocess.SubprocessError):
            command = [self._scope.trusted_program("gh"), "auth", "token", "--hostname", "github.com"]
            done = subprocess.run(command, input=b"", capture_output=True, env=self._env, cwd="/", timeout=30)
            if done.returncode == 0 and done.stdout.strip():
                return done.stdout.strip()
        raise CorralError(
            "corral has no token for GitHub", "A person can run `gh auth login`, or set GH_TOKEN."
        )


class Filter:
    """Takes the secret out of a stream. It holds back only an end that could be the secret's start."""

    def __init__(self, secret: Secret) -> None:
        self._secret = secret
        self._held = b""

    def whole(self, data: bytes) -> bytes:
        for spelling, stand_in in self._secret.spellings.items():
            data = data.replace(spelling, stand_in)
        return data

    def part(self, data: bytes) -> bytes:
        data = self.whole(self._held + data)
        sizes = (n for each in self._secret.spellings for n in range(1, len(each)) if data.endswith(each[:n]))
        cut = len(data) - max(sizes, default=0)
        self._held = data[cut:]
        return data[:cut]

    def rest(self) -> bytes:
        held, self._held = self._held, b""
        return held


def _login(header: bytes) -> bytes:
    """The user and password in Basic authentication."""
    scheme, _, encoded = header.partition(b" ")
    with suppress(binascii.Error):
        return b64decode(encoded) if scheme.lower() == b"basic" else b""
    return b""

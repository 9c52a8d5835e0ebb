"""What an HTTP request does: it reads, deletes or writes."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from corral.rules.programs import graphql

_READS = ("GET", "HEAD", "OPTIONS")
_OVERRIDES = (b"x-http-method-override", b"x-http-method", b"x-method-override")
# git fetches by POST. A batch of LFS only hands out the addresses of files.
_READS_BY_POST = ("/git-upload-pack", "/info/lfs/objects/batch", "/info/lfs/locks/verify")
_GRAPHQL = re.compile(r"(?i)\b(graphql|gql)\b")


class BadRequest(Exception):
    """One that a rule and the server could understand differently."""


class Line(NamedTuple):
    """A request as it is judged."""

    method: str
    # Decoded.
    path: str
    query: str
    opens_websocket: bool

    @property
    def may_be_graphql(self) -> bool:
        return self.method == "POST" and bool(_GRAPHQL.search(self.path))


def read(method: bytes, target: bytes, headers: list[tuple[bytes, bytes]]) -> Line:
    """`headers` have their names in lower case."""
    path, _, query = target.decode("latin-1").partition("?")
    if not (path.startswith("/") or path == "*") or "#" in path:
        raise BadRequest("its target is not a path")
    names = {name for name, _ in headers}
    if {b"content-length", b"transfer-encoding"} <= names:
        raise BadRequest("it has both a Content-Length and a Transfer-Encoding")
    path = unquote(path)
    # Servers disagree on these, so no rule on paths could be trusted. An encoded slash is a slash.
    if unquote(path) != path or re.search(r"\\|/\.\.?(/|;|$)|[\x00-\x1f]", path):
        raise BadRequest("its path has a dot segment, a backslash, a control character or a doubled encoding")
    overrides = [value.decode("latin-1") for name, value in headers if name in _OVERRIDES]
    overrides += [value for name, value in parse_qsl(query) if name == "_method"]
    methods = [each.strip().upper() for each in (*overrides, method.decode())]
    # The server may or may not honour an override, so the gravest counts.
    gravest = "DELETE" if "DELETE" in methods else next((m for m in methods if m not in _READS), methods[-1])
    is_websocket = any(name == b"upgrade" and value.lower() == b"websocket" for name, value in headers)
    return Line(gravest, re.sub("//+", "/", path), query, is_websocket)


def rule(line: Line, body: str | None) -> str:
    """`body` is that of a request which may be GraphQL, if it is short enough to be read."""
    if line.method == "DELETE":
        return "api.delete"
    documents = [value for name, value in parse_qsl(line.query) if name == "query"]
    if _GRAPHQL.search(line.path) and not all(map(graphql.body_only_reads, documents)):
        return "api.write"
    if line.method == "POST":
        reads = line.path.endswith(_READS_BY_POST) or (body is not None and graphql.body_only_reads(body))
    else:
        reads = line.method in _READS and not line.opens_websocket
    return "api.read" if reads else "api.write"

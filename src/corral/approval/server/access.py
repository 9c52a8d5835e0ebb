"""Who may do what on the server.

There are no cookies. A browser sends them to every port of a host, and so to any development server
that a sandboxed command starts. Another site cannot make a browser send a token in a header, either.
"""

import hmac
import ipaddress
import os
import secrets
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from corral.approval.webhook import TOKEN_VARIABLE
from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.store import files

Role = Literal["approver", "runner"]
_SHORTEST_TOKEN = 16


class Access(NamedTuple):
    tokens: dict[Role, str]
    # The names under which the server may be addressed, besides localhost and IP addresses.
    hosts: frozenset[str] = frozenset()

    def role(self, authorization: str) -> Role | None:
        scheme, _, offered = authorization.partition(" ")
        for role, token in self.tokens.items():
            if scheme.lower() == "bearer" and hmac.compare_digest(offered.encode(), token.encode()):
                return role
        return None

    def knows_host(self, host_header: str) -> bool:
        """DNS rebinding needs a name that the attacker owns, so an address is always safe."""
        name = _host_name(f"//{host_header}")
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name == "localhost" or name in self.hosts
        return True

    def own_origin(self, origin: str, host_header: str) -> bool:
        # A proxy that ends TLS may rewrite Host, but the browser's origin is then a listed name.
        proxied = origin.startswith("https://") and _host_name(origin) in self.hosts
        return proxied or origin.partition("://")[2] == host_header


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def token_path(role: Role) -> str:
    return f"{locations.state_folder('serve')}/{role}-token"


def new_token() -> str:
    return secrets.token_urlsafe(24)


def lasting_token(role: Role) -> str:
    """Kept in the state folder, which the sandbox hides."""
    path = token_path(role)
    with files.checked(), files.locked(f"{os.path.dirname(path)}/lock"):
        if not os.path.exists(path):
            files.write_durably(path, f"{new_token()}\n".encode())
    token = os.fsdecode(files.read(path, path)).strip()
    return _checked(token, path, "Remove it to get a new one.")


def runner_token() -> tuple[str, str]:
    """The runners' token, and where it comes from."""
    if given := os.environ.get(TOKEN_VARIABLE, "").strip():
        return _checked(given, TOKEN_VARIABLE, "Set a longer one, or unset it."), TOKEN_VARIABLE
    return lasting_token("runner"), short_path(token_path("runner"))


def _checked(token: str, source: str, way_out: str) -> str:
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise CorralError(f"{source} does not hold a token of {_SHORTEST_TOKEN} characters or more", way_out)
    return token

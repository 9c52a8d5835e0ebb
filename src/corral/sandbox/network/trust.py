"""The certificates that a command is given to trust, so that the relay can open its TLS.

Each set of roots that a client would have trusted gets a CA of corral's own beside it. That CA vouches
for a server only after those roots have, so a client accepts what it would have accepted anyway.
"""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from corral.base import cache, locations
from corral.sandbox.job import ExtraAccess

_SYSTEM_ROOTS = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
)
# Node adds these to roots of its own, and reads them at every start, so it gets a short file.
_NODE = "NODE_EXTRA_CA_CERTS"


class Roots(NamedTuple):
    """Files of root certificates. `extra` are those among them that Node was given."""

    files: tuple[str, ...]
    extra: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """Changes when one of the files does."""
        return locations.sha256(repr((self, cache.stamp(self.files))))[:16]


def folder(name: str) -> str:
    """Holds the CA for one set of roots, with its key. The sandbox hides it, like all of corral's state."""
    return f"{locations.state_dir()}/tls/{name}"


def general_roots(env: Mapping[str, str]) -> Roots:
    def files(*paths: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(os.path.abspath(path) for path in paths if os.path.isfile(path)))

    system = files(env.get("SSL_CERT_FILE", ""), *_SYSTEM_ROOTS)[:1]
    given = (env.get(name, "") for name in (*_BUNDLE_VARIABLES, _NODE))
    return Roots(files(*system, *given), files(env.get(_NODE, "")))


def prepared(roots: Roots) -> str:
    """The name of the CA for these roots, which is made at first use."""
    name = roots.name
    if not os.path.isdir(folder(name)):
        from corral.sandbox.network import authority

        authority.create(folder(name), roots.files, roots.extra)
    return name


def granted(env: Mapping[str, str], pinned: str, *, general: bool) -> ExtraAccess:
    """`pinned` is libpq's file of roots, if it has one. `general` is for all other clients."""
    files = {}
    if pinned:
        files["PGSSLROOTCERT"] = f"{folder(prepared(Roots((os.path.abspath(pinned),))))}/bundle.pem"
    if general:
        shared = folder(prepared(general_roots(env)))
        files |= dict.fromkeys(_BUNDLE_VARIABLES, f"{shared}/bundle.pem") | {_NODE: f"{shared}/extra.pem"}
    places = {path: "/run/corral-tls-" + "-".join(path.split("/")[-2:]) for path in files.values()}
    return ExtraAccess(tuple(places.items()), {name: places[path] for name, path in files.items()})


def trusted_by(env: Mapping[str, str], variable: str) -> str | None:
    """The name of corral's CA that a process's variable leads to, if it leads to one."""
    found = re.search(r"tls[-/]([0-9a-f]{16})[-/]\w+\.pem$", env.get(variable, ""))
    return found[1] if found else None

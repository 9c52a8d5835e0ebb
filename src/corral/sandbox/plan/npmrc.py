"""~/.npmrc is hidden for its tokens, but without its settings npm would use another registry."""

import os
from collections.abc import Collection, Mapping

from corral.base import locations
from corral.model.scope import Scope

_HARMLESS = frozenset(
    """
    registry proxy https-proxy noproxy cafile strict-ssl fetch-retries fetch-timeout maxsockets
    ignore-scripts before min-release-age minimum-release-age engine-strict legacy-peer-deps
    save-exact save-prefix package-lock omit-lockfile-registry-resolved replace-registry-host
    prefer-offline audit audit-level fund update-notifier progress loglevel nodedir
    """.split()
)


def settings(scope: Scope, env: Mapping[str, str], revealed: Collection[str]) -> bytes:
    """The lines of a hidden ~/.npmrc that hold no secret."""
    path = f"{locations.home()}/.npmrc"
    if scope.visible != "all" or not os.path.isfile(path) or not scope.hiding(path):
        return b""
    is_granted = path in revealed or os.path.realpath(path) in revealed
    # In a writable home folder a command could have made it a link to any hidden file.
    if is_granted or scope.writable_root(path) or "npm_config_userconfig" in map(str.lower, env):
        return b""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            pairs = [[part.strip() for part in line.split("=", 1)] for line in file if "=" in line]
    except OSError:
        return b""
    return "".join(f"{key}={_without_login(value)}\n" for key, value in pairs if _is_harmless(key)).encode()


def _is_harmless(key: str) -> bool:
    return key in _HARMLESS or (key.startswith("@") and key.endswith(":registry"))


def _without_login(value: str) -> str:
    # A comment after the value may hold anything.
    value = value.partition(" #")[0].partition(" ;")[0]
    scheme, separator, rest = value.partition("://")
    if not separator:
        return value.rpartition("@")[2]
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"

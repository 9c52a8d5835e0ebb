"""Caches that last from one command to the next, and that nothing outside the workspace reads."""

import os
from collections.abc import Collection, Iterator, Mapping

from corral.base import locations
from corral.base.locations import inside
from corral.model import private_env
from corral.model.private_env import is_writable
from corral.model.scope import Scope
from corral.sandbox.plan import npmrc, private_files

# Folders of the host's cache whose entries are installed programs, which no tool fetches again
# by itself. Each entry is shown read-only, and new ones can be added beside them.
_INSTALLED = ("ms-playwright", "puppeteer", "Cypress", "selenium", "pypoetry/virtualenvs")


def variables(cache: str, tmp: str, env: Mapping[str, str], scope: Scope) -> dict[str, str]:
    found = private_env.variables(env, scope, tmp=tmp, cache=cache)
    if "UV_LINK_MODE" not in env:
        # Hard links do not cross mounts, and uv would warn at every install.
        found["UV_LINK_MODE"] = "copy"
    return found | _for_maven(cache, env, scope)


def _for_maven(cache: str, env: Mapping[str, str], scope: Scope) -> dict[str, str]:
    options, hosts = env.get("MAVEN_OPTS", ""), f"{locations.home()}/.m2/repository"
    # Maven splits the variable at white space, and knows no quoting.
    if "maven.repo.local" in options or len((cache + hosts).split()) > 1 or is_writable(hosts, scope):
        return {}
    return {
        "MAVEN_OPTS": f"-Dmaven.repo.local={cache}/maven -Dmaven.repo.local.tail={hosts} {options}".strip()
    }


def npm_settings(
    cache: str, store: str, env: Mapping[str, str], scope: Scope, revealed: Collection[str]
) -> dict[str, str]:
    """Copy the user's npm settings into the cache, which is `store` on the host, and point npm there."""
    if not (content := npmrc.settings(scope, env, revealed)):
        return {}
    private_files.write(store, "npmrc", content)
    return {"npm_config_userconfig": f"{cache}/npmrc"}


def from_host(cache: str, env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """What a tool would miss in an empty cache, as (path in ours, path on the host)."""
    home = locations.home()
    cargo = env.get("CARGO_HOME") or f"{home}/.cargo"
    for name in ("config.toml", "config"):
        if os.path.isfile(f"{cargo}/{name}"):
            yield f"{cache}/cargo/{name}", os.path.realpath(f"{cargo}/{name}")
    host = os.path.realpath(env.get("XDG_CACHE_HOME") or f"{home}/.cache")
    for folder in _INSTALLED:
        try:
            entries = list(os.scandir(f"{host}/{folder}"))
        except OSError:
            continue
        for entry in entries:
            if entry.is_dir() and not entry.name.startswith((".", "__")):
                yield f"{cache}/{folder}/{entry.name}", os.path.realpath(entry.path)
    for folder in env.get("PATH", "").split(":"):
        # An environment that is active: its bin folder needs the rest of it.
        root = os.path.realpath(folder.removesuffix("/bin")) if "/.cache/" in folder else cache
        if root != cache and inside(root, cache) and os.path.isdir(root):
            yield root, root

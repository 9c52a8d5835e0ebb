"""Caches that last from one command to the next, and that nothing outside the workspace reads."""

import os
from collections.abc import Collection, Iterator, Mapping

from corral.base import locations
from corral.base.locations import inside
from corral.model import private_env
from corral.model.private_env import is_writable
from corral.model.scope import PathRule, Scope
from corral.sandbox.job import Job
from corral.sandbox.plan import npmrc, private_files

# Folders of the host's cache whose entries are installed programs, which no tool fetches again
# by itself. Each entry is shown read-only, and new ones can be added beside them.
_INSTALLED = ("ms-playwright", "puppeteer", "Cypress", "selenium", "pypoetry/virtualenvs")


def variables(cache: str, tmp: str, env: Mapping[str, str], scope: Scope) -> dict[str, str]:
    found = private_env.variables(env, scope, tmp=tmp, cache=cache)
    if "UV_LINK_MODE" not in env:
        # Hard links do not cross mounts, and uv would warn at every install.
        found["UV_LINK_MODE"] = "copy"
    if "GRADLE_USER_HOME" in found:
        found |= _for_gradle(env)
    return found | _for_maven(cache, env, scope)


def _gradle_home(env: Mapping[str, str]) -> str:
    return env.get("GRADLE_USER_HOME") or f"{locations.home()}/.gradle"


def _for_gradle(env: Mapping[str, str]) -> dict[str, str]:
    # A daemon would do later commands' work in the sandbox, and under the policy, of the one that started it.
    found = {"GRADLE_OPTS": f"-Dorg.gradle.daemon=false {env.get('GRADLE_OPTS', '')}".strip()}
    if "GRADLE_RO_DEP_CACHE" not in env and os.path.isdir(f"{_gradle_home(env)}/caches/modules-2"):
        found["GRADLE_RO_DEP_CACHE"] = f"{_gradle_home(env)}/caches"
    return found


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


def from_host(cache: str, job: Job) -> Iterator[tuple[str, str]]:
    """What a tool would miss in an empty cache, as (path in ours, path on the host)."""
    env, home = job.env, locations.home()
    settings = {
        "cargo": (env.get("CARGO_HOME") or f"{home}/.cargo", "config.toml", "config"),
        "gradle": (_gradle_home(env), "gradle.properties", "init.gradle", "init.gradle.kts", "init.d"),
    }
    for tool, (folder, *names) in settings.items():
        for name in names:
            if os.path.exists(f"{folder}/{name}"):
                yield f"{cache}/{tool}/{name}", os.path.realpath(f"{folder}/{name}")
    if os.path.exists(f"{job.policy.workspace}/gradlew"):
        # The distributions that Gradle's wrapper has unpacked, without the lock files beside them.
        dists = f"{_gradle_home(env)}/wrapper/dists"
        for path in PathRule(f"{dists}/*/*/*", "", base=dists).existing():
            if path.endswith(".ok") or os.path.isdir(path):
                yield f"{cache}/gradle/wrapper/dists{path[len(dists) :]}", os.path.realpath(path)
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

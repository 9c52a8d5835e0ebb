"""The services that a policy lists, and the variables that commands get for them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from corral.model.placeholders import GITHUB, SHORTEST, by_variable, given_secret, placeholder
from corral.model.policy import Policy, Service

_GITHUB_HOSTS = ("api.github.com", "github.com", "uploads.github.com")
# The first, empty helper drops the person's own, which would store the placeholder.
_GIT_HELPERS = ("", '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f')


class Endpoint(NamedTuple):
    host: str
    ports: tuple[int, ...]
    service: Service


def endpoints(policy: Policy) -> list[Endpoint]:
    found = []
    for service in policy.services:
        for address in _GITHUB_HOSTS if service.host == GITHUB else (service.host,):
            host, _, port = address.rpartition(":") if re.search(r":\d+$", address) else (address, "", "")
            found.append(Endpoint(host.strip("[]"), (int(port),) if port else (443, 80), service))
    return found


def environment(policy: Policy, env: Mapping[str, str], so_far: Mapping[str, str]) -> dict[str, str]:
    """The variables to set for a command. `env` is corral's own, and `so_far` are those already set."""
    visible = policy.scope.without_secrets(env) | dict(so_far)
    found: dict[str, str] = {}
    for service in policy.services:
        secret, stand_in = given_secret(service, env), placeholder(service, env)
        if len(secret) >= SHORTEST:  # It may be in a URL as well.
            found |= {n: v.replace(secret, stand_in) for n, v in (visible | found).items() if secret in v}
        if service.host == GITHUB:
            found |= _git_login(visible)
            # gh gives up if its folder is there but closed, as it is under Landlock.
            found["GH_CONFIG_DIR"] = "/run/corral-gh"
    found |= by_variable(policy.services, env)
    if any(name.lower() in ("https_proxy", "http_proxy", "all_proxy") for name in visible):
        # Inside a proxy's tunnel, the guard would not see where a connection goes.
        direct = [
            visible.get("no_proxy", visible.get("NO_PROXY", "")),
            *(each.host for each in endpoints(policy)),
        ]
        found["no_proxy"] = found["NO_PROXY"] = ",".join(filter(None, direct))
    return found


def _git_login(env: Mapping[str, str]) -> dict[str, str]:
    count = env.get("GIT_CONFIG_COUNT", "")
    first = int(count) if count.isdecimal() else 0
    found = {"GIT_CONFIG_COUNT": str(first + len(_GIT_HELPERS))}
    for number, helper in enumerate(_GIT_HELPERS, first):
        found[f"GIT_CONFIG_KEY_{number}"] = "credential.https://github.com.helper"
        found[f"GIT_CONFIG_VALUE_{number}"] = helper
    return found

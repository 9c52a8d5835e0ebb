"""The services that a policy lists, and the placeholders that commands get in place of their secrets."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from corral.base import locations
from corral.model.policy import Policy, Service

GITHUB = "github"
GITHUB_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_GITHUB_HOSTS = ("api.github.com", "github.com", "uploads.github.com")
# The first, empty helper drops the person's own, which would store the placeholder.
_GIT_HELPERS = ("", '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f')
_SHORTEST = 12
# Such as ghp_ or sk-ant-. Clients check it, and it is no part of the secret.
_PREFIX = r"(?:[a-z]{2,8}[_-]){1,2}(?=.{16})"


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


def given_secret(service: Service, env: Mapping[str, str]) -> str:
    """The secret in corral's own environment. Empty if there is none."""
    names = GITHUB_VARIABLES if service.host == GITHUB else (service.env,)
    return next(filter(None, (env.get(name, "").strip() for name in names)), "")


def placeholder(service: Service, env: Mapping[str, str]) -> str:
    """As long as the secret, with its prefix, and the same in every run. Empty if there is no secret."""
    # gh keeps its token in a file or a keyring, and is asked for it only when a request needs it.
    secret = given_secret(service, env) or ("gho_" + "0" * 36) * (service.host == GITHUB)
    prefix = found[0] if (found := re.match(_PREFIX, secret)) else ""
    filler = "corral" + locations.sha256(service.env or service.host) * (len(secret) // 64 + 1)
    return (prefix + filler)[: max(len(secret), _SHORTEST)] if secret else ""


def environment(policy: Policy, env: Mapping[str, str], so_far: Mapping[str, str]) -> dict[str, str]:
    """The variables to set for a command. `env` is corral's own, and `so_far` are those already set."""
    visible = policy.scope.without_secrets(env) | dict(so_far)
    found: dict[str, str] = {}
    for service in policy.services:
        secret, stand_in = given_secret(service, env), placeholder(service, env)
        if len(secret) >= _SHORTEST:  # It may be in a URL as well.
            found |= {n: v.replace(secret, stand_in) for n, v in (visible | found).items() if secret in v}
        if service.host == GITHUB:
            found |= dict.fromkeys(GITHUB_VARIABLES, stand_in) | _git_login(visible)
            # gh gives up if its folder is there but closed, as it is under Landlock.
            found["GH_CONFIG_DIR"] = "/run/corral-gh"
        elif stand_in:
            found[service.env] = stand_in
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

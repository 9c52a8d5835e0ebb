"""What commands see in place of a service's secret."""

import re
from collections.abc import Iterable, Mapping

from corral.base import locations
from corral.model.policy import Service

GITHUB = "github"
SHORTEST = 12
# Such as ghp_ or sk-ant-. Clients check it, and it is no part of the secret.
_PREFIX = r"(?:[a-z]{2,8}[_-]){1,2}(?=.{16})"


def by_variable(services: Iterable[Service], env: Mapping[str, str]) -> dict[str, str]:
    """`env` is corral's own."""
    return {
        name: found for each in services if (found := placeholder(each, env)) for name in _variables(each)
    }


def given_secret(service: Service, env: Mapping[str, str]) -> str:
    """The secret in corral's own environment. Empty if there is none."""
    return next(filter(None, (env.get(name, "").strip() for name in _variables(service))), "")


def placeholder(service: Service, env: Mapping[str, str]) -> str:
    """As long as the secret, with its prefix, and the same in every run. Empty if there is no secret."""
    # gh keeps its token in a file or a keyring, and is asked for it only when a request needs it.
    secret = given_secret(service, env) or ("gho_" + "0" * 36) * (service.host == GITHUB)
    prefix = found[0] if (found := re.match(_PREFIX, secret)) else ""
    filler = "corral" + locations.sha256(service.env or service.host) * (len(secret) // 64 + 1)
    return (prefix + filler)[: max(len(secret), SHORTEST)] if secret else ""


def _variables(service: Service) -> tuple[str, ...]:
    return ("GH_TOKEN", "GITHUB_TOKEN") if service.host == GITHUB else (service.env,)

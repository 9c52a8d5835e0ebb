"""The variables that a command starts with."""

import os
from collections.abc import Mapping

from corral.model.scope import Scope
from corral.sandbox.job import Job, Opening


def of(job: Job, opening: Opening, private: Mapping[str, str]) -> dict[str, str]:
    """The caller's, less the secret ones, with those that point to the sandbox's own folders."""
    env = {**job.policy.scope.without_secrets(job.env), **private, **opening.env}
    if os.geteuid() == 0:
        # For root, tar restores owners and fails if it cannot. Without capabilities it cannot.
        env["TAR_OPTIONS"] = f"--no-same-owner {env.get('TAR_OPTIONS', '')}".strip()
    return env


def is_writable(path: str, scope: Scope) -> bool:
    """Whether the policy lets commands write to the host's `path`. A relative one may well be."""
    if not path.startswith("/"):
        return bool(path)
    path = os.path.realpath(path)
    return bool(scope.writable_root(path)) and scope.access(path) in ("allowed", "scratch")

"""The variables that a command starts with."""

import os
from collections.abc import Mapping

from corral.sandbox.job import ExtraAccess, Job


def of(job: Job, extra: ExtraAccess, private: Mapping[str, str]) -> dict[str, str]:
    """The caller's, less the secret ones, with those that point to the sandbox's own folders."""
    env = {**job.policy.scope.without_secrets(job.env), **private, **extra.env}
    if os.geteuid() == 0:
        # For root, tar restores owners and fails if it cannot. Without capabilities it cannot.
        env["TAR_OPTIONS"] = f"--no-same-owner {env.get('TAR_OPTIONS', '')}".strip()
    return env

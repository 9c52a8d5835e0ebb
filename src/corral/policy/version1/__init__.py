"""A policy's hash as version 1 computed it, so that its requests, approvals and grants outlive an upgrade.

They cannot be rewritten to today's hash, since approvers' signatures cover the old one. It was the hash
of the policy's `repr`: the fields below, merged over the default profile in this folder.
"""

from typing import Any

from corral.base import locations
from corral.model.policy import Policy
from corral.policy import layer, loading

_FIELDS = {
    "Policy": "scope name profile network rules approvers approval audit trash limits credentials"
    " destructive_verbs guard sandbox sha256 sources warnings",
    "Scope": "workspace allowed denied hidden git visible readable hidden_env allowed_env scratch cache",
    "PathRule": "pattern origin fixed base",
    "Network": "mode allow unlisted",
    "Rule": "id origin match decision reason hint max_per_hour path_in path_not_in approval needs",
    "Match": "command verb rule risk path tool target_count",
    "Needs": "signatures signers max_age_seconds reason dry_run_diff",
    "Approval": "timeout_seconds terminal webhook webhook_token_file expiry_seconds grants"
    " count_window_seconds stop_after_refusals",
    "Audit": "mode failure signing_key signing_command public_key rotate_size",
    "Trash": "max_size max_file_size max_age_days",
    "Limits": "memory processes file_size",
    "Credential": "name programs paths env",
}


def sha256(policy: Policy) -> str:
    default = layer.read("default", f"{locations.PACKAGE}/policy/version1/default.yaml")
    merged = loading.merge(*policy.loaded_with, default=default)
    return locations.sha256(_repr(merged._replace(sources=(), warnings=())))


def _repr(value: Any) -> str:
    if names := _FIELDS.get(kind := type(value).__name__):
        return f"{kind}({', '.join(f'{name}={_repr(getattr(value, name))}' for name in names.split())})"
    if isinstance(value, tuple):
        return f"({', '.join(map(_repr, value))}{',' * (len(value) == 1)})"
    return repr(value)

"""The hash of what a policy says. Requests, approvals and grants are bound to it."""

import json
from collections.abc import Mapping
from typing import Any

from corral.base import locations
from corral.model.policy import Policy

# Where a setting came from, and what is derived from the others.
_NOT_SETTINGS = frozenset(("origin", "base", "sha256", "sources", "warnings", "loaded_with"))


def sha256(policy: Policy) -> str:
    content = _content(policy)
    # The order of a scope's paths and variables means nothing.
    for entries in content["scope"].values():
        if isinstance(entries, list):
            entries.sort(key=str)
    return locations.sha256(json.dumps(content, sort_keys=True))


def _content(value: Any) -> Any:
    """`value` as JSON. Fields at their defaults are left out, so that adding a field changes no hash."""
    if hasattr(value, "_fields"):
        return {
            name: _content(item)
            for name, item in value._asdict().items()
            if name not in _NOT_SETTINGS and item != value._field_defaults.get(name, ...)
        }
    if isinstance(value, Mapping):
        return {name: _content(item) for name, item in value.items()}
    return [_content(item) for item in value] if isinstance(value, tuple | list) else value

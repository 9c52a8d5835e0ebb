"""Which values of a setting are at least as strict as others."""

from typing import Any

from corral.model.policy import Approval, Audit, Databases, Network, Trash

# From loose to strict.
_SCALES: dict[str, tuple[object, ...]] = {
    "scope.git": ("guarded", "auto", "readonly"),
    "scope.visible": ("all", "system"),
    "destructive_verbs": ("unless_undoable", "by_loss", "ask"),
    "guard": ("off", "auto", "required"),
    "sandbox": ("landlock", "auto", "bubblewrap"),
    "old_landlock": (True, False),
    "databases.unseen": ("allow", "ask"),
    "approval.terminal": (True, False),
    "approval.grants": (True, False),
}
_LOWER_IS_STRICTER = (
    "limits.memory",
    "limits.processes",
    "limits.file_size",
    "databases.max_rows",
    "approval.timeout_seconds",
    "approval.expiry_seconds",
    "approval.stop_after_refusals",
)
DEFAULTS: dict[str, Any] = {
    "scope.git": "auto",
    "scope.visible": "all",
    "destructive_verbs": "by_loss",
    "guard": "auto",
    "sandbox": "auto",
    "old_landlock": False,
    "network": tuple(Network()),
    **{f"approval.{key}": value for key, value in Approval._field_defaults.items()},
    **{f"audit.{key}": value for key, value in Audit._field_defaults.items()},
    **{f"databases.{key}": value for key, value in Databases._field_defaults.items()},
    **{f"trash.{key}": value for key, value in Trash._field_defaults.items()},
}


def is_tighter(key: str, value: Any, settings: dict[str, Any]) -> bool:
    """Whether setting `key` to `value` permits nothing that `settings` do not."""
    current: Any = settings.get(key, DEFAULTS.get(key))
    if value == current or (not value and current is None):
        return True
    if key in _SCALES:
        return _SCALES[key].index(value) > _SCALES[key].index(current)
    if key in _LOWER_IS_STRICTER:
        return bool(current is None or value < current)
    if key in ("databases.scratch", "databases.untouched"):
        return set(value) <= set(current)
    if key == "network":
        return _network_is_tighter(Network(*value), Network(*current))
    # Naming a server grants no access to it, and only has its statements judged.
    return key == "databases.servers"


def _network_is_tighter(new: Network, old: Network) -> bool:
    if new.mode == "allowlist" and old.mode == "allowlist":
        narrower = set(new.allow) <= set(old.allow) and set(new.publish) <= set(old.publish)
        return narrower and (new.unlisted == "deny" or old.unlisted == "ask")
    return new.mode == "none" or old.mode == "host"

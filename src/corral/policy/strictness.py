"""Which values of a setting are at least as strict as others."""

from typing import Any

from corral.model.policy import Approval, Audit, Trash

# From loose to strict.
_SCALES: dict[str, tuple[object, ...]] = {
    "scope.git": ("guarded", "auto", "readonly"),
    "scope.visible": ("all", "system"),
    "destructive_verbs": ("by_loss", "ask"),
    "guard": ("off", "auto", "required"),
    "sandbox": ("landlock", "auto", "bubblewrap"),
    "approval.terminal": (True, False),
    "approval.grants": (True, False),
}
_LOWER_IS_STRICTER = (
    "limits.memory",
    "limits.processes",
    "limits.file_size",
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
    "network": ("host", (), "ask"),
    **{f"approval.{key}": value for key, value in Approval._field_defaults.items()},
    **{f"audit.{key}": value for key, value in Audit._field_defaults.items()},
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
    if key == "network":
        return _network_is_tighter(value, current)
    return False


def _network_is_tighter(new: tuple[str, tuple[str, ...], str], old: tuple[str, tuple[str, ...], str]) -> bool:
    if new[0] == "allowlist" and old[0] == "allowlist":
        return set(new[1]) <= set(old[1]) and (new[2] == "deny" or old[2] == "ask")
    return new[0] == "none" or old[0] == "host"

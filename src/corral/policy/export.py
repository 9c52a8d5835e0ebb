"""A merged policy in the format of a policy file."""

from typing import Any, NamedTuple

from corral.base.text import command_line, short_path
from corral.model.policy import Credential, Policy, Rule, Service
from corral.model.scope import PathRule
from corral.policy.paths import OWN
from corral.policy.schema import READY_MADE_SERVICES


def as_document(policy: Policy) -> dict[str, Any]:
    scope, network = policy.scope, policy.network

    def short(paths: tuple[str, ...]) -> list[str]:
        return [_spelling(path, policy.workspace) for path in paths]

    return {
        "policy": policy.name,
        "extends": policy.profile,
        "scope": {
            "allowed_paths": short(scope.allowed),
            "denied_paths": _patterns(scope.denied, policy.workspace),
            "hidden_paths": _patterns(scope.hidden, policy.workspace),
            "git": scope.git,
            "visible": scope.visible,
            "readable_paths": short(scope.readable),
            "hidden_env": list(scope.hidden_env),
            "allowed_env": list(scope.allowed_env),
        },
        "network": (
            {"allow": list(network.allow), "unlisted": network.unlisted, "publish": list(network.publish)}
            if network.mode == "allowlist"
            else network.mode
        ),
        # An empty list is kept, since it differs from the default.
        "databases": {"scratch": [], **_set_fields(policy.databases)},
        "services": [_service(service) for service in policy.services],
        "credentials": [_credential(credential) for credential in policy.credentials],
        "rules": [_rule(rule, policy) for rule in policy.rules],
        "approvers": dict(policy.approvers),
        "approval": _set_fields(
            policy.approval._replace(notify=tuple(map(_notifier, policy.approval.notify)))
        ),
        **{name: _set_fields(getattr(policy, name)) for name in ("audit", "trash", "limits")},
        **{name: getattr(policy, name) for name in ("destructive_verbs", "guard", "sandbox", "old_landlock")},
    }


def _spelling(path: str, workspace: str) -> str:
    short = short_path(path, workspace)
    return "~/" if short == "~" else short


def _patterns(rules: tuple[PathRule, ...], workspace: str) -> list[str]:
    return [_spelling(rule.pattern, workspace) for rule in rules if rule.origin != OWN]


def _set_fields(values: NamedTuple) -> dict[str, Any]:
    fields = {key: value for key, value in values._asdict().items() if value not in (None, ())}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in fields.items()}


def _notifier(entry: str | tuple[str, ...]) -> Any:
    """A URL is cut to its scheme, since the rest is often a password."""
    if not isinstance(entry, str):
        return {"command": list(entry)}
    return entry.partition("://")[0] + "://***" * ("://" in entry)


def _service(service: Service) -> str | dict[str, Any]:
    if service.host in READY_MADE_SERVICES:
        return service.host
    return {"host": service.host} | ({"secret": {"env": service.env}} if service.env else {})


def _credential(credential: Credential) -> str | dict[str, Any]:
    return _set_fields(credential) if any(credential[1:]) else credential.name


def _rule(rule: Rule, policy: Policy) -> dict[str, Any]:
    def paths(group: tuple[PathRule, ...]) -> list[str]:
        return _patterns(group, policy.workspace)

    match = _set_fields(rule.match)
    if rule.match.command:
        match["command"] = [command_line(words) for words in rule.match.command]
    if rule.match.path:
        match["path"] = paths(rule.match.path)
    if rule.match.target_count:
        match["target_count"] = "{}{}".format(*rule.match.target_count)

    needs = rule.needs
    approval = {
        "signer": list(needs.signers),
        "signers": needs.signatures,
        "max_age_seconds": needs.max_age_seconds,
    }
    required = {
        "path_not_in": paths(rule.path_not_in),
        "approval": rule.approval
        and ({key: value for key, value in approval.items() if value} or "required"),
        "dry_run_diff": needs.dry_run_diff,
        "reason": needs.reason and "required",
    }
    require = [{"path_in": paths(group)} for group in rule.path_in]
    fields = {
        "id": rule.id,
        "match": match,
        "decision": rule.decision,
        "reason": rule.reason,
        "hint": rule.hint,
        "max_per_hour": rule.max_per_hour,
        "require": [*require, *({key: value} for key, value in required.items() if value)],
    }
    return {key: value for key, value in fields.items() if value not in (None, "", [])}

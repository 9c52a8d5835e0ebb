"""Merges layers into a policy. A layer is applied in full, or only as far as it tightens."""

import os
from collections.abc import Iterable
from typing import Any, TypeVar

from corral.base import locations
from corral.base.locations import inside, overlaps
from corral.base.text import short_path
from corral.model.effects import Needs
from corral.model.policy import (
    FILE_NAME,
    Approval,
    Audit,
    Credential,
    Databases,
    Limits,
    Match,
    Network,
    Policy,
    Rule,
    Service,
    Trash,
)
from corral.model.scope import PathRule, Scope
from corral.policy import paths
from corral.policy.layer import Layer
from corral.policy.strictness import is_tighter

T = TypeVar("T")
Entries = Iterable[tuple[str, int]]

# In a requirement, these names stand for the merged policy's own lists.
_LISTS = ("allowed_paths", "denied_paths", "hidden_paths")
_ADDING_UP = ("scope.hidden_env", "scope.allowed_env", "credentials", "databases.servers", "services")


def _unique(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


class Draft:
    def __init__(self, workspace: str, *, usable: bool = True) -> None:
        self.workspace = workspace
        self.allowed: list[str] = []
        self.denied: list[PathRule] = []
        self.hidden: list[PathRule] = []
        self.readable: list[str] = []
        self.rules: list[Rule] = []
        self.settings: dict[str, Any] = {}
        self.warnings: list[str] = []
        self._usable = usable
        self._home = locations.home()
        self._offline = False

    def apply(self, layer: Layer) -> None:
        """Take all of a layer that a person wrote or trusted."""
        settings = dict(layer.settings)
        if "scope.allowed_paths" in settings:
            self.allowed = []
            self.allow(settings.pop("scope.allowed_paths"), layer)
        self.readable += self._reachable(settings.pop("scope.readable_paths", ()), layer)
        self.rules += self._rules(layer)
        self._protect(layer, self.workspace)
        if self._offline and settings.pop("network", ("none",))[0] != "none":
            self.warnings.append(f"the network stays off: {locations.SYSTEM_POLICY} says so")
        self._offline |= layer.kind == "system" and settings.get("network", ("",))[0] == "none"
        for key, value in settings.items():
            self._set(key, value)

    def allow(self, entries: Entries, layer: Layer) -> None:
        """Add writable paths. Naming exactly what an earlier layer denied lifts that deny."""
        for text, line in entries:
            named = {rule.pattern for rule in paths.rules(text, "", self.workspace, self._home)[:1]}
            reachable = self._reachable([(text, line)], layer)
            named.update(reachable)
            self.denied = [rule for rule in self.denied if rule.fixed or rule.pattern not in named]
            self.allowed += reachable

    def tighten(self, layer: Layer, anchor: str) -> list[str]:
        """Take what can only tighten of a layer written for `anchor`. Returns what was left out."""
        left_out = []
        self._protect(layer, anchor)
        for key, value in layer.settings.items():
            if key == "scope.allowed_paths":
                left_out += [f"allowed path {text}" for text in self._narrow(value, anchor)]
            elif key == "rules":
                for rule, spec in zip(self._rules(layer, anchor), value, strict=True):
                    if rule.decision == "allow":
                        left_out.append(f"the allow at line {spec['line']}")
                    self.rules += restricting([rule])
            elif key in ("policy", "scope.hidden_env") or is_tighter(key, value, self.settings):
                self._set(key, value)
            elif key not in ("extends", "scope.denied_paths", "scope.hidden_paths"):
                left_out.append(key)
        return left_out

    def _set(self, key: str, value: Any) -> None:
        if key in _ADDING_UP:
            value = (*self.settings.get(key, ()), *value)
        elif key == "approvers":
            value = self.settings.get(key, {}) | value
        self.settings[key] = value

    def _path_rules(self, entries: Entries, layer: Layer, anchor: str) -> list[PathRule]:
        fixed = layer.kind == "system"
        return [
            rule
            for text, line in entries
            for rule in paths.rules(text, layer.origin(line), anchor, self._home, fixed=fixed)
        ]

    def _protect(self, layer: Layer, anchor: str) -> None:
        self.denied += self._path_rules(layer.settings.get("scope.denied_paths", ()), layer, anchor)
        self.hidden += self._path_rules(layer.settings.get("scope.hidden_paths", ()), layer, anchor)

    def _spelled(self, text: str, anchor: str) -> list[str]:
        rule = paths.rules(text, "", anchor, self._home)[0]
        return rule.existing() if rule.is_glob else [rule.pattern]

    def _reachable(self, entries: Entries, layer: Layer) -> list[str]:
        """The real paths to open up, but for those behind a symlink that a command could repoint."""
        found: list[str] = []
        for text, line in entries:
            if not self._usable and not text.startswith(("/", "~")):
                continue
            for path in self._spelled(text, self.workspace):
                link = paths.first_link(path, self.workspace, self._home)
                exposed = [self.workspace] * self._usable + self.allowed + found
                if link and any(inside(link, root) for root in exposed):
                    self.warnings.append(
                        f"{layer.origin(line)}: left out {text}: {short_path(link)} is a symlink that"
                        " a command could point elsewhere; name the real path"
                    )
                else:
                    found.append(os.path.realpath(path) if link else path)
        return found

    def _narrow(self, entries: Entries, anchor: str) -> list[str]:
        """Keep what both lists allow. Returns the entries that asked for more."""
        wanted, refused = [], []
        for text, _ in entries:
            real = [os.path.realpath(path) for path in self._spelled(text, anchor)]
            wanted += real
            within = all(any(inside(path, root) for root in self.allowed) for path in real)
            if not within or any(rule.pattern in real for rule in self.denied):
                refused.append(text)
        self.allowed = [
            path if inside(path, root) else root
            for path in wanted
            for root in self.allowed
            if overlaps(path, root)
        ]
        return refused

    def _rules(self, layer: Layer, anchor: str = "") -> list[Rule]:
        def resolve(entries: Entries) -> tuple[PathRule, ...]:
            found = []
            for text, line in entries:
                named_list = [PathRule(text, "")] if text in _LISTS else None
                found += named_list or self._path_rules([(text, line)], layer, anchor or self.workspace)
            return tuple(found)

        rules = []
        for number, spec in enumerate(layer.settings.get("rules", ()), 1):
            required = spec.get("require", ())
            approvals = [value for key, value in required if key == "approval" and value is not None]
            rules.append(
                Rule(
                    id=spec.get("id", f"policy.{layer.kind}-{number}"),
                    origin=f"{layer.name}:{spec['line']}",
                    match=Match(**spec["match"] | {"path": resolve(spec["match"].get("path", ()))}),
                    decision=spec.get("decision"),
                    reason=spec.get("reason", ""),
                    hint=spec.get("hint", ""),
                    max_per_hour=spec.get("max_per_hour"),
                    path_in=tuple(resolve(value) for key, value in required if key == "path_in"),
                    path_not_in=resolve(e for key, value in required if key == "path_not_in" for e in value),
                    approval=bool(approvals),
                    needs=_needs(required, approvals),
                    in_project=os.path.basename(layer.path) == FILE_NAME,
                )
            )
        return rules

    def _section(self, name: str) -> dict[str, Any]:
        prefix = name + "."
        return {key[len(prefix) :]: value for key, value in self.settings.items() if key.startswith(prefix)}

    def finish(self, profile: str) -> Policy:
        settings, approval = self.settings, self._section("approval")
        if token_file := approval.get("webhook_token_file"):
            approval["webhook_token_file"] = paths.absolute(token_file, self.workspace, self._home)
            self.hidden += paths.rules(token_file, paths.OWN, self.workspace, self._home, fixed=True)
        visible = settings.get("scope.visible", "all")
        # The private /tmp would otherwise cover a home folder that lies in it.
        if visible == "all" and self._home.startswith("/tmp/"):
            self.readable.append(self._home)
        services = _unique(Service(*entry) for entry in settings.get("services", ()))
        # A service's secret stays hidden, whatever its variable is called.
        secrets = [service.env.upper() for service in services if service.env]
        scope = Scope(
            workspace=self.workspace,
            allowed=_unique(self.allowed),
            denied=_one_for_each_path(self.denied),
            hidden=_one_for_each_path(self.hidden),
            git=settings.get("scope.git", "auto"),
            visible=visible,
            cache=os.path.realpath(f"{self._home}/.cache"),
            readable=_unique(self.readable),
            hidden_env=_unique([*settings.get("scope.hidden_env", ()), *secrets]),
            allowed_env=_unique(n for n in settings.get("scope.allowed_env", ()) if n not in secrets),
        )
        return Policy(
            scope=scope,
            name=settings.get("policy", profile),
            profile=profile,
            network=Network(*settings.get("network", ())),
            rules=_unique(_with_lists(rule, scope) for rule in self.rules),
            approvers=settings.get("approvers", {}),
            approval=Approval(**approval),
            audit=Audit(**self._section("audit")),
            trash=Trash(**self._section("trash")),
            limits=Limits(**self._section("limits")),
            credentials=_unique(self._credential(spec) for spec in settings.get("credentials", ())),
            databases=Databases(**self._section("databases")),
            services=services,
            **{
                key: settings[key]
                for key in ("destructive_verbs", "guard", "sandbox", "old_landlock")
                if key in settings
            },
        )

    def _credential(self, spec: dict[str, Any]) -> Credential:
        granted = tuple(paths.absolute(text, self.workspace, self._home) for text in spec.get("paths", ()))
        return Credential(**spec)._replace(paths=granted)


def restricting(rules: Iterable[Rule]) -> list[Rule]:
    """The rules without their allows. A limit or a requirement beside an allow still tightens."""
    kept = [rule._replace(decision=None) if rule.decision == "allow" else rule for rule in rules]
    return [rule for rule in kept if rule.restricts or rule.max_per_hour is not None]


def _needs(required: tuple[tuple[str, Any], ...], approvals: list[dict[str, Any]]) -> Needs:
    signers = _unique(name for approval in approvals for name in approval.get("signer", ()))
    counts = [approval.get("signers", int("algo" in approval)) for approval in approvals]
    ages = [approval["max_age_seconds"] for approval in approvals if "max_age_seconds" in approval]
    return Needs(
        signatures=max([len(signers), *counts]),
        signers=signers,
        max_age_seconds=min(ages, default=None),
        reason=("reason", True) in required,
        dry_run_diff=("dry_run_diff", True) in required,
    )


def _one_for_each_path(rules: list[PathRule]) -> tuple[PathRule, ...]:
    chosen: dict[str, PathRule] = {}
    for rule in rules:
        if rule.fixed or rule.pattern not in chosen:
            chosen[rule.pattern] = rule
    return tuple(chosen.values())


def _with_lists(rule: Rule, scope: Scope) -> Rule:
    allowed = tuple(PathRule(path, "allowed_paths", base=path) for path in scope.allowed)
    lists = dict(zip(_LISTS, (allowed, scope.denied, scope.hidden), strict=True))

    def spelled_out(group: tuple[PathRule, ...]) -> tuple[PathRule, ...]:
        return tuple(found for entry in group for found in lists.get(entry.pattern, (entry,)))

    # An empty list must match nothing, where an absent one matches everything.
    path = spelled_out(rule.match.path) or rule.match.path
    return rule._replace(
        match=rule.match._replace(path=path),
        path_in=tuple(map(spelled_out, rule.path_in)),
        path_not_in=spelled_out(rule.path_not_in),
    )

"""Lasting rules: what a person has allowed in a project until they remove it.

Each is a JSON file in corral's configuration folder, which no command can write. They are not part of
the policy's hash, so adding one voids no open request.
"""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.model.policy import Policy
from corral.policy import project
from corral.store import files

# In place of a rule's id: the subject is a path to write, or a host to reach.
PATH, HOST = "path", "host"


class LastingRule(NamedTuple):
    # The rule whose question it answers, or PATH or HOST.
    rule: str
    subject: str
    # What it allows, as the person read it.
    words: str
    project: str = ""
    by: str = ""
    time: str = ""

    @property
    def id(self) -> str:
        return locations.sha256(json.dumps([self.project, self.rule, self.subject]))[:12]

    @property
    def file(self) -> str:
        return f"{_folder(self.project)}/{self.id}.json"


def add(rule: LastingRule, workspace: str, by: str) -> LastingRule:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    rule = rule._replace(project=project.main_folder(workspace), by=by, time=now)
    try:
        os.makedirs(_folder(rule.project), 0o700, exist_ok=True)
        locations.write_whole(rule.file, json.dumps(rule._asdict(), indent=2).encode() + b"\n")
    except OSError as error:
        raise CorralError(
            f"cannot store the rule in {_folder(rule.project)}: {error.strerror}",
            "Make that folder writable.",
        ) from None
    return rule


def remove(rule_id: str, main_folder: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(f"{_folder(main_folder)}/{rule_id}.json")


def of(workspace: str | None) -> list[LastingRule]:
    """A workspace's rules, oldest first; with None, those of every project. A damaged file allows nothing."""
    folders = [_folder(project.main_folder(workspace))] if workspace else files.listed(_folder(""))
    found = []
    for path in (path for folder in folders for path in files.listed(folder, ".json")):
        with suppress(OSError, ValueError, TypeError, RecursionError), open(path, "rb") as file:
            rule = LastingRule(**json.load(file))
            if all(isinstance(value, str) for value in rule) and os.path.samefile(rule.file, path):
                found.append(rule)
    return sorted(found, key=lambda rule: rule.time)


def widen(policy: Policy) -> Policy:
    """Add the project's lasting paths and hosts."""
    scope, network = policy.scope, policy.network
    for rule in of(policy.workspace) if policy.approval.grants else ():
        if rule.rule == PATH and not obstacle(rule, policy):
            scope = scope._replace(allowed=(*scope.allowed, rule.subject))
        elif rule.rule == HOST and not obstacle(rule, policy):
            network = network._replace(allow=(*network.allow, rule.subject))
    return policy._replace(scope=scope, network=network)


def obstacle(rule: LastingRule, policy: Policy) -> str:
    """Why `policy` leaves no room for this rule. Empty if it does."""
    scope, path = policy.scope, rule.subject
    if not policy.approval.grants:
        return f"the policy {policy.name} allows no lasting rules (approval.grants is false)"
    if rule.rule == HOST and policy.network.mode != "allowlist":
        return "the policy has no list of hosts: its network is " + policy.network.mode
    if rule.rule != PATH:
        return ""
    if blocking := scope.hiding(path) or scope.denying(path):
        return f"{short_path(path)} is {scope.access(path)} ({blocking.origin})"
    if locations.inside(locations.home(), path):
        return f"{path} is too wide: it holds your whole home folder"
    if os.path.realpath(path) != path:
        return f"{short_path(path)} leads through a symlink"
    if not any(locations.overlaps(root, scope.workspace) for root in scope.allowed):
        return f"the policy {policy.name} keeps even the workspace read-only"
    return ""


def _folder(main_folder: str) -> str:
    return f"{locations.config_dir()}/allowed" + (
        f"/{locations.workspace_key(main_folder)}" if main_folder else ""
    )

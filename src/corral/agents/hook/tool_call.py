"""Admit a call of a tool other than the shell, and keep what it is about to change."""

import os

from corral import gate, judge
from corral.agents.clients import CLIENTS
from corral.agents.hook import codex, paths, tools
from corral.agents.hook.call import Call, Settings, started_in
from corral.agents.hook.events import Event
from corral.agents.hook.paths import Access
from corral.base import locations
from corral.base.confinement import confinement
from corral.model.calls import ToolCall
from corral.model.effects import Effect, Verdict
from corral.model.policy import Policy
from corral.model.scope import PathRule


def admit(call: Call) -> None:
    event, scope = call.event, call.policy.scope
    touched = [access for access in tools.accesses(event) if not _is_agents_own(call, access)]
    text = tools.describe_call(event, touched, scope.workspace)
    if confinement():  # the guard judges the tool's files, which leaves the call itself
        _admit_effects(call, text, [tools.call_effect(event, touched)])
    elif not codex.was_admitted(event, touched):
        found = tools.effects(event, touched, scope, offline=call.policy.network.mode != "host")
        if call.settings.prefix and paths.is_known(event):
            found += filter(None, (_wrong_tmp(access, call.policy) for access in touched))
        _keep(call, event.tool, touched, _admit_effects(call, text, found), text)


def report_to_guard(event: Event, settings: Settings) -> None:
    """Under `corral claude`. The guard judges the tool's files as they are opened."""
    touched, project = tools.accesses(event), os.path.realpath(started_in(event, settings.agent))
    text, effect = tools.describe_call(event, touched, project), tools.call_effect(event, touched)
    title = f"{event.tool} {tools.changed_paths(touched, project)}".rstrip()
    gate.admit_by_guard(
        ToolCall(event.tool, text, effect.risk, effect.rule, effect.reason, "", event.conversation, title)
    )


def keep_patched(call: Call, command: str, admission: gate.Admission, verdict: Verdict) -> None:
    """Keep the files that an admitted shell command changes through `apply_patch`."""
    touched = tools.patched(verdict)
    _keep(call, "apply_patch", touched, admission, command)
    codex.note_patch(call.event, touched)


def _admit_effects(call: Call, text: str, found: list[Effect]) -> gate.Admission:
    return call.admit(text, call.event.cwd, lambda: judge.effects(found, text, call.policy, sandboxed=False))[
        0
    ]


def _keep(call: Call, tool: str, touched: list[Access], admission: gate.Admission, text: str) -> None:
    """If something cannot be kept, ask."""
    changed = tools.changed_paths(touched, call.policy.workspace)
    if not changed:
        return
    from corral.agents.hook import tool_backup

    if why := tool_backup.keep(call.event, touched, admission.id, f"{tool} {changed}", call.policy):
        reason = f"changes {changed}, which cannot be undone: {why}"
        _admit_effects(
            call, text, [Effect("tool.no-undo", "overwrite", "destructive", (), reason, tool=tool)]
        )


def _is_agents_own(call: Call, access: Access) -> bool:
    """The client may read its home and write its notes there, and use its commands' /tmp."""
    if call.settings.prefix and locations.inside(access.path, call.policy.scope.tmp):
        return True
    home = CLIENTS[call.settings.agent].home
    folder = home.path
    is_note = any(PathRule(f"{folder}/{note}", "", base=folder).covers(access.path) for note in home.notes)
    is_read = access.how == "read" and locations.inside(access.path, folder)
    return (is_note or is_read) and call.policy.scope.access(access.path) == "outside"


def _wrong_tmp(access: Access, policy: Policy) -> Effect | None:
    """Refuse a tool's path in the host's /tmp, and name the folder that commands see there."""
    path = access.path
    if not policy.scope.in_private_tmp(path):
        return None
    theirs = policy.scope.host_path(path)
    if access.how == "read" and (os.path.lexists(path) or not os.path.lexists(theirs)):
        return None
    from corral.sandbox import launch

    # Under Landlock, commands see the host's /tmp.
    if launch.chosen_backend(policy) == "landlock":
        return None
    reason = "your commands have a /tmp of their own, and this tool would use another"
    hint = f"Give this tool the path {theirs}, which commands see as {path}."
    return Effect("tool.tmp", "call", "read", (), reason, hint, decision="deny")

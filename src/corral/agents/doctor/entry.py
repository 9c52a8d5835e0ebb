"""Faults in corral's own hook entry, in any client."""

import os
from itertools import dropwhile

from corral.agents import workspace
from corral.agents.clients import HOOKS
from corral.agents.doctor.common import Problems
from corral.agents.setup import entries
from corral.agents.setup.layers import Layer, is_this_installation
from corral.agents.setup.settings import Json
from corral.base.errors import CorralError
from corral.base.locations import inside
from corral.base.text import short_path
from corral.model import flags
from corral.model.policy import Options, Policy


def problems(agent: str, layers: list[Layer], policy: Policy) -> Problems:
    again = f"Run `corral init {agent}` again."
    ours = [(layer, *pair) for layer in layers for pair in entries.ours(layer.content, agent)]
    if not ours:
        yield "no settings file has corral's hook", again
    for layer, group, entry in ours:
        words, model = entries.words(entry), entries.handler(agent, Options())
        where = f"corral's hook in {layer.name}"
        if not is_this_installation(words[0], "corral"):
            yield f"{where} starts {words[0]}, which is not this corral", again
        if group.get("matcher", "") not in ("", "*", ".*") or "if" in entry:
            yield f"{where} sees only some tools", again
        if _on_failure(entry) != _on_failure(model):
            yield f"{where} lets a command run if corral fails", again
        limit = "timeoutSec" if "timeoutSec" in model else "timeout"
        if not isinstance(entry.get(limit), int | float) or entry[limit] < model[limit]:
            yield f"{where} may time out while a person is asked", again
        try:
            options = flags.parse(entries.hook_argv(entry)[2:], flags.HOOK_FLAGS).options
            used = workspace.load_policy(agent, options, policy.workspace, policy.workspace).workspace
        except CorralError as error:
            yield f"{where} blocks every call: {error.message}", again
        else:
            if used != policy.workspace and not inside(policy.workspace, used):
                yield f"{where} makes {short_path(used)} writable, and not this project", again
        if policy.scope.access(os.path.realpath(layer.path)) == "allowed":
            yield f"a command can rewrite {layer.name}", "Add it to denied_paths."
        if not HOOKS[agent].flat and (broken := _invalid_hook(layer.content)):
            yield (
                f"{layer.name} has an invalid entry under hooks.{broken}",
                "Mend it: it can void all the others.",
            )


def _on_failure(entry: Json) -> tuple[object, ...]:
    """What the client, and its shell, do if corral fails."""
    after_corral = dropwhile(lambda word: word != "||", entries.words(entry))
    return entry.get("onFailure"), bool(entry.get("async")), *after_corral


def _invalid_hook(content: Json) -> str:
    events = content.get("hooks", {}).items()
    broken = (
        name for name, groups in events if not isinstance(groups, list) or not all(map(_is_group, groups))
    )
    return next(broken, "")


def _is_group(group: object) -> bool:
    match group:
        case {"hooks": [*hooks], **more}:
            return isinstance(more.get("matcher", ""), str) and all(map(_is_hook, hooks))
    return False


def _is_hook(entry: object) -> bool:
    match entry:
        case {"type": str(kind), **more} if kind != "command" or isinstance(more.get("command"), str):
            return isinstance(more.get("timeout", 1), int | float)
    return False

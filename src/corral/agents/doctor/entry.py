"""Faults in corral's own hook entry, in any client."""

import os

from corral.agents.clients import HOOKS
from corral.agents.doctor.layers import Layer, Problems, is_this_installation
from corral.agents.setup import entries
from corral.agents.setup.settings import Json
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
        fails_closed = entry.get("onFailure") == model.get("onFailure") and _fallback(entry) == _fallback(
            model
        )
        if not fails_closed or entry.get("async"):
            yield f"{where} lets a command run if corral fails", again
        limit = "timeoutSec" if "timeoutSec" in model else "timeout"
        if not isinstance(entry.get(limit), int | float) or entry[limit] < model[limit]:
            yield f"{where} may time out while a person is asked", again
        if policy.scope.access(os.path.realpath(layer.path)) == "allowed":
            yield f"a command can rewrite {layer.name}", "Add it to denied_paths."
        if not HOOKS[agent].flat and (broken := _invalid_hook(layer.content)):
            yield (
                f"{layer.name} has an invalid entry under hooks.{broken}",
                "Mend it: it can void all the others.",
            )


def _fallback(entry: Json) -> list[str]:
    """What the shell does if corral fails."""
    words = entries.words(entry)
    return words[words.index("||") :] if "||" in words else []


def _invalid_hook(content: Json) -> str:
    def is_handler(entry: object) -> bool:
        return (
            isinstance(entry, dict)
            and isinstance(entry.get("type"), str)
            and (entry["type"] != "command" or isinstance(entry.get("command"), str))
            and isinstance(entry.get("timeout", 1), int | float)
        )

    def is_group(group: object) -> bool:
        return (
            isinstance(group, dict)
            and isinstance(group.get("matcher", ""), str)
            and isinstance(group.get("hooks"), list)
            and all(map(is_handler, group["hooks"]))
        )

    events = content.get("hooks", {}).items()
    return next(
        (name for name, groups in events if not isinstance(groups, list) or not all(map(is_group, groups))),
        "",
    )

"""Settings that keep the other clients from calling the hook."""

import os
import tomllib

from corral.agents.clients import CLIENTS
from corral.agents.doctor.common import Problems, is_older
from corral.agents.hook import codex
from corral.agents.setup import entries, settings
from corral.agents.setup.layers import Layer, commented, effective, read
from corral.base import locations
from corral.base.errors import CorralError
from corral.base.text import short_path
from corral.model.policy import Policy

_COPILOT_ALSO_READS = (
    *(".github/copilot/settings.json", ".github/copilot/settings.local.json"),
    *(".claude/settings.json", ".claude/settings.local.json"),
)


def of_codex(layers: list[Layer], policy: Policy) -> Problems:
    configs = []
    for path in (f"{os.path.dirname(layer.path)}/config.toml" for layer in layers):
        try:
            configs.append(Layer(path, tomllib.loads(read(path))))
        except tomllib.TOMLDecodeError as error:
            yield f"{short_path(path)}: {error}", "Mend it."
            return
    for feature in ("hooks", "codex_hooks"):
        value, source = effective(configs, "features", feature)
        if value is False:
            yield f"{source} turns hooks off", f"Remove `{feature} = false`."
    trust = effective(configs[:1], "projects", policy.workspace, "trust_level")[0]
    if trust != "trusted" and not entries.ours(layers[0].content, "codex"):
        yield "it ignores a project's hooks until you trust the folder", "Start codex here, and trust it."
    for layer in layers:
        groups = layer.content.get("hooks", {}).get("PreToolUse")
        for group, entry in entries.ours(layer.content, "codex"):
            key = f"{layer.path}:pre_tool_use:{groups.index(group)}:{group['hooks'].index(entry)}"
            trusted, enabled = (
                effective(configs[:1], "hooks", "state", key, k)[0] for k in ("trusted_hash", "enabled")
            )
            if not trusted or enabled is False:
                yield (
                    "it skips a hook until you trust it",
                    "Start codex in this project, and trust corral's hook in /hooks.",
                )


def notes_on_codex(policy: Policy) -> Problems:
    if is_older("codex", codex.SENDS_WORKDIR_SINCE, policy):
        yield (
            "this version does not tell the hook a command's folder, which with --ephemeral is then unknown",
            "Update it to 0.166 or later.",
        )


def of_gemini(layers: list[Layer], policy: Policy) -> Problems:
    enabled, source = effective(layers, "hooksConfig", "enabled")
    if enabled is False:
        yield f"{source} turns hooks off", "Remove hooksConfig.enabled."
    for layer in layers:
        if "corral" in str(effective([layer], "hooksConfig", "disabled")[0]):
            yield f"{layer.name} disables corral's hook", "Take it out of hooksConfig.disabled."
    asks_for_trust = effective(layers[:1], "security", "folderTrust", "enabled")[0] is not False
    if (
        asks_for_trust
        and not entries.ours(layers[0].content, "gemini")
        and not _gemini_trusts(policy.workspace)
    ):
        yield "it ignores a project's hooks until you trust the folder", "Start gemini here, and trust it."


def _gemini_trusts(workspace: str) -> bool:
    try:
        folders = settings.load(f"{CLIENTS['gemini'].home.path}/trustedFolders.json").parse()
    except CorralError:
        return False
    rules = {os.path.dirname(path) if how == "TRUST_PARENT" else path: how for path, how in folders.items()}
    nearest = max((path for path in rules if locations.inside(workspace, path)), key=len, default=None)
    return nearest is not None and rules[nearest] != "DO_NOT_TRUST"


def of_copilot(layers: list[Layer], policy: Policy) -> Problems:
    home, in_project = CLIENTS["copilot"].home.path, not entries.ours(layers[0].content, "copilot")
    shared = [commented(f"{policy.workspace}/{name}") for name in _COPILOT_ALSO_READS]
    ours = [layer for layer in layers if entries.ours(layer.content, "copilot")]
    users = [] if in_project else [commented(f"{home}/settings.json")]
    for layer in (*ours, *shared, *users):
        if layer.content.get("disableAllHooks"):
            yield f"{layer.name} sets disableAllHooks, so the hook never runs", "Remove that setting."
    folders = commented(f"{home}/config.json").content.get("trustedFolders")
    trusted = [folder for folder in folders if isinstance(folder, str)] if isinstance(folders, list) else []
    if in_project and not any(locations.inside(policy.workspace, folder) for folder in trusted):
        yield "it ignores a project's hooks until you trust the folder", "Start copilot here, and trust it."
    for layer in shared:
        if isinstance(layer.content.get("hooks"), dict) and entries.ours(layer.content, "claude"):
            yield (
                f"it also starts Claude Code's hook in {layer.name}, without its `args`, so every call fails",
                "Move that one: `corral init claude --remove`, then `corral init claude --user`.",
            )

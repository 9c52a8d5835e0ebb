"""`corral init AGENT`: put corral into a client's settings, and take it out again."""

import difflib
import json
import os
from contextlib import suppress

from corral import policy
from corral.agents import claude, doctor, workspace
from corral.agents.clients import CLIENTS, HOOKS
from corral.agents.setup import entries, ignore, layers, settings
from corral.agents.setup.settings import Json, Settings
from corral.base import locations
from corral.base.errors import CorralError, UsageError
from corral.base.text import printable, short_path
from corral.model import flags
from corral.model.policy import Options
from corral.policy.workspace import current_folder, find

_BACKUP_FORMAT = 1
_SANDBOX_IS_OFF = (
    "Claude Code's own sandbox is off until you run this with --remove: corral's takes its place.\n"
    "  Its limits on hosts and paths no longer apply. Set them in corral.yaml, under `network` and `scope`."
)


def init(agent: str, options: Options, *, user: bool, remove: bool) -> None:
    if agent not in HOOKS:
        whole = f"Run it whole instead: corral {agent}" if agent in CLIENTS else ""
        raise UsageError(f"corral has no hook for {agent}", whole or f"It has one for {', '.join(HOOKS)}.")
    options = flags.with_absolute_paths(options)
    if user:
        path = f"{CLIENTS[agent].home.path}/{HOOKS[agent].user_file}"
    else:
        options = _for_project(agent, options)
        path = f"{options.workspace}/{HOOKS[agent].project_file}"
    if not HOOKS[agent].tried:
        _print_snippet(agent, options, path, remove)
    elif remove:
        _remove(agent, settings.load(path))
    else:
        _add(agent, options, settings.load(path), user=user)


def _for_project(agent: str, options: Options) -> Options:
    place = find(options.workspace, current_folder())
    if not place.usable:
        raise CorralError(
            f"{short_path(place.path)} is no workspace",
            f"cd into a project, or set all of yours up: corral init {agent} --user",
        )
    if layers.has_corral(agent, f"{place.path}/{HOOKS[agent].project_file}"):
        return options._replace(workspace=place.path)
    return workspace.moved(options, place.path, layers.settings_root(agent, place.path))


def _add(agent: str, options: Options, old: Settings, *, user: bool) -> None:
    # A broken policy would block every tool call, so report it now.
    loaded = policy.load(options)
    title, content = CLIENTS[agent].title, _with_corral(agent, options, old)
    has_sandbox = agent == "claude" and _turn_sandbox_off(content, old.path, loaded.workspace)
    if content == old.parse():
        _tell(f"{title} is set up already, in {short_path(old.path)}.")
    else:
        if not entries.ours(old.parse(), agent) or _original(old.path) is None:
            _back_up(old)
        _change(old, old.with_content(content))
        _tell(f"{title} goes through corral from its next start. `corral doctor` proves it.")
        if theirs := _own_prefix(old.parse()):
            _tell(f"Your shell prefix, {theirs}, is replaced until you run this with --remove.")
    if has_sandbox:
        _tell(_SANDBOX_IS_OFF)
    if not user and ignore.state(old.path, loaded.scope) == "untracked":
        _tell(
            f"The file holds this machine's paths, so {short_path(ignore.add(old.path))} keeps it out of git."
        )
    for problem in (*doctor.problems(agent, loaded), *doctor.notes(agent, loaded)):
        _tell(f"Note: {problem.text}\n  {problem.fix}")


def _with_corral(agent: str, options: Options, old: Settings) -> Json:
    content, event, group = old.parse(), HOOKS[agent].event, entries.list_item(agent, options)
    if HOOKS[agent].flat:
        content.setdefault("version", 1)
    if [holder for holder, _ in entries.ours(content, agent)] != [group]:
        _drop_hook(content, agent)
        entries.add_hook(content, old, event, group)
    if variables := entries.variables(agent, options):
        content.setdefault("env", {}).update(variables)
    return content


def _turn_sandbox_off(content: Json, path: str, project: str) -> bool:
    """corral's sandbox cannot start inside Claude Code's. Returns whether that one was on."""
    paths = layers.files("claude", project)
    overridden = [layers.commented(each) for each in paths[: paths.index(path) + 1]]
    if not layers.effective(overridden, "sandbox", "enabled")[0]:
        return False
    entries.turn_sandbox_off(content)
    return True


def _drop_hook(content: Json, agent: str) -> None:
    for group, entry in entries.ours(content, agent):
        if group is not entry:
            group["hooks"].remove(entry)
        if not group.get("hooks"):
            content["hooks"][HOOKS[agent].event].remove(group)


def _own_prefix(content: Json) -> str:
    prefix = str(content.get("env", {}).get(claude.PREFIX_VARIABLE, ""))
    return "" if claude.is_our_prefix(prefix) else prefix


def _remove(agent: str, old: Settings) -> None:
    original = _original(old.path) or Settings(old.path, None)
    content = _without_corral(agent, old.parse(), original.parse())
    if content == old.parse():
        _tell(f"corral is not in {short_path(old.path)}.")
        return
    # Restore the original bytes, unless the file has had other changes since.
    new = original if content == original.parse() else old.with_content(content)
    _change(old, new)
    ignore.remove(old.path)
    with suppress(OSError):
        os.unlink(_backup_path(old.path))
    if new.text is None:
        _remove_empty_folders(old.path, HOOKS[agent].project_file.count("/"))
    _tell(f"{CLIENTS[agent].title} no longer goes through corral, from its next start.")


def _remove_empty_folders(path: str, levels: int) -> None:
    with suppress(OSError):
        for _ in range(levels):
            path = os.path.dirname(path)
            os.rmdir(path)


def _without_corral(agent: str, content: Json, original: Json) -> Json:
    event, env = HOOKS[agent].event, content.get("env", {})
    if entries.ours(content, agent):
        _drop_hook(content, agent)
        _drop_if_made_empty(content["hooks"], event, original.get("hooks", {}))
        _drop_if_made_empty(content, "hooks", original)
        if content == {"version": 1} != original:
            content = {}
    if claude.is_our_prefix(str(env.get(claude.PREFIX_VARIABLE, ""))):
        env.pop(claude.OPTIONS_VARIABLE, None)
        if _own_prefix(original):
            env[claude.PREFIX_VARIABLE] = _own_prefix(original)
        else:
            del env[claude.PREFIX_VARIABLE]
        _drop_if_made_empty(content, "env", original)
        _restore_sandbox(content, original)
    return content


def _restore_sandbox(content: Json, original: Json) -> None:
    match content.get("sandbox"), original.get("sandbox"):
        case {"enabled": False}, {"enabled": before}:
            content["sandbox"]["enabled"] = before
        case {"enabled": False}, _:
            del content["sandbox"]["enabled"]
            _drop_if_made_empty(content, "sandbox", original)


def _drop_if_made_empty(content: Json, key: str, original: Json) -> None:
    if not content[key] and original.get(key) != content[key]:
        del content[key]


def _backup_path(path: str) -> str:
    return f"{locations.state_folder('setups')}/{locations.sha256(path)[:32]}.json"


def _back_up(old: Settings) -> None:
    backup = {"version": _BACKUP_FORMAT, "path": old.path, "text": old.text}
    locations.write_whole(_backup_path(old.path), json.dumps(backup).encode())


def _original(path: str) -> Settings | None:
    """The file as it was before corral was put in."""
    try:
        with open(_backup_path(path), "rb") as file:
            backup = json.load(file)
        return Settings(path, backup["text"]) if backup["version"] == _BACKUP_FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _change(old: Settings, new: Settings) -> None:
    new.save()
    name = short_path(old.path)
    before, after = ((file.text or "").lstrip("\ufeff").expandtabs(4).splitlines() for file in (old, new))
    # No context: the lines around may hold the user's keys.
    _tell("\n".join(difflib.unified_diff(before, after, name, name, n=0, lineterm="")) + "\n")


def _print_snippet(agent: str, options: Options, path: str, remove: bool) -> None:
    title, hook = CLIENTS[agent].title, HOOKS[agent]
    if remove:
        raise UsageError(
            f"corral does not edit {title}'s settings", f"Take its hook out of {short_path(path)}."
        )
    _tell(f"This follows {title}'s documentation, and was not tried. Merge it into {short_path(path)}:")
    _tell(json.dumps({"version": 1, "hooks": {hook.event: [entries.list_item(agent, options)]}}, indent=2))


def _tell(text: str) -> None:
    print(printable(text, keep_lines=True))

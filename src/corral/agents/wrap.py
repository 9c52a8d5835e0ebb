"""`corral claude`, `corral bash`: a whole agent or shell inside one sandbox and guard."""

import json
import os
import sys
from contextlib import suppress

from corral import runner
from corral.agents.clients import CLIENTS, Client, Home
from corral.agents.homes import PrivateHome
from corral.agents.setup import entries, layers, settings
from corral.agents.setup.settings import Settings
from corral.base import locations
from corral.base.confinement import confinement
from corral.base.locations import inside
from corral.base.text import say
from corral.model.policy import Policy
from corral.model.scope import SYSTEM, PathRule, Scope
from corral.runner import Request

_SHELLS = ("bash", "sh", "dash", "zsh", "ksh", "fish")
_SHELL_OPTIONS_WITH_VALUE = ("-o", "+o", "-O", "+O", "--rcfile", "--init-file")


def run(request: Request, policy: Policy) -> int:
    """Run a program. An agent or an interactive shell has each of its commands judged separately."""
    name = os.path.basename(request.argv[0])
    client = CLIENTS.get(name)
    if client and client.wraps and not confinement():
        return _run_agent(name, client, request._replace(wrapped=True), policy)
    if name in _SHELLS and _reads_commands(request.argv[1:]):
        return runner.run(request._replace(wrapped=True), policy)
    return runner.run(request, policy)


def _reads_commands(args: tuple[str, ...]) -> bool:
    """Whether a shell is given no script, neither as a file nor with -c."""
    return all(
        arg.startswith(("-", "+")) or before in _SHELL_OPTIONS_WITH_VALUE
        for before, arg in zip(("", *args), args, strict=False)
    )


def _run_agent(name: str, client: Client, request: Request, policy: Policy) -> int:
    origin, scope = f"corral {name}", policy.scope
    denied = tuple(
        PathRule(f"{scope.workspace}/{path}", origin, base=scope.workspace) for path in client.denied
    )
    scope = scope._replace(allowed_env=scope.allowed_env + client.keys, denied=scope.denied + denied)
    env = dict(client.env) | dict(request.env)
    if name != "claude":
        # Only Claude Code says to which conversation an edit belongs. Any other has one for its whole run.
        env["CORRAL_CONVERSATION"] = request.conversation or os.urandom(4).hex()
        request = request._replace(conversation=env["CORRAL_CONVERSATION"])
    program, *args = request.argv
    # The log and the timeline name it as the person typed it.
    request = request._replace(argv=(program, *client.args, *args), script=request.text)
    if not client.home.variable:
        return runner.run(
            request._replace(env=env), policy._replace(scope=_with_real_home(scope, client.home))
        )

    home, homes = PrivateHome(name, client.home, policy.workspace), locations.agent_homes_dir()
    home.fill()
    if name == "claude":
        request = request._replace(argv=(program, *_with_claudes_settings(args, home, policy)))
        scope = _with_corral_in_view(scope)
        if any(word.partition("=")[0] in ("-w", "--worktree") for word in args):
            say("the workspace is this whole checkout; to confine an agent to a worktree, start corral there")
    others = tuple(
        PathRule(f"{homes}/{other}", origin, base=f"{homes}/{other}") for other in CLIENTS if other != name
    )
    scope = scope._replace(hidden=tuple(rule for rule in scope.hidden if rule.pattern != homes) + others)
    env[client.home.variable] = home.path
    try:
        return runner.run(request._replace(env=env), policy._replace(scope=scope.with_scratch(home.path)))
    finally:
        home.copy_back()


def _with_claudes_settings(args: list[str], home: PrivateHome, policy: Policy) -> list[str]:
    """Turn off its own sandbox, which cannot start in corral's, and have it report its tool calls."""
    theirs, rest = _take_option("--settings", args)
    # The client heeds only one --settings: a file, or JSON.
    if theirs and not theirs.lstrip().startswith("{"):
        file = settings.load(theirs)
        if file.text is None:
            raise file.error("there is no such file")
    else:
        file = Settings("--settings", theirs)
    content = file.parse()
    entries.turn_sandbox_off(content)
    is_set_up = any(layers.has_corral("claude", path) for path in layers.files("claude", policy.workspace))
    if not is_set_up and not entries.ours(content, "claude"):
        entries.add_hook(content, file, "PreToolUse", entries.reporting_hook())
    # In a file, since the person's settings may hold keys.
    text = json.dumps(content)
    return ["--settings", home.add(f"corral-{locations.sha256(text)[:12]}.json", text.encode()), *rest]


def _with_corral_in_view(scope: Scope) -> Scope:
    """The client starts corral's hook inside the sandbox."""
    if scope.visible == "all":
        return scope
    parts = (sys.prefix, sys.base_prefix, locations.PACKAGE, os.path.dirname(locations.launcher()))
    missing = {path for path in map(os.path.realpath, parts) if not any(inside(path, top) for top in SYSTEM)}
    return scope._replace(readable=(*scope.readable, *sorted(missing)))


def _take_option(name: str, args: list[str]) -> tuple[str, list[str]]:
    """An option's last value, and the other arguments."""
    value, rest, words = "", [], iter(args)
    for word in words:
        if word == "--":
            rest += [word, *words]
        elif word.partition("=")[0] == name:
            value = word.partition("=")[2] or next(words, "")
        else:
            rest.append(word)
    return value, rest


def _with_real_home(scope: Scope, home: Home) -> Scope:
    """The agent's real home: read-only except for its caches, and with its login readable."""
    logins = [f"{home.path}/{login}" for login in home.logins]
    scope = scope._replace(
        hidden=tuple(rule for rule in scope.hidden if rule.fixed or rule.pattern not in logins)
    )
    for cache in (f"{home.path}/{name}" for name in home.caches):
        with suppress(OSError):
            _ensure(cache)
            scope = scope.with_scratch(os.path.realpath(cache))
    return scope


def _ensure(path: str) -> None:
    """Create a cache, since a missing path cannot be mounted."""
    is_file = path.endswith(".json")
    os.makedirs(os.path.dirname(path) if is_file else path, exist_ok=True)
    if is_file and not os.path.exists(path):
        locations.write_whole(path, b"{}")

"""Settings: those that a command stores, and those given to one git command."""

from collections.abc import Iterator

from corral.git.config import canonical, is_command, is_safe
from corral.git.subcommands import READING
from corral.model.effects import Effect, known, shown
from corral.rules.files import acting
from corral.rules.git import refs
from corral.rules.git.command import COMMAND_VARIABLES, Command
from corral.rules.options import Spec, parse

_CONFIG = (
    "--global --system --local --worktree -f|--file= --blob= -t|--type= --default= --comment= --value= --url="
    " --get --get-all --get-regexp --get-urlmatch --get-color --get-colorbool -l|--list -e|--edit --add"
    " --replace-all --unset --unset-all --rename-section --remove-section"
)
_ACTIONS = ("get", "list", "set", "unset", "edit", "rename-section", "remove-section")


def given(git: Command) -> Iterator[Effect]:
    """A program that -c or a variable names runs now, under the sandbox, and is judged like any other."""
    for key, value in git.given_settings():
        if is_command(key):
            yield from git.running(value.removeprefix("!"))
    for name in git.call.own_variables:
        if name in COMMAND_VARIABLES:
            yield from git.running(git.call.env[name])
    for word in git.args:
        if word.startswith("ext::") and (git.name not in READING or git.name in ("ls-remote", "archive")):
            yield git.effect("git.ext-transport", [word])


def config(git: Command) -> Iterator[Effect]:
    args = git.args
    action = args[0] if args and args[0] in _ACTIONS else ""
    parsed = parse(args[bool(action) :], Spec(_CONFIG, permute=False))
    reads = any(flag.names[-1].startswith(("--get", "--list")) for flag in parsed.flags)
    removes = action in ("unset", "remove-section") or parsed.has(
        "--unset", "--unset-all", "--remove-section"
    )
    opaque = action in ("edit", "rename-section") or parsed.has("-e", "--rename-section")
    key, value = [*parsed.operands, "", ""][:2]
    if action in ("get", "list") or reads or not (removes or opaque or len(parsed.operands) > 1):
        return
    file = parsed.value("-f")
    if parsed.has("--global"):
        file = git.call.env.get("GIT_CONFIG_GLOBAL") or f"{git.call.env.get('HOME', '/root')}/.gitconfig"
    elif parsed.has("--system"):
        file = "/etc/gitconfig"
    if not removes and not opaque:
        git.earlier.settings.append((canonical(key), value))
    if file and "/.git/" not in (git.call.target(file, follow=True).path or ""):
        yield from acting(git.call, "files.write", [file], follow=True)
    elif opaque and not (
        key.startswith(("branch.", "remote.")) and key.partition(".")[0] == value.partition(".")[0]
    ):
        yield from _unsafe(git, key or "any setting")
    elif not removes and not opaque:
        yield from _storing(git, canonical(key), value)


def remote(git: Command) -> Iterator[Effect]:
    parsed = git.parse("-t|--track= -m|--master= --mirror=? --push")
    action, name, url = [*parsed.operands, "", "", ""][:3]
    if action in ("remove", "rm") and name:
        yield from refs.remote_removal(git, name)
    if action in ("add", "set-url") and url:
        git.earlier.settings.append((f"remote.{name}.url", url))
        yield from _storing(git, f"remote.{name}.url", url)
    if action == "add" and parsed.has("--mirror") and parsed.value("--mirror") != "fetch":
        git.earlier.settings.append((f"remote.{name}.mirror", "true"))
        yield from _storing(git, f"remote.{name}.mirror", "true")


def _storing(git: Command, key: str, value: str) -> Iterator[Effect]:
    if not is_safe(key, value):
        yield from (effect._replace(definite=known(key + value)) for effect in _unsafe(git, key))


def _unsafe(git: Command, key: str) -> Iterator[Effect]:
    world = git.world
    # The guard fails the write itself, so that an installer which tries one can go on without it.
    if world.live or git.in_scratch():
        return
    # An approval never widens the sandbox, so there it would be pointless to ask.
    held = (
        world.sandboxed
        and not git.call.remote
        and world.scope.denying(f"{world.scope.workspace}/.git/config")
    )
    reason = f"stores {shown(key)}, which is not among the settings known to be safe for a later git"
    yield git.effect("git.config", [key], decision="deny" if held else "ask", reason=reason)

"""A command must not answer its own questions, loosen its own policy or reach corral's state."""

import os
from collections.abc import Iterator

from corral import rules
from corral.base import locations
from corral.model.effects import Effect, Target, known, shown
from corral.model.flags import RUN_FLAGS
from corral.rules import options
from corral.rules.call import Call
from corral.rules.options import Parsed, Spec

_VALUED = " ".join(f"{name}=" for name, flag in RUN_FLAGS.items() if flag.value)
_RUN = Spec(_VALUED, abbreviate=False, permute=False)

# Each subcommand's rule. An empty one passes.
SUBCOMMANDS = {
    **dict.fromkeys(("check", "log", "pending", "doctor", "timeline", "changes"), ""),
    **dict.fromkeys(("approve", "reject", "serve", "keygen", "grants"), "corral.approve"),
    **dict.fromkeys(("stop", "resume"), "corral.stop"),
    **dict.fromkeys(("undo", "rewind", "trash", "hook", "mcp"), "corral.state"),
    "init": "corral.setup",
    "policy": "corral.loosen",
}
# The forms of the others that only show something, by the word after the subcommand.
_SHOWING = {"policy": ("", "show", "validate", "suggest"), "trash": ("", "list"), "grants": ("",)}
# They choose the workspace, the policy and the log.
_VARIABLES = ("CORRAL_WORKSPACE", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "HOME")
_ONLY_PRINT = ("echo", "printf", "test", "[", ":")


def effects(call: Call) -> Iterator[Effect]:
    if call.name == "corral-shell" or call.args[:1] == ("--as-shell",):
        yield from _loosening(call, options.parse(()))
        scripts = [word for word in call.args if not word.startswith("-")]
        yield from (
            rules.of_text(scripts[0], call) if scripts else rules.of_call(call._replace(argv=("bash",)))
        )
        return
    parsed = options.parse(call.args, _RUN)
    if parsed.has("--help", "-h", "--version"):
        return
    first = parsed.operands[0] if parsed.operands and parsed.dashes is None and not parsed.has("-c") else ""
    if first == "run":
        yield from _loosening(call, parsed)
        yield from _nested_run(call, options.parse(parsed.operands[1:], _RUN))
    elif first in SUBCOMMANDS:
        yield from _subcommand(call, first, parsed.operands[1:])
    elif not known(first):
        yield call.effect("corral.approve", reason="runs a part of corral that cannot be told beforehand")
    else:
        yield from _nested_run(call, parsed)


def _subcommand(call: Call, name: str, args: tuple[str, ...]) -> Iterator[Effect]:
    parsed = options.parse(args, Spec(f"{_RUN.options} --note= --key= --agent=", abbreviate=False))
    word = parsed.operands[0] if parsed.operands else ""
    shows = word in _SHOWING.get(name, ()) and not parsed.has("--revoke")
    # An agent that runs under corral starts its own hooks and MCP servers.
    started_by_agent = name in ("hook", "mcp") and call.world.live
    previews = name in ("undo", "rewind") and parsed.has("-n", "--dry-run")
    shows |= (name, *args) in (("policy", "allow", "--list"), ("policy", "allow", "--list", "--json"))
    if SUBCOMMANDS[name] and not (
        shows or previews or started_by_agent or args[:1] in (("--help",), ("-h",))
    ):
        yield call.effect(SUBCOMMANDS[name])


def _nested_run(call: Call, parsed: Parsed) -> Iterator[Effect]:
    yield from _loosening(call, parsed)
    script = parsed.value("-c")
    if script is not None and not parsed.operands:
        yield from rules.of_text(script, call)
    elif script is not None:
        yield from rules.of_call(call._replace(argv=("bash", "-c", script, *parsed.operands)))
    elif parsed.operands:
        yield from rules.of_call(call._replace(argv=parsed.operands))


def _loosening(call: Call, parsed: Parsed) -> Iterator[Effect]:
    if call.world.live and call.world.sandboxed:
        # Whatever an inner corral is told, it stays inside this sandbox and under this guard.
        return
    wider = [name for name in ("--allow", "--policy") if parsed.has(name)]
    wider += [
        name for name in _VARIABLES if call.env.get(name) != call.world.env.get(name) and not call.remote
    ]
    if parsed.value("--network") not in (None, "none"):
        wider.append("--network")
    if parsed.value("--profile") not in (None, "strict", "readonly"):
        wider.append("--profile")
    if any(
        call.target(word, True).path != call.world.scope.workspace for word in parsed.values("--workspace")
    ):
        wider.append("--workspace")
    if wider:
        yield call.effect("corral.loosen", map(Target, wider))


def state_arguments(call: Call) -> Iterator[Effect]:
    """Any program, known or not, that is pointed at the log, the keys, the queue or the trash."""
    if call.name in _ONLY_PRINT or call.world.live:
        return
    named = [word for word in call.args if "corral" in word and "\n" not in word]
    for word in (*named, "."):
        # The path may be an option's value, or part of a URI.
        spelled = word.rpartition("=")[2].removeprefix("file:")
        if spelled.startswith("~/"):
            spelled = os.path.expanduser(spelled)
        target = call.target(spelled, True)
        path = target.path or target.pattern or "/"
        if locations.inside(path, locations.state_dir()) and not locations.inside(path, call.world.scope.tmp):
            yield call.effect("corral.state", [Target(shown(word))])
            return

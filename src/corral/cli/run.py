"""`corral [OPTIONS] PROGRAM ARG...` and `corral -c SCRIPT`."""

import os
import sys

from corral import policy, runner
from corral.base import diagnostics
from corral.base.confinement import confinement
from corral.base.errors import CorralError, Refused, UsageError
from corral.base.text import printable
from corral.model.flags import REFUSAL_FD_VARIABLE, Parsed, can_tighten
from corral.policy.workspace import current_folder
from corral.shell import agent_scripts

_USAGE = "Usage: corral [OPTIONS] [--] PROGRAM [ARG...], or corral [OPTIONS] -c SCRIPT. See corral --help."


def main(parsed: Parsed) -> int:
    script, words = parsed.given.get("-c"), tuple(parsed.rest)
    if script is None and not words:
        raise UsageError("no command to run", _USAGE)
    if sys.platform != "linux":
        raise CorralError(
            f"running a command needs Linux, and this is {sys.platform}",
            "Use corral in a Linux container or virtual machine. `corral check` works here.",
        )
    if can_tighten(parsed.options) and confinement():
        raise CorralError(
            "a sandbox cannot change its policy from inside", "Give these options to the outer corral."
        )
    if "-v" in parsed.given:
        diagnostics.enable()
    env = runner.original_environment()
    refusal_fd = env.pop(REFUSAL_FD_VARIABLE, "")
    request = runner.Request(
        argv=words if script is None else ("bash", "-c", "--", script, *words),
        # With arguments, the judge needs the whole bash command to know the script's $1.
        script=None if words else script,
        cwd=current_folder(),
        env=env,
        reason=parsed.given.get("--reason", ""),
        conversation=agent_scripts.conversation_in(env),
        timeout=parsed.timeout,
        dry_run="--dry-run" in parsed.given,
    )
    loaded = policy.load(parsed.options, request.cwd)
    try:
        if script is not None:
            return runner.run(request, loaded)
        from corral.agents import wrap

        return wrap.run(request, loaded)
    except Refused as refusal:
        if refusal_fd.isdecimal():
            os.write(int(refusal_fd), f"{printable(refusal.summary)}\n".encode())
        raise

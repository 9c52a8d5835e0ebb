"""`corral doctor`"""

import tempfile
from collections.abc import Iterator

import click

from corral import guard, policy, sandbox
from corral.agents import doctor as agents
from corral.base import locations
from corral.base.confinement import confinement
from corral.base.errors import FAILED, CorralError
from corral.base.text import printable, short_path
from corral.cli.options import policy_options
from corral.guard.intercept import support
from corral.model.policy import Options, Policy
from corral.sandbox.diagnose import health, remedies
from corral.sandbox.diagnose.health import Report

_COLOURS = {"ok": "green", "note": "yellow", "fail": "red"}
_IF_MISSING = {
    "bash": Report("fail", "bash is missing, so no command line can run"),
    "git": Report("note", "git is missing, so more deletions are asked about"),
}


@click.command("doctor")
@policy_options
def doctor_command(options: Options) -> int:
    """Check the policy, the sandbox, the guard and the agents' set-up, and say how to mend them."""
    sandbox.require_linux()
    failed = False
    for level, text, fix in _reports(options):
        failed |= level == "fail"
        click.echo(f"{click.style(level.ljust(4), fg=_COLOURS[level])}  {_indented(text)}")
        if fix:
            click.echo(f"      {_indented(fix)}")
    return FAILED if failed else 0


def _indented(text: str) -> str:
    return printable(text, keep_lines=True).replace("\n", "\n      ")


def _reports(options: Options) -> Iterator[Report]:
    if confinement():
        yield Report("note", "this is inside corral's sandbox", "Run `corral doctor` outside it.")
        return
    try:
        loaded = policy.load(options)
        yield Report("ok", f"policy: {loaded.name}, for {short_path(loaded.workspace)}")
        yield from (Report("note", warning) for warning in loaded.warnings)
        yield _state()
    except CorralError as error:
        yield Report("fail", error.message, error.hint)
        return
    yield from _programs(loaded)
    about_guard = _guard(loaded)
    yield from health.reports(
        loaded,
        guarded=about_guard.level == "ok",
        watch=lambda job: guard.for_dry_run(job) if about_guard.level == "ok" else None,
        landlock_obstacle=support.obstacle_under_landlock(),
    )
    yield about_guard
    yield from agents.checks(loaded)


def _state() -> Report:
    folder = locations.state_folder()
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise CorralError(
            f"cannot write to {folder}: {error.strerror}",
            "Make that folder writable, or point XDG_STATE_HOME at one that is.",
        ) from None
    return Report("ok", f"log and trash: {short_path(folder)}")


def _programs(loaded: Policy) -> Iterator[Report]:
    for name, missing in _IF_MISSING.items():
        try:
            loaded.scope.trusted_program(name)
        except CorralError:
            yield missing._replace(fix=remedies.install(name))


def _guard(loaded: Policy) -> Report:
    loss = "what scripts delete is neither asked about nor kept"
    if loaded.guard == "off":
        return Report("note", f"the policy turns the guard off: {loss}")
    if why := guard.obstacle():
        return Report("fail" if loaded.guard == "required" else "note", f"no guard ({why}): {loss}")
    return Report("ok", "guard: seccomp")

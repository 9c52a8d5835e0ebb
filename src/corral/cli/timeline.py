"""`corral timeline`, `corral changes` and `corral rewind`."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import chain, takewhile
from typing import Any

import click

from corral.base import text
from corral.base.errors import CorralError, UsageError
from corral.base.text import printable, short_path
from corral.cli.log import parse_time
from corral.cli.options import policy_options
from corral.cli.undo import absolute, load, report_on, with_progress
from corral.model.policy import Options, Policy
from corral.store.audit.mask import mask
from corral.timeline import diffs, history, review
from corral.timeline.history import Step
from corral.timeline.rewinding import report, rewind
from corral.timeline.rewinding.plan import Wish
from corral.timeline.rewinding.report import Report
from corral.timeline.rewinding.rewind import Range, Rewind

_COLOURS: dict[str, dict[str, Any]] = {
    "! ": {"fg": "yellow", "bold": True},
    "# ": {"dim": True},
    "diff ": {"bold": True},
    "+++ ": {"bold": True},
    "--- ": {"bold": True},
    "@@": {"fg": "cyan"},
    "+": {"fg": "green"},
    "-": {"fg": "red"},
    "created ": {"fg": "green"},
    "deleted  ": {"fg": "red"},
}
_RANGE = """\b
RANGE is one of these; without any, it is the last foreground step:
  ID                        that step and all later ones
  --since TIME              30m, 2h, 7d, 2026-03-01 or 2026-03-01T14:00
  --conversation ID|last    the steps of one conversation
"""


def _moment(context: click.Context, parameter: click.Parameter, value: str | None) -> float | None:
    parsed = parse_time(context, parameter, value)
    return datetime.fromisoformat(parsed).timestamp() if parsed else None


def _range_options(command: Callable[..., Any]) -> Callable[..., Any]:
    since = click.option("--since", metavar="TIME", callback=_moment, help="The steps from this time on.")
    return since(
        click.option("--conversation", metavar="ID", help="One conversation's steps, or `last`.")(command)
    )


class _WithPaths(click.Command):
    """Words after `--` are paths, even if they look like ids."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:at])
        ctx.params["paths"] = tuple(args[at + 1 :])
        return rest


def _steps(loaded: Policy, asked: Range, wish: Wish) -> list[Step]:
    if sum(part not in (None, "") for part in asked) > 1:
        raise UsageError("give one of ID, --since and --conversation")
    return rewind.choose(asked, loaded, wish)


def _paths(words: tuple[str, ...], loaded: Policy, *others: str | None) -> tuple[str, ...]:
    if "" in (*words, *others):
        raise UsageError("an empty word is neither an id nor a path")
    return tuple(absolute(word, loaded.workspace) for word in words)


def _page(lines: Iterator[str]) -> None:
    if sys.stdout.isatty():
        # Without this, less would wait for a key after three lines.
        os.environ.setdefault("LESS", "FRX")
        click.echo_via_pager((line + "\n" for line in lines), color=not os.environ.get("NO_COLOR"))
    else:
        for line in lines:
            click.echo(line)


@click.command("timeline")
@_range_options
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each step.")
@policy_options
def timeline_command(since: float | None, conversation: str | None, as_json: bool, options: Options) -> None:
    """The steps that changed this workspace, newest first."""
    workspace = load(options).workspace
    steps = takewhile(
        lambda step: since is None or step.time >= since, review.listed(workspace, conversation or "")
    )
    if as_json:
        for step in steps:
            click.echo(json.dumps(review.as_json(step)))
    elif newest := next(steps, None):
        _page(line for step in chain([newest], steps) for line in _described(step))
    else:
        click.echo(f"No such step in {printable(short_path(workspace))}.")


def _described(step: Step) -> Iterator[str]:
    summary = step.summary
    notes = [report.ago(step), step.conversation and f"conversation {step.conversation[:8]}"]
    notes += ["" if step.is_foreground else "in the background", "" if step.status == "kept" else step.status]
    details = printable(", ".join(filter(None, notes)))
    yield f"{click.style(step.id, fg='yellow')}  {report.brief(step.command)}  ({details})"
    parts = []
    for what, *names in summary["first"]:
        path, origin = (short_path(name, step.workspace) for name in names)
        parts.append(f"renamed {origin} to {path}" if what == "renamed" else f"{what} {path}")
    parts += [f"{summary['count'] - len(parts):,} more"] if summary["count"] > len(parts) else []
    parts += [f"{text.count(summary['output'], 'path')} of build output"] if summary["output"] else []
    lines = [", ".join(parts), summary["git_changes"] and "git: " + ", ".join(summary["git_changes"][:5])]
    yield from (f"    {printable(line)}" for line in lines if line)
    for label, key in (("not asked", "unasked"), ("cannot be taken back", "outward")):
        for words in summary.get(key, ()):
            yield click.style(f"    ! {label}: {printable(mask(words))}", fg="yellow", bold=True)


@click.command("changes", cls=_WithPaths, epilog=_RANGE)
@click.argument("first", required=False, metavar="[RANGE] [-- PATH...]")
@_range_options
@click.option("--stat", is_flag=True, help="One line for each path.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each path.")
@policy_options
def changes_command(
    first: str | None,
    paths: tuple[str, ...],
    since: float | None,
    conversation: str | None,
    stat: bool,
    as_json: bool,
    options: Options,
) -> int:
    """What some steps changed in all, as a diff. Other people's edits in between are left out.

    Exits 1 if the record of a step is missing.
    """
    loaded = load(options)
    wish = Wish(True, _paths(paths, loaded, first, conversation))
    try:
        steps = _steps(loaded, Range(first or "", since, conversation or ""), wish)
    except rewind.NothingToTakeBack:
        raise CorralError("there are no such changes to show", history.SEE_TIMELINE) from None
    composed = history.compose(steps)
    workspace, found = steps[0].workspace, diffs.review(composed, wish.paths)
    if as_json:
        for change in found.files:
            click.echo(json.dumps(change.to_json(workspace)))
        for gap in found.gaps:
            text.say(f"missing: {printable(gap)}")
    else:
        _page(map(_coloured, (diffs.stat_lines if stat else diffs.unified)(found, workspace)))
    return int(any(not is_output for *_, is_output in composed.gaps))


def _coloured(line: str) -> str:
    style = next((style for start, style in _COLOURS.items() if line.startswith(start)), None)
    return click.style(line, **style) if style else line


@click.command("rewind", cls=_WithPaths, epilog=_RANGE)
@click.argument("first", required=False, metavar="[RANGE] [-- PATH...]")
@_range_options
@click.option("-n", "--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--force", is_flag=True, help="Replace newer work too. It goes to the trash.")
@policy_options
def rewind_command(
    first: str | None,
    paths: tuple[str, ...],
    since: float | None,
    conversation: str | None,
    dry_run: bool,
    yes: bool,
    force: bool,
    options: Options,
) -> int:
    """Take some steps back wholly: edits, new files, renames and commits. Other people's work stays.

    Run it again to go further back. Exits 1 if something could not be put back.
    """
    loaded = load(options)
    wish = Wish(True, _paths(paths, loaded, first, conversation), force)
    asked = Range(first or "", since, conversation or "")
    doing = Rewind(_steps(loaded, asked, wish), wish, loaded)
    start = f"{doing.first.id}, {report.ago(doing.first)}: {report.brief(doing.first.command)}"
    what = start if len(doing.steps) == 1 else f"{len(doing.steps):,} steps, from {start}"
    plan = Report(doing.rehearse(), doing.workspace, whole=dry_run) if dry_run or not yes else None
    is_interrupted = any(step.status == "interrupted" for step in doing.steps)
    if asked != Range() and not is_interrupted and (plan.is_empty if plan else not any(doing.rehearse())):
        why = "\n".join(["everything is already as it was", *report.cannot_take_back(doing.outward)])
        raise CorralError(f"nothing to rewind: {why}")
    if plan:
        click.echo("\n".join([f"Would rewind {what}", *plan.text(), *report.cannot_take_back(doing.outward)]))
        if dry_run or doing.is_blocked:
            return plan.exit_code
        if not _confirmed():
            click.echo("Nothing was changed.")
            return 1
    else:
        click.echo(f"Rewinding {what}")
    done = Report(with_progress(doing.run()), doing.workspace)
    if plan and done.text() == plan.text():
        click.echo("Done.")
    else:
        click.echo("\n".join([*done.text(), *report.cannot_take_back(doing.outward)]))
    return report_on(doing, done)


def _confirmed() -> bool:
    try:
        return click.confirm("Rewind?")
    except click.Abort:
        if sys.stdin.isatty():
            raise
        click.echo()
        raise CorralError(
            "nothing was changed, since nobody answered", "--yes rewinds without asking."
        ) from None

"""`corral undo` and `corral trash`."""

import json
import os
import time
from collections.abc import Iterator

import click

from corral import policy
from corral.base import text
from corral.base.confinement import confinement
from corral.base.errors import CorralError, UsageError
from corral.base.locations import inside, state_folder
from corral.base.text import printable, short_path
from corral.cli.options import policy_options
from corral.model.policy import Options, Policy
from corral.store.audit.append import Log
from corral.store.audit.mask import mask
from corral.timeline import changes, history
from corral.timeline.changes import Change
from corral.timeline.history import Step
from corral.timeline.rewinding import rewind
from corral.timeline.rewinding.plan import Line, Wish
from corral.timeline.rewinding.report import Report, ago, brief, cannot_take_back
from corral.timeline.rewinding.rewind import Rewind
from corral.timeline.trash import eviction, layout

_LINES_PER_PROGRESS = 500
_PAST = {"truncate": "overwritten", "edit": "edited", "attributes": "mode set"}


@click.command("undo")
@click.argument("words", nargs=-1, metavar="[ID] [PATH...]")
@click.option("-n", "--dry-run", is_flag=True, help="Show what would be put back, and change nothing.")
@click.option("--force", is_flag=True, help="Replace newer work too. It goes to the trash.")
@policy_options
def undo_command(words: tuple[str, ...], dry_run: bool, force: bool, options: Options) -> int:
    """Put back what the last command that lost something took.

    Run it again to go further back. With an ID from `corral trash`, undo that command; with
    paths, only those. Exits 1 if something could not be put in its place.
    """
    if "" in words:
        raise UsageError("an empty word is neither an id nor a path")
    loaded = load(options)
    step = history.named(words[0]) if words else None
    wish = Wish(
        False, tuple(absolute(word, loaded.workspace) for word in (words[1:] if step else words)), force
    )
    try:
        doing = Rewind([step or rewind.latest(loaded, wish)], wish, loaded)
        first = doing.first
        click.echo(
            f"{'Would undo' if dry_run else 'Undoing'} {first.id}, {ago(first)}: {brief(first.command)}"
        )
        done = Report(
            doing.rehearse() if dry_run else with_progress(doing.run()), doing.workspace, whole=dry_run
        )
    except OSError as error:
        raise _unusable(error) from None
    click.echo("\n".join(done.text() + cannot_take_back(first.summary["outward"])))
    return report_on(doing, done)


def with_progress(lines: Iterator[Line]) -> Iterator[Line]:
    for number, line in enumerate(lines, 1):
        if number % _LINES_PER_PROGRESS == 0 and os.isatty(2):
            click.echo(f"  {number:,} so far\r", nl=False, err=True)
        yield line


def report_on(doing: Rewind, done: Report) -> int:
    """Say what a person can do next. Returns the exit code."""
    if doing.is_blocked:
        click.echo("Nothing was changed.")
    if done.counts["newer"] and not doing.wish.force:
        click.echo(
            f"Newer work stays in place. `corral {doing.word} --force {doing.first.id}`"
            " sends it to the trash instead."
        )
    if doing.first.is_partial and not doing.is_blocked:
        click.echo(f"Its background work stays. `corral {doing.word} {doing.first.id}` includes it.")
    if doing.notice:
        text.say(doing.notice)
    if doing.redo:
        click.echo(f"To reverse this: corral {doing.word} {doing.redo}")
    return done.exit_code


def load(options: Options) -> Policy:
    if confinement():
        raise CorralError(
            "the trash is out of reach inside corral's sandbox", "A person can run this outside it."
        )
    return policy.load(options)


def absolute(word: str, workspace: str) -> str:
    """Symlinks are resolved only on the way to the workspace: in it, a command may have planted one."""
    path = "/"
    for name in os.path.abspath(word).split("/"):
        path = os.path.join(path if inside(path, workspace) else os.path.realpath(path), name)
    return path


def _unusable(error: OSError) -> CorralError:
    return CorralError(
        f"cannot use the trash: {error.strerror}", f"Check the disk, and the permissions of {layout.root()}."
    )


class _TrashCommands(click.Group):
    """`corral trash [OPTIONS] [ID]` is short for `corral trash list`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = args and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if named else ["list", *args])


@click.group("trash", cls=_TrashCommands)
def trash_command() -> None:
    """List what can be undone, or prune it."""


@trash_command.command("list")
@click.argument("entry_id", required=False, metavar="[ID]")
@click.option("--all", "everywhere", is_flag=True, help="Every workspace, not only this one.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@policy_options
def list_command(entry_id: str | None, everywhere: bool, as_json: bool, options: Options) -> None:
    """The commands that lost something, newest first; with an ID, what that one lost. The default."""
    loaded = load(options)
    try:
        if entry_id:
            _show(_entry(entry_id), as_json)
        else:
            _list(loaded, everywhere, as_json)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unusable(error) from None


def _entry(word: str) -> Step:
    step = history.named(word)
    if step is None:
        raise CorralError(f"the trash has no entry {word}", "`corral trash --all` lists them.")
    return step


def _list(loaded: Policy, everywhere: bool, as_json: bool) -> None:
    steps = history.steps(None if everywhere else loaded.workspace)
    steps = (step for step in steps if not step.entry.has("evicted"))
    found = [step for step in steps if step.summary["lost"] or step.header.get("undoes")]
    for step in found:
        if as_json:
            click.echo(json.dumps(_as_json(step)))
            continue
        notes = [ago(step), *([step.status] if step.status != "kept" else [])]
        notes += [f"in {short_path(step.workspace)}"] if everywhere else []
        click.echo(f"{step.id}  {brief(step.command)}  ({printable(', '.join(notes))})")
        click.echo(f"    {printable(_losses(step))}")
    if not as_json:
        held, limits = text.size(eviction.held(layout.entries())), loaded.trash
        where = "" if everywhere else f" in {printable(short_path(loaded.workspace))}"
        click.echo("" if found else f"Nothing to undo{where}.")
        kept_for = text.count(limits.max_age_days, "day")
        click.echo(
            f"The trash holds {held} of at most {text.size(limits.max_size)}, each entry for {kept_for}."
        )


def _losses(step: Step) -> str:
    names, files = [short_path(path, step.workspace) for path in step.summary["names"]], step.summary["files"]
    more = [f"{files - len(names):,} more"] if files > len(names) else []
    return ", ".join(step.summary["git"] + names + more) or "only added files"


def _as_json(step: Step) -> dict[str, object]:
    return {
        "id": step.id,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(step.time)),
        "command": mask(step.command),
        "workspace": step.workspace,
        "state": "undone" if step.status == "rewound" else step.status,
        "files": step.summary["files"],
        "git": step.summary["git"],
        "size": eviction.held([step.entry]),
        "undoes": step.header.get("undoes"),
    }


def _show(step: Step, as_json: bool) -> None:
    found = (
        each for each in changes.net(history.compose([step], alone=True).changeset) if each.tier != "git"
    )
    listed = [change for change in found if change.what != "created" or step.header.get("undoes")]
    rows = [("lost", loss, None) for loss in step.summary["git"]] + sorted(
        map(_row, listed), key=lambda row: row[1]
    )
    if not as_json:
        click.echo(f"{step.id}, {ago(step)}: {printable(mask(step.command))}")
    for what, name, size in rows:
        if as_json:
            click.echo(json.dumps({"what": what, "name": name, "size": size}))
        else:
            shown = printable(short_path(name, step.workspace))
            click.echo(f"  {what:<11}  {shown}" + ("" if size is None else f"  ({text.size(size)})"))


def _row(change: Change) -> tuple[str, str, int | None]:
    before = change.stretches[0].before if change.stretches else None
    if before is None:
        return ("added", change.path, None) if change.what == "created" else ("moved", change.origin, None)
    what = "deleted" if change.what == "deleted" else _PAST.get(change.stretches[0].first.how, "replaced")
    return (
        what,
        change.path + "/" * before.is_folder,
        before.size if before.is_file and before.size >= 0 else None,
    )


@trash_command.command("prune")
@click.argument("ids", nargs=-1, metavar="[ID...]")
@click.option(
    "--older-than", type=click.FloatRange(min=0), metavar="DAYS", help="This workspace's old entries."
)
@click.option("--all", "everything", is_flag=True, help="Every entry of every workspace.")
@policy_options
def prune_command(ids: tuple[str, ...], older_than: float | None, everything: bool, options: Options) -> None:
    """Remove entries for good: those named, and whatever is past the limits on age and size."""
    if [bool(ids), older_than is not None, everything].count(True) > 1:
        raise UsageError("prune takes one of ID..., --older-than and --all")
    loaded = load(options)
    try:
        doomed = list(layout.entries() if everything else (_entry(word).entry for word in ids))
        if older_than is not None:
            doomed = [entry for entry in layout.entries(loaded.workspace) if entry.expired(older_than)]
        asked = {"ids": list(ids), "older_than_days": older_than, "all": everything}
        record = {"command": "corral trash prune", "workspace": loaded.workspace, **asked}
        # Pruning is the way out of a full disk, where its record has to wait for the room.
        is_full = _disk_is_full()
        if not is_full:
            Log(loaded).append("prune", record)
        gone, freed = eviction.prune(doomed, loaded.trash)
        if is_full:
            Log(loaded).append("prune", record)
    except OSError as error:
        raise _unusable(error) from None
    click.echo(f"Removed {text.count(gone, 'entry', 'entries')} ({text.size(freed)}).")
    for entry in doomed:
        if os.path.exists(entry.folder):
            click.echo(f"{entry.id} stays: its command is still running.")


def _disk_is_full() -> bool:
    disk = os.statvfs(state_folder())
    return disk.f_blocks > 0 and disk.f_bavail == 0

"""`corral undo` and `corral trash`."""

import json
import os
import stat
import time
from collections import Counter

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
from corral.store.trash import journal, layout
from corral.store.trash.layout import Entry
from corral.undo import history
from corral.undo.history import Listed, Undo
from corral.undo.restore import Step, Wish

_STEPS_SHOWN = 40
_STEPS_PER_PROGRESS = 500
_COMMAND_SHOWN = 60
_PAST = {"delete": "deleted", "replace": "replaced", "truncate": "overwritten", "edit": "edited"}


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
    loaded = _load(options)
    entry = history.named(words[0]) if words else None
    paths = tuple(_absolute(word, loaded.workspace) for word in (words[1:] if entry else words))
    wish = Wish(paths, force, dry_run)
    try:
        undo = Undo(entry or history.latest(loaded.workspace, wish), wish, loaded)
        return _report(undo, wish)
    except OSError as error:
        raise _unusable(error) from None


def _load(options: Options) -> Policy:
    if confinement():
        raise CorralError(
            "the trash is out of reach inside corral's sandbox", "A person can run this outside it."
        )
    return policy.load(options)


def _absolute(word: str, workspace: str) -> str:
    """Symlinks are resolved only on the way to the workspace: in it, a command may have planted one."""
    path = "/"
    for name in os.path.abspath(word).split("/"):
        path = os.path.join(path if inside(path, workspace) else os.path.realpath(path), name)
    return path


def _unusable(error: OSError) -> CorralError:
    return CorralError(
        f"cannot use the trash: {error.strerror}", f"Check the disk, and the permissions of {layout.root()}."
    )


def _report(undo: Undo, wish: Wish) -> int:
    entry = undo.story.entry
    doing = "Would undo" if wish.rehearse else "Undoing"
    click.echo(f"{doing} {entry.id}, {_ago(entry)}: {_brief(undo.story.header['command'])}")
    done: Counter[str] = Counter()
    for step in undo.steps():
        done[step.what] += 1
        if step.fell_short or wish.rehearse or done.total() <= _STEPS_SHOWN:
            click.echo(f"  {printable(_in_words(step, undo.workspace))}")
        elif done.total() % _STEPS_PER_PROGRESS == 0 and os.isatty(2):
            click.echo(f"  {done.total():,} so far\r", nl=False, err=True)
    if done.total() > _STEPS_SHOWN:
        click.echo("  in all: " + ", ".join(f"{number:,} {what}" for what, number in done.items()))
    if not done:
        click.echo("  Everything is already as it was.")
    if done["newer"]:
        click.echo(
            f"Newer work stays in place. `corral undo --force {entry.id}` sends it to the trash instead."
        )
    if undo.redo:
        click.echo(f"To reverse this: corral undo {undo.redo}")
    return int(bool(done["newer"] or done["failed"]))


def _in_words(step: Step, workspace: str) -> str:
    name, other = short_path(step.name, workspace), short_path(step.other, workspace)
    detail = {
        "moved back": f"from {other}",
        "set aside": f"as {other}",
        "newer": f"changed since; the earlier one is {other}" if other else "changed since; left alone",
    }.get(step.what, step.why)
    return f"{step.what:<10}  {name}" + (f"  ({detail})" if detail else "")


def _brief(command: str) -> str:
    line = printable(" ".join(mask(command).split()))
    return line if len(line) <= _COMMAND_SHOWN else line[: _COMMAND_SHOWN - 3] + "..."


def _ago(entry: Entry) -> str:
    seconds = entry.age()
    for length, unit in ((86_400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= length:
            return f"{text.count(int(seconds // length), unit)} ago"
    return "just now"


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
    loaded = _load(options)
    try:
        if entry_id:
            _show(_entry(entry_id), as_json)
        else:
            _list(loaded, everywhere, as_json)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unusable(error) from None


def _entry(word: str) -> Entry:
    entry = history.named(word)
    if entry is None:
        raise CorralError(f"the trash has no entry {word}", "`corral trash --all` lists them.")
    return entry


def _list(loaded: Policy, everywhere: bool, as_json: bool) -> None:
    found = list(history.listing(None if everywhere else loaded.workspace))
    for listed in found:
        if as_json:
            click.echo(json.dumps(_as_json(listed)))
            continue
        notes = [_ago(listed.entry), *([listed.state] if listed.state != "kept" else [])]
        notes += [f"in {short_path(listed.workspace)}"] if everywhere else []
        click.echo(f"{listed.entry.id}  {_brief(listed.command)}  ({printable(', '.join(notes))})")
        click.echo(f"    {printable(_losses(listed))}")
    if not as_json:
        held, limits = text.size(layout.held(list(layout.entries()))), loaded.trash
        where = "" if everywhere else f" in {printable(short_path(loaded.workspace))}"
        click.echo("" if found else f"Nothing to undo{where}.")
        kept_for = text.count(limits.max_age_days, "day")
        click.echo(
            f"The trash holds {held} of at most {text.size(limits.max_size)}, each entry for {kept_for}."
        )


def _losses(listed: Listed) -> str:
    names = [short_path(path, listed.workspace) for path in listed.names]
    more = [f"{listed.files - len(names):,} more"] if listed.files > len(names) else []
    return ", ".join(listed.git + names + more) or "only added files"


def _as_json(listed: Listed) -> dict[str, object]:
    return {
        "id": listed.entry.id,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - listed.entry.age())),
        "command": mask(listed.command),
        "workspace": listed.workspace,
        "state": listed.state,
        "files": listed.files,
        "git": listed.git,
        "size": layout.held([listed.entry]),
        "undoes": listed.undoes,
    }


def _show(entry: Entry, as_json: bool) -> None:
    story = journal.read(entry)
    rows = [("lost", loss, None) for record in story.git for loss in record["losses"]]
    rows += [("moved", move["path"], None) for move in story.moves if not move["own"]]
    rows += [("added", path, None) for path in story.added]
    rows += [("mode set", path, None) for path in sorted(story.modes)]
    for path, kept in sorted(story.kept.items()):
        size = kept["size"] if stat.S_ISREG(kept["mode"]) else None
        rows.append((_PAST[kept["how"]], path + "/" * stat.S_ISDIR(kept["mode"]), size))
    if not as_json:
        click.echo(f"{entry.id}, {_ago(entry)}: {printable(mask(story.header.get('command', '')))}")
    for what, name, size in rows:
        if as_json:
            click.echo(json.dumps({"what": what, "name": name, "size": size}))
        else:
            shown = printable(short_path(name, story.header.get("workspace", "/")))
            click.echo(f"  {what:<11}  {shown}" + ("" if size is None else f"  ({text.size(size)})"))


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
    loaded = _load(options)
    try:
        doomed = list(layout.entries() if everything else map(_entry, ids))
        if older_than is not None:
            doomed = [entry for entry in layout.entries(loaded.workspace) if entry.expired(older_than)]
        asked = {"ids": list(ids), "older_than_days": older_than, "all": everything}
        record = {"command": "corral trash prune", "workspace": loaded.workspace, **asked}
        # Pruning is the way out of a full disk, where its record has to wait for the room.
        is_full = _disk_is_full()
        if not is_full:
            Log(loaded).append("prune", record)
        gone, freed = layout.prune(doomed, loaded.trash)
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

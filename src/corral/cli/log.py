"""`corral log`: read the audit log, sum it up, or verify it."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import click

from corral.approval.wording import clipped
from corral.base.confinement import confinement
from corral.base.errors import CorralError, UsageError
from corral.base.text import count, printable, say, short_path
from corral.store import files, keys
from corral.store.audit import queries, reading
from corral.store.audit.queries import Filter
from corral.store.audit.reading import Record, Snapshot
from corral.store.audit.verify import verify

NOT_INTACT = 1
_SHOWN = 50
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_time(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    try:
        if ago := re.fullmatch(r"(\d+)([smhdw])", value):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        else:
            moment = datetime.fromisoformat(value).astimezone(UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter("write it as 30m, 2h, 7d, 2026-03-01 or 2026-03-01T14:00.") from None
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _folder(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    return value and os.path.realpath(os.path.expanduser(value))


@click.command("log")
@click.argument("path", required=False, type=click.Path(exists=True))
@click.option("--json", "as_json", is_flag=True, help="Print JSON: the records themselves, one a line.")
@click.option("--since", metavar="TIME", callback=parse_time, help="From this time on: 2h, 7d, 2026-03-01.")
@click.option("--until", metavar="TIME", callback=parse_time, help="Before this time.")
@click.option("--decision", type=click.Choice(queries.DECISIONS), help="Only this verdict or result.")
@click.option("--conversation", metavar="ID", help="Only this conversation of an agent.")
@click.option("--workspace", metavar="DIR", callback=_folder, help="Only the workspaces in this folder.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing records as they are written.")
@click.option("-n", "--last", type=click.IntRange(1), help=f"Only the last N. Without --json, {_SHOWN}.")
@click.option("--summary", is_flag=True, help="How often corral asked, and on which rules.")
@click.option("--verify", "check", is_flag=True, help="Check signatures and chain. Exit 1 if not intact.")
@click.option("--key", "key_files", metavar="FILE", multiple=True, help="Verify with these public keys only.")
@click.option("--partial", is_flag=True, help="Verify a stretch of the log, without its start or its head.")
def log_command(
    path: str | None,
    as_json: bool,
    last: int | None,
    follow: bool,
    summary: bool,
    check: bool,
    key_files: tuple[str, ...],
    partial: bool,
    **filters: str | None,
) -> int:
    """Show what ran, what was refused and who approved it.

    PATH is a copy of the log's folder or one of its files; by default, your own log.
    """
    wanted = Filter(**filters)
    if check and (summary or last or wanted != Filter()):
        raise UsageError("--verify checks the whole log, and takes no filter")
    if follow and (check or summary or wanted.until):
        raise UsageError("--follow does not go with --verify, --summary or --until")
    if (key_files or partial) and not check:
        raise UsageError("--key and --partial go with --verify")
    if path is None and confinement():
        raise CorralError("the log is hidden inside corral's sandbox", "The user can run this outside it.")
    with reading.snapshot(path) as log:
        if check:
            return _verify(log, _trusted(key_files), partial, as_json)
        if summary:
            _print_summary(queries.summary(filter(wanted.fits, _records(log.lines()))), as_json)
        elif as_json:
            _print_json(log, wanted, last)
        else:
            _print_table(log, wanted, last or _SHOWN)
        newest = next(filter(None, map(reading.parse, log.lines_backward())), {})
    if follow:
        sys.stdout.flush()
        _follow(reading.follow(newest.get("seq", 0), path), wanted, as_json)
    return 0


def _follow(records: Iterable[Record], wanted: Filter, as_json: bool) -> None:
    for record in filter(wanted.fits, records):
        print(
            json.dumps(record, separators=(",", ":")) if as_json else _row(record, record.get("exit_code")),
            flush=True,
        )


def _records(lines: Iterable[bytes]) -> Iterator[Record]:
    warned = False
    for line in lines:
        if record := reading.parse(line):
            yield record
        elif not warned:
            say("the log holds a line that is no record; `corral log --verify` says where")
            warned = True


def _print_json(log: Snapshot, wanted: Filter, last: int | None) -> None:
    records: Iterable[Record] = filter(wanted.fits, _records(log.lines_backward() if last else log.lines()))
    for record in reversed(list(islice(records, last))) if last else records:
        print(json.dumps(record, separators=(",", ":")))


def _print_table(log: Snapshot, wanted: Filter, last: int) -> None:
    """Reads from the end, so that a long log is as quick as a short one."""
    exit_codes: dict[str, object] = {}
    answered: set[str] = set()
    rows: list[str] = []
    for record in _records(log.lines_backward()):
        answered.add(queries.answered_question(record))
        if record.get("event") == "question" and (asked := str(record.get("question"))) in answered:
            answered.remove(asked)  # its decision has a row
        elif record.get("event") == "outcome":
            exit_codes[str(record.get("id"))] = record.get("exit_code")
        elif wanted.fits(record):
            if len(rows) == last:
                say(f"showing the last {last}; -n shows more")
                break
            rows.append(_row(record, exit_codes.pop(str(record.get("id")), None)))
    print("\n".join(reversed(rows)) or "No records.")


def _row(record: Record, exit_code: object) -> str:
    try:
        time = datetime.fromisoformat(str(record.get("time"))).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    except (ValueError, OverflowError):
        time = "?"
    answer = queries.answer_in(record) or record
    channel = f" ({answer['channel']})" if "channel" in answer else ""
    who = answer.get("by") and f"by {answer['by']}{channel}"
    notes = [
        record.get("kind") == "dry-run" and "dry run",
        record.get("rule"),
        record.get("refusal") or who,
        record.get("event") == "question" and "in the client's dialog; not run",
        (record.get("event") != "decision" or queries.result(record) == "asked") and answer.get("reason"),
        exit_code is not None and f"exit {exit_code}",
    ]
    conversation = (
        f"  conversation {clipped(str(record['conversation']), 80)}" if "conversation" in record else ""
    )
    subject = record.get("command") or record.get("subject") or short_path(str(record.get("workspace", "")))
    if isinstance(grants := record.get("grants"), list):
        subject = ", ".join(map(str, grants))
    said = "; ".join(str(note) for note in notes if note)
    row = f"{time}  {record.get('id', '')!s:8}  {queries.result(record):8}  {clipped(str(subject), 100)}"
    return printable((f"{row}  [{clipped(said, 160)}]" if said else row) + conversation)


def _print_summary(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary))
        return
    share = summary["asked"] / max(summary["acts"], 1)
    print(
        f"{count(summary['acts'], 'act')}: {summary['allowed']:,} allowed, {summary['asked']:,} asked about"
        f" ({share:.1%}; {summary['approved']:,} approved), {summary['granted']:,} under a grant or plan,"
        f" {summary['denied']:,} denied"
    )
    columns = ("asked", "approved", "refused", "granted", "denied")
    if summary["rules"]:
        print("\n" + "".join(f"{name:>9}" for name in columns) + "  rule")
    for row in summary["rules"]:
        print("".join(f"{row[name]:9,}" for name in columns) + f"  {printable(row['rule'])}")


def _trusted(key_files: tuple[str, ...]) -> list[keys.PublicKey]:
    lines = []
    for path in key_files:
        if path.startswith("ssh-ed25519 ") and not os.path.exists(path):
            lines.append(path)
        else:
            lines += filter(str.strip, os.fsdecode(files.read(path, f"the public key {path}")).splitlines())
    return [keys.PublicKey.parse(line) for line in lines] if key_files else keys.remembered()


def _verify(log: Snapshot, trusted: list[keys.PublicKey], partial: bool, as_json: bool) -> int:
    watched = sys.stderr.isatty()

    def progress(records: int) -> None:
        if watched and records % 10_000 == 0:
            print(f"{records:,} of {log.head.seq if log.head else 0:,} records", end="\r", file=sys.stderr)

    report = verify(log, trusted, partial=partial, progress=progress)
    if as_json:
        print(json.dumps({"intact": not report.problems, **vars(report), "signers": sorted(report.signers)}))
    elif report.problems:
        more = [f"and {report.unlisted_problems:,} more"] if report.unlisted_problems else []
        hint = [] if trusted else ["No public key is known here: name the signer's with --key."]
        print("\n  ".join(["The log is NOT intact:", *map(printable, report.problems + more + hint)]))
    elif not report.records:
        print("The log holds no records.")
    else:
        what = f"Records {report.first:,} to {report.last:,} are" if partial else "The log is"
        signers = ", ".join(sorted(report.signers))
        print(f"{what} intact: {count(report.records, 'record')}, signed by {signers}.")
    return NOT_INTACT if report.problems else 0

"""Checking a log: every signature, every link of the chain, and that its end is still there."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from corral.base import locations
from corral.store.audit import layout
from corral.store.audit.reading import Record, Snapshot, parse
from corral.store.keys import PublicKey

_MOST_PROBLEMS = 20


@dataclass
class Report:
    records: int = 0
    first: int = 0
    last: int = 0
    # The fingerprints of the keys that signed.
    signers: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)
    unlisted_problems: int = 0

    def problem(self, what: str) -> None:
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(what)
        else:
            self.unlisted_problems += 1


def verify(
    log: Snapshot,
    trusted: Iterable[PublicKey],
    *,
    partial: bool = False,
    progress: Callable[[int], None] = lambda records: None,
) -> Report:
    """`partial` accepts a stretch of the log: without its start, and without its head."""
    keys = {key.fingerprint: key for key in trusted}
    report = Report()
    prev: str | None = layout.BEFORE_FIRST
    head_fits = False
    for line in log.lines():
        record = parse(line)
        if record is None:
            report.problem(f"the line after record {report.last} is not a record")
            prev = None
            continue
        if not report.records:
            report.first = record["seq"]
        if _check_signature(line, record, keys, report) and (report.records or not partial):
            _check_link(record, prev, report)
        if "broken" in record:
            report.problem(f"when record {record['seq']} was written, {record['broken']}")
        prev = locations.sha256(line)
        if log.head and record["seq"] == max(log.head.seq, 1):
            sealed = record.get("seal") == locations.sha256(log.head.secret)
            head_fits = sealed and (log.head.sha256 == prev or log.head.seq == 0)
        report.records += 1
        report.last = record["seq"]
        progress(report.records)
    if not head_fits:
        _explain_end(log, report, partial)
    return report


def _check_signature(line: bytes, record: Record, keys: dict[str, PublicKey], report: Report) -> bool:
    body, _, rest = line.rpartition(layout.SIGNATURE_FIELD)
    key = keys.get(str(record.get("key")))
    signature = rest.removesuffix(b'"}').decode(errors="replace")
    if record.get("v") != layout.VERSION:
        report.problem(
            f"record {record['seq']} is not of version {layout.VERSION}; a newer corral may know it"
        )
    elif key is None:
        report.problem(f"record {record['seq']} is signed by a key that is not trusted: {record.get('key')}")
    elif not key.signed(layout.SIGNED_PREFIX + body, signature):
        report.problem(f"record {record['seq']} was edited: its signature does not fit")
    else:
        report.signers.add(record["key"])
        return True
    return False


def _check_link(record: Record, prev: str | None, report: Report) -> None:
    seq, expected = record["seq"], report.last + 1
    if seq > expected:
        report.problem(f"{_span(expected, seq - 1)} missing before record {seq}")
    elif seq < expected:
        report.problem(f"record {seq} is out of order: it follows record {report.last}")
    elif prev is not None and record.get("prev") != prev:
        report.problem(f"record {seq} was not written after what now precedes it")


def _explain_end(log: Snapshot, report: Report, partial: bool) -> None:
    if log.head is None:
        if report.records and not partial:
            report.problem(
                "the file `head` is missing or damaged, so records may have been cut off the end"
                " (copy the whole folder, or pass --partial)"
            )
    elif log.head.seq > report.last:
        report.problem(f"the end was cut off: {_span(report.last + 1, log.head.seq)} missing")
    elif log.head.seq or report.records:
        report.problem(f"the file `head` does not fit record {max(log.head.seq, 1)}: the end was changed")


def _span(first: int, last: int) -> str:
    return f"record {first} is" if first == last else f"records {first} to {last} are"

"""Filtering the log, and counting how often corral asked."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from corral.base.locations import inside
from corral.store.audit.reading import Record

# A verdict, or what became of the act.
DECISIONS = ("allow", "ask", "deny", "approved", "refused")


class Filter(NamedTuple):
    """Times are written as in the log, so that they compare as text."""

    since: str | None = None
    until: str | None = None
    decision: str | None = None
    conversation: str | None = None
    # A folder: the records of the workspaces in it.
    workspace: str | None = None

    def fits(self, record: Record) -> bool:
        time = str(record.get("time"))
        return (
            (self.since is None or time >= self.since)
            and (self.until is None or time < self.until)
            and (self.decision is None or self.decision in (record.get("decision"), result(record)))
            and (self.conversation is None or record.get("conversation") == self.conversation)
            and (self.workspace is None or inside(str(record.get("workspace")), self.workspace))
        )


def result(record: Record) -> str:
    """What became of an act: allowed, approved or refused. For any other record, what happened."""
    if record.get("event") == "question" or _is_left_to_client(record):
        return "asked"
    if record.get("event") == "answer":
        return "said yes" if answer_in(record).get("approved") else "said no"
    if record.get("event") != "decision":
        return str(record.get("event"))
    if not record.get("admitted"):
        return "refused"
    return "approved" if record.get("decision") == "ask" else "allowed"


def _is_left_to_client(record: Record) -> bool:
    """A tool call that the client asks about in its own dialog. corral never learns the answer."""
    answer = answer_in(record)
    return bool(record.get("admitted")) and not answer.get("by") and answer.get("channel") == "dialog"


def answer_in(record: Record) -> Record:
    return answer if isinstance(answer := record.get("answer"), dict) else {}


def answered_question(record: Record) -> str:
    """For a decision, the hash of the question that it settles, as a `question` record gives it."""
    return str(answer_in(record).get("sha256", "")) if record.get("event") == "decision" else ""


def acts(records: Iterable[Record]) -> Iterator[Record]:
    """Each decision, and each question in a client's dialog that no decision followed."""
    unanswered: dict[str, Record] = {}
    for record in records:
        if record.get("event") == "decision":
            unanswered.pop(answered_question(record), None)
            yield record
        elif record.get("event") == "question":
            if earlier := unanswered.get(asked := str(record.get("question"))):
                yield earlier
            unanswered[asked] = record
    yield from unanswered.values()


def summary(records: Iterable[Record]) -> dict[str, Any]:
    totals = Counter(
        dict.fromkeys(("acts", "allowed", "asked", "approved", "granted", "refused", "denied"), 0)
    )
    by_rule: dict[str, Counter[str]] = {}
    for record in acts(records):
        counts = _counts_as(record)
        totals.update(["acts", *counts])
        if record.get("decision") != "allow":
            deciding = (f for f in record.get("findings", ()) if f.get("decision") == record.get("decision"))
            for rule in {str(finding.get("rule")) for finding in deciding}:
                by_rule.setdefault(rule, Counter()).update(counts)
    ranked = sorted(by_rule.items(), key=lambda item: (-item[1]["asked"], -item[1].total(), item[0]))
    columns = ("asked", "approved", "refused", "granted", "denied")
    return {**totals, "rules": [{"rule": rule, **{c: counts[c] for c in columns}} for rule, counts in ranked]}


def _counts_as(record: Record) -> list[str]:
    answer = answer_in(record)
    if record.get("event") == "question":
        return ["asked", "refused"]
    if _is_left_to_client(record):
        return ["asked"]
    if not answer:
        return ["allowed" if record.get("admitted") else "denied"]
    if answer.get("channel") in ("grant", "plan") and record.get("admitted"):
        return ["granted"]
    return ["asked", result(record).replace("allowed", "approved")]

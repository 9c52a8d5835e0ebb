"""Lasting rules that would have spared repeated questions, found in the audit log."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from corral.policy import always, lasting, project
from corral.policy.lasting import LastingRule
from corral.store.audit import queries
from corral.store.audit.reading import Record


class Suggestion(NamedTuple):
    rule: LastingRule
    questions: int
    approved: int


def from_log(records: Iterable[Record], workspace: str) -> list[Suggestion]:
    """For the project of `workspace`, the most useful first. What a person ever refused is left out."""
    main_folder = cache(project.main_folder)
    own = main_folder(workspace)
    asked: Counter[LastingRule] = Counter()
    approved: Counter[LastingRule] = Counter()
    settled = {rule.id for rule in lasting.of(workspace)}
    for record in queries.acts(records):
        if record.get("decision") != "ask" or main_folder(str(record.get("workspace", "/"))) != own:
            continue
        findings = [each for each in record.get("findings", ()) if each.get("decision") == "ask"]
        rules = {_rule(each["rule"], each["always"], own) for each in findings if each.get("always")}
        answer = queries.answer_in(record)
        if answer.get("by") and not answer.get("approved"):
            settled.update(rule.id for rule in rules)
        elif all(each.get("always") for each in findings) and answer.get("channel") not in ("grant", "plan"):
            asked.update(rules)
            approved.update(rules if record.get("admitted") else ())
    repeated = [(rule, times) for rule, times in asked.most_common() if times > 1 and rule.id not in settled]
    return [Suggestion(rule, times, approved[rule]) for rule, times in repeated]


def _rule(rule_id: str, subject: str, main_folder: str) -> LastingRule:
    return LastingRule(rule_id, subject, always.words(subject, always.described(rule_id)), main_folder)

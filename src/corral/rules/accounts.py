"""Programs that act on a remote account or cluster: a command passes only if it is known to be safe.

Such programs keep adding subcommands and aliases, and nothing undoes what they do. So the catalogue
lists each one's `safe` commands, this module knows the reading verbs that they share, and the rest asks.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from corral.model.effects import Effect, Target, known, shown
from corral.rules import patterns
from corral.rules.call import Call
from corral.rules.options import Parsed
from corral.rules.registry import Entry

# "reads" and "deletes" or "changes" settle what a command does. The other two are also names of command
# groups, so a later verb overrides them: `logs streams delete`, `run list`.
Meaning = Literal["reads", "may read", "deletes", "changes", "may change"]

_WORDS: dict[Meaning, str] = {
    "reads": """
        list ls get show describe view inspect search find lookup query cat tail head diff compare exists
        count download validate lint verify explain help whoami login logout signin signout completion
        completions autocomplete retrieve read print watch wait peek""",
    "may read": """
        status info log logs version history events metrics stats usage top health ping doctor docs open
        browse dashboard overview report summary details check plan preview tree du whois insights desc
        changelog summarize topology precheck analyze diagnose troubleshoot""",
    "deletes": """
        delete del d rm remove destroy drop purge prune wipe erase truncate flush clear empty terminate kill
        revoke uninstall unpublish unregister deregister undeploy teardown down reset unset expire yank""",
    "changes": """
        create new add set put patch update edit modify replace apply upload push publish send post write
        insert upsert pub copy cp move mv rename start stop restart reboot shutdown suspend resume pause
        cancel enable disable attach detach assign unassign grant invite rotate resize redeploy promote
        activate deactivate approve reject merge close submit execute exec invoke install up buy pay
        cordon uncordon evict failover switchover demote rebuild reinstall poweroff poweron halt seal unseal
        retry rerun resend redeliver replay reconcile renew regenerate invalidate roll abort dismiss
        capture void kick select leave recreate reload revert""",
    "may change": """
        run build deploy release rollback rollout restore backup import export sync scale upgrade migrate
        transfer trigger lock unlock link unlink tag label clone fork comment review""",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_READING_STARTS = ("list", "get", "describe", "show", "search", "validate", "download", "tail", "print")
# As in `bucket-list`. Names end in the other reading words too often: `web-logs`.
_READING_ENDINGS = "list ls get show view describe info status stats diff history tail versions".split()
# Things that are only ever listed. They count in last place, where a verb would stand.
_LISTINGS = "versions regions sizes zones locations quota quotas limits current me kubeconfig".split()
# After another word, these are more often the name of a project or an environment.
_ALSO_NAMES = ("docs", "preview", "dashboard", "report")
_MAX_DEPTH = 6


def effects(call: Call, entry: Entry, parsed: Parsed) -> Iterator[Effect]:
    """For a command that none of the program's own rules is about."""
    if patterns.first(entry.account, call.name, parsed) is None or _is_safe(call, entry, parsed):
        return
    found = _verb(parsed, verb_first="verb-first" in entry.style)
    if found not in ("reads", "may read"):
        rule = "account.delete" if found == "deletes" else "account.change"
        targets = [Target(shown(word)) for word in parsed.operands]
        yield call.effect(rule, targets, definite=all(map(known, parsed.operands[:1])))


def _is_safe(call: Call, entry: Entry, parsed: Parsed) -> bool:
    if patterns.switched_on(parsed, "--dry-run") or not (parsed.operands or "options-only" in entry.style):
        return True
    # A pattern may skip an unknown word or an option's possible value. Here neither may hide a verb.
    operands = tuple(map(shown, parsed.operands))
    doubtful = tuple(at for at in parsed.doubtful if meaning(operands[at]) in (None, "reads", "may read"))
    certain = parsed._replace(operands=operands, doubtful=doubtful)
    return patterns.first(entry.safe, call.name, certain) is not None


def _verb(parsed: Parsed, *, verb_first: bool) -> Meaning | None:
    """What the command's words say that it does. They end at the first one that is plainly an argument."""
    found: Meaning | None = None
    for at, operand in enumerate(parsed.operands[:_MAX_DEPTH]):
        doubtful = at in parsed.doubtful
        if not doubtful and not re.fullmatch(r"[A-Za-z][\w:-]*", operand):
            break
        # In `update:list`, the verb comes last.
        each = next(filter(None, map(meaning, reversed(operand.split(":")))), None)
        if each in ("deletes", "changes") or (each == "reads" and not (doubtful and at)):
            return each
        # After an unlisted option, `list` may be its value.
        if each and not (doubtful and at > 1) and not (at and operand in _ALSO_NAMES):
            found = each
        if not found and operand in _LISTINGS and at == len(parsed.operands) - 1 and not doubtful:
            found = "may read"
        if verb_first and not doubtful:
            break
    return found


def meaning(word: str) -> Meaning | None:
    """Of a verb, alone or in a compound: `get-credentials`, `list_queues`, `DescribeInstances`."""
    parts = re.split(r"[-_]", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", word).lower())
    meanings = [_MEANINGS.get(part) for part in parts]
    if len(parts) == 1 or meanings[0] in ("deletes", "changes"):
        return meanings[0]
    if parts[0] in _READING_STARTS:
        return "reads"
    if "deletes" in meanings or "changes" in meanings:
        return "deletes" if "deletes" in meanings else "changes"
    return "may read" if parts[-1] in _READING_ENDINGS else None


def verb_at(words: Sequence[str]) -> int | None:
    """The index of the word that says what changes, if it is a known verb."""
    meanings = [meaning(word.rpartition(":")[2]) for word in words]
    sure = [at for at, each in enumerate(meanings) if each in ("deletes", "changes")]
    # `run` and `deploy` in `gcloud run deploy`: the first is a group.
    likely = [at for at, each in enumerate(meanings) if each == "may change"]
    return sure[0] if sure else likely[-1] if likely else None

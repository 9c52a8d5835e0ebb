"""`corral policy allow` and `corral policy suggest`: rules that last."""

import json
import os
import re

import click

from corral import policy
from corral.approval import answers, requests, standing, suggestions, terminal
from corral.approval.answers import Approver
from corral.approval.question import user_name
from corral.approval.terminal import NoAnswer
from corral.base.errors import CorralError, UsageError
from corral.base.text import count, printable, short_path
from corral.cli.approvals import NOT_APPROVED, require_outside
from corral.cli.options import policy_options
from corral.model.policy import Options, Policy
from corral.policy import lasting
from corral.policy.lasting import LastingRule
from corral.store.audit import reading
from corral.store.audit.append import Log, record_afterwards

_HOST = re.compile(r"((\*\.[\w-]+\.)?[\w.-]+|\[[0-9a-f:.]+\])(:(?P<port>\d{1,5}))?", re.ASCII)


@click.command("allow")
@click.argument("request_id", metavar="[REQUEST]", required=False)
@click.option(
    "--path", type=click.Path(readable=False), help="Let commands write here. A new path is made a folder."
)
@click.option("--host", metavar="HOST[:PORT]", help="Add a host to the network's allowlist.")
@click.option("--yes", is_flag=True, help="Store the rule without asking.")
@click.option("--list", "listing", is_flag=True, help="List this project's lasting rules.")
@click.option("--json", "as_json", is_flag=True, help="With --list: print JSON, one rule a line.")
@click.option("--remove", metavar="ID", help="Remove a lasting rule.")
@policy_options
def allow_command(
    request_id: str | None,
    path: str | None,
    host: str | None,
    yes: bool,
    listing: bool,
    as_json: bool,
    remove: str | None,
    options: Options,
) -> int:
    """Allow something for good, in this project and all its worktrees.

    REQUEST is the id of a request, or of a rule that `corral policy suggest` lists.
    """
    if sum(map(bool, (request_id, path, host, listing, remove))) != 1:
        raise UsageError(
            "give one of REQUEST, --path, --host, --list and --remove", "See corral policy allow --help."
        )
    if listing:
        _list(policy.load(options).workspace, as_json)
        return 0
    require_outside()
    if remove:
        _remove(remove, options)
        return 0
    loaded = policy.load(options)
    if path:
        real = os.path.realpath(os.path.expanduser(path))
        rule = LastingRule(lasting.PATH, real, f"writing to {short_path(real)}")
    elif host:
        rule = LastingRule(lasting.HOST, _checked_host(host), f"connecting to {host}")
    elif suggested := [each.rule for each in _suggestions(loaded) if each.rule.id == request_id]:
        rule = suggested[0]
    else:
        return 0 if _from_request(str(request_id), loaded, yes) else NOT_APPROVED
    if obstacle := lasting.obstacle(rule, loaded):
        raise CorralError(obstacle, "Nothing was stored. Only a change of the policy itself can allow that.")
    return 0 if _store([rule], loaded.workspace, loaded, yes) else NOT_APPROVED


def _from_request(request_id: str, loaded: Policy, yes: bool) -> bool:
    request = requests.find(request_id)
    question = requests.question_of(request)
    subjects = answers.offered_subjects(question)
    if request.remote:
        raise CorralError(
            f"request {request.id} is another machine's", f"Use corral approve {request.id} --always."
        )
    if not _store(question.lasting_rules, question.workspace, loaded, yes):
        return False
    if requests.find(request_id).state == "pending":
        Approver(loaded, user_name(), "queue").approve(request, always=subjects)
    return True


def _store(rules: list[LastingRule], workspace: str, loaded: Policy, yes: bool) -> bool:
    lines = [f"In {short_path(workspace)} and its other worktrees, from now on and without a question:"]
    print(*map(printable, lines + [f"  {rule.words}" for rule in rules]), sep="\n", flush=True)
    if not yes and not _confirmed():
        print("Nothing was stored.")
        return False
    for rule in rules:
        if rule.rule == lasting.PATH and not os.path.lexists(rule.subject):
            # The sandbox can open only what exists.
            os.makedirs(rule.subject)
            print(printable(f"Made the folder {short_path(rule.subject)}."))
        Log(loaded).append(
            "allow", {"workspace": workspace, "rule": rule.rule, "subject": rule.subject, "by": user_name()}
        )
        stored = lasting.add(rule, workspace, user_name())
        print(f"Stored. To end it: corral policy allow --remove {stored.id}")
    return True


def _confirmed() -> bool:
    if not terminal.available():
        raise CorralError(
            "a lasting rule needs a terminal to confirm it, or --yes", "An agent must leave this to the user."
        )
    try:
        with terminal.opened() as screen:
            return screen.confirm("Allow it?")
    except NoAnswer:
        return False


def _checked_host(host: str) -> str:
    found = _HOST.fullmatch(host := host.lower().rstrip("."))
    if not found or not 0 < int(found["port"] or 1) < 65536:
        raise UsageError(f"{host} is no host name", 'Write github.com, "*.example.com" or localhost:8080.')
    return host


def _list(workspace: str, as_json: bool) -> None:
    rows = standing.lasting_rules(workspace)
    for row in rows:
        print(
            json.dumps(row)
            if as_json
            else printable(f"{row['id']}  {row['words']}  by {row['by']}, {row['time'][:10]}")
        )
    if not rows and not as_json:
        print("This project has no lasting rules.")


def _remove(rule_id: str, options: Options) -> None:
    rows = [row for row in standing.lasting_rules() if row["id"] == rule_id]
    if not rows:
        raise CorralError(f"there is no lasting rule {rule_id}", "`corral policy allow --list` lists them.")
    standing.revoke(rows)
    print(printable(f"Removed: {rows[0]['words']}"), flush=True)
    record_afterwards(lambda: policy.load(options), "revoke", {"grants": [rule_id], "by": user_name()})


@click.command("suggest")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one rule a line.")
@policy_options
def suggest_command(as_json: bool, options: Options) -> None:
    """List the lasting rules that would have spared repeated questions in this project."""
    require_outside()
    found = _suggestions(policy.load(options))
    for rule, questions, approved in found:
        if as_json:
            print(
                json.dumps(
                    {
                        "id": rule.id,
                        "rule": rule.rule,
                        "subject": rule.subject,
                        "questions": questions,
                        "approved": approved,
                    }
                )
            )
        else:
            spared = f"would have spared {count(questions, 'question')} ({approved:,} approved)"
            print(f"{printable(rule.words)}\n  {spared}: corral policy allow {rule.id}")
    if not found and not as_json:
        print("No question has come twice that a lasting rule would spare.")


def _suggestions(loaded: Policy) -> list[suggestions.Suggestion]:
    with reading.snapshot() as log:
        # Most records are of allowed commands, and need not be parsed.
        asked = (reading.parse(line) for line in log.lines() if b'"decision":"ask"' in line)
        return suggestions.from_log(filter(None, asked), loaded.workspace)

"""`corral pending`, `approve`, `reject` and `grants`: answering from somewhere else."""

import json
from contextlib import suppress
from functools import partial

import click

from corral import policy
from corral.approval import answers, requests, review, standing, terminal, wording
from corral.approval.answers import Approver
from corral.approval.question import user_name
from corral.approval.terminal import NoAnswer
from corral.base.confinement import confinement
from corral.base.errors import CorralError, UsageError
from corral.base.text import count, printable, short_path
from corral.cli.keys import open_key, passphrase_file_option
from corral.cli.options import policy_options
from corral.model.policy import Options
from corral.store.audit.append import record_afterwards
from corral.store.queue import Request

NOT_APPROVED = 1
_MISSED_SHOWN = 10


def _pending_ids(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    with suppress(CorralError):
        return [request.id for request in answers.pending() if request.id.startswith(start)]
    return []


@click.command("pending")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one request a line.")
@click.option("--missed", is_flag=True, help="List every missed request of the last week, also with --json.")
def pending_command(as_json: bool, missed: bool) -> None:
    """List the requests that wait for an answer, and the latest that expired without one."""
    require_outside()
    found, expired = answers.pending(), answers.missed()
    if as_json:
        for request in found + expired * missed:
            print(json.dumps(answers.describe(request)))
        return
    blocks = [_block(request) for request in found] or ["Nothing waits for approval."]
    shown = expired if missed else expired[-_MISSED_SHOWN:]
    blocks += map(_block, shown)
    if len(shown) < len(expired):
        blocks.append(f"{len(expired) - len(shown):,} earlier ones were missed too; --missed lists them.")
    print("\n\n".join(blocks))


def _block(request: Request) -> str:
    return f"{review.heading(request)}\n{wording.summary(requests.question_of(request))}"


@click.command("approve")
@click.argument("request_id", metavar="[ID]", required=False, shell_complete=_pending_ids)
@click.option("--key", metavar="KEY", help="Sign with this key: a name from keygen, or an OpenSSH file.")
@passphrase_file_option
@click.option("--hour", is_flag=True, help="Also allow its rules in its workspace for an hour.")
@click.option("--always", is_flag=True, help="Also store the lasting rule that it offers.")
@click.option("--plan", type=click.Path(), help="Approve a file of commands, each to run once.")
@policy_options
def approve_command(
    request_id: str | None,
    key: str | None,
    passphrase_file: str | None,
    hour: bool,
    always: bool,
    plan: str | None,
    options: Options,
) -> int:
    """Show a request and approve it. Without ID, watch the queue.

    It asks on the terminal. Without one, only an approver's key can approve.
    """
    require_outside()
    if (plan and request_id) or ((hour or always) and not request_id):
        raise UsageError("--plan takes no ID, and --hour and --always need one", "See corral approve --help.")
    if not terminal.available() and not (key and (request_id or plan)):
        raise CorralError(
            "approving needs a terminal, or an approver's key (--key)" if request_id or plan
            else "watching the queue needs a terminal",
            "An agent must leave this to the user.",
        )  # fmt: skip
    approver = Approver(
        policy.load(options), user_name(), "queue", open_key(key, passphrase_file) if key else None
    )
    open_own_key = partial(open_key, passphrase_file=passphrase_file)
    try:
        if plan:
            approved = review.plan(plan, approver)
        elif request_id:
            approved = review.one(requests.find(request_id), approver, open_own_key, hour=hour, always=always)
        else:
            review.watch(approver, open_own_key)
            approved = True
        return 0 if approved else NOT_APPROVED
    except NoAnswer as why:
        raise CorralError(f"nothing was approved: {why}") from None


@click.command("reject")
@click.argument("request_id", metavar="ID", shell_complete=_pending_ids)
@click.argument("words", metavar="[REASON]", nargs=-1)
@click.option(
    "--reason", default="", metavar="TEXT", help="Why not, or what to do instead. The agent reads it."
)
@policy_options
def reject_command(request_id: str, words: tuple[str, ...], reason: str, options: Options) -> None:
    """Reject a request, or take back an approval that has not been used."""
    require_outside()
    Approver(policy.load(options), user_name(), "queue").reject(
        requests.find(request_id), reason or " ".join(words)
    )
    print(f"Rejected {request_id}.")


@click.group("grants", invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one grant a line.")
@click.pass_context
def grants_command(context: click.Context, as_json: bool) -> None:
    """List the rules allowed for an hour and the unused steps of plans, or revoke them."""
    require_outside()
    if context.invoked_subcommand:
        return
    rows = _grants()
    for row in rows:
        print(json.dumps(row) if as_json else _grant_line(row))
    if not rows and not as_json:
        print("No grants.")


@grants_command.command("revoke")
@click.argument("grant_id", metavar="[ID]", required=False)
@click.option("--all", "everything", is_flag=True, help="Revoke every grant and plan.")
@policy_options
def revoke_command(grant_id: str | None, everything: bool, options: Options) -> None:
    """End a grant, or what is left of a plan."""
    if everything == bool(grant_id):
        raise UsageError("name a grant's ID, or pass --all", "`corral grants` lists them.")
    rows = [row for row in _grants() if everything or row["id"] == grant_id]
    if not (rows or everything):
        raise CorralError(f"there is no grant {grant_id}", "`corral grants` lists them.")
    standing.revoke(rows)
    steps = sum(row["kind"] == "plan" for row in rows)
    print(f"Revoked {count(len(rows) - steps, 'rule')} and {count(steps, 'step')} of plans.", flush=True)
    ids = sorted({row["id"] for row in rows})
    record_afterwards(lambda: policy.load(options), "revoke", {"grants": ids, "by": user_name()})


def _grants() -> list[standing.Row]:
    return standing.hour_grants() + [row for row in standing.approvals() if row["kind"] == "plan"]


def _grant_line(row: standing.Row) -> str:
    what = wording.clipped(row.get("words") or row["command"], 200)
    left, place = wording.duration(row["expires_seconds"]), short_path(row["workspace"])
    return printable(f"{row['id']:10}  {row['kind']}  {what}  in {place}, by {row['by']}, {left} left")


def require_outside() -> None:
    if confinement():
        raise CorralError("approvals are hidden inside corral's sandbox", "The user can run this outside it.")

"""What a program's start has settled about the statements and requests that it then sends."""

import re

from corral.guard.process.command import Process
from corral.guard.process.permits import Permit
from corral.model.effects import Effect

# These stand for whatever statements the program sends.
_WHOLE_PROGRAM = ("migration.", "inline.", "database.drop", "database.unseen", "database.stop", "redis.")
_REQUESTS = ("api.read", "api.write", "api.delete")
_UNREAD = "removes data from a database, over a connection that corral cannot read"


def is_from_wire(effect: Effect) -> bool:
    return bool(effect.database) or effect.rule in _REQUESTS


def is_approved(process: Process, effect: Effect, rule: str) -> bool:
    """Whether the question that `rule` asks about an effect from the wire was settled at the start."""
    return any(
        _covers(permit.effect, effect, is_own=permit.is_for(process.argv))
        for permit in process.offered + process.permits
        if _was_decided(permit)
        and (rule == effect.rule or (permit.asked and permit.rule == rule))
        and _belongs_to(process, permit)
    )


def foretold(process: Process, effect: Effect) -> list[Effect]:
    """The same statement or request, where the gate has read it in the process's command line."""
    texts = {_plain(target.text) for target in effect.targets}
    written = (permit.effect for permit in process.permits if permit.is_for(process.argv))
    return [each for each in written if texts & {_plain(target.text) for target in each.targets}]


def extent(effect: Effect, rule: str) -> str | None:
    """A yes holds for the same statement, in the same database, for the rest of the command."""
    texts = [target.text for target in effect.targets]
    is_whole = not any(text.endswith("...") for text in texts)
    is_repeatable = effect.database and effect.rule != "database.many-rows" and is_whole
    return repr((rule, effect.subject, texts)) if is_repeatable else None


def put_off(process: Process) -> list[Effect]:
    """The questions that were left to the wire when the process started, to be asked after all."""
    waiting = (p for p in process.permits if p.effect.circumstance == "put off" and _belongs_to(process, p))
    return [
        effect._replace(decision="ask", circumstance=None, database="unknown", reason=_UNREAD)
        for effect in dict.fromkeys(permit.effect for permit in waiting)
    ]


def _was_decided(permit: Permit) -> bool:
    """By a person, or by an allow in the policy. What passed on a guess has settled nothing."""
    effect = permit.effect
    return effect.circumstance != "put off" and (
        permit.asked or (effect.definite and effect.decision != "allow")
    )


def _belongs_to(process: Process, permit: Permit) -> bool:
    """Whether it is about this process or one above it. `python -m alembic X` is `alembic X` too."""
    args = permit.effect.argv[1:]
    ancestor: Process | None = process
    while ancestor:
        if permit.is_for(ancestor.argv) or (args and ancestor.argv[-len(args) :] == args):
            return True
        ancestor = ancestor.parent
    return False


def _covers(written: Effect, sent: Effect, *, is_own: bool) -> bool:
    texts = {target.text for target in written.targets}
    if sent.database:
        is_same = written.rule == sent.rule and all(target.text in texts for target in sent.targets)
        on_database = written.verb == "drop" or written.rule.startswith(("database.", "redis."))
        if sent.rule == "database.unread":
            return on_database
        return is_same or (on_database and written.rule.startswith(_WHOLE_PROGRAM))
    (request,) = (_plain(target.text) for target in sent.targets)
    if written.verb == "push":
        return request.endswith("/git-receive-pack")
    if written.rule.startswith("http."):
        return request in map(_plain, texts)
    return is_own and written.verb in ("send", "publish", "destroy")


def _plain(request: str) -> str:
    """ "METHOD host/path", without a port."""
    from urllib.parse import unquote  # Every run loads this module, and few send a request.

    return re.sub(r"^(\S+ [^/]*?):\d+(?=/|$)", r"\1", unquote(request)).rstrip("/")

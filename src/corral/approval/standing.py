"""What has been allowed in advance and can still be revoked."""

from collections.abc import Sequence
from typing import Any

from corral.approval import requests, wording
from corral.base.errors import CorralError
from corral.policy import always, lasting
from corral.store import grants, queue

Row = dict[str, Any]


def hour_grants() -> list[Row]:
    return [
        {"id": grant.id, "kind": "rule", "rule": grant.rule, "workspace": grant.workspace, "by": grant.by}
        | {"words": grant.words or wording.grant(grant.rule, always.described(grant.rule))}
        | {"expires_seconds": round(grant.seconds_left)}
        for grant in grants.current()
    ]


def approvals() -> list[Row]:
    """Those that no command has used. The steps of a plan share its id."""
    with queue.opened(write=False) as found:
        unused = found.in_state("approved")
    return [
        {
            "id": request.plan or request.id,
            "kind": "plan" if request.plan else "approval",
            "request": request.id,
        }
        | {"command": request.question["command"], "workspace": request.workspace}
        | {"by": requests.answer_of(request).by, "expires_seconds": round(request.seconds_left)}
        for request in unused
    ]


def lasting_rules(workspace: str | None = None) -> list[Row]:
    return [
        {"id": rule.id, "kind": "lasting", **rule._asdict(), "workspace": rule.project}
        for rule in lasting.of(workspace)
    ]


def revoke(rows: Sequence[Row]) -> None:
    for row in rows:
        if row["kind"] == "rule":
            grants.revoke(row["id"])
        elif row["kind"] == "lasting":
            lasting.remove(row["id"], row["project"])
        elif requests.close_approval(row["request"], "revoked").state == "used":
            raise CorralError(f"the approval {row['request']} was used before it could be revoked")

"""What a person is asked, and what they say. Plain values, the same on every channel."""

import json
import os
import pwd
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from corral.approval.decoding import decode, field
from corral.base import locations
from corral.model.effects import VERBS, Finding, Loss, Needs
from corral.model.policy import Policy
from corral.policy import always, defaults
from corral.policy.lasting import LastingRule

VERSION = 1
# A question lists this many names for each concern. Its hash covers them all.
_LISTED = 1000


class Concern(NamedTuple):
    """One finding that asks, as it is shown."""

    rule: str
    risk: str
    command: str
    reason: str
    hint: str
    targets: tuple[str, ...]
    target_count: int
    losses: tuple[Loss, ...]
    fingerprint: str
    # The program, and what its rule says of any such command: "rm", "deletes files".
    program: str = ""
    does: str = ""
    # The subject of the lasting rule that would spare this question.
    always: str = ""
    # How many more files it hits than `losses` has room for.
    unlisted: int = 0

    @classmethod
    def of(cls, finding: Finding) -> "Concern":
        state = json.dumps([finding.fingerprint, finding.targets, finding.losses])
        return cls(
            finding.rule,
            finding.effect.risk,
            finding.command,
            finding.reason,
            finding.hint,
            finding.targets[:_LISTED],
            finding.target_count,
            finding.losses[:_LISTED],
            locations.sha256(state),
            *_in_general(finding),
            finding.always,
            unlisted(finding),
        )

    @property
    def lasting_rule(self) -> LastingRule:
        return LastingRule(self.rule, self.always, always.words(self.always, self.does))


class Further(NamedTuple):
    """A yes also covers the command's further deletions or overwrites. It has started on `folder`."""

    kind: str
    folder: str
    files: int
    size: int
    # False if the folder is too large to count.
    counted: bool
    # Whether the trash has room for what was counted.
    undoable: bool


class Question(NamedTuple):
    command: str
    cwd: str
    workspace: str
    policy: str
    policy_sha256: str
    concerns: tuple[Concern, ...]
    needs: Needs
    approvers: Mapping[str, str]
    # Whether the person may allow its rules for an hour.
    grantable: bool = False
    # Who asks, as user@host, and their own words on why.
    asker: str = ""
    reason: str = ""
    conversation: str = ""
    # The running program that the guard caught, if it was the guard.
    process: str = ""
    # What a dry run changed.
    diff: str = ""
    further: Further | None = None

    @classmethod
    def about(cls, command: str, cwd: str, findings: Sequence[Finding], policy: Policy) -> "Question":
        asking = [finding for finding in findings if finding.decision == "ask"]
        needs = _strictest([finding.needs for finding in asking])
        grantable = all(always.may_be_granted(finding, policy) for finding in asking)
        concerns = tuple(dict.fromkeys(map(Concern.of, asking)))
        approvers = dict(policy.approvers)
        return cls(
            *(command, cwd, policy.workspace, policy.name, policy.sha256, concerns, needs, approvers),
            grantable=grantable,
            asker=f"{user_name()}@{os.uname().nodename}",
        )

    @property
    def sha256(self) -> str:
        """What an approval is bound to: the exact command, folder, policy and targets."""
        concerns = [
            [c.rule, c.command, c.targets, c.target_count, c.losses, c.fingerprint] for c in self.concerns
        ]
        bound = [VERSION, self.command, self.cwd, self.workspace, self.policy_sha256, self.needs, concerns]
        return locations.sha256(json.dumps(bound, separators=(",", ":")))

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(concern.rule for concern in self.concerns))

    @property
    def lasting_rules(self) -> list[LastingRule]:
        """What "always" would store. Empty where it is not offered."""
        if not self.grantable or self.further or not all(concern.always for concern in self.concerns):
            return []
        return list(dict.fromkeys(concern.lasting_rule for concern in self.concerns))

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict()
        fields["findings"] = [
            concern._asdict() | {"losses": [loss._asdict() for loss in concern.losses]}
            for concern in fields.pop("concerns")
        ]
        fields["further"] = self.further and self.further._asdict()
        return {"v": VERSION, "sha256": self.sha256, **fields, "needs": self.needs._asdict()}

    @classmethod
    def from_json(cls, data: Any) -> "Question":
        """Raises ValueError unless `data` is a well-formed question that fits its own hash."""
        if field(data, "v", int) != VERSION:
            raise ValueError(f"only version {VERSION} is understood")
        question: Question = decode(data | {"concerns": data.get("findings")}, cls)
        if question.sha256 != field(data, "sha256", str):
            raise ValueError("sha256 is not the hash of this request")
        return question


class Signature(NamedTuple):
    """An approver's yes to one request."""

    key: str
    time: int
    signature: str


class Answer(NamedTuple):
    approved: bool
    # Who answered. Empty where nobody did.
    by: str = ""
    # "terminal", "queue", "page", "webhook", "grant", "plan", or a caller's own.
    channel: str = ""
    # The person's words, or why there was no answer.
    reason: str = ""
    # Also allow the question's rules in this workspace for an hour.
    for_an_hour: bool = False
    # The id of the request in the queue, if there is one.
    request: str = ""
    signatures: tuple[Signature, ...] = ()
    # The subjects of the question's lasting rules, if the person also said "always".
    always: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict() | {"signatures": [signature._asdict() for signature in self.signatures]}
        return {name: value for name, value in fields.items() if value or name == "approved"}


# A way to ask. None means that it could not, and the next way is tried.
Channel = Callable[[Question], Answer | None]


def _in_general(finding: Finding) -> tuple[str, str]:
    """A program and a deed that describe all that the finding's rule asks about. Either may be empty."""
    effect = finding.effect
    if does := always.described(finding.rule):
        # A syscall's rule is about every program.
        return os.path.basename(effect.argv[0]) if effect.argv and not effect.syscall else "", does
    return "", f"would {VERBS[effect.verb]}" if finding.rule == effect.rule else ""


def unlisted(finding: Finding) -> int:
    is_cut_short = len(finding.losses) >= defaults.MAX_LISTED
    return max(0, finding.target_count - len(finding.losses)) if is_cut_short else 0


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


def _strictest(all_needs: Sequence[Needs]) -> Needs:
    signers = tuple(sorted({name for needs in all_needs for name in needs.signers}))
    ages = [needs.max_age_seconds for needs in all_needs if needs.max_age_seconds is not None]
    return Needs(
        max([len(signers), *(needs.signatures for needs in all_needs)]),
        signers,
        min(ages, default=None),
        any(needs.reason for needs in all_needs),
        any(needs.dry_run_diff for needs in all_needs),
    )

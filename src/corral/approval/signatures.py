"""Approvers' signatures. Each covers one request and its hash, so it cannot be used for another."""

import time
from collections.abc import Iterable

from corral.approval.question import Question, Signature
from corral.base.errors import CorralError
from corral.store import clock
from corral.store.keys import PrivateKey, PublicKey


def sign(key: PrivateKey, request_id: str, question: Question) -> Signature:
    now = int(time.time())
    return Signature(str(key.public), now, key.sign(_message(request_id, question, now)))


def owner(key: PublicKey, question: Question) -> str | None:
    """The approver whose key this is. A key that is listed under two names still counts as one."""
    names = [name for name, line in question.approvers.items() if PublicKey.parse(line) == key]
    return min(names, key=lambda name: name not in question.needs.signers, default=None)


def valid(signatures: Iterable[Signature], request_id: str, question: Question) -> tuple[Signature, ...]:
    """The signatures that verify, are recent enough and are an approver's: one for each key."""
    by_key = {}
    for signature in signatures:
        try:
            key = PublicKey.parse(signature.key)
        except CorralError:
            continue
        message = _message(request_id, question, signature.time)
        if owner(key, question) and _fresh(signature, question) and key.signed(message, signature.signature):
            by_key[key] = signature
    return tuple(by_key.values())


def signers(signatures: Iterable[Signature], question: Question) -> list[str]:
    return [name for signature in signatures if (name := owner(PublicKey.parse(signature.key), question))]


def suffice(signatures: Iterable[Signature], request_id: str, question: Question) -> bool:
    good = valid(signatures, request_id, question)
    return len(good) >= question.needs.signatures and set(question.needs.signers) <= set(
        signers(good, question)
    )


def obstacle(question: Question) -> str | None:
    """Why the policy's approvers could never give the signatures that are needed."""
    for name in question.needs.signers:
        if name not in question.approvers:
            return f"the policy requires the signature of {name}, who is not among its approvers"
    if question.needs.signatures:
        have = len({PublicKey.parse(line) for line in question.approvers.values()})
        if have < question.needs.signatures:
            return (
                f"the policy requires signatures by {question.needs.signatures} of its approvers,"
                f" and lists keys for {have}"
            )
    return None


def _fresh(signature: Signature, question: Question) -> bool:
    age = time.time() - signature.time
    limit = question.needs.max_age_seconds
    # A signature's time is cut to whole seconds, which may add one to its age.
    return age > -clock.SKEW_SECONDS and (limit is None or age < limit + 1)


def _message(request_id: str, question: Question, when: int) -> bytes:
    return f"corral-approval-v1\n{request_id}\n{question.sha256}\n{when}\n".encode()

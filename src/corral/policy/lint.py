"""Policies that are valid, yet unlikely to do what their author meant."""

from collections.abc import Iterator

from corral.model.policy import Policy, Rule


def doubts(policy: Policy) -> list[str]:
    found = [f"{rule.origin}: {doubt}" for rule in policy.rules for doubt in _about_rule(rule, policy)]
    if policy.audit.signing_command and not policy.audit.public_key:
        found.append("audit.signing_command needs audit.public_key, so nothing will run")
    if len(set(policy.approvers.values())) < len(policy.approvers):
        found.append("two approvers share one key, and count as one signer")
    return [*policy.warnings, *found]


def _about_rule(rule: Rule, policy: Policy) -> Iterator[str]:
    for name in rule.needs.signers:
        if name not in policy.approvers:
            yield f"{name} is not among the approvers, so what this rule matches is always refused"
    if rule.needs.signatures > max(len(set(policy.approvers.values())), len(rule.needs.signers)):
        yield f"needs {rule.needs.signatures} signers, more than there are approvers"
    if rule.decision == "allow" and rule.match.tool and {"destructive", "outward"} & set(rule.match.risk):
        yield "lets a destructive or outward tool run with nobody's consent"
    if rule.needs.dry_run_diff and rule.match.tool:
        yield "a tool call has no dry run"

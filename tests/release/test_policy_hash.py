"""A policy's hash depends on what it says, and on nothing else."""

from typing import NamedTuple

from corral import policy
from corral.model.policy import Limits
from corral.policy import digest

RULE = "rules: [{match: {command: tee}, decision: ask}]\n"


def test_layout_and_place_change_nothing_and_content_does(here):
    def hash_of(text, path=here.home / ".config/corral/policy.yaml"):
        here.write(path, text)
        try:
            return policy.load().sha256
        finally:
            path.unlink()

    first = hash_of(f"scope: {{denied_paths: [a, b]}}\n{RULE}")
    assert hash_of(f"# A comment.\n\n{RULE}scope:\n  denied_paths:\n    - b\n    - a\nguard: auto\n") == first
    assert hash_of("scope: {denied_paths: [a]}") == hash_of(
        "scope: {denied_paths: [a]}", here / "corral.yaml"
    )
    others = [
        hash_of(f"scope: {{denied_paths: [a]}}\n{RULE}"),
        hash_of(f"scope: {{hidden_paths: [a, b]}}\n{RULE}"),
        hash_of(f"scope: {{denied_paths: [a, b]}}\n{RULE.replace('ask', 'allow')}"),
        hash_of(f"scope: {{denied_paths: [a, b]}}\n{RULE}approval: {{grants: false}}"),
    ]
    assert len({first, *others}) == 5


def test_a_new_field_counts_only_when_it_is_set(here):
    class MoreLimits(NamedTuple):
        memory: int
        sockets: int | None = None

    def hash_with(limits):
        return digest.sha256(policy.load()._replace(limits=limits))

    assert hash_with(Limits(memory=1)) == hash_with(MoreLimits(1)) != hash_with(MoreLimits(1, 5))

"""A command cannot approve, loosen or remove corral."""

from corral.cli import SUBCOMMANDS
from corral.model.flags import RUN_FLAGS
from corral.rules import registry, schema
from corral.rules.programs import itself
from tests.support.verdicts import stopped_by, stopped_live, verdict


def test_every_subcommand_is_decided_on():
    assert {"run", *itself.SUBCOMMANDS} >= set(SUBCOMMANDS)


def test_no_option_hides_a_subcommand(here):
    for name, flag in RUN_FLAGS.items():
        if name != "-c":
            assert "corral.approve" in stopped_by(
                f"corral {name} {'x' if flag.value else ''} approve", here
            ), name


def test_its_rules_deny():
    sections = schema.read([f"{registry.FOLDER}/itself.yaml"])
    rules = [each.rule for section in sections for each in section.rules]
    assert {(rule.id.partition(".")[0], rule.decision) for rule in rules} == {("corral", "deny")}


def test_a_policy_that_allows_corral_does_not_lift_them(here):
    here.policy("rules:\n  - match: {command: corral}\n    decision: allow\n")
    assert verdict("corral approve", here).decision == "deny"


def test_an_agent_under_corral_may_start_its_hook(here):
    assert stopped_live("corral hook --workspace /", here) == set()
    assert stopped_live("corral approve", here) == {"corral.approve"}

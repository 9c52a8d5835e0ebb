"""The user's rules, on top of the default decisions."""

import pytest

from corral import judge, policy
from corral.model.effects import Needs


@pytest.fixture
def judged(here):
    def run(rules, command):
        here.policy(f"rules: [{rules}]")
        return judge.script(command, policy.load(), str(here.path))

    return run


@pytest.mark.parametrize(
    ("pattern", "command", "matches"),
    [
        ("make deploy", "make deploy", True),
        ("make deploy", "ls && sudo /usr/bin/make -C app -j4 deploy now", True),
        ("make deploy", "bash -c 'echo $(make deploy)'", True),
        ("make deploy", "make test deploy-docs", False),
        ("make deploy", "echo make deploy", False),
        ("git push", "git stash push", False),
        ("make deploy-*", "make deploy-prod", True),
        ("ls -la", "ls -a src -l", True),
        ("ls -la", "ls -l", False),
        ("tool --env=prod", "tool run --env prod", True),
        ("tool --env prod", "tool --env=prod", True),
        ("tool --env prod", "tool --env test", False),
    ],
)
def test_a_command_is_matched_by_its_words(judged, pattern, command, matches):
    verdict = judged(f"{{match: {{command: '{pattern}'}}, decision: deny, reason: Not here.}}", command)
    assert [finding.reason for finding in verdict.findings] == ["Not here."] * matches
    assert verdict.decision == ("deny" if matches else "allow")


def test_a_command_that_may_be_the_denied_one_asks(judged):
    assert judged("{match: {command: make deploy}, decision: deny}", "make $(cat goal)").decision == "ask"


@pytest.mark.parametrize(
    ("pattern", "command", "decision"),
    [
        ("git push", "git push origin main", "allow"),
        ("git push", "git push --force", "ask"),
        ("git push", "git push origin +main", "ask"),
        ("git push", "git push > notes.txt", "ask"),
        ("git push", "git push && rm notes.txt", "ask"),
        ("git push --force", "git push --force origin main", "allow"),
        ("rm -r docs", "rm -r ./docs/", "allow"),
        ("rm -r docs", "rm -r docs src", "ask"),
        ("rm", "rm notes.txt", "allow"),
        ("rm", "rm infra/main.tf", "deny"),
        ("cat", "cat README.md > notes.txt", "ask"),
        ("sudo", "sudo rm notes.txt", "ask"),
    ],
)
def test_an_allow_lifts_only_the_question_that_it_names(judged, pattern, command, decision):
    assert judged(f"{{match: {{command: '{pattern}'}}, decision: allow}}", command).decision == decision


def test_deny_beats_ask_beats_allow_in_any_order(judged):
    def rules(*decisions):
        return ", ".join(f"{{match: {{command: git push}}, decision: {d}}}" for d in decisions)

    assert judged(rules("ask", "allow"), "git push").decision == "ask"
    assert judged(rules("deny", "ask", "allow"), "git push").decision == "deny"


def test_an_allow_on_a_path_needs_every_target_there(judged):
    rule = "{match: {verb: delete, path: docs}, decision: allow}"
    assert judged(rule, "rm docs/guide.md").decision == "allow"
    assert judged(rule, "rm docs/guide.md notes.txt").decision == "ask"
    assert judged(rule, "rm docs/../notes.txt").decision == "ask"


def test_a_deny_on_a_path_covers_the_folder_around_it(judged):
    rule = "{match: {verb: delete, path: '**/*.db'}, decision: deny}"
    assert judged(rule, "rm -r data").decision == "deny"
    assert judged(rule, "rm -r docs").decision == "ask"


def test_rules_on_verbs_skip_the_private_tmp_and_new_files(judged):
    rule = "{match: {verb: [delete, overwrite]}, decision: deny}"
    assert judged(rule, "rm -rf /tmp/x; echo > /tmp/y; echo > new.txt; ls > /dev/null").decision == "allow"
    assert judged(rule, "rm -rf build").decision == "deny"
    assert judged(rule, "unlink build/app.o").decision == "deny"


def test_rules_match_on_id_and_risk(judged):
    assert judged("{match: {rule: git.reset-*}, decision: allow}", "git reset --hard").decision == "allow"
    assert judged("{match: {risk: outward}, decision: deny}", "git push").decision == "deny"


def test_a_path_requirement_that_is_not_met_refuses_and_is_named(judged):
    rule = "{match: {verb: delete}, require: [{path_in: [build, dist]}, {path_not_in: dist/app.js}]}"
    assert judged(rule, "rm build/app.o").decision == "allow"
    for command, missing in [("rm -r node_modules", "path_in"), ("rm -r dist", "path_not_in")]:
        verdict = judged(rule, command)
        assert verdict.decision == "deny"
        assert missing in verdict.findings[-1].reason
    assert judged(rule, "rm $(cat list)").decision == "deny"


def test_the_policys_own_lists_can_be_required(judged):
    rule = "{match: {verb: delete}, require: [{path_in: allowed_paths}, {path_not_in: denied_paths}]}"
    assert judged(rule, "rm -r build").decision == "allow"
    assert any("path_not_in" in finding.reason for finding in judged(rule, "rm infra/main.tf").findings)


def test_a_required_approval_asks_and_carries_its_needs(judged):
    approval = "{approval: {signer: kim, algo: ed25519, max_age_seconds: 300}}"
    verdict = judged(
        f"{{match: {{verb: delete}}, require: [{approval}, {{reason: required}}]}}", "rm -r build"
    )
    assert verdict.decision == "ask"
    assert [finding.needs for finding in verdict.findings] == [Needs(1, ("kim",), 300, reason=True)]


def test_target_count_counts_files_through_folders_and_commands(judged, here):
    for number in range(9):
        here.write(f"build/{number}.o", "")
    rule = "{match: {verb: delete, target_count: '>10'}, decision: deny}"
    assert judged(rule, "rm -r build").decision == "allow"
    assert judged(rule, "rm -r build; rm dist/app.js").decision == "deny"


def test_max_per_hour_is_tallied_for_each_use(judged):
    rule = "{match: {command: git push}, decision: allow, max_per_hour: 3}"
    (tally,) = judged(rule, "git push a; git push b; ls").tallies
    assert (tally.amount, tally.limit, tally.window_seconds) == (2, 3, 3600)
    assert judged(rule, "ls").tallies == ()

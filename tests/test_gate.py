"""The gate by itself, given verdicts."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from corral import gate
from corral.approval import Answer, HowToAsk, Question, answers, requests
from corral.approval.answers import Approver
from corral.base import locations
from corral.base.errors import CorralError, Refused
from corral.model.effects import Effect, Finding, Needs, Tally, Verdict
from corral.model.policy import Approval, Policy
from corral.model.scope import Scope
from corral.store import clock, counters, keys, queue
from corral.store.audit import reading

ACT = gate.Act("rm notes.txt", "/nowhere/shop")
POLICY = Policy(Scope("/nowhere/shop"))
FINDING = Finding(
    Effect("files.rm", "delete", "destructive", ("rm", "notes.txt")),
    "ask",
    "files.rm",
    "rm notes.txt",
    "deletes 1 file",
)


def verdict(decision="ask", tallies=(), **finding):
    return Verdict(decision, "hash", (FINDING._replace(decision=decision, **finding),), (), tallies)


def admit(judged, policy=POLICY, act=ACT, judge_again=None, **how):
    return gate.admit(act, judged, policy, HowToAsk(**how), judge_again=judge_again)


def yes(_):
    return Answer(True, "kim", "dialog")


def file_and_approve(judged, policy=POLICY, key=None, **how):
    with pytest.raises(Refused):
        admit(judged, policy)
    return Approver(policy, "kim", "queue", key).approve(answers.pending()[0], **how)


def records():
    with reading.snapshot() as log:
        return [reading.parse(line) for line in log.lines()]


def new_key(name):
    keys.create(name)
    return keys.load(keys.path_of(name), str)


@pytest.fixture
def shift(monkeypatch):
    """Moves the wall clock by `wall` seconds, and uptime by `uptime`."""
    real_time, real_clock = time.time, time.clock_gettime

    def move(wall, uptime):
        monkeypatch.setattr(time, "time", lambda: real_time() + wall)
        monkeypatch.setattr(time, "clock_gettime", lambda which: real_clock(which) + uptime)

    return move


def test_a_destructive_verb_that_passes_says_so_in_one_line_but_not_in_a_hook(capfd):
    admit(verdict("allow"))
    assert capfd.readouterr().err == "corral: allowed rm notes.txt: deletes 1 file\n"
    admit(verdict("allow"), act=ACT._replace(kind="hook"))
    assert capfd.readouterr().err == ""


def test_no_answer_lifts_a_deny():
    with pytest.raises(Refused, match="the policy forbids it"):
        admit(verdict("deny"), ask=yes)
    assert records()[0].items() >= {"decision": "deny", "admitted": False, "rule": "files.rm"}.items()


def test_a_channel_is_asked_first_and_may_pass():
    assert admit(verdict(), ask=yes).approved == (FINDING,)
    with pytest.raises(Refused, match="nobody is there"):
        admit(verdict(), ask=lambda _: None)


def test_a_channels_exception_passes_through_with_nothing_queued():
    with pytest.raises(ZeroDivisionError):
        admit(verdict(), ask=lambda _: 1 / 0)
    assert (answers.pending(), records()) == ([], [])


def test_a_channel_is_no_signature():
    policy = POLICY._replace(approvers={"kim": str(keys.create("kim"))})
    with pytest.raises(Refused, match="signature"):
        admit(verdict(needs=Needs(signatures=1)), policy, ask=yes)


@pytest.mark.parametrize(
    ("needs", "missing"),
    [
        (Needs(signers=("ada",)), "ada, who is not among its approvers"),
        (Needs(signatures=2), "lists keys for 0"),
        (Needs(dry_run_diff=True), "dry_run_diff"),
        (Needs(reason=True), "requires a reason"),
    ],
)
def test_a_requirement_that_cannot_be_met_is_named(needs, missing):
    with pytest.raises(Refused, match=missing):
        admit(verdict(needs=needs), ask=yes)


def test_a_rehearsal_uses_nothing_up():
    judged = verdict(tallies=(Tally("rate", 1, 3600, 1),))
    file_and_approve(judged)
    for _ in range(2):
        gate.rehearse(ACT._replace(kind="hook"), judged, POLICY)
    assert admit(judged).answer.by == "kim"
    assert sum(record.get("admitted", False) for record in records()) == 1


@pytest.mark.parametrize(
    ("means", "why"), [({"deadline": 0}, "nobody"), ({"cancelled": lambda: True}, "stopped")]
)
def test_a_caller_can_cut_the_wait_short(means, why):
    with queue.listening(), pytest.raises(Refused, match=why):
        admit(verdict(), **means)


def test_targets_that_never_stop_changing_are_refused():
    with pytest.raises(Refused, match="changed again"):
        admit(verdict(), ask=yes, judge_again=lambda: verdict(fingerprint=queue.new_id()))


def test_a_rate_holds_under_a_race_and_asks_nobody_in_vain():
    limit = (Tally("rate", 1, 3600, 3),)
    with ThreadPoolExecutor(8) as pool:
        failures = [
            job.exception() for job in [pool.submit(admit, verdict("allow", limit)) for _ in range(8)]
        ]
    assert sorted(type(failure).__name__ for failure in failures) == ["NoneType"] * 3 + ["Refused"] * 5
    with pytest.raises(Refused, match="max_per_hour"):
        admit(verdict("ask", limit), ask=lambda _: 1 / 0)


def test_a_window_slides_with_time_and_not_with_the_clocks_setting(shift):
    counters.spend([Tally("files \udcff", 4, 600)])
    for wall, uptime, total in [(86400, 0, 4), (-86400, 0, 4), (590, 590, 4), (-86400, 601, 0)]:
        shift(wall, uptime)
        assert counters.total("files \udcff", 600) == total


@pytest.mark.parametrize(("wall", "uptime"), [(3601, 3601), (-86400, 3601), (86400, 0)])
def test_approvals_and_grants_expire_however_the_clock_is_set(shift, wall, uptime):
    file_and_approve(verdict(), for_an_hour=True)
    shift(wall, uptime)
    with pytest.raises(Refused):
        admit(verdict())


def test_an_approval_from_the_future_of_another_boot_is_void():
    assert clock.Moment(time.time() + 3600, "another boot", 0).age() == float("inf")


def test_each_signature_must_be_younger_than_max_age(shift):
    kim, lee = new_key("kim"), new_key("lee")
    policy = POLICY._replace(approvers={"kim": str(kim.public), "lee": str(lee.public)})
    judged = verdict(needs=Needs(signatures=2, max_age_seconds=300))
    file_and_approve(judged, policy, kim)
    shift(200, 200)
    assert file_and_approve(judged, policy, lee).state == "approved"
    shift(310, 310)
    assert file_and_approve(judged, policy, kim).state == "pending"
    file_and_approve(judged, policy, lee)
    assert admit(judged, policy).answer.by == "kim, lee"


def test_a_grant_covers_no_requirement_and_no_other_policy():
    policy = POLICY._replace(approvers={"kim": str(keys.create("kim"))})
    file_and_approve(verdict(), policy, for_an_hour=True)
    assert admit(verdict(fingerprint="other"), policy).answer.channel == "grant"
    with pytest.raises(Refused):
        admit(verdict(needs=Needs(signatures=1)), policy)
    with pytest.raises(Refused):
        admit(verdict(), policy._replace(sha256="edited"))


def test_of_two_that_wait_for_one_request_the_second_needs_its_own():
    policy = POLICY._replace(approval=Approval(timeout_seconds=60))
    with queue.listening(), ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(admit, verdict(), policy) for _ in range(2)]
        approved = set()
        while not all(job.done() for job in jobs):
            approved |= {requests.settle(request.id, yes(None)).id for request in answers.pending()}
            time.sleep(0.05)
    assert {job.result().answer.request for job in jobs} == approved
    assert len(approved) == 2


def test_a_damaged_queue_stops_questions_but_not_allowed_commands():
    Path(locations.state_folder(), "state.db").write_bytes(b"not a database" * 100)
    admit(verdict("allow"))
    with pytest.raises(CorralError, match="move it away"):
        admit(verdict(), ask=yes)
    assert [record["admitted"] for record in records()] == [True, False]


def test_a_question_survives_json_and_resists_editing():
    question = Question.about("rm \udcff", "/", verdict(targets=("\udcff",)).findings, POLICY)
    sent = json.loads(json.dumps(question.to_json()))
    assert Question.from_json(sent) == question
    with pytest.raises(ValueError, match="not the hash"):
        Question.from_json(sent | {"command": "ls"})

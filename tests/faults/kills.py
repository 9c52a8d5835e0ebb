"""SIGKILL for each of corral's processes, at a random point of a run, an approval, an undo or a rewind."""

import sys
import time
from collections import defaultdict
from functools import partial

from corral.approval import answers
from corral.store import queue
from tests.faults import family, scenes
from tests.faults.stage import Call, Run, ends_cleanly
from tests.support.approvals import request_id

_ROLES = ("front", "supervisor", "leader", "all at once")
# A fresh state now and then, so that first runs are killed too.
_KILLS_PER_STAGE = 25
_FIRST_SPAN_SECONDS = 0.08
# Where every point would hit, the span stops growing.
_LONGEST_SPAN_SECONDS = 0.5


class Aim:
    """Picks a moment in a victim's life. The span follows the machine: a miss shortens it."""

    def __init__(self, random):
        self._random, self._span = random, _FIRST_SPAN_SECONDS

    def strike(self, kill):
        time.sleep(self._random.uniform(0, self._span))
        hit = kill()
        self._span = min(self._span * (1.15 if hit else 0.6), _LONGEST_SPAN_SECONDS)
        return hit


def _find(role, front):
    """Waits for that process to be born. None if the run ends first."""
    while family.is_alive(front):
        pid = front
        for _ in range(_ROLES.index(role)):
            pid = pid and family.fork_of(pid)
        if pid:
            return pid
        time.sleep(0.001)
    return None


def during_run(scene, role, stage, aim):
    admitted = _admitted(stage)
    run = Run(stage, *scene.args(stage))
    hit = aim.strike(family.kill_all if role == "all at once" else partial(family.kill, _find(role, run.pid)))
    if scene is scenes.ENDLESS and not hit:
        family.kill_all()
    run.result()
    if scene is scenes.BACKGROUND and (role == "front" or not hit):
        # Work that the front had already let go lives on, guarded, until a person ends it.
        ends_cleanly(stage.call("stop"), 0)
        stage.no_process_is_left()
        ends_cleanly(stage.call("resume"), 0)
    stage.no_process_is_left()
    if scene.stopped or _admitted(stage) == admitted:
        stage.nothing_changed()
    return hit


def during_approval(role, stage, aim):
    """One yes is given at most, so the command may run once at most, and only after it."""
    answered = len(stage.records("answer"))
    with queue.listening():
        run = Run(stage, *scenes.REFUSED.args(stage))
        request = request_id(run.wait_for("waiting up to"))
        approver = Call(stage, "approve", request, "--key", "kim")
        hit = aim.strike(partial(family.kill, approver.pid if role == "approver" else run.pid))
        approver.result()
        unanswered = request in [pending.id for pending in answers.pending()]
        if unanswered:
            ends_cleanly(stage.call("reject", request), 0)
        result = run.result()
    stage.no_process_is_left()
    if unanswered:
        stage.nothing_changed()
    else:
        assert len(stage.records("answer")) == answered + 1, "a yes is not on record"
    if role == "approver":
        ends_cleanly(result, 126 if unanswered else 0)
    else:
        # The yes may have been left unused. Either way, two more tries must not add up to a second run.
        for _ in range(2):
            ends_cleanly(stage.run(*scenes.REFUSED.args(stage)), 0, 126)
    assert stage.times_run() <= 1, "one approval ran the command twice"
    return hit


def during_undo(scene, words, stage, aim):
    ends_cleanly(stage.run(*scene.args(stage)), 0)
    assert stage.differences(), "there was nothing to undo"
    undo = Call(stage, *words)
    hit = aim.strike(partial(family.kill, undo.pid))
    undo.result()
    return hit


def _admitted(stage):
    return sum(record["admitted"] for record in stage.records("decision"))


def _cases():
    runs = {
        "edits": scenes.EDITS,
        "deletions": scenes.DELETIONS,
        "git": scenes.GIT,
        "a refusal by the guard": scenes.REFUSED_BY_GUARD,
        "an endless command": scenes.ENDLESS,
        "background work": scenes.BACKGROUND,
        "a dry run": scenes.DRY_RUN,
    }
    for name, scene in runs.items():
        for role in _ROLES:
            yield name, role, partial(during_run, scene, role)
    for _ in range(2):
        yield "a refusal by the gate", "front", partial(during_run, scenes.REFUSED, "front")
        for role in ("approver", "front"):
            yield "an approval", role, partial(during_approval, role)
        for scene in (scenes.EDITS, scenes.DELETIONS, scenes.GIT):
            yield "an undo", "undo", partial(during_undo, scene, ["undo"])
        for scene in (scenes.REFACTORING, scenes.REFACTORING, scenes.GIT):
            yield "a rewind", "rewind", partial(during_undo, scene, ["rewind", "--yes"])


def run(trial):
    cases = list(_cases())
    trial.random.shuffle(cases)
    aims = defaultdict(partial(Aim, trial.random))
    for done, _ in enumerate(trial.turns):
        during, role, case = cases[done % len(cases)]
        if done % _KILLS_PER_STAGE == 0:
            trial.start_afresh()
        if sys.stderr.isatty():
            print(f"kill {done + 1} of {len(trial.turns)}", end="\r", file=sys.stderr)
        with trial.fault(f"{role} killed during {during}") as stage:
            # A kill that came too late does not count, though its run is checked all the same.
            hit = False
            while not hit:
                hit = case(stage, aims[case])
                trial.counts["left something to undo"] += hit and bool(stage.differences())
                how = role if role in ("undo", "rewind") else trial.random.choice(("undo", "rewind"))
                trial.counts[f"{how}s that needed --force"] += stage.recovers(how)
            trial.counts[f"killed: {role}"] += 1
            trial.counts[f"during {during}"] += 1

"""Fifty runs at once in one workspace, none of which finds a log, a key or a cache."""

from tests.faults import family, scenes
from tests.faults.stage import Run, ends_cleanly
from tests.support.approvals import request_id

_RUNS = 50


def _start(stage, number):
    """Each has a file of its own to lose, so that the order does not matter."""
    name = f"keep/{number // 4 % 12 + 1}.txt"
    match number % 4 if number < 48 else 3:
        case 0:
            return Run(stage, *stage.lenient, "-c", f"rm {name}"), 0
        case 1:
            return Run(stage, "-c", "echo >> ran; rm notes.txt"), 126
        case 2:
            return Run(stage, "-c", f"perl -I. -Mtidy -e 1 letters/{number}"), 126
        case _:
            return Run(stage, "-c", "ls | wc -l"), 0


def run(trial):
    with trial.fault(f"{_RUNS} first runs at once") as stage:
        stage.write("tidy.pm", "unlink $ARGV[0] or die;\n")
        for number in range(2, _RUNS, 4):
            stage.write(f"letters/{number}", "Mine.\n")
        stage.remember()
        for run, code in [_start(stage, number) for number in range(_RUNS)]:
            ends_cleanly(run.result(), code)
        trial.counts["runs"] += _RUNS
        assert not stage.times_run(), "an unapproved command ran"
        assert len(stage.differences()) == 12, f"others than the allowed files went: {stage.differences()}"
        commands = [record for record in stage.records("decision") if record["kind"] == "command"]
        assert len(commands) == _RUNS, f"{len(commands)} of {_RUNS} commands are on record"
        stage.recovers()
    if trial.quick:
        return

    with trial.fault(f"{_RUNS} runs race for one approval") as stage:
        args = scenes.REFUSED.args(stage)
        request = request_id(stage.run(*args).output)
        ends_cleanly(stage.call("approve", request, "--key", "kim"), 0)
        for run in [Run(stage, *args) for _ in range(_RUNS)]:
            ends_cleanly(run.result(), 0, 126)
        trial.counts["runs"] += _RUNS
        assert stage.times_run() == 1, f"one approval ran the command {stage.times_run()} times"
        stage.recovers()

    with trial.fault(f"every other of {_RUNS} runs is killed") as stage:
        runs = [Run(stage, "-c", "echo ready; until [ -e ran ]; do sleep 0.5; done") for _ in range(_RUNS)]
        for run in runs[::2]:
            run.wait_for("ready")
            assert family.kill(run.pid), "a run ended by itself"
        stage.write("ran", "")
        for number, run in enumerate(runs):
            ends_cleanly(run.result(), 0 if number % 2 else -9)
        trial.counts["runs"] += _RUNS
        stage.recovers()

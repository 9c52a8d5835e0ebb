"""Kills at moments so short that a thousand random ones may well miss them."""

from tests.faults import scenes
from tests.faults.stage import ends_cleanly, patched

_DIE = "import os, time; from corral.sandbox.process import leader; die = lambda: os.kill(os.getpid(), 9)\n"
_MOMENTS = {
    "the front, before bubblewrap has reported to it": """
spawn = os.posix_spawn
def spawn_and_die(program, *args, **options):
    pid = spawn(program, *args, **options)
    return die() if program.endswith("bwrap") else pid
os.posix_spawn = spawn_and_die
""",
    "the leader, before the command is tied to it": """
fork = leader.fork
leader.fork = lambda main: fork(lambda channel: time.sleep(0.3) or main(channel)) and die()
""",
}


def run(trial):
    for moment, patch in _MOMENTS.items():
        if "bubblewrap" in moment and trial.sandbox != "bubblewrap":
            continue
        with trial.fault(moment) as stage:
            ends_cleanly(stage.run(*scenes.EDITS.args(stage), launcher=patched(_DIE + patch)), -9, 125)
            stage.no_process_is_left()
            stage.nothing_changed()
            stage.recovers()

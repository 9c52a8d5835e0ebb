"""Fuzz the wire's parsers: any bytes are carried or refused with a reason, never a crash or a hang.

usage: python scripts/fuzz/wire.py TARGET -max_total_time=120 -timeout=5    (needs atheris)
The targets are those of tests/support/wire_targets.py.
"""

import os
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).resolve().parents[2]))
with atheris.instrument_imports(
    include=["corral.wire", "corral.rules.programs", "corral.sandbox", "corral.model"]
):
    from tests.support.wire_targets import TARGETS

program, name, *flags = sys.argv
target, seeds = TARGETS[name]
with tempfile.TemporaryDirectory() as home:
    os.environ.update(HOME=home, XDG_STATE_HOME=f"{home}/state")
    os.mkdir(f"{home}/corpus")
    for number, seed in enumerate(seeds):
        Path(home, "corpus", str(number)).write_bytes(seed)
    atheris.Setup([program, f"{home}/corpus", *flags], target)
    atheris.Fuzz()

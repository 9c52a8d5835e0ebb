"""Started by scripts/benchmark, with the folder of its tools and the parts to measure."""

import os
import platform
import sys
import tempfile
from pathlib import Path

import guarded
import scale
import start
import timeline
import wire
from measure import Bench

PARTS = {
    "start": start.beside_peers,
    "verdict": start.warm_verdict,
    "guard": guarded.overhead,
    "memory": guarded.memory,
    "keeping": timeline.keeping,
    "rewind": timeline.rewinding,
    "scale": scale.growth,
    "git": scale.looks_at_git,
    "queries": wire.queries,
    "orm": wire.orm,
    "dump": wire.dump,
}

tools, *chosen = sys.argv[1:]
if set(chosen) - set(PARTS):
    sys.exit(f"the parts are: {', '.join(PARTS)}")
print(f"{os.cpu_count()} cores, {platform.machine()}, Linux {platform.release().partition('-')[0]},", end=" ")
print(f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}")
for name in chosen or PARTS:
    print(f"measuring {name}...", file=sys.stderr)
    # Not under /tmp, which the sandbox replaces.
    with tempfile.TemporaryDirectory(prefix="corral-bench-", dir="/var/tmp") as home:
        PARTS[name](Bench(Path(home), Path(tools)))

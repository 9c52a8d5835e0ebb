"""Whether a command costs more beside a long log, a full trash or a large workspace."""

import os
import sys

from measure import Bench, table
from start import PIPELINE, hook_event

# Records, trash entries and files.
SIZES = {
    "Empty": (0, 0, 0),
    "Usual": (100_000, 1_000, 10_000),
    "Ten times that": (1_000_000, 10_000, 100_000),
}
# Whether each asks. `lib` holds every file, and `lib/0` a thousand.
_JUDGED = {
    "ls": False,
    "git branch -D merged": False,
    "rm -rf build": False,
    "rm src/app.py": True,
    "git clean -fd": False,
    "git reset --hard": True,
    "rm -rf lib/0": True,
    "rm -rf lib": True,
}
_ENTRY_BYTES = 1000
_RECORDS_PER_FILE = 80_000


def growth(first):
    commands = {}
    for name, (records, entries, files) in SIZES.items():
        bench = Bench(first.home / name, first.tools)
        fill_workspace(bench, files)
        fill_trash(bench, entries)
        fill_log(bench, records)
        there = ["env", "-C", bench.project, f"HOME={bench.home}"]
        commands |= {
            (name, "hook"): ([*there, bench.corral, "hook"], hook_event(bench, PIPELINE)),
            (name, "run"): [*there, bench.corral, "-c", PIPELINE],
            (name, "edit"): [*there, bench.corral, "-c", "echo 'print(2)' >> src/app.py"],
            (name, "git"): ([*there, bench.corral, "check", "-c", "rm -r src"], "", 1),
        }
    os.sync()
    times = first.medians(commands, rounds=20)
    rows = [
        [name, *(f"{n:,}" for n in size), *(f"{ms:.0f}" for (row, _), ms in times.items() if row == name)]
        for name, size in SIZES.items()
    ]
    costs = ["Hook, ms", "Run", "Run that keeps a file", "`check` that looks at git"]
    table(["Size", "Log records", "Trash entries", "Files", *costs], rows)


def looks_at_git(bench):
    fill_workspace(bench, 100_000)
    bench.sh("git branch merged; echo 'print(2)' >> src/app.py; mkdir build; touch build/app.o")
    os.sync()
    commands = {
        f"`{text}`": ([bench.corral, "check", "-c", text], "", int(asks)) for text, asks in _JUDGED.items()
    }
    rows = [[name, f"{ms:,.0f}"] for name, ms in bench.medians(commands, rounds=5).items()]
    table(["`corral check` among 100,000 tracked files", "ms"], rows)


def fill_workspace(bench, files):
    for number in range(files):
        folder = bench.project / f"lib/{number // 1000}/{number // 50}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.py").touch()
    bench.sh("git add -A && git commit -q --allow-empty -m Many")


def fill_trash(bench, entries):
    """Real entries, then a limit of just what they hold: each new one pushes an old one out."""
    if not entries:
        return
    bench.enter()
    from corral.model.policy import Policy
    from corral.model.scope import Scope
    from corral.timeline.recording.recorder import Recorder
    from corral.timeline.recording.source import Source
    from corral.timeline.trash import eviction, layout

    victim = bench.project / "victim"
    victim.write_bytes(b"x" * _ENTRY_BYTES)
    for number in range(entries):
        header = {"id": f"{number:08x}", "command": "earlier", "workspace": str(bench.project), "started": 0}
        step = Recorder(header.copy, Policy(Scope(str(bench.project))))
        step.keep(str(victim), "edit", Source())
        victim.write_bytes(b"%*d" % (_ENTRY_BYTES, number))
        step.finish()
    limit = eviction.held(layout.entries())
    policy = bench.home / ".config/corral/policy.yaml"
    policy.parent.mkdir(parents=True)
    policy.write_text(f"trash: {{max_size: {limit}}}\n")


def fill_log(bench, records):
    """Copies of one record stand in for the history; signing a million would take a quarter of an hour."""
    from corral.store.audit import layout

    bench.seconds([bench.corral, "true"])
    folder = bench.home / ".local/state/corral/log"
    current = (folder / layout.CURRENT).read_bytes()
    line = current.splitlines(keepends=True)[0]
    rotated, rest = divmod(records, _RECORDS_PER_FILE)
    for number in range(1, rotated + 1):
        (folder / layout.rotated_name(number * _RECORDS_PER_FILE)).write_bytes(line * _RECORDS_PER_FILE)
    (folder / layout.CURRENT).write_bytes(line * rest + current)
    print(f"  {records:,} records", file=sys.stderr)

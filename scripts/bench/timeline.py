"""What keeping costs beside the same work without corral, and how taking it back grows.

ROWS=WORD measures only the rows of `keeping` that have the word. SIZES="N ..." sets those of `rewind`.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time

from guarded import FILES, small_files
from measure import Bench, table

# As a person's yes would, but without the wait for it.
_APPROVED = "rules:\n- {match: {command: rm -rf small}, decision: allow}\n"
_PACKAGES = {"eslint": "8.57.0", "date-fns": "2.30.0", "lodash": "4.17.21", "typescript": "5.4.5"}
_TESTS = """
import hashlib, pytest

@pytest.mark.parametrize("number", range(500))
def test_one(tmp_path, number):
    (tmp_path / "data").write_bytes(hashlib.pbkdf2_hmac("sha256", b"%d" % number, b"salt", 45_000))
"""
_STEPS = 100


def _approve(bench):
    policy = bench.home / ".config/corral/policy.yaml"
    policy.parent.mkdir(parents=True, exist_ok=True)
    policy.write_text(_APPROVED)


def _compare(bench, script, prepare="", rounds=5):
    """Milliseconds bare and under corral, each after `prepare` has run outside it."""
    (bench.home / "work.sh").write_text(script)
    times = {"bash": [], bench.corral: []}
    for _ in range(rounds):
        for runner, found in times.items():
            bench.sh(prepare)
            found.append(bench.seconds([runner, "-c", f"bash {bench.home}/work.sh"]))
    bare, guarded = (1000 * statistics.median(found) for found in times.values())
    return [f"{bare:,.0f}", f"{guarded:,.0f}", f"{guarded / bare:.2f}"]


def _npm_project(bench):
    """Returns the command that installs it without the network."""
    (bench.project / ".gitignore").write_text("build/\nnode_modules/\n")
    (bench.project / "package.json").write_text(json.dumps({"dependencies": _PACKAGES}))
    # The cache is found by the registry's address, which the scratch home does not know.
    registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()
    flags = f"--registry {registry} --cache {bench.project}/build/npm --no-audit --no-fund --silent"
    flags += " --omit-lockfile-registry-resolved=false"
    subprocess.run(["npm", "install", *flags.split()], cwd=bench.project, check=True)
    return f"npm ci --offline {flags}"


def keeping(bench):
    _approve(bench)
    unpack, install = f"tar -xf {small_files(bench)}", _npm_project(bench)
    count = sum(len(files) for *_, files in os.walk(bench.project / "node_modules"))
    refill = f"[ -d node_modules ] || {install}"
    tester = bench.tools / "pytest"
    if not (tester / "bin/pytest").exists():
        subprocess.run([sys.executable, "-m", "venv", tester], check=True)
        subprocess.run([tester / "bin/pip", "install", "-q", "pytest==8.3.5"], check=True)
    (bench.project / "test_slow.py").write_text(_TESTS)
    work = {
        f"Unpacking and deleting {FILES:,} files": (f"{unpack} && rm -r small",),
        f"An approved `rm -rf` of {FILES:,} of a person's files": ("rm -rf small", unpack),
        f"`npm ci` of {count:,} files": (install, "rm -rf node_modules"),
        "`npm ci` over an earlier install": (install, refill),
        "`rm -rf node_modules`": ("rm -rf node_modules", refill),
        "A test suite of 500 tests": (f"{tester}/bin/pytest -q test_slow.py",),
    }
    wanted = os.environ.get("ROWS", "")
    rows = [[name, *_compare(bench, *how)] for name, how in work.items() if wanted in name]
    table(["Work", "Bare ms", "Under corral", "Ratio"], rows)


def _fill(bench, files, *, linked=False):
    for number in range(files // 2 if linked else files):
        folder = bench.project / f"small/{number // 100}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.py").write_text(f"print({number})\n")
        if linked:
            os.link(folder / f"{number}.py", folder / f"{number}.link")


def _measured(bench, *args):
    """Seconds, and the peak memory of corral's largest process in MB."""
    started = time.perf_counter()
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    run = subprocess.Popen([bench.corral, *args], cwd=bench.project, env=bench.env, **quiet)
    _, status, usage = os.wait4(run.pid, 0)
    run.returncode = os.waitstatus_to_exitcode(status)
    assert run.returncode == 0, args
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def rewinding(first):
    rows = []
    for files in map(int, os.environ.get("SIZES", "2000 20000 200000").split()):
        bench = Bench(first.home / str(files), first.tools)
        _approve(bench)
        _fill(bench, files)
        edits = (f"sh -c 'echo >> small/0/{n}.py; touch new{n}; mv new{n} src'\n" for n in range(_STEPS))
        bench.seconds([bench.corral, "bash"], "".join(edits))
        rewind, _ = _measured(bench, "rewind", "--since", "1h", "--yes")
        delete, _ = _measured(bench, "-c", "rm -rf small")
        undo, memory = _measured(bench, "undo")
        shutil.rmtree(bench.project / "small")
        _fill(bench, files // 10, linked=True)
        append = "import glob\nfor name in glob.glob('small/*/*.py'): open(name, 'a').write('#')"
        (bench.home / "append.py").write_text(append)
        linked, _ = _measured(bench, "python3", bench.home / "append.py")
        linked_undo, _ = _measured(bench, "undo")
        times = (f"{seconds:.2f}" for seconds in (rewind, delete, undo, linked, linked_undo))
        rows.append([f"{files:,}", *times, f"{memory:.0f}"])
    heading = [f"Rewinding {_STEPS} steps, s", "Deleting them all", "Undoing that"]
    table(["Files", *heading, "Editing a tenth, hard-linked", "Undoing that", "Undo of all, MB"], rows)

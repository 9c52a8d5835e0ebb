"""Break corral at random, and check after each fault that:

no unapproved command ran, every file is in place or comes back with an undo or a rewind,
no process or placeholder is left, the log verifies, and the next command works.
"""

import argparse
import multiprocessing
import os
import random
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.faults import clock, crowd, damage, disks, kills, windows
from tests.faults.stage import Trial

PARTS = {
    "kills": kills.run,
    "windows": windows.run,
    "full-disk": disks.full,
    "read-only": disks.read_only,
    "damage": damage.each_file,
    "stale-cache": damage.stale_cache,
    "clock": clock.run,
    "crowd": crowd.run,
}


def arguments():
    parser = argparse.ArgumentParser("scripts/faults", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--kills", type=int, metavar="N", help="how many (1000; with --quick, 25)")
    parser.add_argument("--seed", type=int, metavar="S", default=random.randrange(10**6))
    parser.add_argument("--jobs", type=int, metavar="N", default=1, help="processes to share the work")
    parser.add_argument("--quick", action="store_true", help="a sample of each part, as the tests run it")
    parser.add_argument("--sandbox", choices=("bubblewrap", "landlock"), default="bubblewrap")
    args = parser.parse_args()
    if args.kills is None:
        args.kills = 25 if args.quick else 1000
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if args.jobs < 1 or args.kills < 0:
        parser.error("--jobs is at least 1, and --kills at least 0")
    return args


def perform(part, args, share):
    """In a process of its own, since a part adopts orphans and may enter namespaces."""
    turns = range(share, args.kills, args.jobs)
    with Trial(f"{args.seed} {part} {share}", args.quick, args.sandbox, turns) as trial:
        PARTS[part](trial)
    return trial.counts, trial.failures


def main():
    args = arguments()
    os.umask(0o022)
    print(f"seed {args.seed}", flush=True)
    began, failed = time.monotonic(), 0
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        work = {
            part: [pool.submit(perform, part, args, n) for n in range(args.jobs if part == "kills" else 1)]
            for part in args.parts or PARTS
        }
        for part, shares in work.items():
            results = [share.result() for share in shares]
            counts = sum((counts for counts, _ in results), Counter())
            failures = [failure for _, failures in results for failure in failures]
            print(f"{part}: {counts.pop('faults', 0)} faults, {len(failures)} broken promises")
            for what, number in sorted(counts.items()):
                print(f"  {number:5}  {what}")
            for failure in failures:
                print(f"  FAILED  {failure}")
            sys.stdout.flush()
            failed += len(failures)
    print(f"{failed} broken promises in {time.monotonic() - began:.0f} s")
    return int(failed > 0)


if __name__ == "__main__":
    # Workers import `perform` by this module's real name.
    from tests.faults.__main__ import main

    sys.exit(main())

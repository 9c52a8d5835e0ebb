"""Nothing is restored while a process writes to one of the files, or a server runs on their folder."""

import os
from contextlib import suppress
from functools import cache, partial
from itertools import chain

from corral.base.locations import inside
from corral.linux import proc
from corral.timeline import databases, open_files, state
from corral.timeline.rewinding import stores
from corral.timeline.rewinding.plan import Line, Plan
from corral.timeline.trash import content


def stopping(plan: Plan) -> list[Line]:
    """A file that only takes a process's output, or is build output, is just left out of the plan."""
    pids = proc.pids() - {os.getpid()}
    written = [each for each in open_files.descriptors(pids) if each.is_for_writing]
    if servers := stores.running(pids, written, cache(partial(_disturbs, plan))):
        why = "{} (pid {}) is running and keeps its data there; stop that, and try again"
        return [
            Line("failed", f"{folder}/", why=why.format(_name_of(pid), pid))
            for folder, pid in servers.items()
        ]
    held = {each.path: each for each in written}
    lines = []
    for node in [*plan.fixes, *plan.conflicts]:
        fix, path = plan.fixes.get(node), node.path
        writer = held.get(path)
        if writer is None and (writer := held.get(f"{path} (deleted)")):
            goal = fix and fix.goal
            writer = writer if goal and databases.is_database(goal) else None
        if writer is None and not (fix and fix.now and _is_written(path)):
            continue
        who = f"{_name_of(writer.pid)} (pid {writer.pid})" if writer else "a process"
        why = f"{who} has it open for writing; stop that, and try again"
        if (writer and writer.number in (1, 2)) or (node.edits and node.edits[0].tier == "output"):
            if node not in plan.conflicts:
                plan.spare(node, f"{who} still writes to it")
        else:
            lines.append(Line("failed", path, why=why))
    return lines


def _disturbs(plan: Plan, folder: str) -> bool:
    """Whether the plan changes something in a folder, or takes it away. The workspace is nobody's store."""
    if inside(plan.composed.chosen[0].workspace, folder):
        return False
    top, rest = plan.changeset.nearest(folder)
    if any(node in plan.moves or node in plan.whole or node in plan.aside for node in top.upward()):
        return True
    if rest:
        return False
    changed = chain(plan.fixes, plan.conflicts, plan.moves, (home for home, _ in plan.moves.values()))
    return any(top in node.upward() for node in changed)


def _is_written(path: str) -> bool:
    """By a mapping, or by a process that /proc does not show."""
    with suppress(OSError):
        if (found := state.at(path)) and found.is_file:
            with state.opened(path) as fd:
                return content.has_writers(fd) is True
    return False


def _name_of(pid: int) -> str:
    return os.fsdecode(proc.read(f"{pid}/comm")).strip() or "a process"

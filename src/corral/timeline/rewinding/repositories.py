"""The repositories that some steps changed, as a part of their plan."""

from collections.abc import Iterator
from contextlib import suppress

from corral.git.readonly import NoEvidence
from corral.model.scope import Scope
from corral.timeline import repository
from corral.timeline.changeset import Node
from corral.timeline.history import GitLine
from corral.timeline.recording.recorder import Recorder
from corral.timeline.repository import Repository
from corral.timeline.rewinding.plan import Line, Plan, restores_git
from corral.timeline.rewinding.restore_git import GitPlan


def spare_others_work(plan: Plan, scope: Scope) -> None:
    """A repository that the steps made stays if somebody has worked in it since."""
    for node, changed in _changed(plan).items():
        if node in plan.whole and not plan.wish.force:
            with suppress(NoEvidence, OSError):
                git = GitPlan(Repository(scope, node.path), changed, plan.wish, plan.label)
                was_empty = any(line.record.get("head", "") is None for line in changed)
                if git.conflicts or (was_empty and any("/remotes/" not in name for name in git.refs)):
                    plan.spare(node, "somebody has committed there since")


def restore(plan: Plan, scope: Scope, workspace: str, step: Recorder | None) -> Iterator[Line]:
    """Without a `step` it only says what it would do."""
    for node, changed in _changed(plan).items():
        found = Repository(scope, node.path)
        firsts = (folder.edits[0] for folder in node.upward() if folder.edits)
        if any(edit.how == "whole" and edit.author.is_chosen for edit in firsts):
            continue  # it goes or stays as a whole
        if not found.exists:
            if step is not None:
                yield Line("newer", node.path, why="the repository has gone since")
            continue
        try:
            git = GitPlan(found, changed, plan.wish, plan.label)
            lines = list(git.lines())
            if step and (lines or any("pack" in line.record for line in changed)):
                git.carry_out(step)
            where = repository.where(node.path, workspace)
            yield from (line._replace(name=f"{line.name} in {where}") if where else line for line in lines)
        except (NoEvidence, OSError) as error:
            why = f"git {error}" if isinstance(error, NoEvidence) else str(error.strerror)
            yield Line("failed", node.path, why=f"{why}; `git reflog` may still know what was lost")


def _changed(plan: Plan) -> dict[Node, list[GitLine]]:
    found: dict[Node, list[GitLine]] = {}
    for line in plan.composed.git:
        is_unfinished = line.record["type"] == "git-start" and line.step.status == "running"
        if restores_git(line.record, plan.wish) and plan.wish.covers(line.node) and not is_unfinished:
            found.setdefault(line.node, []).append(line)
    return found

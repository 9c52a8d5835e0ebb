"""The repositories that some steps changed, as a part of their plan."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile

from corral.base.errors import CorralError
from corral.git.readonly import NoEvidence
from corral.model.scope import Scope
from corral.timeline import repository, state
from corral.timeline.changeset import Node
from corral.timeline.history import GitLine
from corral.timeline.recording.recorder import Recorder
from corral.timeline.repository import Repository
from corral.timeline.rewinding import restore_index
from corral.timeline.rewinding.checkouts import Checkout
from corral.timeline.rewinding.plan import Line, Plan, restores_git
from corral.timeline.rewinding.restore_git import GitPlan
from corral.timeline.trash.writer import CannotKeep


def spare_others_work(plan: Plan, scope: Scope) -> None:
    """A repository that the steps made stays, with its checkouts, if somebody has worked in it since."""
    changed = {} if plan.wish.force else _changed(plan)
    # Worktrees first: one that stays needs the repository around it.
    going = sorted((node for node in changed if _goes(plan, node)), key=lambda node: -len(node.path))
    for node in going:
        found, why, tops = Repository(scope, node.path), "somebody has worked in git there since", []
        try:
            if not (found.exists and _has_others_work(plan, found, node, changed)):
                continue
            tops = [each.working_tree for each in (found, *found.worktrees())]
        except (NoEvidence, OSError):
            why = "git cannot tell whether somebody has worked there since"
        checkouts = list(filter(None, map(plan.changeset.find, tops)))
        for folder in checkouts if set(checkouts) & set(node.upward()) else [node, *checkouts]:
            plan.spare(folder, why)


def _goes(plan: Plan, node: Node) -> bool:
    """Whether the plan removes a git folder, whole or file by file."""
    whole = (folder for folder in node.upward() if folder in plan.whole)
    return any(
        each in plan.fixes and plan.fixes[each].removes for each in (node.child("HEAD"), *whole) if each
    )


def _has_others_work(plan: Plan, found: Repository, node: Node, changed: dict[Node, list[GitLine]]) -> bool:
    worktrees = (plan.changeset.find(each.git_dir) for each in found.worktrees())
    lines = changed[node]
    made = next((line for line in reversed(lines) if "made" in line.record), None)
    if made is None:
        return GitPlan(found, lines, plan.wish, plan.label).leaves_work()
    if not all(each in changed and each and _goes(plan, each) for each in worktrees):
        return True
    (fingerprint, config_digest), moment = made.record["made"], made.record["t"]
    config = node.child("config")
    edits = [edit for edit in config.edits if edit.author.is_chosen and edit.began > moment] if config else []
    if config and edits:
        is_as_left = state.same_content(plan.present(config), edits[-1].after)
    else:
        is_as_left = found.config_digest() == config_digest
    later = lines[lines.index(made) + 1 :]
    return not (is_as_left and GitPlan(found, later, plan.wish, plan.label).leads_to(fingerprint))


def watch_going(plan: Plan, step: Recorder) -> None:
    """Before files are restored: the objects of a worktree that goes are kept, for the way back."""
    for node in _changed(plan):
        if _goes(plan, node) and os.path.lexists(f"{node.path}/commondir"):
            with suppress(CannotKeep):  # the way back then says what is missing
                step.watch_git(node.path, None, index=True)


def restore(plan: Plan, scope: Scope, workspace: str, step: Recorder | None) -> Iterator[Line]:
    """Without a `step` it only says what it would do."""
    gits: dict[Repository, GitPlan] = {}
    for node, changed in _changed(plan).items():
        found = Repository(scope, node.path)
        if _is_new(node):
            continue  # it goes or stays as a whole
        try:
            if found.exists:
                gits[found] = GitPlan(found, _of_first_life(plan, node, changed), plan.wish, plan.label)
                if step:
                    gits[found].unpack()
            elif step:
                yield Line("newer", node.path, why="the repository has gone since")
        except (NoEvidence, OSError) as error:
            gits.pop(found, None)
            yield _failure(found, error)
    for found, git in gits.items():
        try:
            git.respect(list(_linked_checkouts(plan, found, gits)))
            if step and any(git.lines()):
                git.carry_out(step)
            yield from _placed(list(git.lines()), found, workspace)
        except (NoEvidence, OSError) as error:
            yield _failure(found, error)
    if step:
        for found in _brought_back(plan, scope):
            with suppress(NoEvidence, OSError, CorralError):
                step.git.note_made(found)
            if found.common_dir != found.git_dir:
                yield from _placed(_missing_objects(found), found, workspace)


def _of_first_life(plan: Plan, node: Node, lines: list[GitLine]) -> list[GitLine]:
    """A git folder that was removed comes back as files, whatever happened to a later one of its name."""
    comes_back = node.child("HEAD") in plan.fixes
    return list(
        takewhile(lambda line: not ("made" in line.record and (comes_back or line.record["refs"])), lines)
    )


def _is_new(node: Node) -> bool:
    """Whether the git folder was not there before the steps."""
    firsts = (folder.edits[0] for folder in node.upward() if folder.edits)
    if any(edit.how == "whole" and edit.author.is_chosen for edit in firsts):
        return True
    return bool(node.edits) and node.edits[0].author.is_chosen and node.edits[0].packed_before is None


def _linked_checkouts(plan: Plan, found: Repository, gits: dict[Repository, GitPlan]) -> Iterator[Checkout]:
    for worktree in found.worktrees():
        node = plan.changeset.find(worktree.git_dir)
        if worktree in gits:
            yield gits[worktree].checkout()
        elif not (node and _goes(plan, node)):
            yield Checkout(worktree.git_dir, worktree.head(), is_spared=bool(node and _is_new(node)))


def _brought_back(plan: Plan, scope: Scope) -> Iterator[Repository]:
    """The git folders that the plan has put back file by file."""
    for node, fix in plan.fixes.items():
        if node.name == "HEAD" and node.parent and not fix.removes:
            found = Repository(scope, node.parent.path)
            if found.exists and os.path.isdir(f"{found.common_dir}/objects"):
                yield found


def _missing_objects(worktree: Repository) -> Iterator[Line]:
    """A worktree's HEAD and index come back as files, but their objects were the main repository's."""
    try:
        if not worktree.has_history([worktree.head()]):
            yield Line("gone", "HEAD", why="git has dropped its commits, and the trash has no copy")
        else:
            yield from map(restore_index.gone, worktree.lacking(repository.by_path(worktree.staged())))
    except (NoEvidence, OSError) as error:
        yield _failure(worktree, error)


def _placed(lines: Iterable[Line], found: Repository, workspace: str) -> Iterator[Line]:
    where = repository.where(found.git_dir, workspace)
    return (line._replace(name=f"{line.name} in {where}") if where else line for line in lines)


def _failure(found: Repository, error: NoEvidence | OSError) -> Line:
    why = f"git {error}" if isinstance(error, NoEvidence) else str(error.strerror)
    return Line("failed", found.git_dir, why=f"{why}; `git reflog` may still know what was lost")


def _changed(plan: Plan) -> dict[Node, list[GitLine]]:
    found: dict[Node, list[GitLine]] = {}
    for line in plan.composed.git:
        is_unfinished = line.record["type"] == "git-start" and line.step.status == "running"
        if restores_git(line.record, plan.wish) and plan.wish.covers(line.node) and not is_unfinished:
            found.setdefault(line.node, []).append(line)
    return found

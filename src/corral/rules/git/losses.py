"""The two things that git can lose: work that is not committed, and commits that no ref keeps."""

from collections.abc import Iterator, Sequence

from corral.base import text
from corral.evidence.git import NoEvidence, Repository
from corral.evidence.survey import survey
from corral.model.effects import Effect, Loss, Target, known, shown
from corral.rules.git.command import Command


def edits(
    git: Command,
    rule_id: str,
    pathspecs: Sequence[str] = (),
    *,
    source: str | None = None,
    conflicts: bool = True,
) -> Iterator[Effect]:
    """Files are put back as the commit `source` has them, or else as the index has."""
    git.earlier.reverted = True
    git.earlier.sources += [source] if source and source != "HEAD" and known(source) else []
    if git.in_scratch() or git.in_new_worktree():
        return
    if git.earlier.tree_unknown:
        yield git.unchecked(rule_id, "an earlier part of the command brings some back")
        return
    certain = all(map(known, pathspecs)) and git.reads_pathspecs_plainly()
    try:
        lost = _edited(git, pathspecs if certain else (), source, conflicts)
    except NoEvidence as error:
        yield git.unchecked(rule_id, f"git {error}", pathspecs)
    else:
        yield discarding(git, rule_id, lost)._replace(definite=all(map(known, pathspecs)))


def discarding(git: Command, rule_id: str, paths: Sequence[str]) -> Effect:
    if not paths:
        return git.effect(rule_id, decision="allow", reason="finds no uncommitted edits to discard", hint="")
    return git.call.effect(rule_id, [Target(path, path) for path in paths])


def _edited(git: Command, pathspecs: Sequence[str], source: str | None, conflicts: bool) -> list[str]:
    repository = git.repository
    listing = repository.matching(pathspecs, cwd=git.cwd)
    changes = {} if git.earlier.edits_saved and _can_stash(repository) else listing.changes
    for added, cwd in git.earlier.added_and_committed:
        committed = repository.matching(added, cwd=cwd).changes
        changes = {path: change for path, change in changes.items() if path not in committed}
    staged_too = source is not None or git.earlier.unstaged
    lost = [
        path
        for path, change in changes.items()
        if (staged_too or change.unstaged != ".") and (conflicts or not change.conflict)
    ]
    lost += sorted(listing.tracked & git.world.moved_to)
    if (
        source not in (None, "HEAD")
        and known(source or "")
        and (tree := repository.object(f"{source}^{{tree}}"))
    ):
        # Files that the index does not have, and that an untracked one may stand in the way of.
        missing = ["diff-index", "--cached", "-z", "--name-only", "--diff-filter=D", "--ignore-submodules"]
        lost += repository.paths(*missing, tree, "--", *pathspecs, cwd=git.cwd)
    return [path for path in dict.fromkeys(lost) if git.world.exists(path)]


def _can_stash(repository: Repository) -> bool:
    """git refuses before the first commit, with a conflict, and with a file that `add -N` announced."""
    changes = repository.matching(()).changes.values()
    blocked = any(change.conflict or change.unstaged == "A" for change in changes)
    return not blocked and repository.commit("HEAD") is not None


def work_in(git: Command, rule_id: str, folders: Sequence[str], spared: Sequence[str] = ()) -> Effect:
    """The effect of deleting or resetting whole checkouts. Files with a `spared` standing survive it."""
    hit = survey(folders, git.world)
    if not hit.complete:
        return git.unchecked(rule_id, "there are too many files to check", folders)
    lost = [file for file in hit.unique() if file.standing not in spared]
    return discarding(git, rule_id, [file.path for file in lost if not file.path.endswith("/.git")])


def commits(git: Command, rule_id: str, refs: Sequence[str], new: str | None = None) -> Iterator[Effect]:
    """`refs` are deleted, or else moved to `new`. "HEAD" stands for the current branch."""
    if git.in_scratch() or not refs:
        return
    names = [_short(ref) for ref in refs]
    if not all(map(known, [*refs, new or ""])):
        yield git.unchecked(rule_id, "a name is not known until the command runs", names)
        return
    try:
        orphans = _orphans(git, refs, new)
    except NoEvidence as error:
        yield git.unchecked(rule_id, f"git {error}", names)
        return
    if orphans:
        losses = tuple(Loss(f"{commit} {subject}"[:72], "on no other branch") for commit, subject in orphans)
        reason = f"drops {text.count(len(losses), 'commit')} that no other branch or tag has"
        yield git.effect(rule_id, names, decision="ask", reason=reason, losses=losses, hint=_KEEP_THEM)
    elif orphans is not None:
        act = "moves" if new else "deletes"
        reason = f"{act} {', '.join(names)}; no commit is lost"
        yield git.effect(rule_id, names, decision="allow", reason=reason, hint="")


_KEEP_THEM = "merge or push them first, or keep them on a new branch with git branch NAME"


def _orphans(git: Command, refs: Sequence[str], new: str | None) -> list[tuple[str, str]] | None:
    """None where no ref that exists is touched."""
    repository, earlier = git.repository, git.earlier
    if "HEAD" in refs or "HEAD" in (new or ""):
        if earlier.head is None:
            raise NoEvidence("will be on another commit by then")
        current = earlier.head or repository.branch() or "HEAD"
        refs = [current if ref == "HEAD" else ref for ref in refs]
        new = current + new[len("HEAD") :] if new and new.startswith("HEAD") else new
    tips = {ref: repository.commit(ref) for ref in refs}
    if new is not None and not any(tips.values()):
        return None
    if earlier.committed:
        raise NoEvidence("will have new commits by then")
    # A ref that this command made may by now be all that holds its commit.
    tips = {ref: tip or dict(earlier.kept_commits).get(ref) for ref, tip in tips.items()}
    tips = {ref: tip for ref, tip in tips.items() if tip or ref not in earlier.new_refs}
    kept = [] if new is None else [repository.commit(new)]
    for name, commit in (*tips.items(), *((new or "", commit) for commit in kept)):
        if commit is None:
            raise NoEvidence(f"does not know {_short(name)}")
    earlier.dropped_refs += refs
    kept += [commit for ref, commit in earlier.kept_commits if ref not in earlier.dropped_refs]
    found = [
        orphan
        for tip in filter(None, tips.values())
        for orphan in repository.orphans(tip, filter(None, kept), earlier.dropped_refs)
    ]
    return list(dict.fromkeys(found))


def _short(ref: str) -> str:
    return shown(ref).removeprefix("refs/heads/").removeprefix("refs/tags/")

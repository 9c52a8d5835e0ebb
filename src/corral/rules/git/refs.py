"""Subcommands that delete or move refs, stashes and history."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from corral import rules
from corral.base import text
from corral.evidence.git import NoEvidence, Repository
from corral.model.effects import Effect, Loss, known
from corral.rules.git import losses
from corral.rules.git.command import Command
from corral.shell.machine import NO_INPUT

_PLAIN_COMMIT = (
    "-m|--message= -F|--file= -q|--quiet -s|--signoff -n|--no-verify --amend --no-edit --allow-empty"
)


def commit(git: Command) -> Iterator[Effect]:
    parsed = git.parse(f"{_PLAIN_COMMIT} -a|--all")
    earlier = git.earlier
    earlier.committed = True
    # Any other option, such as --dry-run or --patch, may leave edits behind.
    whole = not parsed.operands and all(flag.listed for flag in parsed.flags) and git.is_sure_to_precede()
    earlier.added_and_committed += earlier.added if whole else []
    if whole and (parsed.has("-a") or earlier.all_staged):
        earlier.edits_saved, earlier.untracked_saved = True, earlier.all_staged
    return iter(())


def add(git: Command) -> Iterator[Effect]:
    parsed = git.parse("-A|--all -u|--update -v|--verbose")
    if all(flag.listed for flag in parsed.flags) and git.call.certain and all(map(known, git.args)):
        everything = (parsed.operands == (".",) and git.is_at_top()) or (
            parsed.has("-A") and not parsed.operands
        )
        git.earlier.all_staged |= everything and not parsed.has("-u")
        if git.call.cwd and (parsed.operands or parsed.has("-u")) and git.reads_pathspecs_plainly():
            git.earlier.added.append((parsed.operands, git.call.cwd))
    return iter(())


def _keeping(git: Command, ref: str, start: str) -> None:
    """A new branch or tag keeps its commit from being lost later in the command."""
    git.earlier.new_refs.append(ref)
    if git.is_sure_to_precede() and git.earlier.head == "" and known(ref + start):
        with suppress(NoEvidence):
            if git.repository.commit(ref) is None and (commit := git.repository.commit(start)):
                git.earlier.kept_commits.append((ref, commit))


def branch(git: Command) -> Iterator[Effect]:
    parsed = git.parse(
        "-d|--delete -D -f|--force -m|--move -M -c|--copy -C -r|--remotes -l|--list -u|--set-upstream-to="
        " --format= --sort= --points-at= -t|--track=?"
    )
    refs = [f"refs/heads/{name}" for name in parsed.operands]
    if parsed.has("-r", "-l") or not refs:
        return
    if parsed.has("-D") or (parsed.has("-d") and parsed.has("-f")):
        unmerged = [ref for ref in refs if ref.removeprefix("refs/heads/") not in git.earlier.merged]
        yield from losses.commits(git, "git.branch-delete", unmerged)
    elif parsed.has("-d"):
        git.earlier.dropped_refs += refs
    elif parsed.has("-M", "-C") or (parsed.has("-m", "-c") and parsed.has("-f")):
        yield from losses.commits(git, "git.branch-reset", refs[-1:], refs[0] if len(refs) > 1 else "HEAD")
    elif parsed.has("-f"):
        yield from losses.commits(git, "git.branch-reset", refs[:1], [*parsed.operands, "HEAD"][1])
    elif not parsed.flags:
        _keeping(git, refs[0], [*parsed.operands, "HEAD"][1])


def tag(git: Command) -> Iterator[Effect]:
    parsed = git.parse(
        "-d|--delete -f|--force -l|--list -m|--message= -F|--file= -u|--local-user= --format= --sort="
    )
    refs = [f"refs/tags/{name}" for name in parsed.operands]
    if parsed.has("-d"):
        yield from _dropping_tags(git, refs, None)
    elif parsed.has("-f") and not parsed.has("-l"):
        yield from _dropping_tags(git, refs[:1], [*parsed.operands, "HEAD", "HEAD"][1])
    elif refs and not parsed.flags:
        _keeping(git, refs[0], [*parsed.operands, "HEAD"][1])
    elif not parsed.has("-l"):
        git.earlier.new_refs += refs[:1]


def _dropping_tags(git: Command, refs: list[str], new: str | None) -> Iterator[Effect]:
    for effect in losses.commits(git, "git.tag-delete", refs, new):
        annotated = [ref for ref in refs if effect.decision == "allow" and _is_annotated(git.repository, ref)]
        if annotated:
            lost = tuple(
                Loss(ref.removeprefix("refs/tags/"), "its message and signature") for ref in annotated
            )
            reason = f"drops {text.count(len(lost), 'annotated tag')}"
            effect = git.effect(
                "git.tag-delete", [loss.name for loss in lost], decision="ask", reason=reason, losses=lost
            )
        yield effect


def _is_annotated(repository: Repository, ref: str) -> bool:
    try:
        return repository.object(f"{ref}^{{tag}}") is not None
    except NoEvidence:
        return True


def update_ref(git: Command) -> Iterator[Effect]:
    """Also `git refs delete` and `git refs update`."""
    parsed = git.parse("-d -m|--message= --stdin")
    action, *words = parsed.operands or ("list",) if git.name == "refs" else ("update", *parsed.operands)
    ref, new = [*words, "", ""][:2]
    deletes = parsed.has("-d") or action == "delete"
    if git.in_scratch() or action not in ("update", "delete"):
        return
    if parsed.has("--stdin"):
        yield git.unchecked("git.update-ref", "reads which from its input")
    elif ref in ("refs/stash", "stash"):
        yield from _dropping_stashes(git, None)
    elif ref and (deletes or new):
        yield from losses.commits(
            git, "git.update-ref", [ref], None if deletes or not new.strip("0") else new
        )


def remote_removal(git: Command, name: str) -> Iterator[Effect]:
    """The remote's branches go too, and may be the only ones here to hold some commits."""
    if git.in_scratch():
        return
    try:
        if f"remote.{name}.url" not in dict(git.settings()):
            raise NoEvidence("knows no such remote")
        refs = git.repository.ask("for-each-ref", "--format=%(refname)", f"refs/remotes/{name}/").split()
    except NoEvidence as error:
        yield git.unchecked("git.remote-remove", f"git {error}", [name])
    else:
        yield from losses.commits(git, "git.remote-remove", refs)


def fetch(git: Command) -> Iterator[Effect]:
    """Also pull. Only a refspec that lands on a local branch or tag can lose one."""
    parsed = git.parse(
        "-f|--force --dry-run -p|--prune -P|--prune-tags --upload-pack= --depth= -j|--jobs= -o="
    )
    git.earlier.committed |= git.name == "pull"
    for script in parsed.values("--upload-pack"):
        yield from git.running(script)
    if parsed.has("--dry-run") or git.in_scratch():
        return
    if parsed.has("-P") and parsed.has("-p"):
        yield git.effect("git.fetch-force", ["every tag that the remote lacks"])
    for refspec in parsed.operands[1:]:
        local = refspec.partition(":")[2]
        forced = refspec.startswith("+") or parsed.has("-f") or (parsed.has("-p") and "*" in local)
        if not local or not forced or local.startswith(("refs/remotes/", "refs/pull/")):
            continue
        ref = local if local.startswith("refs/") else f"refs/heads/{local}"
        if "*" in ref or not known(ref) or _holds_unique_commits(git, ref):
            yield git.effect("git.fetch-force", [local])


def _holds_unique_commits(git: Command, ref: str) -> bool:
    try:
        tip = git.repository.commit(ref)
        return tip is not None and bool(git.repository.orphans(tip, (), [ref]))
    except NoEvidence:
        return True


def stash(git: Command) -> Iterator[Effect]:
    parsed = git.parse("-m|--message= -q|--quiet -u|--include-untracked -a|--all --no-keep-index")
    action, *words = parsed.operands if parsed.operands and parsed.dashes != 0 else ("push", *parsed.operands)
    earlier = git.earlier
    if action == "clear" or (action == "drop" and not all(map(known, words))):
        yield from _dropping_stashes(git, None)
    elif action == "drop":
        name = words[0] if words else "0"
        yield from _dropping_stashes(git, f"stash@{{{name}}}" if name.isdecimal() else name)
    elif action in ("pop", "apply", "branch"):
        earlier.tree_unknown, earlier.edits_saved = True, False
    elif action in ("push", "save"):
        # Any other option, such as --keep-index, leaves edits behind or makes git refuse.
        whole = not (action == "push" and words) and all(flag.listed for flag in parsed.flags)
        earlier.edits_saved = whole and git.is_sure_to_precede()
        earlier.untracked_saved = earlier.edits_saved and parsed.has("-u", "-a")
        earlier.reverted = True
    # After any of these, stash@{0} is another one.
    earlier.stashed |= action in ("push", "save", "store", "pop", "drop", "branch")


def _dropping_stashes(git: Command, name: str | None) -> Iterator[Effect]:
    """One stash, or all."""
    if git.in_scratch():
        return
    try:
        if git.earlier.stashed:
            raise NoEvidence("will have other stashes by then")
        stashes = _stashes(git.repository)
        chosen = [stash for stash in stashes if name in (None, stash[0])]
        if name and not chosen:
            raise NoEvidence(f"does not know {name}")
        lost = [stash for stash in chosen if len(chosen) > 1 or not _is_committed(git.repository, stash[1])]
    except NoEvidence as error:
        yield git.unchecked("git.stash-drop", f"git {error}", [name] if name else [])
        return
    if lost:
        reason = f"drops {text.count(len(lost), 'stash', 'stashes')}"
        found = tuple(Loss(selector, f"{subject} ({commit[:7]})") for selector, commit, subject in lost)
        yield git.effect(
            "git.stash-drop", [stash[0] for stash in lost], decision="ask", reason=reason, losses=found
        )
    else:
        reason = "drops a stash whose changes are committed" if chosen else "finds no stash to drop"
        yield git.effect(
            "git.stash-drop", [stash[0] for stash in chosen], decision="allow", reason=reason, hint=""
        )


def _stashes(repository: Repository) -> list[tuple[str, str, str]]:
    """The name, commit and subject of each."""
    if repository.object("refs/stash") is None:
        return []
    lines = repository.ask("log", "-g", "--no-show-signature", "--format=%H %gs", "refs/stash", "--").split(
        "\n"
    )[:-1]
    return [
        (f"stash@{{{at}}}", line.partition(" ")[0], line.partition(" ")[2]) for at, line in enumerate(lines)
    ]


def _is_committed(repository: Repository, stash: str) -> bool:
    """Whether HEAD has every file just as a stash has it. A third parent holds untracked files."""
    differing = ("diff-tree", "-r", "-z", "--name-only", "--ignore-submodules")
    if repository.commit(f"{stash}^3") or repository.commit("HEAD") is None:
        return False
    changed = {
        path for part in (stash, f"{stash}^2") for path in repository.paths(*differing, f"{stash}^", part)
    }
    staged = set(repository.paths(*differing, f"{stash}^", f"{stash}^2"))
    only_staged = staged.intersection(repository.paths(*differing, f"{stash}^2", stash))
    return not only_staged and changed.isdisjoint(repository.paths(*differing, "HEAD", stash))


def reflog(git: Command) -> Iterator[Effect]:
    parsed = git.parse("-n|--dry-run")
    removes = parsed.operands[:1] in (("expire",), ("delete",), ("drop",))
    if removes and not parsed.has("-n") and not git.in_scratch():
        yield git.effect("git.reflog-expire", parsed.operands[1:])


def prune(git: Command) -> Iterator[Effect]:
    """Also gc, repack and maintenance. By default git keeps what is unreachable for two weeks."""
    parsed = git.parse(
        "-n|--dry-run --prune=? --no-prune --expire= --unpack-unreachable= --cruft-expiration="
        " --cruft -k|--keep-unreachable"
    )
    expiries = parsed.values("--prune", "--expire", "--unpack-unreachable", "--cruft-expiration")
    expiries += [value for key, value in git.given_settings() if key.startswith("gc.") and "expire" in key]
    # `repack -a -d` deletes the old packs, and with them what only they hold.
    drops_packs = parsed.has("-a") and parsed.has("-d") and not parsed.has("-A", "-k", "--cruft")
    at_once = git.name == "prune" or (git.name == "repack" and drops_packs)
    prunes = any(when != "never" for when in expiries) if expiries else at_once
    if prunes and not (git.name == "prune" and parsed.has("-n")) and not git.in_scratch():
        yield git.effect("git.prune")


def rewrite(git: Command) -> Iterator[Effect]:
    """filter-branch, filter-repo, obliterate and `lfs migrate`."""
    if not {"--analyze", "--dry-run", "--version"}.intersection(git.args) and not git.in_scratch():
        yield git.effect("git.rewrite")
    for flag, script in pairwise(git.args if git.name == "filter-branch" else ()):
        if flag in ("--setup", "--env-filter", "--msg-filter", "--commit-filter"):
            yield from git.running(script, anywhere=True)


def history(git: Command) -> Iterator[Effect]:
    """Its other subcommands keep the changes of every commit."""
    git.earlier.head = None
    if git.args[:1] == ["drop"]:
        yield from rewrite(git)


def notes(git: Command) -> Iterator[Effect]:
    if git.parse("--ref= -m|--message= -F|--file=").operands[:1] == ("remove",) and not git.in_scratch():
        yield git.effect("git.notes-remove")


def bisect(git: Command) -> Iterator[Effect]:
    git.earlier.head = None
    if git.args[:1] == ["run"] and git.args[1:]:
        yield from rules.of_call(git.call._replace(argv=tuple(git.args[1:]), stdin=NO_INPUT))

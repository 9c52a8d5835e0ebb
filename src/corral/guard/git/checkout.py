"""git skips a file that it cannot write and carries on, which leaves half a checkout.

So before it starts, this works out whether it would have to change such a file.
"""

import os
from collections.abc import Iterator

from corral.base.locations import overlaps
from corral.base.text import short_path
from corral.evidence import World, git
from corral.git.commandline import CommandLine
from corral.model.scope import Scope

SUBCOMMANDS = ("switch", "checkout", "reset", "merge", "rebase", "cherry-pick", "revert", "stash")
_CARRIES_ON = {"--continue", "--abort", "--skip", "--quit", "--edit-todo", "--help", "-h"}
_NEW_BRANCH = ("-b", "-B", "-c", "-C", "--create", "--force-create", "--orphan")
_WITH_VALUE = {
    "switch": _NEW_BRANCH,
    "checkout": _NEW_BRANCH,
    "merge": ("-m", "-F", "-s", "-X", "--message", "--file", "--strategy", "--strategy-option"),
    "rebase": ("-x", "-s", "-X", "--exec", "--strategy", "--strategy-option"),
    "cherry-pick": ("-m", "-X"),
    "revert": ("-m", "-X"),
    "stash": ("-m", "--message"),
}
_NAMES = ("-z", "--name-only", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-relative")


def obstacle(line: CommandLine, cwd: str, scope: Scope) -> tuple[str, str] | None:
    """A path that the command would have to change but may not, and what to tell the person."""
    world = World(scope, {}, live=True)
    repository = git.repository(world.resolve(os.path.join(cwd, line.folder), follow=True), world)
    if repository is None or _CARRIES_ON & {*line.args}:
        return None
    # Where nothing of the checkout is writable, git fails before it changes anything.
    if not any(overlaps(repository.root, root) for root in scope.allowed):
        return None
    try:
        for path in _changed(line, repository):
            rule = scope.hiding(path) or scope.denying(path)
            if rule or not scope.writable_root(path):
                what = f"a denied path ({rule.origin})" if rule else "outside the allowed paths"
                return path, (
                    f"git {line.subcommand} would change {short_path(path, scope.workspace)}, {what},"
                    " so it was not started.\n"
                    "  A person can run it outside corral, or start corral with --allow for that path."
                )
    except git.NoEvidence:
        pass  # git will say what is wrong with the command
    return None


def _changed(line: CommandLine, repository: git.Repository) -> Iterator[str]:
    words, flags = _operands(line), {word for word in line.args if word.startswith("-")}
    match line.subcommand:
        case "switch" | "checkout":
            has_paths = len(words) > 1 or "--" in line.args[:-1] or flags & {"-p", "--patch"}
            if "--orphan" in flags and line.subcommand == "switch":
                yield from repository.paths("ls-tree", "-rz", "--name-only", "--full-tree", "HEAD")
            elif words and not has_paths and (target := _branch(words[0], repository)):
                yield from _between(repository, "HEAD", target)
            if not has_paths and flags & {"-f", "--force", "--discard-changes"}:
                yield from _discarded(repository)
        case "reset" if flags & {"--hard", "--merge", "--keep"}:
            yield from _between(repository, "HEAD", *(words[:1] or ["HEAD"]))
            if "--hard" in flags:
                yield from _discarded(repository)
        case "merge":
            for word in words or ["@{upstream}"]:
                yield from _between(repository, f"HEAD...{word}")
        case "rebase":
            yield from _rebased(line, words, repository)
        case "cherry-pick" | "revert" if words and not flags & {"--stdin"}:
            yield from _in_commits(repository, "--no-walk", *words)
        case "stash":
            yield from _stashed(words, flags, repository, has_paths="--" in line.args)


def _discarded(repository: git.Repository) -> Iterator[str]:
    yield from repository.matching(()).changes
    # git also rewrites a file that was only touched, unless the index has noted that.
    scope = repository.world.scope
    touched = repository.compare("diff-files", *_NAMES, "--ignore-submodules").split("\0")[:-1]
    if scope.git != "readonly" and any(scope.denying(f"{repository.root}/{name}") for name in touched):
        repository.compare("update-index", "-q", "--ignore-submodules", "--refresh", ok=(0, 1))


def _rebased(line: CommandLine, words: list[str], repository: git.Repository) -> Iterator[str]:
    onto = next((word.partition("=")[2] for word in line.args if word.startswith("--onto=")), None)
    if "--onto" in line.args[:-1]:
        onto = line.args[line.args.index("--onto") + 1]
        words = [*words]
        words.remove(onto)
    if "--root" in line.args:
        yield from _in_commits(repository, *(words or ["HEAD"]))
        return
    upstream, branch = words[0] if words else "@{upstream}", words[1] if len(words) > 1 else "HEAD"
    # Unless told to edit, git leaves alone a branch that is already where it should be.
    replays = onto or {"-i", "--interactive", "-f", "--force-rebase", "-x", "--exec"} & {*line.args}
    if not replays and not repository.ask("rev-list", "-1", f"{branch}..{upstream}", "--"):
        yield from _between(repository, "HEAD", branch)
        return
    yield from _between(repository, "HEAD", onto or upstream)
    yield from _in_commits(repository, f"{upstream}..{branch}")


def _stashed(
    words: list[str], flags: set[str], repository: git.Repository, *, has_paths: bool
) -> Iterator[str]:
    action = words[0] if words and not has_paths else "push"
    if action in ("pop", "apply"):
        name = words[1] if len(words) > 1 else "0"
        stash = f"stash@{{{name}}}" if name.isdigit() else name
        yield from _between(repository, f"{stash}^", stash)
    elif (action == "save" or (action == "push" and len(words) < 2)) and not has_paths and not flags & {"-p"}:
        listing = repository.matching(
            (), untracked=bool(flags & {"-u", "--include-untracked", "-a", "--all"})
        )
        yield from (*listing.changes, *listing.untracked)


def _operands(line: CommandLine) -> list[str]:
    words, skip = [], False
    for word in line.args:
        if word == "--":
            break
        if not skip and (word == "-" or not word.startswith("-")):
            words.append("@{-1}" if word == "-" else word)
        skip = not skip and word in _WITH_VALUE.get(line.subcommand, ())
    return words


def _branch(name: str, repository: git.Repository) -> str | None:
    """git also takes the name of a branch that only a remote has."""
    if commit := repository.commit(name):
        return commit
    found = repository.ask("for-each-ref", "--format=%(objectname)", f"refs/remotes/*/{name}").split()
    return found[0] if found else None


def _between(repository: git.Repository, *revisions: str) -> list[str]:
    return repository.paths("diff", *_NAMES, "--end-of-options", *revisions, "--")


def _in_commits(repository: git.Repository, *revisions: str) -> list[str]:
    return repository.paths("log", "--format=", "--no-show-signature", *_NAMES, *revisions, "--")

"""Which code reads which subcommand, and aliases."""

import shlex
from collections.abc import Callable, Iterator

from corral import rules
from corral.evidence.git import NoEvidence
from corral.git import commandline
from corral.git.config import is_true
from corral.git.subcommands import ADDING, READING
from corral.model.effects import Effect, known
from corral.rules.call import Call
from corral.rules.git import push, refs, settings, tree
from corral.rules.git.command import Command, OnlyHelp

READERS: dict[str, Callable[[Command], Iterator[Effect]]] = {
    **dict.fromkeys((*READING, "bundle"), tree.output),
    **dict.fromkeys(("rebase", "merge", "cherry-pick", "revert", "am"), tree.sequence),
    **dict.fromkeys(("clone", "init"), tree.create),
    **dict.fromkeys(("fetch", "pull"), refs.fetch),
    **dict.fromkeys(("gc", "prune", "repack", "maintenance"), refs.prune),
    **dict.fromkeys(("filter-branch", "filter-repo", "obliterate"), refs.rewrite),
    **dict.fromkeys(("push", "send-pack", "http-push"), push.push),
    **dict.fromkeys(push.SENDING, push.send),
    "add": refs.add,
    "apply": tree.apply,
    "bisect": refs.bisect,
    "branch": refs.branch,
    "checkout": tree.checkout,
    "checkout-index": tree.checkout_index,
    "clean": tree.clean,
    "commit": refs.commit,
    "config": settings.config,
    "history": refs.history,
    "mv": tree.mv,
    "notes": refs.notes,
    "read-tree": tree.read_tree,
    "reflog": refs.reflog,
    "refs": refs.update_ref,
    "remote": settings.remote,
    "reset": tree.reset,
    "restore": tree.restore,
    "rm": tree.rm,
    "stash": refs.stash,
    "submodule": tree.submodule,
    "switch": tree.switch,
    "tag": refs.tag,
    "update-ref": refs.update_ref,
    "worktree": tree.worktree,
}
# git ignores an alias that has the name of a built-in subcommand.
_HARMLESS = ADDING | frozenset(
    "update-index symbolic-ref sparse-checkout replace mergetool merge-tree commit-graph".split()
)


def effects(call: Call) -> Iterator[Effect]:
    line = commandline.parse(call.argv)
    if line.args[:1] in (("--help",), ("-h",)):
        return
    git = Command(call, line)
    yield from settings.given(git)
    if reader := READERS.get(git.name):
        try:
            yield from reader(git)
        except OnlyHelp:
            return
    elif git.name not in _HARMLESS and call.name == "git":
        yield from _alias(git, call)


def _alias(git: Command, call: Call) -> Iterator[Effect]:
    if not known(git.name):
        yield git.unchecked("git.unknown", "its name is not known until the command runs", [git.name])
        return
    try:
        stored = dict(git.settings())
    except NoEvidence as error:
        yield git.unchecked("git.unknown", f"git {error}", [git.name])
        return
    alias = stored.get(f"alias.{git.name.lower()}")
    if alias is None:
        if _may_mean_another(git, stored):
            yield git.unchecked("git.unknown", "its settings may turn it into any other", [git.name])
    elif alias.startswith("!"):
        yield from git.running(alias[1:], *git.args)
    else:
        try:
            expanded = shlex.split(alias)
        except ValueError:
            return  # git refuses it too
        before = call.argv[: len(call.argv) - len(git.args) - 1]
        yield from rules.of_call(call._replace(argv=(*before, *expanded, *git.args)))


def _may_mean_another(git: Command, stored: dict[str, str]) -> bool:
    """Whether autocorrection, or an alias in a file that corral has not read, may run another subcommand."""
    guess = stored.get("help.autocorrect", "")
    includes = any(key.startswith("include") for key, _ in git.given_settings())
    elsewhere = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_PARAMETERS", "HOME"}
    guesses = is_true(guess) and guess not in ("never", "show")
    return guesses or includes or bool(elsewhere.intersection(git.call.own_variables))

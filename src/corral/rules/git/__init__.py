"""git, read down to what each subcommand would lose.

Most git commands only read or add. They are answered here, and load none of the other modules.
"""

from collections.abc import Iterator, Sequence

from corral.model.effects import Effect
from corral.rules import options
from corral.rules.call import Call
from corral.rules.options import Parsed, Spec

_GLOBAL = Spec(
    "-C= -c= --config-env= --git-dir= --work-tree= --namespace= --super-prefix= --attr-source= --exec-path=?",
    abbreviate=False,
    permute=False,
)

READING = frozenset(
    """
    annotate archive blame cat-file check-attr check-ignore check-mailmap check-ref-format cherry
    count-objects describe diff diff-files diff-index diff-tree difftool for-each-ref format-patch fsck
    grep help log ls-files ls-remote ls-tree merge-base name-rev patch-id range-diff rev-list rev-parse
    shortlog show show-branch show-ref status var verify-commit verify-pack verify-tag version
    whatchanged
""".split()
)
ADDING = frozenset("add stage hash-object write-tree commit-tree mktree mktag pack-refs rerere".split())
# With one of these as all of its arguments, a subcommand only lists.
_LISTING = {
    "branch": ("", "-a", "-r", "-v", "-vv", "--all", "--list", "--show-current"),
    "config": ("-l", "--list"),
    "reflog": ("",),
    "remote": ("", "-v"),
    "stash": ("list", "show"),
    "submodule": ("", "status"),
    "tag": ("", "-l", "--list"),
    "worktree": ("list",),
}

# Programs that call git to change a repository: always, or with one of these words.
_CALLERS = frozenset(
    """
    gh glab hub gt jj tig lazygit gitui pre-commit prek lefthook husky lint-staged cz commitizen lerna
    changeset bumpversion bump2version bump-my-version tbump semantic-release release-it
    standard-version np dvc bfg copier aider
""".split()
)
_CALLERS_WITH = {
    "npm": ("version",),
    "pnpm": ("version",),
    "yarn": ("version",),
    "bun": ("version",),
    "cargo": ("release", "new", "init"),
    "uv": ("init",),
    "mvn": ("release:prepare",),
}


def changes_repository(argv: Sequence[str]) -> bool:
    """Whether this is git in a subcommand that writes to .git, or a program known to call it."""
    name = argv[0].rpartition("/")[2] if argv else ""
    if name == "git":
        subcommand, *args = options.parse(argv[1:], _GLOBAL).operands or ("help",)
        return subcommand not in READING and " ".join(args) not in _LISTING.get(subcommand, ())
    if name.startswith("git-"):
        return name[len("git-") :] not in READING
    return name in _CALLERS or any(word in argv[1:3] for word in _CALLERS_WITH.get(name, ()))


def split(call: Call) -> Parsed:
    """git's own options as flags; the subcommand and its arguments as operands."""
    if call.name.startswith("git-"):
        return Parsed((), (call.name[len("git-") :], *call.args))
    return options.parse(call.args, _GLOBAL)


def git(call: Call) -> Iterator[Effect]:
    parsed = split(call)
    if not parsed.operands or parsed.has("--help", "-h", "--version", "-v"):
        return
    subcommand, *args = parsed.operands
    if args[:1] in (["--help"], ["-h"]):
        return
    configured = parsed.has("-c", "--config-env") or any(
        name.startswith("GIT_") or name in _EDITORS for name in own_variables(call)
    )
    adds = subcommand in ADDING or (
        subcommand in READING and not any(word.startswith(_NOT_ONLY_READING) for word in args)
    )
    if configured or not adds:
        from corral.rules.git.subcommands import effects

        yield from effects(call, parsed)


_EDITORS = ("EDITOR", "VISUAL", "PAGER")
# Options with which a reading subcommand writes a file or starts a program.
_NOT_ONLY_READING = ("-o", "--ou", "--op", "-O", "-x", "--ext", "--exec", "--upload-pack")


def own_variables(call: Call) -> list[str]:
    """The variables that the command sets, as against those that the person's shell has."""
    inherited = call.world.env
    return (
        []
        if call.env is inherited
        else [name for name, value in call.env.items() if inherited.get(name) != value]
    )

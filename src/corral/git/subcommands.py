"""Which of git's subcommands, and which other programs, change a repository."""

from collections.abc import Sequence

from corral.git import commandline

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
    if name == "git" or name.startswith("git-"):
        subcommand, args, _ = commandline.parse(argv)
        return subcommand not in READING and " ".join(args) not in _LISTING.get(subcommand, ())
    return name in _CALLERS or any(word in argv[1:3] for word in _CALLERS_WITH.get(name, ()))

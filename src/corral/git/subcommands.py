"""Which of git's subcommands change a repository."""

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


def changes_repository(argv: Sequence[str]) -> bool:
    """Whether this command line of git's writes to .git."""
    subcommand, args, _ = commandline.parse(argv)
    return subcommand not in READING and " ".join(args) not in _LISTING.get(subcommand, ())

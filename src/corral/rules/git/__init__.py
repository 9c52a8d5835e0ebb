"""git, read down to what each subcommand would lose."""

from corral.git.subcommands import changes_repository as changes_repository

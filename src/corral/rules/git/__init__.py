"""git, read down to what each subcommand would lose."""

"""The three processes of a run, and what each command's process gives up before it starts."""

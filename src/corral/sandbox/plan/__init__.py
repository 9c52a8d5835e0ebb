"""What a command will see: its mounts, variables and caches, worked out before anything starts."""

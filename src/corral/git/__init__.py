"""git's command line and settings, and a safe way to run it."""

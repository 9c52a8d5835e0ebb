"""git's command line, and running git so that it only looks."""

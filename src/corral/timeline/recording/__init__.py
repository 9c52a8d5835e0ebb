"""Writing a step while it runs."""

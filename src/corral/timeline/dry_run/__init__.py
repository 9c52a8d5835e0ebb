"""Showing beforehand what a command would change."""

"""What git may write, and what it must not start."""

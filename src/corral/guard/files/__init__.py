"""What a change to a file means, and where none is allowed."""

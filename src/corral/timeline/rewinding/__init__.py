"""Taking steps back: undo and rewind."""

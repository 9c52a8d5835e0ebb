"""From bash text to its syntax tree."""

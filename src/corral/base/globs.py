"""Glob matching for the lists of patterns that every command is checked against."""

from fnmatch import fnmatchcase


def matches(name: str, glob: str) -> bool:
    """As `fnmatchcase`, which compiles each new glob. Most globs are ruled out sooner by their text."""
    if "?" not in glob and "[" not in glob and not all(piece in name for piece in glob.split("*")):
        return False
    return fnmatchcase(name, glob)

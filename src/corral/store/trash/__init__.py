"""The trash: what commands deleted or changed, kept where no command can reach it."""

from corral.store.trash.backup import How, Keeper
from corral.store.trash.writer import CannotKeep

__all__ = ["CannotKeep", "How", "Keeper"]

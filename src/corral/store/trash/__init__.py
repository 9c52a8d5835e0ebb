"""The trash: what commands deleted or changed, kept where no command can reach it."""

from corral.store.trash.backup import Backup, How
from corral.store.trash.writer import CannotKeep

__all__ = ["Backup", "CannotKeep", "How"]

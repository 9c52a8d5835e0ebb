"""Moved to `corral.git.config`."""

from corral.git.config import is_safe as is_safe

"""The former name of `identity`."""

from corral.guard.git.identity import is_git, running, starts_own_steps

__all__ = ["is_git", "running", "starts_own_steps"]

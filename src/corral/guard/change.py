"""The kinds of change to a path that the guard tells apart."""

from typing import Literal

Change = Literal["create", "write", "remove", "mkdir", "symlink", "attributes"]

"""pyenv rewrites its shims at each shell's start and after `pip install`, and fails if it cannot.

They are read-only here, and so is all that they stand for, which leaves nothing to rewrite.
"""

import os
from collections.abc import Mapping

from corral.base import locations
from corral.model.scope import Scope
from corral.sandbox.plan.environment import is_writable


def rehash_program(env: Mapping[str, str], scope: Scope) -> str | None:
    """The program that would fail."""
    root = env.get("PYENV_ROOT") or f"{locations.home()}/.pyenv"
    program = f"{root}/libexec/pyenv-rehash"
    if not os.path.isfile(program) or is_writable(f"{root}/shims", scope) or is_writable(program, scope):
        return None
    return os.path.realpath(program)


def variables(env: Mapping[str, str], scope: Scope) -> dict[str, str]:
    """Where nothing can be mounted over that program: a function in its place, and no wait for its lock."""
    if not rehash_program(env, scope):
        return {}
    return {"BASH_FUNC_pyenv-rehash%%": "() { :; }", "PYENV_REHASH_TIMEOUT": "0"}

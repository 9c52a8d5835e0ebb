"""pyenv rewrites its shims at each shell's start and after `pip install`, and fails if it cannot.

In the sandbox both the shims and the Pythons are read-only, so the rewrite is skipped.
"""

import os
from collections.abc import Mapping

from corral.base import locations
from corral.model.private_env import is_writable
from corral.model.scope import Scope


def rehash_program(env: Mapping[str, str], scope: Scope) -> str | None:
    """The path of pyenv-rehash, if it would fail."""
    root = env.get("PYENV_ROOT") or f"{locations.home()}/.pyenv"
    program = f"{root}/libexec/pyenv-rehash"
    if not os.path.isfile(program) or is_writable(f"{root}/shims", scope) or is_writable(program, scope):
        return None
    return os.path.realpath(program)


def variables(env: Mapping[str, str], scope: Scope) -> dict[str, str]:
    """For Landlock, which cannot mount over pyenv-rehash: replace it with a shell function."""
    if not rehash_program(env, scope):
        return {}
    return {"BASH_FUNC_pyenv-rehash%%": "() { :; }", "PYENV_REHASH_TIMEOUT": "0"}

"""The environment variables that the sandbox points at its own temporary and cache folders.

The sandbox sets them, and the rules need the same values to expand `$TMPDIR/x` as the command will.
"""

import os
from collections.abc import Mapping

from corral.model.scope import Scope

TEMPORARY = ("TMPDIR", "TMP", "TEMP")
# Tools that keep their cache outside XDG_CACHE_HOME, each with its folder in the sandbox's cache.
_ALWAYS = {
    "npm_config_cache": "npm",
    "CARGO_HOME": "cargo",
    "GOPATH": "go",
    "UV_TOOL_DIR": "uv-tools",
    # Even `pipx run` creates all three.
    "PIPX_HOME": "pipx-home",
    "PIPX_BIN_DIR": "pipx-bin",
    "PIPX_MAN_DIR": "pipx-man",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    # Even a headless Chrome needs a folder for its profile.
    "CHROME_CONFIG_HOME": "chrome",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GRADLE_USER_HOME": "gradle",
    # For the version of itself that a project's `packageManager` names.
    "PNPM_HOME": "pnpm-home",
}
# Tools that follow XDG_CACHE_HOME unless the user told them otherwise.
_IF_SET = {
    "NPM_CONFIG_CACHE": "npm",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "PRE_COMMIT_HOME": "pre-commit",
    "POETRY_CACHE_DIR": "pypoetry",
    "YARN_CACHE_FOLDER": "yarn",
    "GOMODCACHE": "go/pkg/mod",
    "GOCACHE": "go-build",
    "CCACHE_DIR": "ccache",
}


def variables(env: Mapping[str, str], scope: Scope, *, tmp: str = "/tmp", cache: str = "") -> dict[str, str]:
    """The new values, for a sandbox with these folders. A variable that names a writable path stays."""
    found = {name: tmp for name in TEMPORARY if env.get(name)}
    if tmp != "/tmp":
        found["TMPDIR"] = tmp
    if cache := cache or scope.cache:
        moved = _ALWAYS | {name: folder for name, folder in _IF_SET.items() if name in env}
        found |= {name: f"{cache}/{folder}" for name, folder in moved.items()}
        if cache != env.get("XDG_CACHE_HOME", f"{env.get('HOME')}/.cache"):
            found["XDG_CACHE_HOME"] = cache
    return {name: value for name, value in found.items() if not is_writable(env.get(name, ""), scope)}


def is_writable(path: str, scope: Scope) -> bool:
    """Whether the policy lets commands write to the host's `path`. A relative path counts as writable."""
    if not path.startswith("/"):
        return bool(path)
    path = os.path.realpath(path)
    return bool(scope.writable_root(path)) and scope.access(path) in ("allowed", "scratch")

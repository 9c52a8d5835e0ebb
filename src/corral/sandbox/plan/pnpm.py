"""pnpm records its store's path in node_modules, and refuses to go on with another store.

So commands get a store of the workspace's own, mounted at the path of the person's.
"""

import os
import re

from corral.base import locations
from corral.model.private_env import is_writable
from corral.sandbox.job import Job
from corral.sandbox.plan import private_files

# Of pnpm 11 and later, and of earlier versions.
_VARIABLES = ("pnpm_config_store_dir", "npm_config_store_dir")
# As an rc file, YAML and JSON spell it.
_SETTING = r"""(?im)^\s*"?store-?dir"?\s*[:=]\s*["']?([^"'\r\n]+)"""


def variables(store: str) -> dict[str, str]:
    """Left to itself, pnpm would see that the project is another mount, and make a store inside it."""
    return dict.fromkeys(_VARIABLES, store)


def persons_store(job: Job) -> str | None:
    """The store that pnpm uses outside the sandbox. None if the job has no use for one."""
    if not _is_used(job):
        return None
    scope, home = job.policy.scope, locations.home()
    if given := next((value for name, value in job.env.items() if name.lower() in _VARIABLES), None):
        return _path(given, job.cwd)
    for folder in dict.fromkeys((job.cwd, scope.workspace)):
        for name in ("pnpm-workspace.yaml", ".npmrc", "node_modules/.modules.yaml"):
            if store := _setting(f"{folder}/{name}"):
                # A command may have written this file, to have another folder of the host's covered.
                store = os.path.dirname(store) if name.startswith("node_modules") else store
                if is_writable(store, scope) or _holds_packages(store):
                    return store
    config = job.env.get("XDG_CONFIG_HOME") or f"{home}/.config"
    for path in (f"{config}/pnpm/config.yaml", f"{config}/pnpm/rc", f"{home}/.npmrc"):
        if not scope.writable_root(path) and (store := _setting(path)):
            return store
    return _default_store(job)


def has_installed_from(store: str, job: Job) -> bool:
    recorded = _setting(f"{job.policy.workspace}/node_modules/.modules.yaml")
    return os.path.dirname(recorded or "") == store and not is_writable(store, job.policy.scope)


def _is_used(job: Job) -> bool:
    """The variables make npm warn, so other projects do not get them."""

    def has(*names: str) -> bool:
        return any(os.path.exists(f"{folder}/{name}") for folder in (job.cwd, workspace) for name in names)

    workspace = job.policy.workspace
    if has("pnpm-lock.yaml", "pnpm-workspace.yaml") or any("pnpm" in name for name in job.programs):
        return True
    is_installed = any(os.path.exists(f"{folder}/pnpm") for folder in job.env.get("PATH", "").split(":"))
    return is_installed and not has("package-lock.json", "yarn.lock", "bun.lock")


def _default_store(job: Job) -> str:
    """Under the home folder, or at the top of the workspace's file system if that is another."""
    home, folder = locations.home(), job.policy.workspace
    device = os.stat(folder).st_dev
    if not os.path.isdir(home) or os.stat(home).st_dev == device:
        data = job.env.get("XDG_DATA_HOME") or f"{home}/.local/share"
        return os.path.realpath(f"{job.env.get('PNPM_HOME') or f'{data}/pnpm'}/store")
    while folder != "/" and os.stat(parent := os.path.dirname(folder)).st_dev == device:
        if not os.access(parent, os.W_OK):
            break
        folder = parent
    return os.path.join(folder, ".pnpm-store")


def _setting(path: str) -> str | None:
    text = os.fsdecode(private_files.read(path))
    found = re.search(_SETTING, text) if "store" in text else None
    return _path(found[1].strip(), os.path.dirname(path)) if found else None


def _path(text: str, folder: str) -> str:
    return os.path.realpath(os.path.join(folder, os.path.expanduser(text.replace("\0", ""))))


def _holds_packages(store: str) -> bool:
    versions = os.listdir(store) if os.path.isdir(store) and os.access(store, os.R_OK) else ()
    return any(re.fullmatch(r"v\d+", name) and os.path.isdir(f"{store}/{name}/files") for name in versions)

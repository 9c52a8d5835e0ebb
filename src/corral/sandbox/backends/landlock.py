"""The back end for machines that forbid user namespaces.

Landlock can only allow. It keeps writes inside the allowed paths and reads out of the hidden ones;
denied and hidden paths that lie inside an allowed one are left to the guard.
"""

import fcntl
import os
import stat
from collections.abc import Iterator

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.locations import inside
from corral.base.text import short_path
from corral.linux import landlock
from corral.model.policy import Policy
from corral.model.private_env import is_writable
from corral.model.scope import SYSTEM
from corral.sandbox.backends.base import Sandbox
from corral.sandbox.job import ExtraAccess, Job, Unavailable
from corral.sandbox.plan import caches, environment, host_sockets, pnpm, private_files, pyenv, repositories
from corral.sandbox.process import descriptors

_READ = landlock.READ_FILE | landlock.EXECUTE
_WRITE = landlock.FILES & ~(landlock.MAKE_CHAR | landlock.MAKE_BLOCK) | landlock.CONNECT
_DEVICE = landlock.READ_FILE | landlock.WRITE_FILE | landlock.TRUNCATE
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")
_USE_BUBBLEWRAP = "`corral doctor` says how to make bubblewrap work here."


def in_container() -> bool:
    marks = ("/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io")
    return any(map(os.path.exists, marks))


def _require_version(policy: Policy, *, guarded: bool) -> None:
    version = landlock.version()
    if not version:
        raise Unavailable("this kernel offers no Landlock")
    if version < landlock.HAS_TRUNCATE and not (policy.old_landlock and guarded):
        raise Unavailable(
            "this kernel's Landlock, from before Linux 6.2, lets a command empty any of your files",
            "With `old_landlock: true` in your policy it is used anyway, and only the guard stops that.",
        )


class Landlock(Sandbox):
    backend = "landlock"

    def __init__(self, job: Job, extra: ExtraAccess, *, guarded: bool) -> None:
        super().__init__(job)
        _require_version(job.policy, guarded=guarded)
        scope = self._scope = job.policy.scope
        self._hidden = {os.path.realpath(path) for rule in scope.hidden for path in rule.existing()}
        self._check_that_policy_holds(guarded)
        self.offline = job.policy.network.mode == "none"
        # Nothing can be mounted, so what a grant shows stays where it is.
        self.revealed = tuple(source for source, _ in extra.mounts)
        sources = {place: source for source, place in extra.mounts}
        extra = ExtraAccess(env={name: sources.get(value, value) for name, value in extra.env.items()})
        services = () if self.offline else host_sockets.name_services()
        self.sockets = (*filter(host_sockets.exists, self.revealed), *services)
        self.git_folders = repositories.supervised(job, guarded=guarded)
        own = _claim(own_folder(scope.workspace))
        # In a container, commands get all of /tmp, unless something that needs protecting is there.
        protected = (
            scope.workspace,
            locations.state_dir(),
            locations.config_dir(),
            locations.PACKAGE,
            *self._hidden,
        )
        whole_tmp = in_container() and not any(inside(path, "/tmp") for path in protected)
        self.private = ("/tmp" if whole_tmp else own, "/dev/shm")
        self.env = environment.of(job, extra, self._private_variables(own))
        self._rules = list(self._plan())
        self.proc = self.hold(os.open("/proc", os.O_RDONLY))

    def _check_that_policy_holds(self, guarded: bool) -> None:
        scope = self._scope
        if self.job.overlay:
            raise CorralError("a dry run needs bubblewrap", _USE_BUBBLEWRAP)
        if self.job.policy.network.mode == "allowlist":
            raise CorralError("a list of allowed hosts needs bubblewrap", _USE_BUBBLEWRAP)
        for rule in () if guarded else scope.denied + scope.hidden:
            if scope.writable_root(rule.base or rule.pattern):
                raise CorralError(
                    f"Landlock needs the guard to protect {short_path(rule.pattern, scope.workspace)},"
                    " and the guard is not running",
                    _USE_BUBBLEWRAP,
                )

    def _private_variables(self, own: str) -> dict[str, str]:
        env, scope = self.job.env, self._scope
        for name in ("tmp", "cache"):
            private_files.mount_point(own, name, is_folder=True)
        for path, source in caches.from_host(f"{own}/cache", self.job):
            private_files.link(own, path[len(own) + 1 :], source)
        found = caches.variables(f"{own}/cache", f"{own}/tmp", env, scope) | pyenv.variables(env, scope)
        if store := pnpm.persons_store(self.job):
            found |= pnpm.variables(store if is_writable(store, scope) else f"{own}/cache/pnpm-store")
        # Not in the cache itself, which a command can swap for a link.
        return found | caches.npm_settings(own, own, env, scope, self.revealed)

    def _plan(self) -> Iterator[tuple[str, int]]:
        scope = self._scope
        shown = [scope.workspace, *scope.readable, *scope.allowed]
        system = ["/"] if scope.visible == "all" else [*SYSTEM, "/proc", "/etc/resolv.conf"]
        # A disk would show every file, and /run holds the tokens of services.
        closed = {*self._hidden, "/dev", "/run/secrets", "/run/user", "/run/credentials"}
        for root in map(os.path.realpath, system):
            yield root, landlock.READ_DIR
            yield from ((path, _READ) for path in _around(root, closed))
        for root in shown:
            yield root, landlock.READ_DIR
            yield from ((path, _READ) for path in _around(root, self._hidden))
        yield from ((f"/dev/{name}", _DEVICE) for name in _DEVICES)
        writable = [root for root in scope.allowed if is_writable(root, scope)]
        yield from ((root, _WRITE) for root in (*writable, *self.private, *repositories.writable(self.job)))
        yield from ((folder, landlock.CONNECT) for folder in self.git_folders)
        yield from ((path, _READ) for path in self.revealed)
        # So that /dev/stdout and its kin can be opened, as the caller opened them.
        for fd in filter(lambda fd: stat.S_ISREG(os.fstat(fd).st_mode), self.job.stdio):
            if descriptors.needs_relay(fd, scope):
                continue
            only_read = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            yield os.readlink(f"/proc/self/fd/{fd}"), landlock.READ_FILE if only_read else _DEVICE
        yield from ((os.path.realpath(path), landlock.CONNECT) for path in self.sockets)

    def restrict(self) -> None:
        scopes = landlock.ABSTRACT_SOCKETS | landlock.SIGNALS
        landlock.restrict(landlock.FILES | landlock.CONNECT, self._rules, scopes)


def _around(path: str, closed: set[str]) -> Iterator[str]:
    """The fewest paths that cover everything under `path` but the `closed` ones."""
    if any(inside(path, other) for other in closed):
        return
    below = {other for other in closed if inside(other, path)}
    if not below:
        yield path
        return
    try:
        entries = list(os.scandir(path))
    except OSError:
        return
    for entry in entries:
        if not entry.is_symlink():
            yield from _around(entry.path, below)


def own_folder(workspace: str) -> str:
    """The workspace's folder in the host's /tmp, which commands use in place of a private /tmp."""
    return f"/tmp/corral-{os.geteuid()}-{locations.workspace_key(locations.state_dir() + workspace)[:10]}"


def _claim(path: str) -> str:
    private_files.ensure_folder(path)
    status = os.lstat(path)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
        raise CorralError(f"{path} is not this user's own folder", "Remove it.")
    os.chmod(path, 0o700)
    return path

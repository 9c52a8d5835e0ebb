"""A policy in, a plain list of mount operations out.

A view has two parts, each in order of depth, so that a path's own mount covers its parent's.

`mounts` bring the host's files in: the system read-only, the sandbox's own /dev, /run, /tmp and
cache, and the allowed paths. bubblewrap makes them.

`protections` take access away again, from denied and hidden paths. They are made afterwards and from
within, so a link that an earlier command left can lead them nowhere else, they create no mount
point on the host, and they are cheap enough for there to be thousands.
"""

import os
import stat
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from corral.base import locations
from corral.base.locations import inside
from corral.git.folders import FSMONITOR_SOCKET
from corral.model import private_env
from corral.model.scope import SYSTEM
from corral.sandbox.job import Job
from corral.sandbox.plan import caches, host_sockets, pnpm, private_files, pyenv, repositories

# These are the host's, and root needs no capability to set a kernel switch or change a device's mode.
# They become read-only mounts, on which a device can still be written to.
_KEPT_FROM_ROOT = (
    *(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty")),
    *(f"/proc/{name}" for name in ("sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "driver")),
    *(f"/proc/{name}" for name in ("asound", "dynamic_debug", "mtrr", "latency_stats")),
)
# What programs need from /run, which is otherwise replaced for the sockets in it.
_KEPT_IN_RUN = ("/run/current-system", "/run/opengl-driver", "/run/media")
# Holds the files that are put over others: `empty`, and `closed`, which nobody can open.
PLACEHOLDERS = "/run/corral"


class Mount(NamedTuple):
    # "blank" is an empty folder that turns read-only once the mounts under it are made.
    kind: Literal["read", "write", "device", "overlay", "link", "dev", "proc", "memory", "blank"]
    path: str
    source: str = ""
    # Of an overlay: the folder that holds `upper` and `work`.
    layer: str = ""


class Protection(NamedTuple):
    # A "pin" only makes a folder a mount point, which can be neither renamed nor removed.
    kind: Literal["pin", "read-only", "close", "empty"]
    path: str


class View(NamedTuple):
    mounts: list[Mount]
    protections: list[Protection]
    # Writable folders that are the sandbox's own.
    private: tuple[str, ...]
    cache: str
    # Those that point tools at mounts other than the cache.
    variables: dict[str, str]


def plan(job: Job, revealed: Sequence[tuple[str, str]], *, guarded: bool, mask_sockets: bool) -> View:
    """`revealed` pairs a hidden path of the host with its place in the view.

    `mask_sockets` is for kernels whose Landlock cannot refuse a connection by path.
    """
    planner = _Planner(job)
    planner.show_system()
    planner.add_private_folders()
    planner.show_allowed_paths()
    planner.keep_tools_working()
    planner.hide_secrets({place: source for source, place in revealed})
    planner.deny_paths(guarded)
    planner.mask_sockets({place for _, place in revealed}, everywhere=mask_sockets)
    return planner.finish()


def overlay_layers(job: Job) -> list[tuple[str, str]]:
    """For a dry run: each writable folder of the host, and the folder that gets its changes."""
    return [(root, f"{_layer(job, root)}/upper") for root in _writable_roots(job) if os.path.isdir(root)]


def _layer(job: Job, path: str) -> str:
    return f"{job.overlay}/{locations.workspace_key(path)}"


def _writable_roots(job: Job) -> list[str]:
    scope = job.policy.scope
    roots = [root for root in scope.allowed if private_env.is_writable(root, scope) and os.path.exists(root)]
    outermost = [root for root in roots if not any(root != other and inside(root, other) for other in roots)]
    return outermost + [folder for folder in repositories.writable(job) if not scope.writable_root(folder)]


def _by_depth(path: str) -> tuple[int, str]:
    return path.rstrip("/").count("/"), path


class _Planner:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.scope = job.policy.scope
        self.writable = _writable_roots(job)
        self.mounts: dict[str, Mount] = {}
        self.protections: dict[str, Protection] = {}
        self.private = ["/dev/shm"]
        self.cache = ""
        self.variables: dict[str, str] = {}

    def add(self, mount: Mount) -> None:
        if mount.kind == "write" and self.job.overlay:
            is_folder = os.path.isdir(mount.source)
            layer = _layer(self.job, mount.path)
            mount = mount._replace(kind="overlay", layer=layer) if is_folder else mount._replace(kind="read")
        self.mounts[mount.path] = mount

    def enclosing(self, path: str) -> Mount:
        """The innermost mount that `path` lies in."""
        while path not in self.mounts:
            path = os.path.dirname(path)
        return self.mounts[path]

    def is_shown(self, path: str) -> bool:
        """Whether the host's file of this name is what a command would find there."""
        enclosing = self.enclosing(path)
        return enclosing.source == enclosing.path

    def is_writable(self, path: str) -> bool:
        return self.is_shown(path) and self.enclosing(path).kind in ("write", "overlay")

    def show(self, paths: Iterable[str]) -> None:
        for path in paths:
            if not self.is_shown(path) and os.path.exists(path) and not self.scope.hiding(path):
                self.add(Mount("read", path, path))

    def show_system(self) -> None:
        if self.scope.visible == "all":
            self.add(Mount("read", "/", "/"))
        else:
            self.add(Mount("blank", "/"))
            for path in filter(os.path.exists, SYSTEM):
                is_link = os.path.islink(path)
                self.add(Mount("link", path, os.readlink(path)) if is_link else Mount("read", path, path))
        self.add(Mount("dev", "/dev"))
        if os.geteuid() == 0:
            self.protections |= {path: Protection("read-only", path) for path in _KEPT_FROM_ROOT}
        self.add(Mount("proc", "/proc"))
        self.add(Mount("blank", "/run"))
        self.add(Mount("read", PLACEHOLDERS, private_files.placeholders()))

    def add_private_folders(self) -> None:
        self._add_private(Mount("write", "/tmp", private_files.private_folder(self.scope.tmp)))
        runtime = os.path.normpath(self.job.env.get("XDG_RUNTIME_DIR", ""))
        if runtime.startswith("/run/"):
            self._add_private(Mount("memory", runtime))
        self.cache = self.scope.cache
        if not private_files.ensure_folder(self.cache):
            self.cache = "/tmp/.cache"
        self._add_private(Mount("write", self.cache, private_files.private_folder(self.scope.cache_store)))
        if store := pnpm.persons_store(self.job):
            self._add_pnpm_store(store)

    def _add_pnpm_store(self, store: str) -> None:
        if not private_env.is_writable(store, self.scope):
            # It needs a mount point on the host, unless it lies in a folder of the sandbox's own.
            if self.scope.access(store) == "outside" and (
                not self.is_shown(store) or private_files.ensure_folder(store)
            ):
                own = f"{locations.workspace_state(self.scope.workspace)}/pnpm-store"
                self._add_private(Mount("write", store, private_files.private_folder(own)))
            elif self.scope.access(store) != "scratch":
                store = f"{self.cache}/pnpm-store"
        self.variables |= pnpm.variables(store)

    def _add_private(self, mount: Mount) -> None:
        if not self.scope.writable_root(mount.path):
            self.add(mount)
            self.private.append(mount.path)

    def show_allowed_paths(self) -> None:
        for root in self.writable:
            if inside(root, "/dev"):
                self.add(Mount("write" if inside(root, "/dev/shm") else "device", root, root))
            else:
                self.add(Mount("write", root, root))
        # The sandbox's own /tmp, /run or cache may lie between two allowed paths.
        for root in sorted(self.scope.allowed, key=_by_depth):
            if not self.is_shown(root) and private_env.is_writable(root, self.scope) and os.path.exists(root):
                self.add(Mount("write", root, root))
        self.show([*self.scope.readable, self.scope.workspace, *self.scope.allowed])

    def keep_tools_working(self) -> None:
        self._show_through_links("/etc/resolv.conf")
        if copy := private_files.ssh_includes():
            self.add(Mount("read", private_files.SSH_INCLUDES, copy))
        if (rehash := pyenv.rehash_program(self.job.env, self.scope)) and self.is_shown(rehash):
            self.add(Mount("read", rehash, private_files.empty_script()))
        if self.scope.visible != "all":
            return
        on_path = [folder for folder in self.job.env.get("PATH", "").split(":") if folder.startswith("/run/")]
        self.show([*_KEPT_IN_RUN, *map(os.path.normpath, on_path)])
        # corral itself, if it is installed under /tmp or in the cache.
        self.show(rule.pattern for rule in self.scope.denied if rule.fixed and not rule.is_glob)
        if self.cache in self.private:
            for path, source in caches.from_host(self.cache, self.job):
                if not self.scope.hiding(source) and not self.scope.writable_root(source):
                    self.add(Mount("read", path, source))

    def _show_through_links(self, path: str) -> None:
        """Show a file at the first place on its chain of links that the view lacks, such as /run."""
        real, here, parts = os.path.realpath(path), "/", path.split("/")
        if not os.path.isfile(real) or self.scope.hiding(real):
            return
        while parts:
            here = os.path.normpath(os.path.join(here, parts.pop(0)))
            if here != "/" and not self.is_shown(here):
                if not self.is_shown(place := os.path.normpath(os.path.join(here, *parts))):
                    self.add(Mount("read", place, real))
                return
            if os.path.islink(here):
                if self.is_writable(here):  # A command may have chosen where it leads.
                    return
                here, parts = "/", os.path.join(os.path.dirname(here), os.readlink(here)).split("/") + parts

    def hide_secrets(self, revealed: dict[str, str]) -> None:
        hidden = {os.path.realpath(path) for rule in self.scope.hidden for path in rule.existing()}
        for path in sorted(filter(os.path.exists, hidden), key=_by_depth):
            if not self.is_shown(path) or any(inside(path, place) for place in revealed):
                continue
            if any(inside(place, path) for place in revealed):
                self.add(Mount("blank", path))
            elif self.is_writable(path):
                # Not merely empty, or git would commit the loss of its content.
                self.protect("close", path)
            else:
                self.protections[path] = Protection("empty", path)
        for place in sorted(revealed, key=_by_depth):
            self._reveal(revealed[place], place)

    def _reveal(self, source: str, place: str) -> None:
        if self.is_shown(place) and os.path.islink(place):
            place = source  # The link is there already, and leads to this.
        if not self.is_shown(place) or (source != place and os.path.exists(place)):
            self.add(Mount("read", place, source))

    def deny_paths(self, guarded: bool) -> None:
        denied = [path for rule in self.scope.denied for path in rule.existing()]
        writable = repositories.writable(self.job)
        for folder in writable:
            self.protect("pin", folder)
        for path in filter(os.path.exists, denied + repositories.read_only(self.job, guarded=guarded)):
            if (real := os.path.realpath(path)) not in writable:
                self.protect("read-only", real)

    def mask_sockets(self, revealed: set[str], *, everywhere: bool) -> None:
        own = None
        for name, inode in host_sockets.listening().items():
            if not everywhere and not self.scope.writable_root(name):
                continue
            if name.endswith(f"/.git{FSMONITOR_SOCKET}") and self.scope.writable_root(name):
                continue
            path = os.path.realpath(name)
            if self.is_shown(path) and host_sockets.exists(path) and path not in revealed:
                own = host_sockets.of_earlier_commands(self.scope.workspace) if own is None else own
                if inode not in own and path not in self.scope.allowed:
                    self.protections[path] = Protection("close", path)

    def protect(self, kind: Literal["pin", "read-only", "close"], path: str) -> None:
        if not self.is_writable(path) or (path in self.protections and self.protections[path].kind != "pin"):
            return
        self.protections[path] = Protection(kind, path)
        # Otherwise `mv deploy old` would take a read-only deploy/prod out from under its name.
        while path not in self.mounts and (path := os.path.dirname(path)) not in self.mounts:
            self.protections.setdefault(path, Protection("pin", path))

    def finish(self) -> View:
        mounts = [self.mounts[path] for path in sorted(self.mounts, key=_by_depth)]
        for mount in mounts[1:]:
            enclosing = self.enclosing(os.path.dirname(mount.path))
            if enclosing.path in self.private and enclosing.source:
                is_folder = not mount.source or stat.S_ISDIR(os.stat(mount.source).st_mode)
                private_files.mount_point(enclosing.source, mount.path[len(enclosing.path) + 1 :], is_folder)
        protections = [self.protections[path] for path in sorted(self.protections, key=_by_depth)]
        return View(mounts, protections, tuple(self.private), self.cache, self.variables)

"""The back end of namespaces and mounts.

The shared namespaces belong to one user namespace, and each run has another inside it. So commands
can signal each other but not trace each other, nor look through /proc/PID/root at the mounts,
variables and credentials of another.
"""

import errno
import os

from corral.base.errors import CorralError
from corral.linux import landlock, libc
from corral.sandbox.backends.base import Sandbox
from corral.sandbox.backends.bubblewrap import spawn
from corral.sandbox.backends.bubblewrap.shared_namespaces import Lease
from corral.sandbox.backends.bubblewrap.user_namespace import UserNamespace
from corral.sandbox.diagnose import remedies
from corral.sandbox.job import ExtraAccess, Job, Unavailable
from corral.sandbox.plan import caches, environment, host_sockets, mounts, repositories
from corral.sandbox.process.descriptors import Descriptors

# The versions that can join another's namespaces, and mount an overlay.
OLDEST, HAS_OVERLAY = (0, 4), (0, 11)
# As uid 0, bubblewrap needs no second user namespace. `enter` maps the user's ids back.
_NEW_USER = ["--unshare-user", "--uid", "0", "--gid", "0"]
_NEW_PIDS = ["--unshare-pid", "--as-pid-1"]


def require_namespaces(program: spawn.Program, *, own_network: bool) -> None:
    """Only this trial can allow a fallback: a command could cause other errors, to weaken the sandbox."""
    if said := program.failure_with(_NEW_USER + ["--unshare-net"] * own_network):
        raise Unavailable("user namespaces are forbidden here", f"bubblewrap says: {said.partition('. ')[0]}")


def offers_pid_namespace(program: spawn.Program) -> bool:
    """A container that hides parts of its /proc forbids a new one, without which `ps` and `kill` disagree."""
    return not program.failure_with([*_NEW_USER, *_NEW_PIDS, "--proc", "/proc"])


class Bubblewrap(Sandbox):
    backend = "bubblewrap"

    def __init__(self, job: Job, extra: ExtraAccess, *, guarded: bool) -> None:
        super().__init__(job)
        self._program = spawn.Program(job.policy.scope)
        self._own_network = job.policy.network.mode != "host"
        services = () if self._own_network else host_sockets.name_services()
        shown = (*extra.mounts, *zip(services, services, strict=True))
        self.revealed = tuple(place for _, place in extra.mounts)
        self.sockets = tuple(place for source, place in shown if host_sockets.exists(source))
        refuses_sockets = landlock.version() >= landlock.HAS_CONNECT
        self._view = mounts.plan(job, shown, guarded=guarded, mask_sockets=not refuses_sockets)
        self.private = self._view.private
        self.git_folders = repositories.supervised(job, guarded=guarded)
        self.env = environment.of(job, extra, self._private_variables())
        self._building: spawn.Building | None = None
        self._shared: dict[str, int] = {}
        # Closed once the sandbox is built. The first is the waiting shell's stdin.
        self._temporary: list[int] = []
        try:
            self._begin()
        except BaseException:
            self.close()
            raise

    def _private_variables(self) -> dict[str, str]:
        env, scope = self.job.env, self.job.policy.scope
        found = caches.variables(self._view.cache, "/tmp", env, scope) | self._view.variables
        if self._view.cache in self.private:
            found |= caches.npm_settings(self._view.cache, scope.cache_store, env, scope, self.revealed)
        return found

    def _begin(self) -> None:
        """Start bubblewrap, to make new namespaces or to add this run's mounts to the shared ones."""
        for mount in self._view.mounts:
            if mount.kind == "overlay":
                os.makedirs(f"{mount.layer}/upper", exist_ok=True)
                os.makedirs(f"{mount.layer}/work", exist_ok=True)
                os.chmod(f"{mount.layer}/upper", os.stat(mount.source).st_mode)
        # A dry run shares nothing, so that its `kill` hits nothing real.
        self._lease = None if self.job.overlay else Lease(self)
        if self._lease is None:
            self._temporary = list(os.pipe())
            self.hold(self._temporary.pop())
        elif self._lease.init_pid:
            self._temporary = list(os.pipe())
            self.own_pids = not os.path.samefile(f"/proc/{self._lease.init_pid}/ns/pid", "/proc/self/ns/pid")
            self._open_shared(self._lease.init_pid)
        else:
            self._temporary = [self._lease.reader]
        self.own_pids |= not self.init_pid
        self._start()

    def _start(self) -> None:
        if self.init_pid:
            flags = ["--userns", str(self._shared["user"])]
            flags += ["--pidns", str(self._shared["pid"])] if self.own_pids else []
        else:
            flags = _NEW_USER + ["--unshare-net"] * self._own_network + _NEW_PIDS * self.own_pids
        flags += ["--unshare-ipc", *spawn.mount_arguments(self._view.mounts, own_pids=self.own_pids)]
        self._building = self._program.start(flags, self._temporary[0], list(self._shared.values()))

    def complete(self) -> None:
        shell = self._wait_for_bubblewrap()
        self._open_own(shell)
        if self.init_pid:
            # The descriptors now keep this run's mounts. End the shell, so that the command does not see it.
            gone = self.hold(libc.pidfd_open(shell))
            self._close_temporary()
            libc.wait_for([gone], timeout=1)
            return
        self._close_temporary()
        self._open_shared(shell)
        if self._lease:
            self._lease.announce(shell)

    def _wait_for_bubblewrap(self) -> int:
        assert self._building
        try:
            return self._building.wait()
        except spawn.StartFailed as error:
            said = error.message
        if self.own_pids and not self.init_pid and not offers_pid_namespace(self._program):
            self.own_pids = False
            self._start()
            return self._wait_for_bubblewrap()
        require_namespaces(self._program, own_network=self._own_network)
        if (version := self._program.version()) < OLDEST:
            raise CorralError("corral needs bubblewrap 0.4 or later", remedies.NEWER_BUBBLEWRAP)
        if not self.job.overlay:
            raise CorralError(f"bubblewrap failed: {said}", "`corral doctor` checks this machine.")
        if version < HAS_OVERLAY:
            raise CorralError("a dry run needs bubblewrap 0.11 or later", remedies.NEWER_BUBBLEWRAP)
        raise CorralError(
            f"bubblewrap failed: {said}",
            "A dry run needs bubblewrap 0.11, and a state folder whose file system can hold an overlay. In a"
            " container, mount a volume there; elsewhere, point XDG_STATE_HOME at a local disk.",
        )

    def _close_temporary(self) -> None:
        while self._temporary:
            os.close(self._temporary.pop())

    def close(self) -> None:
        if self._building:
            self._building.close()
        self._close_temporary()
        super().close()

    def _open(self, pid: int, name: str) -> int:
        return self.hold(os.open(f"/proc/{pid}/{name}", os.O_RDONLY))

    def _open_shared(self, init_pid: int) -> None:
        self.init_pid = init_pid
        names = ["user"] + ["pid"] * self.own_pids + ["net"] * self._own_network
        self._shared = {name: self._open(init_pid, f"ns/{name}") for name in names}
        # With the PID namespace go the mounts, for their /proc.
        options = (f"--{name}" for name in names + ["mount"] * self.own_pids)
        self.nsenter = (f"--target={init_pid}", "--preserve-credentials", *options)

    def _open_own(self, shell: int) -> None:
        self._own = [self._open(shell, "ns/ipc"), self._open(shell, "ns/mnt")]
        self._terminals = self._open(shell, "root/dev/pts")
        self.proc = self._open(shell, "root/proc")

    def open_pty(self) -> int:
        # From the sandbox's /dev/pts, so that `tty` can name it there.
        return os.open("ptmx", os.O_RDWR | os.O_NOCTTY, dir_fd=self._terminals)

    def enter(self, descriptors: Descriptors) -> None:
        own = UserNamespace(self._program)
        libc.enter_namespace(self._shared["user"])
        own.prepare()
        for name in self._shared.keys() - {"user"}:
            libc.enter_namespace(self._shared[name])
        descriptors.protect_input()
        for fd in self._own:
            libc.enter_namespace(fd)
        for mount in self._view.mounts:
            if mount.kind == "memory":
                os.chmod(mount.path, 0o700)  # bubblewrap has --perms only since 0.5.
        for protection in self._view.protections:
            _apply(protection)
        user_namespace = own.enter()
        if self.own_pids:
            self.user_namespace = user_namespace

    def restrict(self) -> None:
        """Block the sockets that a mount cannot cover: abstract ones, and those bound later."""
        reachable = (
            *self.job.policy.scope.allowed,
            *self.private,
            *self.sockets,
            *self.revealed,
            *self.git_folders,
        )
        # A ruleset on files also forbids mounts, even in a namespace that the command makes. Those
        # could give a path a second name that the guard does not know.
        rules = [("/", landlock.REFER), *((path, landlock.CONNECT) for path in reachable)]
        scopes = 0 if self._own_network else landlock.ABSTRACT_SOCKETS
        landlock.restrict(
            landlock.CONNECT | landlock.REFER, rules, scopes | (0 if self.own_pids else landlock.SIGNALS)
        )


def _apply(protection: mounts.Protection) -> None:
    kind, path = protection
    try:
        if kind in ("pin", "read-only"):
            libc.bind(path, path)
            if kind == "read-only":
                libc.make_read_only(path)
        elif os.path.isdir(path):
            libc.mount_empty_folder(path, 0o500 if kind == "empty" else 0)
        else:
            libc.bind(f"{mounts.PLACEHOLDERS}/{'empty' if kind == 'empty' else 'closed'}", path)
    except OSError as error:
        # It has gone since the plan was made, or lies in a hidden folder.
        if error.errno != errno.ENOENT:
            raise CorralError(f"cannot protect {path}: {error.strerror}") from None

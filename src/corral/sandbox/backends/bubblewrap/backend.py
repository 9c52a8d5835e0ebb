"""The back end of namespaces and mounts.

The shared namespaces belong to one user namespace, and each run has another inside it. So commands
can signal each other but not trace each other, nor look through /proc/PID/root at the mounts,
variables and credentials of another.
"""

import errno
import os
from collections.abc import Generator

from corral.base.errors import CorralError
from corral.linux import landlock, libc
from corral.sandbox.backends.base import Enclosure
from corral.sandbox.backends.bubblewrap import shared_namespaces, spawn
from corral.sandbox.backends.bubblewrap.user_namespace import Identity
from corral.sandbox.job import Job, Opening
from corral.sandbox.plan import caches, environment, host_sockets, mounts
from corral.sandbox.process.descriptors import Descriptors
from corral.sandbox.process.ipc import Unavailable


class Bubblewrap(Enclosure):
    backend = "bubblewrap"

    def __init__(self, job: Job, opening: Opening, *, guarded: bool) -> None:
        super().__init__(job)
        scope = job.policy.scope
        try:
            self._bwrap = scope.trusted_program("bwrap")
        except CorralError:
            raise Unavailable("there is no bubblewrap outside the writable paths") from None
        self._bash = "/bin/bash" if os.path.exists("/bin/bash") else scope.trusted_program("bash")
        self._own_network = job.policy.network.mode != "host"
        services = () if self._own_network else host_sockets.name_services()
        shown = (*opening.mounts, *zip(services, services, strict=True))
        self.revealed = tuple(place for _, place in opening.mounts)
        self.sockets = tuple(place for source, place in shown if host_sockets.exists(source))
        self._refuses_sockets = landlock.version() >= landlock.HAS_CONNECT
        self._view = mounts.plan(job, shown, guarded=guarded, mask_sockets=not self._refuses_sockets)
        self.private, self.git_folders = self._view.private, self._view.git_folders
        self.env = environment.of(job, opening, self._private_variables())
        self._building = self._build()
        try:
            next(self._building)
        except BaseException:
            self.close()
            raise

    def complete(self) -> None:
        for _ in self._building:
            pass

    def close(self) -> None:
        self._building.close()
        super().close()

    def _private_variables(self) -> dict[str, str]:
        env, scope = self.job.env, self.job.policy.scope
        found = caches.variables(self._view.cache, env, scope)
        if self._view.cache in self.private:
            found |= caches.npm_settings(self._view.cache, scope.cache_store, env, scope, self.revealed)
        for name in ("TMPDIR", "TMP", "TEMP"):
            if env.get(name) and not environment.is_writable(env[name], scope):
                found[name] = "/tmp"
        return found

    def _build(self) -> Generator[None, None, None]:
        for mount in self._view.mounts:
            if mount.kind == "overlay":
                os.makedirs(f"{mount.layer}/upper", exist_ok=True)
                os.makedirs(f"{mount.layer}/work", exist_ok=True)
                os.chmod(f"{mount.layer}/upper", os.stat(mount.source).st_mode)
        if self.job.overlay:
            # A dry run's `kill` must hit nothing real.
            reader, writer = os.pipe()
            self.hold(writer)
            yield from self._found(reader)
            return
        with shared_namespaces.lease(self.job.policy.workspace, self.job.policy.network.mode) as lease:
            self.hold(lease.fd)
            if not lease.backup:
                lease.announce((yield from self._found(lease.reader)))
                return
        yield from self._join(lease.backup)

    def _found(self, lease: int) -> Generator[None, None, int]:
        # As uid 0, bubblewrap needs no second user namespace; `enter` maps the user's back.
        flags = ["--unshare-user", "--uid", "0", "--gid", "0"] + ["--unshare-net"] * self._own_network
        try:
            try:
                self.own_pids = True
                backup = yield from self._start([*flags, "--unshare-pid", "--as-pid-1"], lease)
            except spawn.NoFreshProc:
                # With the container's /proc, `ps` and `kill` only agree on the container's pids.
                self.own_pids = False
                backup = yield from self._start(flags, lease)
        finally:
            os.close(lease)
        self._open_shared(backup)
        self._open_own(backup)
        return backup

    def _join(self, backup: int) -> Generator[None, None, None]:
        self.own_pids = not os.path.samefile(f"/proc/{backup}/ns/pid", "/proc/self/ns/pid")
        self._open_shared(backup)
        flags = ["--userns", str(self._shared["user"])]
        if self.own_pids:
            flags += ["--pidns", str(self._shared["pid"])]
        reader, writer = os.pipe()
        try:
            builder = yield from self._start(flags, reader, *self._shared.values())
            self._open_own(builder)
            gone = self.hold(os.pidfd_open(builder))
        finally:
            os.close(reader)
            os.close(writer)
        # The descriptors keep its mounts. The command should not find it among its processes.
        libc.wait_for([gone], timeout=1)

    def _start(self, flags: list[str], stdin: int, *passed: int) -> Generator[None, None, int]:
        arguments = [
            *flags,
            "--unshare-ipc",
            *spawn.mount_arguments(self._view.mounts, own_pids=self.own_pids),
        ]
        return spawn.start(self._bwrap, self._bash, arguments, stdin, passed)

    def _open(self, pid: int, name: str) -> int:
        return self.hold(os.open(f"/proc/{pid}/{name}", os.O_RDONLY))

    def _open_shared(self, backup: int) -> None:
        self.backup = backup
        names = ["user"] + ["pid"] * self.own_pids + ["net"] * self._own_network
        self._shared = {name: self._open(backup, f"ns/{name}") for name in names}

    def _open_own(self, builder: int) -> None:
        self._own = [self._open(builder, "ns/ipc"), self._open(builder, "ns/mnt")]
        self._terminals = self._open(builder, "root/dev/pts")
        self.proc = self._open(builder, "root/proc")

    def open_pty(self) -> int:
        # One of the sandbox's own, so that it has a name there.
        return os.open("ptmx", os.O_RDWR | os.O_NOCTTY, dir_fd=self._terminals)

    def enter(self, descriptors: Descriptors) -> None:
        identity = Identity(self._bwrap, self._bash)
        libc.enter_namespace(self._shared["user"])
        identity.prepare()
        for name in self._shared.keys() - {"user"}:
            libc.enter_namespace(self._shared[name])
        descriptors.protect_input()
        for fd in self._own:
            libc.enter_namespace(fd)
        for seal in self._view.seals:
            _apply(seal)
        user_namespace = identity.assume()
        if self.own_pids:
            self.user_namespace = user_namespace

    def restrict(self) -> None:
        """Shut out the sockets that no mount can: abstract ones, and those bound after this."""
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


def _apply(seal: mounts.Seal) -> None:
    kind, path = seal
    try:
        if kind in ("pin", "read-only"):
            libc.bind(path, path)
            if kind == "read-only":
                libc.make_read_only(path)
        elif os.path.isdir(path):
            libc.mount_empty_folder(path, 0o500 if kind == "empty" else 0)
        else:
            libc.bind(f"{mounts.STANDINS}/{'empty' if kind == 'empty' else 'closed'}", path)
    except OSError as error:
        # It has gone since the plan was made, or lies in a hidden folder.
        if error.errno != errno.ENOENT:
            raise CorralError(f"cannot protect {path}: {error.strerror}") from None

"""A run's own user namespace: it maps the user's ids back, and leaves no rights over the shared ones."""

import os

from corral.linux import libc
from corral.sandbox.backends.bubblewrap import spawn
from corral.sandbox.job import Unavailable

APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"


class UserNamespace:
    """Made on the host, prepared in the shared user namespace, and entered when the mounts are done."""

    def __init__(self, program: spawn.Program) -> None:
        self._program = program
        self._uid, self._gid = os.geteuid(), os.getegid()
        self._me = os.open("/proc/self", os.O_PATH)
        self._ready_made: int | None = None

    def prepare(self) -> None:
        """On Ubuntu, AppArmor lets only bubblewrap make a usable namespace, so have it make this one."""
        if not _apparmor_restricts():
            return
        flags = ["--unshare-user", "--uid", str(self._uid), "--gid", str(self._gid), "--ro-bind", "/", "/"]
        reader, writer = os.pipe()
        pid = self._program.start(flags, reader).wait()
        self._ready_made = os.open(f"/proc/{pid}/ns/user", os.O_RDONLY)
        os.close(writer)
        os.wait()

    def enter(self) -> int:
        """Returns the namespace's inode."""
        try:
            if self._ready_made is not None:
                libc.enter_namespace(self._ready_made)
            else:
                libc.unshare(libc.CLONE_NEWUSER)
                for name, number in (("uid_map", self._uid), ("gid_map", self._gid)):
                    with open(os.open(name, os.O_WRONLY, dir_fd=self._me), "wb", buffering=0) as file:
                        file.write(b"%d 0 1" % number)
        except OSError as error:
            raise Unavailable("nested user namespaces are forbidden here", str(error)) from None
        return os.stat("ns/user", dir_fd=self._me).st_ino


def _apparmor_restricts() -> bool:
    try:
        with open(APPARMOR_SWITCH, "rb") as file:
            return file.read().strip() != b"0"
    except OSError as error:
        return not isinstance(error, FileNotFoundError)

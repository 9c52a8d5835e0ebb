"""`corral --entrypoint ...`: as a container's first process, become the owner of the workspace."""

import os
import pwd

from corral.base import locations
from corral.base.errors import CorralError
from corral.base.locations import inside
from corral.base.text import say
from corral.linux import proc
from corral.sandbox.process.pid1 import serve_as_init

_HOME = "/home/corral"
_TEMPORARY = ("overlay", "tmpfs", "ramfs", "fuse.fuse-overlayfs")


def prepare(args: list[str]) -> list[str]:
    """Take on the duties of a container's first process. Returns the other arguments."""
    if args[:1] == ["--entrypoint"]:
        args = args[1:]
        _become_owner(args)
    if os.getpid() == 1:
        serve_as_init()
    return args


def _become_owner(args: list[str]) -> None:
    """Start again as the workspace's owner, so that new files in the volume are theirs."""
    owner = os.stat(os.environ.get("CORRAL_WORKSPACE") or ".")
    if os.getuid() != 0 or owner.st_uid == 0:
        return
    try:
        account = _account(owner.st_uid, owner.st_gid)
        os.environ.update(account)
        for folder in (account["HOME"], locations.state_dir(), locations.agent_homes_dir()):
            _make_folder(folder, owner.st_uid, owner.st_gid)
        # A terminal that stayed root's could not be opened again by name.
        for fd in filter(os.isatty, (0, 1, 2)):
            os.fchown(fd, owner.st_uid, -1)
        os.setgroups([])
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)
    except OSError as error:
        raise CorralError(
            f"cannot become the workspace's owner: {error}",
            f"Start the container with --user {owner.st_uid}:{owner.st_gid} and a writable XDG_STATE_HOME.",
        ) from None
    # A process that changed its user may not set up user namespaces until it has started afresh.
    launcher = locations.launcher()
    os.execv(launcher, [launcher, "--entrypoint", *args])


def _account(uid: int, gid: int) -> dict[str, str]:
    """git, ssh and others refuse to work for a user who has no name."""
    try:
        entry = pwd.getpwuid(uid)
        name, home = entry.pw_name, entry.pw_dir
    except KeyError:
        name, home = "corral", _HOME
        if os.access("/etc/passwd", os.W_OK):
            with open("/etc/passwd", "a") as passwd:
                passwd.write(f"{name}:x:{uid}:{gid}::{home}:/bin/bash\n")
    return {"HOME": home, "USER": name, "LOGNAME": name}


def _make_folder(folder: str, uid: int, gid: int) -> None:
    """Create a folder for the owner, with its missing parents. One that exists keeps its owner."""
    if os.path.lexists(folder):
        return
    _make_folder(os.path.dirname(folder), uid, gid)
    try:
        os.mkdir(folder, 0o700)
    except OSError:
        return  # A read-only image: what needs the folder says so later.
    os.chown(folder, uid, gid)


def warn_if_state_is_temporary() -> None:
    state = locations.state_dir()
    above = [mount for mount in proc.mounts().values() if inside(state, mount.point)]
    mount = max(reversed(above), key=lambda mount: len(mount.point))
    if mount.point == "/" or mount.file_system in _TEMPORARY:
        say(f"the log and the trash end with this container; keep them with -v NAME:{os.path.dirname(state)}")

"""Where corral keeps its own files, and how paths nest."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import lru_cache

from corral.base.errors import CorralError

PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
SYSTEM_POLICY = "/etc/corral/policy.yaml"


def inside(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies under it. Both are absolute and normal."""
    return path.startswith(folder) and (len(path) == len(folder) or path[len(folder)] == "/" or folder == "/")


def overlaps(one: str, other: str) -> bool:
    """Whether either path is the other, or lies in it."""
    return inside(one, other) or inside(other, one)


def upward(path: str) -> Iterator[str]:
    """An absolute path and the folders that it lies in, without the root."""
    while len(path) > 1:
        yield path
        path = path.rpartition("/")[0]


# corral's own folders do not move while it runs, and the guard asks for them at every syscall.
_real: Callable[[str], str] = lru_cache(maxsize=64)(os.path.realpath)


def home() -> str:
    return _real(os.path.expanduser("~"))


def _xdg(variable: str, default: str) -> str:
    base = os.environ.get(variable, "")
    # The XDG specification says to ignore a relative path.
    return _real(os.path.join(base if base.startswith("/") else f"{home()}/{default}", "corral"))


def config_dir() -> str:
    return _xdg("XDG_CONFIG_HOME", ".config")


def state_dir() -> str:
    """Log, keys, trash, queue and caches. Hidden from the sandbox."""
    return _xdg("XDG_STATE_HOME", ".local/state")


def agent_homes_dir() -> str:
    """The private homes of wrapped agents. Hidden too, but each agent is shown its own."""
    return state_dir() + "-agents"


def state_folder(*parts: str) -> str:
    """A folder of the state, created if need be and closed to other users."""
    path = os.path.join(state_dir(), *parts)
    if not os.path.isdir(path):
        try:
            os.makedirs(state_dir(), 0o700, exist_ok=True)
            os.makedirs(path, 0o700, exist_ok=True)
        except OSError as error:
            raise CorralError(
                f"cannot create {path}: {error.strerror}",
                "Make that folder writable, or point XDG_STATE_HOME at one that is.",
            ) from None
    return path


def sha256(data: bytes | str) -> str:
    if isinstance(data, str):
        data = data.encode(errors="surrogatepass")
    return hashlib.sha256(data).hexdigest()


@lru_cache(maxsize=64)
def workspace_key(workspace: str) -> str:
    """A file name that stands for one workspace."""
    return sha256(workspace)[:16]


def workspace_state(workspace: str) -> str:
    """Holds a workspace's private /tmp and caches. It exists once a command has run there."""
    return f"{state_dir()}/workspaces/{workspace_key(workspace)}"


def launcher(name: str = "corral") -> str:
    """The absolute path of one of this installation's commands."""
    # Under the Python API, argv[0] is the user's script, in a folder that commands may write.
    started_from = os.path.dirname(sys.argv[0]) if sys.argv[0].endswith("/corral-main") else ""
    scripts = (sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user"))
    for folder in (started_from, os.path.dirname(sys.executable), *scripts):
        if folder and os.path.isfile(os.path.join(folder, "corral-main")):
            return os.path.abspath(os.path.join(folder, name))
    raise CorralError(f"cannot find the {name} command of this installation", "Install corral again.")


def write_whole(path: str, data: bytes, mode: int = 0o600, *, sync: bool = False) -> None:
    """Replace a file so that a reader, or a crash, sees the old content or the new."""
    temporary = f"{path}.{os.urandom(6).hex()}.tmp"
    fd = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(fd, "wb") as file:
            file.write(data)
            if sync:
                file.flush()
                os.fsync(fd)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise

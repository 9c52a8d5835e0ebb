"""What goes into a sandboxed run, who watches it, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from corral.base.errors import CorralError
from corral.model.policy import Policy

Backend = Literal["bubblewrap", "landlock"]
# While its context is entered the terminal is corral's, and the command cannot use it.
BorrowTerminal = Callable[[], AbstractContextManager[None]]
# Decides on a host and port that the network's allowlist lacks. The last argument is the private
# address that the name resolves to, if it does. Called in the supervisor.
AskHost = Callable[[str, int, BorrowTerminal, str], bool]


class Unavailable(CorralError):
    """This machine does not offer a back end at all, whatever the policy or the workspace."""


class Job(NamedTuple):
    run_id: str
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    policy: Policy
    # The programs that the command visibly calls.
    programs: frozenset[str] = frozenset()
    # Only without a guard. See `repositories.writable`.
    git_writable: bool = False
    timeout: float | None = None
    # For a dry run: an empty folder that takes every write. See `mounts.overlay_layers`.
    overlay: str | None = None
    # The caller's descriptors that become the command's stdin, stdout and stderr.
    stdio: tuple[int, int, int] = (0, 1, 2)


class ExtraAccess(NamedTuple):
    """What one command gets beyond its policy's scope: a credential, or a proxy's address."""

    # Files, folders and sockets, each as (the host's path, where the command finds it). Read-only.
    mounts: tuple[tuple[str, str], ...] = ()
    env: Mapping[str, str] = {}


class Outcome(NamedTuple):
    exit_code: int
    timed_out: bool = False
    # The guard's message, if it stopped something.
    refusal: str | None = None
    # Whether processes of the command are still running.
    background: bool = False
    # The last path that the guard saw the sandbox keep the command from changing.
    blocked: str = ""
    # Whether a connection failed inside a network of the sandbox's own.
    cut_off: bool = False


class SandboxInfo(NamedTuple):
    """A running sandbox, as its watcher sees it. Paths are those that the command sees."""

    backend: Backend
    # The command's first process, as the host numbers it.
    pid: int
    borrow_terminal: BorrowTerminal
    # The sandbox's own writable folders, which hold none of the user's files.
    private: tuple[str, ...]
    # The host's sockets that it may connect to, and the hidden paths that a grant shows.
    sockets: tuple[str, ...]
    revealed: tuple[str, ...]
    # The git folders in which the supervisor carries out git's writes.
    git_folders: tuple[str, ...]
    # True where the kernel keeps a command from signalling what earlier commands left running.
    # `signal(pid, number)` then delivers to such a process, and says whether it was one.
    relays_signals: bool
    signal: Callable[[int, int], bool]
    # The options with which `nsenter` joins the namespaces that the workspace's commands share.
    nsenter: tuple[str, ...] = ()
    proxy: "Proxy | None" = None


class Proxy(Protocol):
    """The only way out of a sandbox with a list of allowed hosts. It lives in the supervisor."""

    @property
    def address(self) -> tuple[str, int]: ...

    def serve_on(self, fd: int, /) -> None: ...


class Watcher(Protocol):
    """The guard. It lives in the supervisor, which stays while background processes do."""

    def confine(self, backend: str) -> None:
        """Called in the command's process, inside the sandbox, just before its exec."""

    def prepare(self) -> None:
        """Called in the supervisor while that process is being set up: time for slow imports."""

    def watch(self, box: SandboxInfo) -> None:
        """Called in the supervisor once that process exists."""

    def command_ended(self) -> str | None:
        """The first process has exited. Returns a refusal's message, if there was one."""

    def blocked_path(self) -> str:
        """The last path that the command failed to change, if nobody has been told yet."""

    def close(self) -> None:
        """The last process has gone."""

"""Which of the caller's descriptors a command gets. An open file or folder ignores every mount."""

import fcntl
import os
import stat

from corral.base.errors import CorralError
from corral.linux import libc
from corral.model.private_env import is_writable
from corral.model.scope import Scope
from corral.sandbox.job import Job

_NAMES = ("stdin", "stdout", "stderr")
_LARGEST_PIPE = 1 << 20


def inherited() -> list[int]:
    """Those beyond stdio that would survive an exec."""
    found = []
    for fd in map(int, os.listdir("/proc/self/fd")):
        try:
            if fd > 2 and os.get_inheritable(fd):
                found.append(fd)
        except OSError:  # the listing's own
            pass
    return found


def reserve_stdio() -> None:
    """Keep corral's own files off 0, 1 and 2 if the caller closed those. An exec closes them again."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(fd)


def release_stdio() -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for fd in range(3):
        os.dup2(null, fd)
    os.close(null)


def close_all_but(kept: set[int]) -> None:
    release_stdio()
    low = 3
    for fd in (*sorted(kept), os.sysconf("SC_OPEN_MAX")):
        os.closerange(low, fd)
        low = fd + 1


def needs_relay(fd: int, scope: Scope) -> bool:
    """Whether an output is a file with content that the policy does not let commands change.

    `>/dev/stderr` opens such a file again and empties it, whatever the mounts say.
    """
    status = os.fstat(fd)
    is_output = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
    has_content = stat.S_ISREG(status.st_mode) and status.st_size > 0 and status.st_nlink > 0
    return is_output and has_content and not is_writable(os.readlink(f"/proc/self/fd/{fd}"), scope)


class Descriptors:
    def __init__(self, job: Job) -> None:
        self.stdio = list(job.stdio)
        self.unwanted = [fd for fd in inherited() if not _is_named_pipe(fd, job)]
        self._original_input: int | None = None
        self._scope = job.policy.scope
        # The reading end of each pipe that the command gets in place of a file, and that file.
        self.relayed: dict[int, int] = {}
        for name, fd in zip(_NAMES, self.stdio, strict=True):
            mode = os.fstat(fd).st_mode
            if stat.S_ISDIR(mode) or stat.S_ISBLK(mode):
                raise CorralError(
                    f"{name} is a folder or a disk, which would lead out of the sandbox",
                    "Pass the data through a pipe.",
                )

    def protect_input(self) -> None:
        """Keep `< file` read-only: extra /dev/stdin again would write through the host's mount.

        Needs a mount namespace that this process may change and then leaves.
        """
        fd = self.stdio[0]
        status = os.fstat(fd)
        writable = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        if writable or not stat.S_ISREG(status.st_mode) or not status.st_nlink:
            return
        try:
            copy = _open_read_only(os.readlink(f"/proc/self/fd/{fd}"), status)
        except OSError:
            copy = libc.memfd_create("stdin")
            while os.sendfile(copy, fd, os.lseek(copy, 0, os.SEEK_CUR), 1 << 30):
                pass
        os.lseek(copy, os.lseek(fd, 0, os.SEEK_CUR), os.SEEK_SET)
        self._original_input, self.stdio[0] = os.dup(fd), copy

    def protect_output(self) -> None:
        """Give the command a pipe for each output that `needs_relay`. This process then calls `relay`."""
        pipes: dict[tuple[int, int], int] = {}
        for index, fd in enumerate(self.stdio[1:], start=1):
            if needs_relay(fd, self._scope):
                status = os.fstat(fd)
                # One pipe for one file, so that stdout and stderr keep their order.
                if (file := (status.st_dev, status.st_ino)) not in pipes:
                    reader, pipes[file] = os.pipe()
                    os.set_blocking(reader, False)
                    self.relayed[reader] = os.dup(fd)
                self.stdio[index] = pipes[file]

    def relay(self) -> None:
        """Copy what waits in the pipes. If a file takes no more, its pipe breaks, so the writer notices."""
        for reader, file in list(self.relayed.items()):
            try:
                data = os.read(reader, _LARGEST_PIPE)
                is_over = not data
                while data:
                    data = data[os.write(file, data) :]
            except OSError as error:
                is_over = not isinstance(error, BlockingIOError)
            if is_over:
                os.close(reader)
                os.close(self.relayed.pop(reader))

    def needed_afterwards(self) -> set[int]:
        for_input = () if self._original_input is None else (self._original_input, self.stdio[0])
        return {*for_input, *self.relayed, *self.relayed.values()}

    def pass_on_position(self) -> None:
        """Whoever reads the caller's stdin next goes on where the command stopped."""
        if self._original_input is not None:
            os.lseek(self._original_input, os.lseek(self.stdio[0], 0, os.SEEK_CUR), os.SEEK_SET)

    def install(self) -> None:
        """In the command's process: leave it exactly its own."""
        moved = [fd if fd == target else os.dup(fd) for target, fd in enumerate(self.stdio)]
        for target, fd in enumerate(moved):
            if fd != target:
                os.dup2(fd, target)
        for fd in self.unwanted:
            os.close(fd)


def _open_read_only(path: str, expected: os.stat_result) -> int:
    libc.unshare(libc.CLONE_NEWNS)
    libc.bind(path, path)
    libc.make_read_only(path)
    fd = os.open(path, os.O_RDONLY)
    if not os.path.samestat(os.fstat(fd), expected):
        raise FileNotFoundError(path)
    return fd


def _is_named_pipe(fd: int, job: Job) -> bool:
    """Whether the command line points to this pipe, as with `<(ls)`, or make's job server does."""
    if not stat.S_ISFIFO(os.fstat(fd).st_mode):
        return False
    job_server = job.env.get("MAKEFLAGS", "").partition("--jobserver-auth=")[2].partition(" ")[0]
    return str(fd) in job_server.split(",") or any(word.endswith(f"/fd/{fd}") for word in job.argv)

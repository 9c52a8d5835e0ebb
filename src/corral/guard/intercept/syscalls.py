"""The syscalls that the guard stops, and where each keeps its arguments."""

from typing import NamedTuple

from corral.linux import bpf

MACHINES = ("x86_64", "aarch64")

# Where a path is: the arguments that hold its folder's descriptor and its text.
# Without a descriptor it starts at the current folder; without text it is the descriptor's file.
PathArgument = tuple[int | None, int | None]


class Syscall(NamedTuple):
    name: str
    x86_64: int
    aarch64: int | None
    # The name of the dispatcher's method that handles it.
    kind: str
    path: PathArgument = (None, None)
    second_path: PathArgument = (None, None)
    # The argument with the flags, or with whatever else its kind needs.
    detail: int | None = None

    def number(self, machine: str) -> int | None:
        return self.x86_64 if machine == "x86_64" else self.aarch64


_PLAIN, _AT, _FD = (None, 0), (0, 1), (0, None)

# The filter tries them in this order, so the frequent ones come first.
SYSCALLS = (
    Syscall("openat", 257, 56, "open", _AT, detail=2),
    Syscall("open", 2, None, "open", _PLAIN, detail=1),
    Syscall("creat", 85, None, "creat", _PLAIN),
    Syscall("openat2", 437, 437, "openat2", _AT, detail=2),
    Syscall("execve", 59, 221, "execute", _PLAIN, detail=1),
    Syscall("execveat", 322, 281, "execute", _AT, detail=2),
    Syscall("exit_group", 231, 94, "exit"),
    Syscall("unlink", 87, None, "remove", _PLAIN),
    Syscall("unlinkat", 263, 35, "remove", _AT, detail=2),
    Syscall("rmdir", 84, None, "rmdir", _PLAIN),
    Syscall("rename", 82, None, "rename", _PLAIN, (None, 1)),
    Syscall("renameat", 264, 38, "rename", _AT, (2, 3)),
    Syscall("renameat2", 316, 276, "rename", _AT, (2, 3), 4),
    Syscall("link", 86, None, "link", _PLAIN, (None, 1)),
    Syscall("linkat", 265, 37, "link", _AT, (2, 3), 4),
    Syscall("symlink", 88, None, "symlink", (None, 1)),
    Syscall("symlinkat", 266, 36, "symlink", (1, 2)),
    Syscall("mkdir", 83, None, "mkdir", _PLAIN),
    Syscall("mkdirat", 258, 34, "mkdir", _AT),
    Syscall("mknod", 133, None, "mknod", _PLAIN),
    Syscall("mknodat", 259, 33, "mknod", _AT),
    Syscall("truncate", 76, 45, "truncate", _PLAIN, detail=1),
    Syscall("ftruncate", 77, 46, "truncate", _FD, detail=1),
    Syscall("fallocate", 285, 47, "fallocate", _FD, detail=1),
    Syscall("access", 21, None, "access", _PLAIN, detail=1),
    Syscall("faccessat", 269, 48, "access", _AT, detail=2),
    Syscall("faccessat2", 439, 439, "access", _AT, detail=2),
    Syscall("connect", 42, 203, "connect"),
    Syscall("bind", 49, 200, "bind"),
    Syscall("listen", 50, 201, "listen"),
    Syscall("kill", 62, 129, "kill"),
    Syscall("chmod", 90, None, "attributes", _PLAIN),
    Syscall("fchmod", 91, 52, "attributes", _FD),
    Syscall("fchmodat", 268, 53, "attributes", _AT),
    Syscall("fchmodat2", 452, 452, "attributes", _AT, detail=3),
    Syscall("chown", 92, None, "attributes", _PLAIN),
    Syscall("lchown", 94, None, "link_attributes", _PLAIN),
    Syscall("fchown", 93, 55, "attributes", _FD),
    Syscall("fchownat", 260, 54, "attributes", _AT, detail=4),
    Syscall("utime", 132, None, "attributes", _PLAIN),
    Syscall("utimes", 235, None, "attributes", _PLAIN),
    Syscall("futimesat", 261, None, "attributes", _AT),
    Syscall("utimensat", 280, 88, "attributes", _AT, detail=3),
    Syscall("setxattr", 188, 5, "attributes", _PLAIN),
    Syscall("lsetxattr", 189, 6, "link_attributes", _PLAIN),
    Syscall("fsetxattr", 190, 7, "attributes", _FD),
    Syscall("setxattrat", 463, 463, "attributes", _AT, detail=2),
    Syscall("removexattr", 197, 14, "attributes", _PLAIN),
    Syscall("lremovexattr", 198, 15, "link_attributes", _PLAIN),
    Syscall("fremovexattr", 199, 16, "attributes", _FD),
    Syscall("removexattrat", 466, 466, "attributes", _AT, detail=2),
    Syscall("file_setattr", 469, 469, "attributes", _AT, detail=4),
    Syscall("ioctl", 16, 29, "attributes", _FD),
    Syscall("mount", 165, 40, "mount"),
    Syscall("pivot_root", 155, 41, "change_view"),
    Syscall("chroot", 161, 51, "change_view"),
    Syscall("setns", 308, 268, "change_view"),
    # Paths in a detached copy of a mount start at the top of that copy.
    Syscall("open_tree", 428, 428, "change_view"),
    Syscall("open_tree_attr", 467, 467, "change_view"),
    Syscall("move_mount", 429, 429, "change_view"),
    # The filter answers these itself. An "absent" one would reach files without a path that the guard
    # could read, so it fails with ENOSYS. Programs then fall back, as they do on an older kernel.
    Syscall("prctl", 157, 167, "prctl"),
    Syscall("io_uring_setup", 425, 425, "absent"),
    Syscall("open_by_handle_at", 304, 265, "absent"),
    Syscall("fsopen", 430, 430, "absent"),
)


def by_number(machine: str = bpf.MACHINE) -> dict[int, Syscall]:
    return {number: call for call in SYSCALLS if (number := call.number(machine)) is not None}

"""A stopped syscall's arguments, read from its registers and its process's memory."""

import errno
import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from struct import pack, unpack
from typing import NamedTuple

from corral.guard.intercept.memory import Memory
from corral.guard.intercept.paths import CWD, Found, Resolver
from corral.guard.intercept.syscalls import PathArgument, Syscall
from corral.model.scope import Scope

Arguments = tuple[int, ...]
_LONGEST_ADDRESS = 110
_SYSTEM = ("/usr/", "/bin/", "/sbin/")


class _Environment(Mapping[str, str]):
    """A process's environment, read from its memory only when a rule needs it, since it is long."""

    def __init__(self, read: Callable[[], tuple[str, ...]]) -> None:
        self._read = read

    @cached_property
    def _variables(self) -> dict[str, str]:
        return dict(entry.partition("=")[::2] for entry in self._read())

    def __getitem__(self, name: str) -> str:
        return self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)


class Start(NamedTuple):
    # The path that was given to execve, and the file that it leads to.
    called: str
    file: Found
    argv: tuple[str, ...]
    env: Mapping[str, str]


def signed(word: int) -> int:
    """A C int, from a register whose upper half may hold anything."""
    return (word + 0x80000000) % 0x100000000 - 0x80000000


def detail(call: Syscall, args: Arguments) -> int:
    return 0 if call.detail is None else args[call.detail]


def after_path(call: Syscall, args: Arguments, skip: int = 0) -> int:
    """The argument that follows the path: a mode, or the address of new times."""
    return args[(call.path[1] or 0) + 1 + skip]


class Reader:
    def __init__(self, scope: Scope) -> None:
        self.memory = Memory()
        self.resolver = Resolver(scope)
        # A cache: the system's programs are started often, and resolving their symlinks is slow.
        self._installed: dict[str, Found] = {}

    def place(self, thread: int, where: PathArgument, args: Arguments) -> tuple[int, str]:
        """A folder's descriptor, and a path from there."""
        folder, text = where
        return (
            CWD if folder is None else signed(args[folder]),
            self.memory.string(thread, args[text]) if text is not None and args[text] else "",
        )

    def find(
        self,
        thread: int,
        where: PathArgument,
        args: Arguments,
        *,
        follow: bool = False,
        or_descriptor: bool = False,
    ) -> Found:
        folder, text = self.place(thread, where, args)
        if not text and where[1] is not None and not or_descriptor:
            raise OSError(errno.ENOENT, "an empty path")
        return self.resolver.find(thread, folder, text, follow=follow)

    def start(self, thread: int, call: Syscall, args: Arguments) -> Start:
        assert call.detail is not None
        folder, text = self.place(thread, call.path, args)
        found = self._installed_program(thread, text) or self._program(thread, folder, text)
        # A search of PATH tries each folder in turn, and most tries end here.
        if found.status is None:
            raise OSError(errno.ENOENT, text)
        argv, environment = args[call.detail : call.detail + 2]
        strings = self.memory.strings
        return Start(text, found, strings(thread, argv), _Environment(lambda: strings(thread, environment)))

    def _installed_program(self, thread: int, text: str) -> Found | None:
        found = self._installed.get(text)
        if found and found.status and not self.resolver.views_differ:
            now = os.stat(f"/proc/{thread}/root{text}")
            if (now.st_ino, now.st_ctime_ns) == (found.status.st_ino, found.status.st_ctime_ns):
                return found
        return None

    def _program(self, thread: int, folder: int, text: str) -> Found:
        found = self.resolver.find(thread, folder, text, follow=True)
        if found.status and text.startswith(_SYSTEM) and found.path.startswith(_SYSTEM) and "/." not in text:
            self._installed[os.path.normpath(text)] = found
        return found

    def times(self, thread: int, call: Syscall, args: Arguments) -> bytes | None:
        """The new times of a file as two struct timespec. None means now."""
        address = after_path(call, args)
        if not address:
            return None
        if call.name == "utime":
            accessed, modified = unpack("2q", self.memory.read(thread, address, 16))
            return pack("4q", accessed, 0, modified, 0)
        accessed, fraction, modified, other_fraction = unpack("4q", self.memory.read(thread, address, 32))
        scale = 1 if call.name == "utimensat" else 1000
        return pack("4q", accessed, fraction * scale, modified, other_fraction * scale)

    def socket_name(self, thread: int, args: Arguments) -> str | None:
        """A unix socket's path, or its abstract name, which starts with a NUL and may hold more."""
        length = min(signed(args[2]), _LONGEST_ADDRESS)
        address = self.memory.read(thread, args[1], length) if length > 2 else b""
        if address[:2] != b"\1\0":  # AF_UNIX
            return None
        return os.fsdecode(address[2:] if address[2] == 0 else address[2:].partition(b"\0")[0])
